"""What `on_nan` does when a metric is NaN or infinite."""

import sys
import threading
from collections.abc import Mapping
from typing import Any

from ._text.messages import Warnings, some_of
from ._values.metrics import non_finite_in
from .display import format_tick, format_value
from .errors import ReportingError
from .records import Stream, Tick


class NonFiniteCheck:
    """Applies `on_nan` to a stored record. Records of only finite numbers skip this check."""

    def __init__(self, on_nan: str) -> None:
        if on_nan not in ("warn", "raise", "ignore"):
            raise ReportingError(f"on_nan must be 'warn', 'raise' or 'ignore', not {on_nan!r}.")
        self.on_nan = on_nan
        self.may_raise = True  # False while the run ends
        self.error: str | None = None  # for `raise_error`
        self._warned_of: set[tuple[str, str]] = set()
        self._warnings = Warnings()

    def check(self, metrics: Mapping[str, Any], stream: Stream, tick: Tick) -> None:
        if self.on_nan == "ignore" or not (found := non_finite_in(metrics)):
            return
        place = format_tick(stream[1], tick)
        if self.on_nan == "raise" and self.may_raise:
            self.error = describe_non_finite(found, stream[0], place)
        elif new := {name: value for name, value in found.items() if (stream[0], name) not in self._warned_of}:
            self._warned_of.update((stream[0], name) for name in new)
            hint = " To stop a job at that, pass on_nan='raise'." if self.on_nan == "warn" else ""
            self._warnings.once(describe_non_finite(new, stream[0], place) + hint)

    def raise_error(self) -> None:
        """Raise the pending error. The thread that reports sums over ranks leaves it for the loop's next call."""
        if self.error and not threading.current_thread().name.startswith("reporting-"):
            error, self.error = self.error, None
            if sys.exc_info()[1] is None:
                raise ReportingError(f"{error} Training stops, as on_nan='raise' asks.")
            self._warnings.once(error, "beside an exception")  # raising would hide the exception in flight


def describe_non_finite(found: Mapping[str, float], phase: str, place: str) -> str:
    """Such as `Train/loss is NaN at step 7.`, with the names of the others that were `found` at that `place`."""
    name, *others = found
    rest = f" Also not finite: {some_of(others)}." if others else ""
    return f"{phase}/{name} is {format_value(found[name])} at {place}.{rest}"
