"""What a job and its companion send each other, pickled, over a socket that only they hold.

The job sends a `Setup`, and then `Orders`. The companion sends a kind and its content:

- "states": each hook's HookState, by its key. The first one also means that the companion has started.
- "stdout", "stderr" and "warning": text for the job to print.
- "sample": numbers for the job to store, since a journal has one writer.
- "failure": a `Failure`, for a strict reporter.
- "cannot start": the reason.

Orders and states are snapshots, not events, so neither side has a queue that could grow.
"""

import pickle
import sys
import traceback
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..._text.masking import mask_text
from ...errors import describe
from ...records import Progress
from ...settings.plans import HookPlan
from ..orders import HookState, Order


@dataclass
class Setup:
    """The job's first message."""

    job_pid: int
    directory: Path
    info: dict[str, Any]
    resumed: bool
    last_seq: int  # if the journal has lost records, this is beyond the file's last until the job has begun
    context: dict[str, Any]
    plans: dict[str, HookPlan]
    states: dict[str, HookState]  # from an earlier companion
    strict: bool
    timeout: float
    order: Order


@dataclass
class Orders:
    """The job's current instructions. With `leave`, it has stopped waiting for the hooks."""

    order: Order
    progress: list[Progress]  # since the last message
    directory: Path
    info: dict[str, Any] | None  # if it has changed
    logins: dict[str, str]  # the variables that may hold a token, which the job may renew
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
        """The original exception; or a RuntimeError, if unpickling would make the job import a hook's library."""
        error: BaseException = RuntimeError(self.text)
        if self.module in sys.modules:
            with suppress(Exception):
                error = pickle.loads(self.pickled)
        error.__cause__ = RuntimeError(f"in the companion process:\n{mask_text(self.trace)}")
        return error
