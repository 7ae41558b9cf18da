"""Where a run's time went."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from ...runs.liveness import last_heartbeat
from ..cache import RunLike
from .timeline import Timeline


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
class TrainingClock:
    """A run's time from `begun` to `end`, and what of it was `lost`, in order and without overlap."""

    begun: float
    end: float
    lost: list[Lost]

    def spent(self, start: float = -math.inf, stop: float = math.inf) -> TimeSpent:
        """In all, or between two moments."""
        start, stop = max(start, self.begun), min(stop, self.end)
        redone, waiting, hung = (
            math.fsum(max(0.0, min(stop, it.stop) - max(start, it.start)) for it in self.lost if it.cause == cause)
            for cause in ("redone", "waiting", "hung")
        )
        return TimeSpent(max(0.0, stop - start), redone, waiting + hung, hung)

    def by_attempt(self, starts: Sequence[float]) -> list[TimeSpent]:
        """What each attempt has cost, from its start until the next one's."""
        return [self.spent(start, stop) for start, stop in zip(starts, [*starts[1:], math.inf], strict=True)]


def last_sign_of_life(run: RunLike, timeline: Timeline) -> float:
    """The last heartbeat or line of a run that has crashed."""
    lines = [timeline.last_record_time or 0.0, *(each.time for each in timeline.system.values())]
    return max(last_heartbeat(run.dir), run.info["started"] or 0.0, *lines)


def training_clock(run: RunLike, status: str, timeline: Timeline) -> TrainingClock:
    """A branch's clock starts where it has left its origin."""
    end = time.time() if status == "running" else run.info.get("ended") or last_sign_of_life(run, timeline)
    begun = timeline.branched or run.info["created"] or timeline.first_record_time or end
    if timeline.first_record_time and timeline.first_record_time < begun and not timeline.branched:
        begun, end = timeline.first_record_time, timeline.last_record_time or end  # an imported log keeps its times
    breaks, hangs = timeline.breaks, list(timeline.hangs)
    silent_since = max([timeline.last_record_time or end, *(each.resume.time for each in breaks)])
    if status != "finished" and end - silent_since > timeline.longest_silence:
        hangs.append((silent_since, end))
    causes = {  # the first that covers a moment gets it
        "waiting": [(each.idle_since, each.resume.time) for each in breaks],
        "redone": [(each.redone_since, each.resume.time) for each in breaks if each.redone_since is not None],
        "hung": hangs,
    }
    edges = sorted(
        (min(max(moment, begun), end), change, cause)
        for cause, spans in causes.items()
        for start, stop in spans
        if start < stop
        for moment, change in ((start, 1), (stop, -1))
    )
    lost, depths = [], dict.fromkeys(causes, 0)
    for (start, change, cause), (stop, _, _) in pairwise(edges):
        depths[cause] += change
        if start < stop and (first := next((each for each in causes if depths[each] > 0), None)):
            lost.append(Lost(start, stop, first))
    return TrainingClock(begun, end, lost)


def time_spent(run: RunLike, status: str, timeline: Timeline) -> TimeSpent:
    return training_clock(run, status, timeline).spent()
