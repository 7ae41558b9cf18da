"""Where a run's time went."""

import json
import math
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple

from ...errors import MALFORMED
from ...journal.reader import JournalFile
from ...journal.scanning import last_time, own_records, records_between
from ...runs.run import Attempt
from ..cache import RunCache
from ..columns import RECORD
from .timeline import Break, Resume, read_breaks

_LEAST_HANG = 2.0  # seconds
_HANG_IN_STEPS = 30  # a silence between two records must be this long, since a checkpoint may be saved there
_LAST_HANG_IN_STEPS = 10  # after the last record
_SAMPLED_STEPS = 1000

Span = tuple[float, float]


@dataclass(slots=True)
class TimeSpent:
    """The `total` seconds from a run's first start to its end, its last sign of life, or now.

    Of those, `redone` went to records that a rewind has superseded, and `waiting` brought no record: they lay before a
    restart or rewind, or the job `hung`.
    """

    total: float
    redone: float
    waiting: float
    hung: float = 0.0

    @property
    def kept(self) -> float:
        """The seconds whose work was kept."""
        return max(0.0, self.total - self.redone - self.waiting)

    @property
    def goodput(self) -> float:
        """`kept` as a share of `total`, from 0 to 1."""
        return self.kept / self.total if self.total else 1.0


class Lost(NamedTuple):
    """The time from `start` to `stop`, with the `cause` "redone", "waiting" or "hung"."""

    start: float
    stop: float
    cause: str


@dataclass(slots=True)
class Timeline:
    """A run's time from `begun` to `end`; what of it was `lost`, in order and without overlap; and its `resumes`."""

    begun: float = 0.0
    end: float = 0.0
    lost: list[Lost] = field(default_factory=list)
    resumes: list[Resume] = field(default_factory=list)

    def spent(self, start: float = -math.inf, stop: float = math.inf) -> TimeSpent:
        """How the time was spent: all of it, or that from `start` to `stop`."""
        start, stop = max(start, self.begun), min(stop, self.end)
        redone, waiting, hung = (
            math.fsum(max(0.0, min(stop, it.stop) - max(start, it.start)) for it in self.lost if it.cause == cause)
            for cause in ("redone", "waiting", "hung")
        )
        return TimeSpent(max(0.0, stop - start), redone, waiting + hung, hung)


def read_timeline(cache: RunCache, attempts: Sequence[Attempt], info: Mapping[str, Any]) -> Timeline:
    """A run's Timeline. `info` must have its true status. For a copy of a run, time starts where it branched off."""
    status, breaks, branched = info["status"], read_breaks(cache, attempts), _branched_at(cache)
    with cache.journal() as source:
        first = next((each.time for each in records_between(source, 1, cache.last_seq)), None)
        last = last_time(source, cache.last_seq)
        hangs, longest_silence = _hangs(cache, source, breaks)
    end = time.time() if status == "running" else info.get("ended") or max(attempts[-1].ended or 0.0, last or 0.0)
    begun = branched or info["created"] or first or end
    if first and first < begun and not branched:
        begun, end = first, last or end  # an imported log keeps its times
    silent_since = max([last or end, *(each.resume.time for each in breaks)])
    if status != "finished" and end - silent_since > longest_silence:
        hangs.append((silent_since, end))
    causes = {
        "waiting": [(each.idle_since, each.resume.time) for each in breaks],
        "redone": [(each.redone_since, each.resume.time) for each in breaks if each.redone_since is not None],
        "hung": hangs,
    }
    return Timeline(begun, end, list(_without_overlap(causes, begun, end)), [each.resume for each in breaks])


def _branched_at(cache: RunCache) -> float | None:
    """When a copy of another run was first started under its own id."""
    for line in cache.lines_of("mark") if cache.run.info.get("copy_of") else ():
        with suppress(*MALFORMED):
            if (start := json.loads(line))["run"]["id"] == cache.run.info["id"]:
                return float(start["time"])
    return None


def _hangs(cache: RunCache, source: JournalFile, breaks: list[Break]) -> tuple[list[Span], float]:
    """The silences far longer than a step that no evaluation explains; and the longest silence that is no hang."""
    streams = cache.columns(lambda key: key[0] == RECORD and key[1] == "Train").values()
    if not (steps := max(streams, key=lambda column: len(column.seqs), default=None)) or len(times := steps.times) < 2:
        return [], math.inf
    middle = max(0, (len(times) - _SAMPLED_STEPS) // 2)
    gaps = sorted(later - earlier for earlier, later in pairwise(times[middle : middle + _SAMPLED_STEPS]))
    usual = gaps[(len(gaps) - 1) * 9 // 10]
    hangs, longest = [], max(_LEAST_HANG, _LAST_HANG_IN_STEPS * usual)
    for n in _places_of_gaps(times, 0, len(times) - 1, longest):
        start, stop = times[n], times[n + 1]
        if any(start <= each.resume.time <= stop for each in breaks):
            continue
        if any(own_records(source, steps.seqs[n] + 1, steps.seqs[n + 1] - 1)):
            longest = max(longest, 2 * (stop - start))
        elif stop - start > _HANG_IN_STEPS * usual:
            hangs.append((start, stop))
    return hangs, longest


def _places_of_gaps(times: Sequence[float], low: int, high: int, least: float) -> Iterator[int]:
    """Each index from `low` to before `high` after which more than `least` seconds pass."""
    if times[high] - times[low] > least:
        if high - low == 1:
            yield low
        else:
            yield from _places_of_gaps(times, low, (low + high) // 2, least)
            yield from _places_of_gaps(times, (low + high) // 2, high, least)


def _without_overlap(causes: dict[str, list[Span]], begun: float, end: float) -> Iterator[Lost]:
    """The spans in order and without overlap. A moment that several cover goes to the first of the `causes`."""
    edges = sorted(
        (min(max(moment, begun), end), change, cause)
        for cause, spans in causes.items()
        for start, stop in spans
        if start < stop
        for moment, change in ((start, 1), (stop, -1))
    )
    depths = dict.fromkeys(causes, 0)
    for (start, change, cause), (stop, _, _) in pairwise(edges):
        depths[cause] += change
        if start < stop and (first := next((each for each in causes if depths[each] > 0), None)):
            yield Lost(start, stop, first)
