"""Calls one hook: what is said when it raises, and when to try again."""

import math
import time
from collections.abc import Callable
from typing import Any

from .._os.interrupts import is_user_interrupt
from .._text.messages import Warnings, warn
from ..errors import HookUnavailable, describe
from ..registry.hook import Method

OUTAGES = (ConnectionError, TimeoutError, HookUnavailable)

_FIRST_WAIT = 0.1
_LONGEST_WAIT = 5.0
_LONGEST_WAIT_WHEN_AWAITED = 0.25
_STABLE_AFTER = 60.0
_MOST_OUTAGES_TOLD = 3


class HookCaller:
    """Keeps a hook's exceptions from the program. A strict reporter gets them through `on_error`."""

    def __init__(self, name: str, on_error: Callable[[BaseException], None] | None, training_goes_on: bool) -> None:
        self.name = name
        self.methods: dict[str, Method] = {}  # none until the hook is built
        self.outage: str | None = None  # why the hook is unreachable, while it is
        self.failure: str | None = None  # its last exception of any other kind
        self._on_error = on_error
        self._reassurance = " Training goes on." if training_goes_on else ""
        self._warnings = Warnings()
        self._tried_at = self._back_at = self._wait = 0.0
        self._recent_outages = 0

    def call(self, name: str, *arguments: Any, outages: tuple[type[Exception], ...] = OUTAGES) -> bool:
        """Call a method, if the hook has it. Returns False if it raised; `outages` and Ctrl-C are raised again."""
        try:
            if method := self.methods.get(name):
                method(*arguments)
        except BaseException as error:
            reraise_unless_fault(error, outages)
            self.failed(name, error)
            return False
        return True

    def last_seq(self) -> int | None:
        return self.methods["last_seq"]() if "last_seq" in self.methods else None

    def sample_system(self) -> dict[str, float]:
        """The finite numbers among what the hook has measured. Its fault must not keep records from it."""
        try:
            found = self.methods["sample_system"]() if "sample_system" in self.methods else None
            return {str(name): float(value) for name, value in (found or {}).items() if math.isfinite(value)}
        except BaseException as error:
            reraise_unless_fault(error, ())
            self.failed("sample_system", error)
            return {}

    def failed(self, method: str, error: BaseException) -> None:
        self.failure = describe(error)
        if self._on_error:
            self._on_error(error)
        import traceback  # slow to import, and needed only after a fault

        frames = list(traceback.walk_tb(error.__traceback__))
        where = f" ({frames[-1][0].f_code.co_filename}, line {frames[-1][1]})" if frames else ""
        consequence = " It skips the records that fail this way." if method == "step" else ""
        message = f"the hook {self.name} raised {self.failure} in {method}{where}.{consequence}{self._reassurance}"
        self._warnings.once(message, type(error))

    def may_try(self, awaited: bool) -> bool:
        """Whether the back-off is over. It is shorter while the program waits for the hook."""
        wait = min(self._wait, _LONGEST_WAIT_WHEN_AWAITED) if awaited else self._wait
        return self.outage is None or time.monotonic() >= self._tried_at + wait

    def unreachable(self, error: BaseException) -> None:
        is_new, self._tried_at = self.outage is None, time.monotonic()
        self.outage = str(error) if isinstance(error, HookUnavailable) else describe(error)
        self._wait = _FIRST_WAIT if is_new else min(2 * self._wait, _LONGEST_WAIT)
        if not is_new:
            return
        self._recent_outages = self._recent_outages + 1 if self._tried_at < self._back_at + _STABLE_AFTER else 0
        if self._recent_outages < _MOST_OUTAGES_TOLD:
            warn(f"{self.name} is unreachable ({self.outage}). Its records wait for it.{self._reassurance}")
        elif self._recent_outages == _MOST_OUTAGES_TOLD:
            warn(
                f"{self.name} is often unreachable ({self.outage}). Its records wait for it. This is the last warning."
            )

    def reachable(self) -> None:
        if self.outage is not None:
            self.outage, self._back_at = None, time.monotonic()
            if self._recent_outages < _MOST_OUTAGES_TOLD:
                warn(f"{self.name} is back.")


def reraise_unless_fault(error: BaseException, outages: tuple[type[Exception], ...] = OUTAGES) -> None:
    """An outage and the program's own interrupt are no fault of the hook's."""
    if isinstance(error, outages) or is_user_interrupt(error):
        raise error
