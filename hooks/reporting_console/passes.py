"""What is under way: a meter's pass, or a stretch of plain `step` calls."""

from collections import deque
from typing import Any

from reporting import Progress, Record

from .columns import Columns

RATES = {"samples_per_sec": "samples/s", "tokens_per_sec": "tokens/s", "updates_per_sec": "updates/s"}
_SCHEDULES = frozenset({"lr", "learning_rate", "epoch", "step"})  # whose mean would say nothing


class Pace:
    """The time a step over the last hundred looks, so that a slow start doesn't spoil the ETA for good."""

    def __init__(self) -> None:
        self._seen: deque[tuple[float, float]] = deque(maxlen=100)

    def see(self, count: float, seconds: float) -> None:
        if self._seen and count < self._seen[-1][0]:
            self._seen.clear()
        if not self._seen or count > self._seen[-1][0]:
            self._seen.append((count, seconds))

    def forget(self) -> None:
        self._seen.clear()

    def per_step(self) -> float | None:
        if len(self._seen) < 2:
            return None
        (first, began), (last, now) = self._seen[0], self._seen[-1]
        return (now - began) / (last - first) if now > began else None


class Pass:
    """A meter's block."""

    def __init__(self, progress: Progress) -> None:
        self.now = progress
        self.pace = Pace()
        self.first_count = progress.count if progress.stage == "start" else 0  # a trainer may resume in mid-pass
        self.pace.see(self.first_count, 0.0)

    def see(self, progress: Progress) -> None:
        self.now = progress
        self.pace.see(progress.count, progress.elapsed)

    def metrics(self) -> dict[str, Any]:
        """The means, and the values that are not averaged."""
        return {**self.now.latest, **self.now.means}

    def rates(self) -> dict[str, float]:
        """Updates a second are left out unless gradients accumulate: the time a step says the same."""
        now, rates = self.now, dict(self.now.rates)
        if not 0 < rates.get("updates_per_sec", 0) * now.elapsed < 0.75 * (now.count - self.first_count):
            rates.pop("updates_per_sec", None)
        return rates


class Tally:
    """The STEP records of one phase since its last epoch summary."""

    def __init__(self, first: Record) -> None:
        self.started = first.time
        self.last = first
        self.latest: dict[str, Any] = {}
        self.pace = Pace()
        self.pace.see(first.tick, first.time)
        self._sums: dict[str, tuple[Any, int]] = {}

    def add(self, columns: Columns, last: Record) -> None:
        sums, latest = self._sums, self.latest
        for name, (values, _) in columns.items():
            latest[name] = values[-1]
            total, count = sums.get(name, (0.0, 0))
            try:
                sums[name] = sum(values, total), count + len(values)
            except (TypeError, OverflowError):  # not all are numbers, so it has no mean from here on
                sums[name] = None, 0
        self.last = last
        self.pace.see(last.tick, last.time)

    def means(self) -> dict[str, float]:
        """Of the metrics that are floats now: an integer is most likely a counter."""
        return {
            name: total / count
            for name, (total, count) in self._sums.items()
            if count and type(self.latest[name]) is float and name not in _SCHEDULES
        }


def split_rates(metrics: dict[str, Any]) -> tuple[dict[str, Any], dict[str, float]]:
    """A record's own metrics, and the throughput that a meter has added to them."""
    rates = {name: metrics[name] for name in RATES if type(metrics.get(name)) is float}
    return {name: value for name, value in metrics.items() if name not in rates} if rates else metrics, rates
