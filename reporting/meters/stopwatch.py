"""Times a loop, less the evaluations inside it."""

from time import perf_counter

_NO_BATCH = 0.001  # seconds; a shorter time can't have held a batch


class Stopwatch:
    """The seconds of a pass, with a lap for each batch. `head_start` is time that was spent before it was made."""

    def __init__(self, head_start: float = 0.0) -> None:
        self._lap_start = perf_counter()
        self._start = self._lap_start - head_start  # moves forward by any time that is left out
        self._laps = 0
        self._uneven_lap: int | None = 1  # the first lap after a start, until `as_whole_laps` has made up for it
        self._uneven_seconds = 0.0
        self._paused_at: float | None = None
        self._paused_in_lap = -1
        self._evaluated_at: float | None = None

    def elapsed(self) -> float:
        now = perf_counter() if self._paused_at is None else self._paused_at
        if self._evaluated_at is not None:  # and no batch has followed
            return now - self._start - (self._evaluated_at - self._lap_start)
        return now - self._start

    def lap(self) -> float:
        """Note the end of a batch, and return the time on `perf_counter`."""
        now = perf_counter()
        if self._evaluated_at is not None:
            # This lap held a batch and an evaluation, in either order. If the batch came first, its time is unknown
            # and is taken to be the mean one.
            whole, after = now - self._lap_start, now - self._evaluated_at
            mean_lap = (self._lap_start - self._start) / self._laps if self._laps else whole
            self._start += whole - (after if after > min(_NO_BATCH, mean_lap / 2) else min(mean_lap, whole))
            self._evaluated_at = None
        self._laps += 1
        if self._laps == self._uneven_lap:
            self._uneven_seconds = now - self._lap_start
        self._lap_start = now
        return now

    def as_whole_laps(self, seconds: float) -> float:
        """The time for a rate over the last `seconds`, or 0 if it can't be known.

        A loop may note a batch before it has done most of the work on it. So the first lap after a start counts as no
        shorter than the mean of the others.
        """
        if self._uneven_lap is None:
            return seconds
        others, self._uneven_lap = self._laps - self._uneven_lap, None
        return max(seconds, (seconds - self._uneven_seconds) * (others + 1) / others) if others > 0 else 0.0

    def count_anew(self) -> None:
        """Treat the next lap as a first one, since the loop starts again, as after a rewind."""
        self._uneven_lap, self._lap_start, self._evaluated_at = self._laps + 1, self._start + self.elapsed(), None

    def pause(self, since_last_lap: bool = False) -> float:
        """Stop the clock, and return how long it has been stopped."""
        now = perf_counter()
        if self._paused_at is None:
            self._paused_at = self._lap_start if since_last_lap else now
        return now - self._paused_at

    def resume(self) -> None:
        if self._paused_at is not None:
            pause = perf_counter() - self._paused_at
            self._start += pause
            self._lap_start += pause
            if self._evaluated_at is not None:
                self._evaluated_at += pause
            self._paused_at = None
            self._paused_in_lap = self._laps

    def discount_this_lap(self) -> None:
        """Note that an evaluation that no meter timed has just ended, so that its time is left out of this lap."""
        if self._paused_at is None and self._paused_in_lap != self._laps:
            self._evaluated_at = perf_counter()
