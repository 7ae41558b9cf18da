"""Calls one hook: classifies its exceptions, warns of them, and backs off during an outage."""

import time
from collections.abc import Callable
from typing import Any

from .._os.exits import is_user_interrupt
from .._text.messages import Warnings, warn
from ..errors import HookUnavailable, LoginRefused, Refused, describe, meaning_of
from ..registry.hook import Method

_FIRST_WAIT = 0.1
_LONGEST_WAIT = 5.0
_LONGEST_WAIT_WHEN_AWAITED = 0.25
_STABLE_AFTER = 60.0
_BARRED_AFTER = 1.5  # seconds; a proxy whose server restarts may refuse a login for a moment
_MOST_WARNINGS = 3


class HookCaller:
    """Keeps a hook's exceptions from the program. A strict reporter gets them through `on_error`."""

    def __init__(self, name: str, on_error: Callable[[BaseException], None] | None, training_goes_on: bool) -> None:
        self.name = name
        self.methods: dict[str, Method] = {}  # none until the hook is built
        self.outage: BaseException | None = None  # why the hook can't take records; None while it can
        self.trouble: str | None = None  # its last exception of any kind, as text
        self._on_error = on_error or (lambda error: None)
        self._reassurance = " Training goes on." if training_goes_on else ""
        self._warnings = Warnings()
        self._tried_at = self._down_at = self._back_at = self._wait = 0.0
        self._recent_outages = 0

    def attempt(self, method: str, *arguments: Any) -> BaseException | None:
        """Call `method`, if the hook has it, and return its refusal or error. An outage and Ctrl-C are raised."""
        try:
            if function := self.methods.get(method):
                function(*arguments)
        except BaseException as error:
            if isinstance(meaning := classified(error), HookUnavailable):
                raise meaning from None
            return meaning
        return None

    def call(self, method: str, *arguments: Any) -> bool:
        """Like `attempt`, but warn of the refusal or error. Returns whether the call succeeded."""
        if (error := self.attempt(method, *arguments)) is not None:
            self.failed(method, error)
        return error is None

    def call_once(self, method: str, *arguments: Any) -> None:
        """Like `call`, for a call that is never retried: an outage is only warned of, and holds no records back."""
        try:
            self.call(method, *arguments)
        except HookUnavailable as error:
            self.failed(method, error)

    def failed(self, method: str, error: BaseException) -> None:
        """Warn of a refusal or an error, once for each kind, and pass it to `on_error`."""
        self._on_error(error)
        if isinstance(error, Refused):
            self.trouble = str(error)
            what = "a record" if method in ("step", "flush") else f"a call of {method}"
            message = f"{self.name} refused {what} ({error}). What it refuses is skipped, and the rest is sent."
        else:
            self.trouble = describe(error)
            consequence = " It skips the records that fail this way." if method == "step" else ""
            message = f"the hook {self.name} raised {self.trouble} in {method}{where(error)}.{consequence}"
        self._warnings.once(message + self._reassurance, (type(error), isinstance(error, Refused) and method))

    @property
    def is_barred(self) -> bool:
        """Whether the outage is one that waiting won't fix, such as a refused login, so the program needn't wait."""
        has_lasted = self._tried_at > self._down_at + _BARRED_AFTER
        return self.outage is not None and not _is_transient(self.outage) and has_lasted

    def may_try(self, awaited: bool) -> bool:
        """Whether the back-off is over. It is shorter while the program waits for the hook."""
        wait = min(self._wait, _LONGEST_WAIT_WHEN_AWAITED) if awaited else self._wait
        return self.outage is None or time.monotonic() >= self._tried_at + wait

    def hold_back(self, error: BaseException) -> None:
        """Note an outage (no server, a refused login, a failed `connect`), lengthen the back-off, and warn."""
        earlier, self.outage, self._tried_at = self.outage, error, time.monotonic()
        self.trouble = str(error) if isinstance(error, HookUnavailable | Refused) else describe(error)
        self._wait = _FIRST_WAIT if earlier is None else min(2 * self._wait, _LONGEST_WAIT)
        if earlier is not None and _is_transient(earlier) == _is_transient(error):
            return
        self._down_at = self._tried_at
        self._recent_outages = self._recent_outages + 1 if self._tried_at < self._back_at + _STABLE_AFTER else 0
        if not _is_transient(error):
            self._on_error(error)
            what = "refuses the login" if isinstance(error, LoginRefused) else "can't connect"
            what += "" if isinstance(error, LoginRefused | Refused) else where(error)
            self._warnings.once(f"{self.name} {what}: {self.trouble.rstrip('.')}. Its records wait.{self._reassurance}")
        elif self._recent_outages < _MOST_WARNINGS:
            warn(f"{self.name} is unreachable ({self.trouble}). Its records wait for it.{self._reassurance}")
        elif self._recent_outages == _MOST_WARNINGS:
            warn(f"{self.name} is often unreachable ({self.trouble}). Its records wait. This is the last warning.")

    def reachable(self) -> None:
        """End the outage, if there is one."""
        if self.outage is not None:
            self.outage, self.trouble, self._back_at = None, None, time.monotonic()
            if self._recent_outages < _MOST_WARNINGS:
                warn(f"{self.name} is back.")


def classified(error: BaseException) -> BaseException:
    """`error` as a HookUnavailable or Refused if it means one, else unchanged. The user's interrupt is raised again."""
    if is_user_interrupt(error):
        raise error
    return meaning_of(error) or error


def where(error: BaseException) -> str:
    """The file and line that raised `error`, in brackets."""
    import traceback  # slow to import, and needed only after a fault

    frames = list(traceback.walk_tb(error.__traceback__))
    return f" ({frames[-1][0].f_code.co_filename}, line {frames[-1][1]})" if frames else ""


def _is_transient(error: BaseException) -> bool:
    return isinstance(error, HookUnavailable) and not isinstance(error, LoginRefused)
