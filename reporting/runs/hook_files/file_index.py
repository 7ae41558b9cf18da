"""Where records end in a hook's file, so that the file can be checked, and cut back to a known record."""

import zlib
from typing import Any, NamedTuple

from ..._os.files import blocks_of

MOST_POINTS = 64
CHECKED_BYTES = 32 * 1024 * 1024  # of a file's end; a resume should not have to read gigabytes
_HOLE = bytes(512)


class Point(NamedTuple):
    """At this `size` the file held the records up to `seq`. `tail` is the CRC of its last bytes, `whole` of all."""

    seq: int
    size: int
    tail: int
    whole: int | None  # None where the index has none


START = Point(0, 0, 0, 0)


def to_saved(points: list[Point]) -> dict[str, Any]:
    return {"points": [point[:3] for point in points], "sums": [point.whole for point in points]}


def from_saved(saved: dict[str, Any]) -> list[Point]:
    """The saved points, or none if they make no sense."""
    try:
        wholes = saved.get("sums") or [None] * len(saved["points"])
        points = [
            Point(seq, size, tail, whole) for (seq, size, tail), whole in zip(saved["points"], wholes, strict=True)
        ]
    except (LookupError, TypeError, ValueError):
        return []
    if not all(
        type(number) is int and 0 <= number < 2**62 for point in points for number in (*point[:3], point.whole or 0)
    ):
        return []
    seqs, sizes = [point.seq for point in points], [point.size for point in points]
    return points if seqs == sorted(seqs) and sizes == sorted(sizes) else []


def intact(fd: int, points: list[Point]) -> list[Point]:
    """The points up to which the file is as it was written. Without checksums, only a hole of zeros shows."""
    unchecked = any(point.whole is None for point in points)
    old = [] if unchecked else [point for point in points if point.size <= points[-1].size - CHECKED_BYTES]
    kept = old or [START]
    for point in points[len(old) :]:
        whole = kept[-1].whole or 0
        for block in blocks_of(fd, kept[-1].size, point.size):
            if unchecked and _HOLE in block:
                return kept
            whole = zlib.crc32(block, whole)
        if not unchecked and whole != point.whole:
            return kept
        if point[:2] != kept[-1][:2]:
            kept.append(point._replace(whole=whole))
    return kept


def before(points: list[Point], seq: int) -> list[Point]:
    """The points before record `seq`. Notes after the last of those records go too, since they will come again."""
    kept = [point for point in points if point.seq < seq]
    while len(kept) > 1 and kept[-1].seq == kept[-2].seq:
        kept.pop()
    return kept


def thinned(points: list[Point]) -> list[Point]:
    """Drop points, most of all far from the end, so that a rewind rewrites little more than it supersedes."""
    # A point after a note is kept only while it is the last, so that a cut always falls right after a record.
    if len(points) > 2 and points[-2].seq == points[-3].seq:
        del points[-2]
    if len(points) > MOST_POINTS:
        seqs = [point.seq for point in points]
        gaps = {n: (seqs[n + 1] - seqs[n - 1]) / (seqs[-1] - seqs[n + 1] + 1) for n in range(1, len(points) - 2)}
        del points[min(gaps, key=gaps.__getitem__)]
    return points
