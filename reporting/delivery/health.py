"""One hook's troubles: what is said about them, and when to try again."""

import time
from collections import deque

from .._text.messages import Warnings, warn
from ..errors import HookUnavailable, describe

AWAY = (ConnectionError, TimeoutError, HookUnavailable)

_FIRST_WAIT = 0.1
_LONGEST_WAIT = 5.0
_LONGEST_WAIT_WHEN_AWAITED = 0.25
_SETTLED_AFTER = 60.0
_MOST_FLAPS = 3


class Health:
    def __init__(self, name: str, errors: deque[BaseException] | None) -> None:
        """`errors` collects a hook's exceptions for a strict reporter to raise."""
        self._name = name
        self._errors = errors
        self._warnings = Warnings()
        self.away: str | None = None  # why
        self.failure: str | None = None  # the last exception of any other kind
        self._tried = self._back = self._wait = 0.0
        self._flaps = 0

    def may_try(self, awaited: bool) -> bool:
        wait = min(self._wait, _LONGEST_WAIT_WHEN_AWAITED) if awaited else self._wait
        return self.away is None or time.monotonic() >= self._tried + wait

    def went_away(self, error: BaseException) -> None:
        self._tried = time.monotonic()
        news, self.away = self.away is None, str(error) if isinstance(error, HookUnavailable) else describe(error)
        self._wait = _FIRST_WAIT if news else min(2 * self._wait, _LONGEST_WAIT)
        if news:
            self._flaps = self._flaps + 1 if self._tried < self._back + _SETTLED_AFTER else 0
            if self._flaps < _MOST_FLAPS:
                warn(f"{self._name} is away ({self.away}). Training goes on, and its records wait for it.")
            elif self._flaps == _MOST_FLAPS:
                warn(f"{self._name} keeps going away ({self.away}). Its records wait for it, with no further word.")

    def came_back(self) -> None:
        if self.away is not None:
            self.away, self._back = None, time.monotonic()
            if self._flaps < _MOST_FLAPS:
                warn(f"{self._name} is back.")

    def failed(self, method: str, error: BaseException, consequence: str = "") -> None:
        self.failure = describe(error)
        if self._errors is not None:
            self._errors.append(error)
        trace = error.__traceback__
        while trace and trace.tb_next:
            trace = trace.tb_next
        where = f" ({trace.tb_frame.f_code.co_filename}, line {trace.tb_lineno})" if trace else ""
        self._warnings.once(
            f"the hook {self._name} raised {self.failure} in {method}{where}. {consequence}Training goes on.",
            type(error),
        )
