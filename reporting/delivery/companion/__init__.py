"""The one process in which a run's `own_process` hooks run. It reads the journal's file itself.

In the job, `supervisor` keeps it alive. In the companion, `main` runs the same followers on the same threads as the
job would. It briefly outlives a killed job, and its lock stops a resume or a replay from feeding its hooks meanwhile.
"""

from pathlib import Path

from ..._os.clock import wait_for
from ..._os.locks import is_locked
from ...runs.run import LOCK_FILE as WRITER_LOCK_FILE

LOCK_FILE = "companion.lock"

LONGEST_ALONE = 30.0
"""The most seconds that a companion goes on delivering after its job has died."""

LONGEST_AFTER_RESUME = 1.0
"""The most seconds that a companion goes on delivering once another job has resumed the run."""


def wait_for_earlier_companion(directory: Path, replaying: bool) -> None:
    """Wait for a dead job's companion to exit. A resume cuts its work short, and a replay lets it finish."""
    if replaying and is_locked(directory / WRITER_LOCK_FILE):
        return
    longest = (LONGEST_ALONE if replaying else LONGEST_AFTER_RESUME) + 2.0
    wait_for(lambda: not is_locked(directory / LOCK_FILE), longest, poll=0.01)
