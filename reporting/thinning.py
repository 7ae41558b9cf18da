"""A curve of bounded size, for display."""

import math
from itertools import groupby
from operator import itemgetter

__all__ = ["Series"]

_Point = tuple[int, float, float]
_y = itemgetter(2)


class Series:
    """Keeps `points`, each `(seq, x, y)`, at `limit` or fewer, so that spikes survive.

    Until the limit it holds every point. Then it cuts the run into spans of `width` seqs, a power of two, and keeps of
    each span the lowest point, the highest, and one that is NaN or infinite; and the first and last point of all.
    Every point is a real one: nothing is averaged.
    """

    def __init__(self, limit: int = 2000) -> None:
        self.points: list[_Point] = []
        self.width = 1
        self._limit = max(limit, 16)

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
        width = self.width
        kept = {self.points[0], self.points[-1]}
        for _, group in groupby(self.points, lambda point: point[0] // width):
            span = list(group)
            if not math.isfinite(sum(map(_y, span))):
                kept.update([point for point in span if not math.isfinite(point[2])][:1])
                span = [point for point in span if math.isfinite(point[2])]
            if span:
                kept.update((min(span, key=_y), max(span, key=_y)))
        self.points = sorted(kept)
