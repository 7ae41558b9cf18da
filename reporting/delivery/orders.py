"""How the program and its hooks' followers talk, across threads or processes: an `Order`, and a `HookState` each."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..errors import ReportingError
from ..journal.reader import JournalFile
from ..runs.run import Run
from .cursor import Cursor


@dataclass(frozen=True)
class Ending:
    """The run has ended with `status`. Times are on the monotonic clock, which processes share."""

    status: str
    deadline: float
    patience: float = 0.0  # seconds; the deadline is never sooner than this after a hook's last progress
    for_done: float = 0.5  # seconds before the deadline at which delivery stops, to leave time for `done`

    def deadline_of(self, state: "HookState") -> float:
        return math.inf if state.holds_exit else max(self.deadline, state.moved_at + self.patience)


@dataclass
class Order:
    """What the program wants of its hooks. It is a snapshot, so a late reader needs only the latest."""

    begun: bool = False  # every hook has been built, and training has started
    woken_at: float = -math.inf  # never read, but any change of the order wakes the companion's hooks
    requested_at: float = -math.inf  # when the program last asked for a flush of all that the journal held
    ending: Ending | None = None

    def is_out_of_time(self, state: "HookState") -> bool:
        """Whether a hook in this `state` is to get nothing more but `done`."""
        if (ending := self.ending) is None:
            return False
        return not self.begun or time.monotonic() >= ending.deadline_of(state) - ending.for_done

    def awaits(self, state: "HookState") -> bool:
        """Whether the program is waiting for a hook in this `state`."""
        is_behind = self.requested_at > max(state.served_at, state.barred_at)
        return not state.ended and (is_behind or self.ending is not None)


@dataclass
class HookState:
    """How one hook is doing, as plain data that can go to another process."""

    now: Cursor  # where it starts if its `resume_from` is "now"
    opened: bool = False  # its constructor has returned or raised
    setup_error: ReportingError | None = None
    methods: Sequence[str] = ()  # the names of the methods that it defines, once it is built
    delivered_seq: int = 0
    safe_seq: int = 0
    skipped: int = 0  # records on which it has raised, and that are not superseded
    lost_notices: int = 0  # notes and rewinds on which it has raised
    trouble: str | None = None
    moved_at: float = -math.inf  # when it last made progress
    served_at: float = -math.inf  # the start of its last delivery that reached the journal's end
    barred_at: float = -math.inf  # the start of its last delivery that failed in a way that waiting won't fix
    holds_exit: bool = False  # it is in a `done` that the timeout must not cut off
    closed: bool = False  # it has had every record, and its `done` has returned
    ended: bool = False


@dataclass
class Delivery:
    """What the followers of one run have in common. `context` is what a hook's `init` gets, besides `run`."""

    run: Run
    source: JournalFile
    context: Mapping[str, Any]
    timeout: float
    replaying: bool = False
    on_error: Callable[[BaseException], None] | None = None  # for a strict reporter
    keep_sample: Callable[[dict[str, float]], None] | None = None  # takes what `sample_system` returns
    order: Order = field(default_factory=Order)
