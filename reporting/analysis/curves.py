"""A metric as a curve over ticks, time or another metric; smoothed; and the mean of several runs' curves."""

import math
import operator
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from itertools import accumulate, islice
from typing import Any

from ..errors import ReportingError, library, suggestion
from ..thinning import kept_places
from .columns import Column
from .rows import RunRow
from .summary import MetricSummary

TICK, TIME = "tick", "time"
"""The axes that every run has. Any other is the name of a rising metric."""
_WORTH_NUMPY = 2000  # values


@dataclass(slots=True)
class Curve:
    """The values `ys` at `xs`, which never decrease. A mean of runs has a band from `low` to `high`."""

    xs: Sequence[float]
    ys: Sequence[float]
    low: Sequence[float] = ()
    high: Sequence[float] = ()

    def smoothed(self, weight: float) -> "Curve":
        """The exponential moving average without a bias towards its start, as in TensorBoard. It needs numpy.

        NaN and the infinities stay as they are, and affect no other point.
        """
        if not weight:
            return self
        np = library("numpy", "plot")
        means = np.array(self.ys, float)
        is_finite = np.isfinite(means)
        sums, reach = means[is_finite] * (1 - weight), 1
        while reach < len(sums) and weight**reach > 0:  # each pass doubles how many values a sum holds
            sums[reach:] += weight**reach * sums[:-reach]
            reach *= 2
        means[is_finite] = sums / (1 - weight ** np.arange(1, len(sums) + 1))
        return Curve(self.xs, means)

    def between(self, start: float, end: float) -> "Curve":
        """The part from `start` to `end`, and one point beyond each, so that a line reaches the edges."""
        span = slice(max(0, bisect_left(self.xs, start) - 1), bisect_right(self.xs, end) + 1)
        return Curve(self.xs[span], self.ys[span], self.low[span], self.high[span])

    def thinned(self, points: int) -> "Curve":
        """Downsampled to at most about `points` of its own points, keeping every spike, also of a band's edges."""
        if len(self.xs) <= points:
            return self
        parts = [part for part in (self.ys, self.low, self.high) if len(part)]
        kept = [kept_places(part, points // len(parts)) for part in parts]
        places = kept[0] if len(kept) == 1 else sorted({place for each in kept for place in each})
        wholes: list[Any] = [self.xs, *parts]
        return Curve(*(part[places] if hasattr(part, "dtype") else [part[n] for n in places] for part in wholes))


@dataclass(slots=True)
class RunCurve(Curve):
    """One run's curve, with each point's `ticks`. The run came as far as `reach`, which may be past its last point.

    The records from a point's `seqs` to its `last_seqs` are of the same moment in training.
    """

    seqs: Sequence[int] = ()
    last_seqs: Sequence[int] = ()
    ticks: Sequence[float] = ()
    reach: float = -math.inf


def read_curve(row: RunRow, metric: MetricSummary, x: str = TICK, item: int | None = None) -> RunCurve:
    """A metric's curve over the axis `x`, without values that leave ranks out or have no place on that axis.

    Of a metric whose values are lists, `item` chooses one.
    """
    column = row.column(metric).whole()
    column, last_seqs = _at_checkpoints(row, metric, column if item is None else column.item(item))
    xs, reach = _axis(row, metric, column, x)
    parts: list[Sequence[Any]] = [xs, column.floats(), column.seqs, last_seqs, column.ticks]
    if not _never_falls(xs) or (xs and math.isnan(xs[0])):
        order = sorted((place for place, at in enumerate(xs) if not math.isnan(at)), key=xs.__getitem__)
        parts = [[part[place] for place in order] for part in parts]
    xs, ys, seqs, last_seqs, ticks = parts
    return RunCurve(xs, ys, seqs=seqs, last_seqs=last_seqs, ticks=ticks, reach=max([reach, *xs[-1:]]))


def check_axis(rows: Sequence[RunRow], x: str) -> None:
    """Raise ReportingError unless some run has the axis `x`."""
    if x not in (TICK, TIME) and not any(row.summary.select(x) or _with_tick_type(row, x) for row in rows):
        hint = suggestion(x, {TICK, TIME, *(metric.name for row in rows for metric in row.summary)})
        raise ReportingError(f"--x takes tick, time or a rising metric, and no run has '{x}'.{hint}")


def unit_of(x: str, tick_type: str) -> str:
    """What the axis counts, such as `epoch`."""
    return tick_type.lower() if x == TICK else "seconds of training" if x == TIME else x


def mean_curve(curves: Sequence[Curve]) -> Curve | None:
    """The mean of two or more curves, with a band of one sample standard deviation each way. It needs numpy.

    It has a point wherever a run has one, and the other runs are interpolated there. It covers only the span that all
    runs do, since it would jump where one ends; with no such span it is None.
    """
    np = library("numpy", "plot")
    start, end = shared_span(curves)
    if start > end:
        return None
    xs = np.unique(np.concatenate([np.asarray(curve.xs, float) for curve in curves]))
    xs = xs[(xs >= start) & (xs <= end)]
    mean, squares = np.zeros(len(xs)), np.zeros(len(xs))
    with np.errstate(all="ignore"):
        for count, curve in enumerate(curves, 1):  # Welford's algorithm, so that one run at a time is in memory
            own, firsts, repeats = np.unique(np.asarray(curve.xs, float), return_index=True, return_counts=True)
            ys = np.interp(xs, own, np.add.reduceat(np.asarray(curve.ys, float), firsts) / repeats)
            change = ys - mean
            mean += change / count
            squares += change * (ys - mean)
        std = np.sqrt(squares / (len(curves) - 1))
        return Curve(xs, mean, mean - std, mean + std)


def shared_span(curves: Sequence[Curve]) -> tuple[float, float]:
    """The first and last x of the span that all curves cover. With no such span, the first is larger."""
    return max(curve.xs[0] for curve in curves), min(curve.xs[-1] for curve in curves)


def _at_checkpoints(row: RunRow, metric: MetricSummary, column: Column) -> tuple[Column, Sequence[int]]:
    """Move another job's scores to the seqs and times at which the loop was at their ticks. Also gives `last_seqs`."""
    own = [it for it in _with_tick_type(row, metric.tick_type) if not it.extra] if metric.extra else []
    loop = row.column(max(own, key=lambda it: (it.phase == "Train", it.count))) if own else None
    if loop is None or not _never_falls(loop.ticks):
        return column, column.seqs
    seqs, times, last_seqs = list(column.seqs), list(column.times), list(column.seqs)
    for place, tick in enumerate(column.ticks):
        if tick or metric.phase != "Test":  # a final test is at tick 0
            later = bisect_right(loop.ticks, tick)
            seqs[place], times[place] = loop.seqs[later - 1] if later else 0, loop.times[max(0, later - 1)]
            if later < len(loop.seqs):
                last_seqs[place] = seqs[place] if metric.tick_type == "EPOCH" else loop.seqs[later] - 1
    return column._replace(seqs=seqs, times=times), last_seqs


def _axis(row: RunRow, metric: MetricSummary, column: Column, x: str) -> tuple[Sequence[float], float]:
    """Each point's x, or NaN where it has none; and the farthest x that the run is known to have reached."""
    if x == TIME:
        return _seconds_trained(row, column.times), _seconds_trained(row, [row.summary.time])[0]
    if x != TICK and (found := row.summary.select(x).values()):
        axis = min(found, key=lambda it: (it.tick_type != metric.tick_type, it.phase != metric.phase, -it.count))
        points = row.column(axis)
        if not _never_falls(values := points.floats()) or (len(values) > 1 and values[0] == values[-1]):
            raise ReportingError(f"--x needs a metric that rises, such as a total so far. In {row.name}, {x} does not.")
        return points.at(column, same_ticks=axis.tick_type == metric.tick_type), values[-1]
    others = _with_tick_type(row, metric.tick_type if x == TICK else x)
    reach = max((other.last_tick for other in others), default=-math.inf)
    if x == TICK or x.upper() == metric.tick_type.upper():
        return column.ticks, reach
    if not others:
        return [math.nan] * len(column.seqs), reach
    points = row.column(max(others, key=lambda it: (not it.extra, it.count)))
    return points._replace(values=points.ticks).at(column, same_ticks=False), reach


def _seconds_trained(row: RunRow, moments: Sequence[float]) -> Sequence[float]:
    """The seconds of training up to each moment, without waits, hangs and redone work."""
    timeline = row.timeline
    stops = [span.stop for span in timeline.lost]
    lost = list(accumulate((span.stop - span.start for span in timeline.lost), initial=0.0))
    if np := _numpy_for(moments):
        lost_before = np.array(lost)[np.searchsorted(stops, moments, "right")]
        return array("d", (np.asarray(moments) - timeline.begun - lost_before).tobytes())
    return [moment - timeline.begun - lost[bisect_right(stops, moment)] for moment in moments]


def _with_tick_type(row: RunRow, tick_type: str) -> list[MetricSummary]:
    return [metric for metric in row.summary if metric.tick_type.upper() == tick_type.upper()]


def _never_falls(values: Sequence[float]) -> bool:
    """Whether no value is below the one before it. A NaN beside another value makes this false."""
    if np := _numpy_for(values):
        return bool((np.asarray(values)[:-1] <= np.asarray(values)[1:]).all())
    return all(map(operator.le, values, islice(values, 1, None)))


def _numpy_for(values: Sequence[float]) -> Any:
    """numpy, if it is installed and `values` is an array long enough to be worth the import; else None."""
    with suppress(ImportError):
        return import_module("numpy") if isinstance(values, array) and len(values) >= _WORTH_NUMPY else None
    return None
