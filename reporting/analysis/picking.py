"""Picks the one value of each metric that stands for a run in a comparison, and says whether the run counts."""

import math
from bisect import bisect_right
from dataclasses import dataclass, field

from ..display import format_value
from ..errors import ReportingError
from ..naming import is_loss
from ..records import to_float
from .curves import TICK, RunCurve, read_curve, unit_of
from .rows import RunRow
from .spread import mean_and_std
from .summary import MetricSummary, best_place


@dataclass
class RunResult:
    """One run's `row`, its `metrics` and their picked `values` by name, and how far along the axis those go: `end`.

    `left_out` says why it is in no mean, such as "failed" or "NaN". It is None if it counts.
    """

    row: RunRow
    metrics: dict[str, MetricSummary]
    values: dict[str, float] = field(default_factory=dict)
    end: float | None = None
    left_out: str | None = None


@dataclass
class Picker:
    """Picks each run's values up to `at` on the axis `x`: the mean of the `last` N, or with `best` the best.

    The metric `first` and its `goal` decide which point is best. `remarks` gathers notes for the user, each once.
    """

    first: str
    goal: str | None
    best: bool = False
    at: float | None = None
    last: int = 1
    x: str = TICK
    remarks: dict[str, None] = field(default_factory=dict)
    shortest: float = math.inf  # where the shortest run ends, of those that end before `at`

    def __post_init__(self) -> None:
        if type(self.last) is not int or self.last < 1:
            raise ReportingError(f"--last takes a count of values, from 1; got {self.last!r}.")
        if self.at is not None and not (isinstance(self.at, (int, float)) and math.isfinite(self.at)):
            raise ReportingError(f"--at takes a number, such as 10 or 1e6; got {self.at!r}.")
        if self.best and self.last > 1:
            raise ReportingError("--pick best takes one value of each run, and --last a mean of several. Give one.")
        if self.at is not None and self.at == int(self.at):
            self.at = int(self.at)

    def describe(self, unit: str) -> str:
        """Such as `of each run's last value`."""
        until = "" if self.at is None else f" up to {place_text(self.at, unit)}"
        if self.best:
            return f"at each run's best {self.first}{until}"
        if self.last > 1:
            return f"of the mean of each run's last {self.last:,} values{until}"
        return f"of each run's last value{until}"

    def pick(self, result: RunResult) -> str | None:
        """Fill in `result.values`. Returns why the run is left out, or None if it counts."""
        if (deciding := result.metrics.get(self.first)) is None:
            return f"without {self.first}"
        losses = [metric for metric in result.row.summary if metric.non_finite and is_loss(metric.name)]
        # A model whose loss is NaN still has an accuracy, and that says nothing about its setting.
        final_values = [metric.last for metric in (*losses, *result.metrics.values())]
        if (self.at, self.last, self.x) == (None, 1, TICK) and self._pick_from_summary(result, deciding):
            result.end = deciding.last_tick
        else:
            curve = read_curve(result.row, deciding, self.x)
            unit = unit_of(self.x, deciding.tick_type)
            if self.at is not None and len(curve.xs) and curve.reach < self.at:
                self.shortest = min(self.shortest, curve.reach)
                return f"ended before {place_text(self.at, unit)}"
            if (stop := self._count_within(curve, deciding)) == 0:
                where = f"up to {place_text(self.at, unit)}" if self.at is not None and curve.xs else f"by {unit}"
                return f"without {self.first} {where}"
            result.end = curve.xs[stop - 1]
            (self._pick_best if self.best else self._pick_last)(result, curve, stop)
            if self.at is not None:
                final_values = [value for loss in losses for value in self._up_to(result, loss, curve, stop)[-1:]]
        if any(type(value) is float and not math.isfinite(value) for value in (*final_values, *result.values.values())):
            return "NaN"
        if self.first not in result.values:
            return "with ranks missing" if deciding.partial else f"without {self.first}"
        return None

    def _pick_from_summary(self, result: RunResult, deciding: MetricSummary) -> bool:
        """Pick the values without reading a curve, as the usual cases allow. Returns whether that was possible."""
        if not self.best:
            picked = {name: metric.whole_last for name, metric in result.metrics.items()}
        elif len(result.metrics) == 1 and deciding.goal == self.goal:
            picked = {self.first: deciding.best}
        else:
            return False
        result.values = {name: to_float(value) for name, value in picked.items() if isinstance(value, (int, float))}
        return True

    def _pick_last(self, result: RunResult, curve: RunCurve, stop: int) -> None:
        for name, metric in result.metrics.items():
            values = _distinct(curve, stop) if name == self.first else self._up_to(result, metric, curve, stop)
            if values and isinstance(metric.last, (int, float)):
                result.values[name] = mean_and_std(values[-self.last :])[0]
                if len(values) < self.last:
                    self.remarks[f"Some runs have fewer than {self.last:,} values of {name}; all those count."] = None

    def _pick_best(self, result: RunResult, curve: RunCurve, stop: int) -> None:
        if (place := best_place(list(curve.ys[:stop]), self.goal)) is None:
            return
        seq, tick, result.values[self.first] = curve.seqs[place], curve.ticks[place], curve.ys[place]
        for name, metric in list(result.metrics.items())[1:]:
            other = read_curve(result.row, metric)
            if metric.tick_type == result.metrics[self.first].tick_type:
                there = [n for n, own in enumerate(other.ticks) if own == tick]
            else:
                before = [n for n, own in enumerate(other.seqs) if own <= curve.last_seqs[place]]
                there = sorted(before, key=other.seqs.__getitem__)[-1:]
            if not there and len(other.ys) == metric.count == 1 and self.at is None:
                there = [0]
                said = f"{name} was reported only once, so that value is taken, not one at the best {self.first}."
                self.remarks[said] = None
            if there and isinstance(metric.last, (int, float)):
                result.values[name] = other.ys[min(there, key=lambda n: abs(other.seqs[n] - seq))]

    def _up_to(self, result: RunResult, metric: MetricSummary, first: RunCurve, stop: int) -> list[float]:
        """A metric's values up to `at`; or if it has another tick type, up to the `first` curve's point `stop`."""
        curve = read_curve(result.row, metric, self.x)
        if self.at is not None and self.x == TICK and metric.tick_type != result.metrics[self.first].tick_type:
            return [value for value, own in zip(curve.ys, curve.seqs, strict=True) if own <= first.last_seqs[stop - 1]]
        return _distinct(curve, self._count_within(curve, metric))

    def _count_within(self, curve: RunCurve, metric: MetricSummary) -> int:
        """How many of the curve's points lie up to `at`. A final test is at tick 0, and yet comes after all else."""
        if self.at is None:
            return len(curve.xs)
        if self.x == TICK and metric.phase == "Test" and metric.last_tick == 0 and self.at < curve.reach:
            return 0
        return bisect_right(curve.xs, self.at)


def _distinct(curve: RunCurve, stop: int) -> list[float]:
    """The curve's values before `stop`. A value repeated at its tick, as by a final evaluation, counts once."""
    return [value for _, value in dict.fromkeys(zip(curve.ticks[:stop], curve.ys, strict=False))]


def place_text(place: float, unit: str) -> str:
    """Such as `epoch 3` or `1,000,000 tokens`."""
    return f"{format_value(place)} {unit}" if unit.split()[0].endswith("s") else f"{unit} {format_value(place)}"
