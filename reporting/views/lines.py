"""A metric's values as a line to draw: of one run, or the mean of several. It needs numpy."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..analysis.cache import RunCache
from ..analysis.summary import MetricSummary


@dataclass(slots=True)
class Line:
    """`values` at rising `ticks`, with NaN for a gap. `low` and `high` are the edges of its band, if it has one."""

    ticks: np.ndarray
    values: np.ndarray
    low: np.ndarray | None = None
    high: np.ndarray | None = None


def read_line(cache: RunCache, metric: MetricSummary, all_ranks_only: bool = False) -> Line:
    """Every value of a run's metric. Of those at one tick it has the latest, as the run's summary does."""
    column = cache.column(metric.phase, metric.tick_type, metric.name)
    column = column.whole() if all_ranks_only else column
    ticks, values = np.asarray(column.ticks, dtype=float), np.asarray(column.floats())
    ticks, latest = np.unique(ticks[::-1], return_index=True)
    return Line(ticks, _finite(values[::-1][latest]))


def thinned(line: Line, limit: int, with_extremes: bool = False) -> Line:
    """At most `limit` points, each the mean of a window of values. The band, if asked for, spans each window's values.

    Points that were picked, such as extremes, would give a false curve once they are smoothed or averaged.
    """
    if len(line.ticks) <= limit:
        return line
    starts = np.arange(0, len(line.ticks), math.ceil(len(line.ticks) / limit))
    means = Line(_window_means(line.ticks, starts), _window_means(line.values, starts))
    if with_extremes:
        means.low, means.high = np.fmin.reduceat(line.values, starts), np.fmax.reduceat(line.values, starts)
    return means


def shared_span(lines: Sequence[Line]) -> tuple[float, float]:
    """The first and last tick of the stretch that all the lines cover. With no such stretch, the first is larger."""
    return max(float(line.ticks[0]) for line in lines), min(float(line.ticks[-1]) for line in lines)


def have_same_ticks(lines: Sequence[Line]) -> bool:
    """Whether they do within their shared span, so that their mean needs no interpolation."""
    first, *others = _ticks_within_span(lines)
    return all(np.array_equal(first, ticks) for ticks in others)


def mean_line(lines: Sequence[Line], limit: int) -> Line | None:
    """The mean, and a band of one sample standard deviation each way; None if the lines share no span.

    It covers only the shared span, since a mean that goes on with the runs that are left would jump where one ends.
    """
    start, end = shared_span(lines)
    if start > end:
        return None
    # At the ticks of the sparsest run, the others are interpolated over the shortest gaps.
    ticks = np.union1d(min(_ticks_within_span(lines), key=len), [start, end])
    aligned = [thinned(Line(ticks, np.interp(ticks, line.ticks, line.values)), limit) for line in lines]
    values = np.array([line.values for line in aligned])
    with np.errstate(all="ignore"):
        mean, std = values.mean(axis=0), values.std(axis=0, ddof=1)
        return Line(aligned[0].ticks, _finite(mean), _finite(mean - std), _finite(mean + std))


def outside_span(line: Line, span: tuple[float, float]) -> Line:
    """The line with a gap where it is inside `span`."""
    outside = (line.ticks < span[0]) | (line.ticks > span[1])
    joined = outside | np.append(outside[1:], False) | np.append(False, outside[:-1])
    return Line(line.ticks, np.where(joined, line.values, np.nan))


def _ticks_within_span(lines: Sequence[Line]) -> list[np.ndarray]:
    start, end = shared_span(lines)
    return [line.ticks[(line.ticks >= start) & (line.ticks <= end)] for line in lines]


def _window_means(values: np.ndarray, starts: np.ndarray) -> np.ndarray:
    known = ~np.isnan(values)
    with np.errstate(all="ignore"):
        return _finite(np.add.reduceat(np.where(known, values, 0), starts) / np.add.reduceat(known, starts, dtype=int))


def _finite(values: np.ndarray) -> np.ndarray:
    return np.where(np.isfinite(values), values, np.nan)
