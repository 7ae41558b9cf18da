"""How far a job has come through its plan, for those who watch it from elsewhere."""

import math
import time
from pathlib import Path
from typing import NamedTuple

from ..records import Progress
from .run import Run
from .state_file import StateFile

PROGRESS_FILE = "cache/progress.json"


class Outlook(NamedTuple):
    """The `share` of the training that is done, from 0 to 1, and the seconds `left` if they can be estimated."""

    share: float
    left: float | None

    @classmethod
    def between(cls, first: tuple[float, float], last: tuple[float, float]) -> "Outlook":
        """Extrapolate from the pace between two points, each a time and the share done by then."""
        (began, done_then), (now, done) = first, last
        return cls(done, (1 - done) * (now - began) / (done - done_then) if done > done_then else None)


class ProgressFile:
    """Keeps the job's Outlook in a file. The loop gives it each Progress, and the heartbeat thread saves it."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._file = StateFile(run, PROGRESS_FILE)
        self._first_epoch = 1
        self._points: tuple[tuple[float, float], tuple[float, float]] | None = None

    def note(self, progress: Progress) -> None:
        """Update the share that is done, if `progress` is Train's and the length of the whole training is known."""
        epoch, epochs, total = progress.epoch, progress.epochs, progress.total
        if progress.phase != "Train" or not (total if epoch is None else epochs):
            return
        share = 1.0 if progress.completed and epochs else progress.count / total if total else 0.0
        if epoch is not None and epochs:
            self._first_epoch = 0 if epoch == 0 else self._first_epoch
            share = (epoch - self._first_epoch + share) / epochs
        point = time.time(), min(1.0, max(0.0, share))
        self._points = (self._points[0] if self._points and self._points[0][1] <= share else point), point

    def save(self) -> None:
        if self._points:
            self._file.save({"started": self._run.info["started"], "outlook": Outlook.between(*self._points)})


def read_outlook(directory: Path, started: float) -> Outlook | None:
    """The Outlook of the attempt that `started` at that time, if a meter or a trainer knew the training's length."""
    with StateFile(directory, PROGRESS_FILE).restoring() as saved:
        share, left = saved["outlook"]
        if saved["started"] == started and 0 <= share <= 1 and 0 <= (left or 0) < math.inf:
            return Outlook(share, left)
    return None
