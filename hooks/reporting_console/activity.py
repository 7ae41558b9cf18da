"""What is under way: a meter's pass, or a series of plain `step` calls."""

from collections import deque
from collections.abc import Sequence
from typing import Any

from reporting import Progress, Record
from reporting.adapters import WeightedMean

_COUNTERS = frozenset({"lr", "learning_rate", "epoch", "step"})  # whose mean would say nothing


class StepTime:
    """The time a step over the last hundred samples, so that a slow start doesn't spoil the ETA for good."""

    def __init__(self, count: float, seconds: float) -> None:
        self._samples = deque([(count, seconds)], maxlen=100)

    def add(self, count: float, seconds: float) -> None:
        last_count, last_seconds = self._samples[-1] if self._samples else (count, seconds)
        if count < last_count or seconds < last_seconds:  # the ticks or the clock went back
            self.restart()
        if not self._samples or count > last_count:
            self._samples.append((count, seconds))

    def restart(self) -> None:
        self._samples.clear()

    def seconds(self) -> float | None:
        if len(self._samples) < 2:
            return None
        (first, began), (last, now) = self._samples[0], self._samples[-1]
        return (now - began) / (last - first)


class Pass:
    """A meter's block, and where it stands `now`."""

    def __init__(self, progress: Progress) -> None:
        self.now = progress
        self._first_count = progress.count if progress.stage == "start" else 0  # a trainer may resume in mid-pass
        self.step_time = StepTime(self._first_count, 0.0)

    def update(self, progress: Progress) -> None:
        self.now = progress
        self.step_time.add(progress.count, progress.elapsed)

    def steps(self) -> int:
        return self.now.count - self._first_count

    def rates(self) -> dict[str, float]:
        """Updates a second are left out unless gradients accumulate: the time a step says the same."""
        accumulates = 0 < self.now.rates.get("updates_per_sec", 0) * self.now.elapsed < 0.75 * self.steps()
        return {name: rate for name, rate in self.now.rates.items() if accumulates or name != "updates_per_sec"}

    def results(self) -> dict[str, Any]:
        """The means, and the values that are not averaged. A trainer's pass has none: they come in a record."""
        now = self.now
        return {**now.latest, **now.means} if now.means or now.rates or not now.count else {}


class StepSeries:
    """The STEP records of one phase since its last summary."""

    def __init__(self, first: Record) -> None:
        self.started = first.time
        self.last = first
        self.latest: dict[str, Any] = {}
        self.step_time = StepTime(first.tick, first.time)
        self._means: dict[str, WeightedMean | None] = {}

    def add(self, columns: dict[str, Sequence[Any]], last: Record) -> None:
        for name, values in columns.items():
            self.latest[name] = values[-1]
            try:
                if mean := self._means.setdefault(name, WeightedMean()):
                    mean.add(sum(values) / len(values), len(values))
            except (TypeError, OverflowError):  # not all are numbers, so it has no mean from here on
                self._means[name] = None
        self.last = last
        self.step_time.add(last.tick, last.time)

    def means(self) -> dict[str, float]:
        """Of the metrics that are floats now: an integer is most likely a counter."""
        means = {name: mean.value for name, mean in self._means.items() if mean}
        return {name: x for name, x in means.items() if type(self.latest[name]) is float and name not in _COUNTERS}
