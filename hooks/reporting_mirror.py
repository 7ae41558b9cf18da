"""A copy of the run in an object store, or at any other fsspec URL."""

import json
import math
import time
from contextlib import suppress
from typing import Any

from reporting import Hook, HookUnavailable, MirrorWriter, Record, ReportingError, Run

_WAIT_FOR_OTHER_HOOKS = 10.0  # seconds


class MirrorHook(Hook):
    """Keeps a copy of the run at an fsspec URL, from which a job on another machine can resume.

    The copy is at `<to>/runs/<name>/`. It is brought up to date `every` so many seconds, and at each EPOCH.
    `storage_options` go to the URL's file system, such as S3's `endpoint_url`.
    """

    requires = ("fsspec",)
    own_process = True
    secret_options = ("storage_options",)

    def __init__(self, run: Run, to: str, every: float = 10.0, storage_options: dict[str, Any] | None = None) -> None:
        if not 0 < every < math.inf:
            raise ReportingError(f"every must be a number of seconds above 0, not {every}.")
        self.wake_every = self._every = every
        self._run = run
        self._writer = MirrorWriter(run, to, every, storage_options)
        self._uploaded_at = -math.inf
        self._built_at = time.time()
        self._begun = False

    def connect(self) -> None:
        self._begun = True
        self._upload()

    def steps(self, records: list[Record]) -> None:
        """Nothing to do: the journal file itself is copied, so the mirror has its notes, alerts and rewinds too."""

    def flush(self) -> None:
        if self._writer.is_behind():
            self._upload()

    def heartbeat(self) -> None:
        # New records bring a `flush` right after this call.
        if time.monotonic() >= self._uploaded_at + self._every * (1.5 if self._writer.is_behind() else 0.5):
            self._upload()

    def done(self, status: str) -> None:
        if not self._begun:  # another hook could not start
            return
        self._upload_last(status)
        deadline = time.monotonic() + _WAIT_FOR_OTHER_HOOKS
        while self._others_are_at_work() and time.monotonic() < deadline:
            time.sleep(0.05)
        self._upload_last(status)

    def _upload_last(self, status: str) -> None:
        """Upload with one retry: `done` is called once, and a failed request must not leave the run looking crashed."""
        try:
            self._upload(status)
        except HookUnavailable:
            self._upload(status)

    def _upload(self, status: str | None = None) -> None:
        self._writer.upload(status)
        self._uploaded_at = time.monotonic()

    def _others_are_at_work(self) -> bool:
        """Whether another hook still delivers. With its last cursor mirrored, a resume elsewhere repeats no record."""
        for path in self._run.dir.glob("cursors/*.json"):
            with suppress(OSError, ValueError, LookupError, TypeError), self._run.open(f"cursors/{path.name}") as file:
                cursor, is_this_jobs = json.load(file), path.stat().st_mtime >= self._built_at
                is_at_work = not (cursor["closed"] or cursor["away"] or cursor["skipped"])
                if is_this_jobs and is_at_work and not path.stem.startswith("mirror"):
                    return True
        return False
