"""Thins a curve for display. Every point that is kept is a real one, and every spike is kept: nothing is averaged."""

import math
from collections.abc import Sequence
from contextlib import suppress
from itertools import groupby
from typing import Any

__all__ = ["Series", "kept_places"]

_LEAST_LIMIT = 16
_WORTH_NUMPY = 5000  # values


def kept_places(values: Sequence[float], limit: int = 2000) -> list[int]:
    """The ascending indices of at most `limit` of `values`, which may be a list, an `array` or a numpy array.

    The first and the last are kept; and of each of some equal spans the lowest value, the highest, and the first that
    is NaN or infinite.
    """
    if len(values) <= (limit := max(limit, _LEAST_LIMIT)):
        return list(range(len(values)))
    width = math.ceil(len(values) / ((limit - 2) // 3))
    if len(values) >= _WORTH_NUMPY or hasattr(values, "dtype"):
        with suppress(ImportError):
            return _kept_by_numpy(values, width)
    starts = range(0, len(values), width)
    return sorted({0, len(values) - 1, *(at + n for at in starts for n in _extremes(values[at : at + width]))})


class Series:
    """Keeps `points`, each `(seq, x, y)`, at `limit` or fewer as they come, so that spikes survive.

    Until the limit it holds every point. Then it cuts the run into spans of `width` seqs, a power of two, and keeps of
    each span the lowest point, the highest, and one that is NaN or infinite; and the first and last point of all.
    """

    def __init__(self, limit: int = 2000) -> None:
        self.points: list[tuple[int, float, float]] = []
        self.width = 1
        self._limit = max(limit, _LEAST_LIMIT)

    def add(self, seq: int, x: float, y: float) -> bool:
        """Add the point (`x`, `y`), whose `seq` is higher than any before. Returns whether older ones were dropped."""
        self.points.append((seq, x, y))
        if len(self.points) <= self._limit:
            return False
        span = seq - self.points[0][0]
        while span // self.width > self._limit // 3:
            self.width *= 2
        self._thin()
        while len(self.points) > self._limit * 3 // 4:
            self.width *= 2
            self._thin()
        return True

    def _thin(self) -> None:
        kept = {self.points[0], self.points[-1]}
        for _, group in groupby(self.points, lambda point: point[0] // self.width):
            span = list(group)
            kept.update(span[place] for place in _extremes([y for _, _, y in span]))
        self.points = sorted(kept)


def _extremes(span: Sequence[float]) -> list[int]:
    """The indices of the lowest and the highest finite value, and of the first that is not finite."""
    if math.isfinite(sum(span)):
        return [span.index(min(span)), span.index(max(span))]
    finite = list(filter(math.isfinite, span))
    others = [place for place, value in enumerate(span) if not math.isfinite(value)]
    return others[:1] + ([span.index(min(finite)), span.index(max(finite))] if finite else [])


def _kept_by_numpy(values: Sequence[float], width: int) -> list[int]:
    """`_extremes` of every span at once."""
    import numpy as np

    spans: Any = np.full((math.ceil(len(values) / width), width), values[-1], float)
    spans.ravel()[: len(values)] = values
    if (finite := np.isfinite(spans)).all():
        found = [spans.argmin(1), spans.argmax(1)]
    else:
        lowest, highest = np.where(finite, spans, np.inf).argmin(1), np.where(finite, spans, -np.inf).argmax(1)
        found = [lowest, highest, np.where(finite.all(1), lowest, finite.argmin(1))]
    kept = np.zeros(len(values), bool)
    kept[np.array(found) + np.arange(0, len(values), width)] = kept[[0, -1]] = True
    return list(np.flatnonzero(kept).tolist())
