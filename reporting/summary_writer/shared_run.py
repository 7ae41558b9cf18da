"""The run in a `log_dir`, which any number of writers may open, though a journal has only one.

Writers in one process share a Reporter. While another process has the run, this one writes a run of its own below
`other_writers/`, and whichever process next has the folder's run moves those records into it.
"""

import os
import threading
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from .._os import lifecycle
from .._text.messages import warn
from ..analysis.stored import read_local_run
from ..errors import ReportingError
from ..reporter import Reporter, open_reporter
from ..runs.claim import RunTaken
from ..runs.endings import STATUSES
from ..runs.run import INFO_FILE, JOURNAL_FILE, LOCK_FILE
from .copying import OTHER_WRITERS, ended_writers, merge_ended_writers

_shared: dict[str, "SharedRun"] = {}
_lock = threading.RLock()


def open_run(folder: Path, arguments: Mapping[str, Any]) -> "SharedRun":
    """The run in `folder`, for one more writer, who must `release` it. `arguments` are a Reporter's."""
    with _lock:
        run = _shared.get(os.path.realpath(folder))
        if run is None or not run.reporter.is_writing:
            run = _shared[os.path.realpath(folder)] = SharedRun(folder, arguments)
        elif arguments.get("hooks") and arguments["hooks"] != run.arguments.get("hooks"):
            warn(f"{folder} has an open writer, whose hooks the new one shares. To change them, close that one first.")
        run.writers += 1
        return run


class SharedRun:
    """This process's Reporter for `folder`. The last of its `writers` to go ends it."""

    def __init__(self, folder: Path, arguments: Mapping[str, Any]) -> None:
        self.arguments = arguments
        self.writers = 0
        self._folder, self._key = folder, os.path.realpath(folder)
        self._has_folder = False
        programs = open_reporter(folder)
        self._is_programs = programs is not None
        self.reporter = programs or self._start()
        if self.reporter.is_writing and not self._is_programs:
            lifecycle.watch(self, self.end_after)
        self.merge()

    def merge(self) -> None:
        """Take in the records of other processes' writers that have ended."""
        if self._has_folder or self._is_programs:
            with _lock:
                merge_ended_writers(self.reporter)

    def release(self, error: BaseException | None) -> None:
        """One writer is closed, by `error` if that isn't None."""
        with _lock:
            self.writers -= 1
            if not self.writers:
                self.end_after(error)

    def end_after(self, error: BaseException | None) -> None:
        """End the run with the status that `error` implies."""
        lifecycle.forget(self)
        if _shared.get(self._key) is self:
            del _shared[self._key]
        if self.reporter.is_writing and not self._is_programs:
            self.merge()
            self.reporter.done(error=error)
            self._merge_after_the_end()

    def _start(self) -> Reporter:
        if _has_foreign_info(self._folder):
            warn(f"{self._folder / INFO_FILE} is another program's, so the run goes into {OTHER_WRITERS}/ beside it.")
            return _reporter_in(self._own_folder(), self.arguments)
        try:
            reporter = _reporter_in(self._folder, self.arguments)
        except RunTaken:
            kept = {key: self.arguments[key] for key in ("on_nan", "timeout") if key in self.arguments}
            return _reporter_in(self._own_folder(), kept)
        self._has_folder = True
        return reporter

    def _own_folder(self) -> Path:
        return self._folder / OTHER_WRITERS / f"{os.getpid()}-{os.urandom(4).hex()}"

    def _merge_after_the_end(self) -> None:
        """Of two processes that end together, at least one finds here that the other has ended."""
        arguments = {**self.arguments, "params": self.reporter.config} if self._has_folder else self.arguments
        tried: list[Path] = []
        with suppress(ReportingError, RuntimeError):
            while (waiting := ended_writers(self._folder)) not in ([], tried) and not _has_foreign_info(self._folder):
                threading.Thread().start()  # Python 3.12 starts none at exit; then the next writer does this
                tried, ended = waiting, read_local_run(self._folder)
                if (status := ended.status) in STATUSES:
                    with _reporter_in(self._folder, arguments) as reporter:
                        merge_ended_writers(reporter)
                        reporter.run.info.update({key: ended.info[key] for key in ended.info.keys() & {"error"}})
                        reporter.done(status)


def _reporter_in(folder: Path, arguments: Mapping[str, Any]) -> Reporter:
    """As with torch, a used folder is appended to, and every process that makes a writer writes."""
    defaults = {"resume": True, "rank": None if arguments.get("reduce") else 0}
    return Reporter(**{**defaults, **arguments, "name": None, "run_dir": folder})


def _has_foreign_info(folder: Path) -> bool:
    """A `log_dir` is often a folder for all of a job's output, and a resume would take its run.json for damaged."""
    return os.path.lexists(folder / INFO_FILE) and not any(
        os.path.lexists(folder / name) for name in (JOURNAL_FILE, LOCK_FILE)
    )


def _forget_all() -> None:
    global _lock
    _lock = threading.RLock()
    _shared.clear()


os.register_at_fork(after_in_child=_forget_all)
