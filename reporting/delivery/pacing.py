"""Keeps a busy loop from starving the hooks' threads.

A thread that waits for the GIL asks for it only after 5 ms in which it was never released. A loop that releases it for
an instant on every step, as a write does, takes it back each time before the waiter has woken, and can so keep a hook
waiting for seconds. The cure is to let go for a moment, and only while some hook is overdue.
"""

import math
import time
from collections.abc import Sequence

from .._os.clock import WAKE_EVERY
from .drivers import ThreadDriver

_GRACE = 0.05
_YIELD = 0.00002
_TAKEN = 0.0003  # a yield that lasts this long was of use to someone
_SOONEST = 0.0005
_LATEST = 0.04


class GilYielder:
    """Lets go of the GIL now and then, on the loop's thread, while one of `drivers` is overdue."""

    def __init__(self, drivers: Sequence[ThreadDriver]) -> None:
        self._drivers = drivers
        self._interval = _SOONEST

    def hurry(self) -> None:
        """Have the hooks take a backlog now. A loop that floods them could otherwise pile up seconds of their work."""
        for driver in self._drivers:
            driver.hurry(time.monotonic() - _GRACE)

    def pace(self) -> float:
        """Yield if a hook is overdue. Returns the seconds until the next call is needed."""
        now = time.monotonic()
        ahead = min((driver.due_at for driver in self._drivers), default=math.inf) + _GRACE - now
        if ahead > 0:
            self._interval = _SOONEST
            return min(ahead, WAKE_EVERY)
        time.sleep(_YIELD)
        # A hook that waits for a network, or hangs, has no use for the GIL, so such yields get rarer.
        self._interval = _SOONEST if time.monotonic() - now > _TAKEN else min(1.5 * self._interval, _LATEST)
        return self._interval
