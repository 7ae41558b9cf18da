"""How often reporting takes time from the loop. Threads wake at the same moments, since each wake-up takes the GIL."""

import time
from collections.abc import Callable

WAKE_EVERY = 0.8  # as rare as keeps a local hook's lag under a second


def until_next(period: float) -> float:
    """The seconds to the clock's next multiple of `period`."""
    return period - time.monotonic() % period


def wait_for(condition: Callable[[], object], seconds: float, poll: float = 0.002) -> bool:
    """Whether `condition` comes true within `seconds`. It polls, as Ctrl-C can leave an Event's lock held."""
    deadline = time.monotonic() + seconds
    while not (met := condition()) and time.monotonic() < deadline:
        time.sleep(poll)
    return bool(met)


def progress_wait(elapsed: float) -> float:
    """The seconds until the progress bar's next update. A short loop needs a lively bar, and a long one a cheap one."""
    return min(max(0.25, elapsed / 8), 0.75)
