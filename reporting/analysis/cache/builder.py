"""Builds a job's cache as it trains, so that no reader parses the whole journal, and the loop does not pay for it."""

import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL

from ..._os.processes import give_way_to_job, python_command
from ...errors import ReportingError
from ...runs.info_file import read_info
from ...runs.run import Run
from .run_cache import FULL_SEGMENT, WORTH_SAVING, RunCache, RunLike, journal_stamp

_LONGEST_FINISH = 3.0  # CPU seconds; only a loop that does little but report gets so far ahead of its cache


class CacheBuilder:
    """Parses the new lines of `run`'s journal into its cache, in a short-lived process. It never raises."""

    def __init__(self, run: RunLike) -> None:
        self._run = run
        self._megabytes = 0
        self._thread: threading.Thread | None = None
        self._process: subprocess.Popen[bytes] | None = None

    def on_growth(self) -> None:
        """Count another megabyte or so of the journal, and start the process once a segment is full."""
        self._megabytes += 1
        if self._megabytes << 20 > FULL_SEGMENT and not (self._thread and self._thread.is_alive()):
            self._megabytes = 0
            with suppress(RuntimeError):  # no thread can be started
                (thread := threading.Thread(target=self._run_process, name="reporting-cache", daemon=True)).start()
                self._thread = thread

    def finish(self, deadline: float) -> None:
        """Cache the rest of the journal in this process, until `deadline` on the monotonic clock at the latest."""
        spent_at = time.thread_time() + _LONGEST_FINISH
        while self._thread and self._thread.is_alive():
            if self._process:
                self._process.kill()
            self._thread.join(0.01)
            if time.monotonic() > deadline:
                return
        # An interrupted job may be killed at any moment, and its first reader can add the rest.
        if journal_stamp(self._run.dir)[0] >= WORTH_SAVING and self._run.info["status"] != "interrupted":
            with suppress(ReportingError, MemoryError):
                for _ in RunCache(self._run).catch_up():
                    if time.monotonic() > deadline or time.thread_time() > spent_at:
                        break

    def _run_process(self) -> None:
        with suppress(OSError, ValueError, RuntimeError):
            command = python_command(__name__, os.fspath(self._run.dir), sys.path)
            self._process = subprocess.Popen(command, stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL)
            self._process.wait()


def main(folder: str) -> None:
    """The process's work: update the cache, and again whenever the journal has grown by a segment meanwhile."""
    give_way_to_job()
    run = Run(Path(folder), read_info(Path(folder))[0])
    cache, size = RunCache(run), 0
    while (grown := journal_stamp(run.dir)[0]) >= size + FULL_SEGMENT:
        size = grown
        list(cache.catch_up())
