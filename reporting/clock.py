"""When the library's threads wake. Each wake-up takes the GIL from the loop, so they share the same moments."""

import time

WAKE_EVERY = 0.8  # as rare as keeps a local hook's lag under a second


def until_next(period: float) -> float:
    """The seconds to the clock's next multiple of `period`."""
    return period - time.monotonic() % period
