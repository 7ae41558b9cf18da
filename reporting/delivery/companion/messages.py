"""What a job and its companion send each other, pickled, over a socket that only they hold.

Orders and reports state how things stand, not what has changed. So neither side has a queue that could grow, and a
companion that is started again needs only the latest orders.
"""

import math
import pickle
import sys
import traceback
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..._text.masking import mask_text
from ...errors import describe
from ...records import Progress
from ...registry.discovery import Location
from ..cursor import Cursor
from ..follower import HookState


@dataclass
class HookSetup:
    """Where a hook is found, its options with their secrets, and where it starts if it wants only new records."""

    name: str
    location: Location
    options: dict[str, Any]
    secrets: list[str]
    now: Cursor


@dataclass
class Setup:
    """The job's first message. `hooks` are keyed by their cursors' names, here and in `Orders` and `Reports`."""

    job_pid: int
    directory: Path
    info: dict[str, Any]
    resumed: bool
    last_seq: int  # which is beyond the file's until the job has begun, if the journal has lost records
    context: dict[str, Any]
    hooks: dict[str, HookSetup]
    strict: bool
    timeout: float


@dataclass
class Order:
    """What the dispatcher has asked of one hook. Times are on the monotonic clock, which processes share."""

    open: bool = False
    begun: bool = False
    woken_at: float = -math.inf
    requested_at: float = -math.inf
    status: str | None = None  # once the run has ended
    stop_at: float = math.inf
    progress: list[Progress] = field(default_factory=list)  # since the last message


@dataclass
class Orders:
    """All that the job wants. With `leave`, it no longer waits for the hooks."""

    hooks: dict[str, Order]
    directory: Path
    info: dict[str, Any] | None  # if it has changed
    leave: bool


@dataclass
class Failure:
    """An exception, in a form that the job can always read."""

    text: str
    trace: str
    module: str
    pickled: bytes

    @classmethod
    def of(cls, error: BaseException) -> "Failure":
        try:
            pickled = pickle.dumps(error)
        except Exception:
            pickled = b""
        return cls(describe(error), "".join(traceback.format_exception(error)), type(error).__module__, pickled)

    def exception(self) -> BaseException:
        """The exception itself, unless that would make the job import a hook's library."""
        error: BaseException = RuntimeError(self.text)
        if self.module in sys.modules:
            with suppress(Exception):
                error = pickle.loads(self.pickled)
        error.__cause__ = RuntimeError(f"in the companion process:\n{mask_text(self.trace)}")
        return error


@dataclass
class Report:
    """How far one hook has come with its order."""

    opened: bool = False
    setup_error: Failure | None = None
    served_at: float = -math.inf  # the `requested_at` that has been met
    ended: bool = False
    state: HookState = field(default_factory=HookState)


@dataclass
class Reports:
    """A report for each hook. The first tells that the companion has started."""

    hooks: dict[str, Report]


@dataclass
class Output:
    """Text for the job's `stream`: "stdout", "stderr", or "warning" for the `reporting` logger."""

    stream: str
    text: str


@dataclass
class Sampled:
    """A system sample for the job to store, since a journal has one writer."""

    metrics: dict[str, float]


@dataclass
class CannotStart:
    """The companion's only message, if it can't take on the hooks."""

    reason: str
