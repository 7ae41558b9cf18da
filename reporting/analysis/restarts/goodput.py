"""Where a run's time went."""

import math
import time
from collections.abc import Iterable
from dataclasses import dataclass

from ...runs.liveness import last_heartbeat
from ..cache import RunLike
from .timeline import Timeline


@dataclass(slots=True)
class TimeSpent:
    """The `total` seconds from a run's first start to its end, its last sign of life, or now.

    Of those, `redone` went to records that a rewind has superseded, and `waiting` lay between a last record and the
    restart or rewind that followed.
    """

    total: float
    redone: float
    waiting: float

    @property
    def kept(self) -> float:
        """The seconds whose work was kept."""
        return max(0.0, self.total - self.redone - self.waiting)

    @property
    def goodput(self) -> float:
        """`kept` as a share of `total`, from 0 to 1."""
        return self.kept / self.total if self.total else 1.0


def last_sign_of_life(run: RunLike, timeline: Timeline) -> float:
    """The last heartbeat or line of a run that has crashed."""
    lines = [timeline.last_record_time or 0.0, *(each.time for each in timeline.system.values())]
    return max(last_heartbeat(run.dir), run.info["started"] or 0.0, *lines)


def time_spent(run: RunLike, status: str, timeline: Timeline) -> TimeSpent:
    end = time.time() if status == "running" else run.info.get("ended") or last_sign_of_life(run, timeline)
    begun = run.info["created"] or timeline.first_record_time or end
    if timeline.first_record_time and timeline.first_record_time < begun:  # an imported log keeps its own times
        begun, end = timeline.first_record_time, timeline.last_record_time or end
    waits = [(each.resume.time - each.resume.waited, each.resume.time) for each in timeline.breaks]
    rewound = [(each.kept_time or begun, each.resume.time) for each in timeline.breaks if each.first]
    waiting = _covered(waits, begun, end)
    return TimeSpent(max(0.0, end - begun), max(0.0, _covered([*waits, *rewound], begun, end) - waiting), waiting)


def _covered(spans: Iterable[tuple[float, float]], begun: float, end: float) -> float:
    """The seconds from `begun` to `end` that lie in any of the `spans`, which may overlap."""
    parts, reached = [], begun
    for start, stop in sorted(spans):
        if (stop := min(stop, end)) > (start := max(start, reached)):
            parts.append(stop - start)
            reached = stop
    return math.fsum(parts)
