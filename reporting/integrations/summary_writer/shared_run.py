"""The run in a `log_dir`, which any number of writers may open, though a journal has only one.

Writers in one process share a Reporter. While another process has the run, this one attaches to it.
"""

import os
import shutil
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..._text.messages import Warnings, warn
from ...errors import ReportingError, describe
from ...journal.lines import alert_line, step_line
from ...reporter import Reporter, open_reporter
from ...runs.claim import RunTaken
from ...runs.reruns import latest_rerun
from ...runs.run import INFO_FILE, JOURNAL_FILE, LOCK_FILE, is_run
from .sync import syncs

_BESIDE_FOREIGN_INFO = "reporting-run"

lock = threading.RLock()
"""Held to open or close a writer, and to write a record, so that no other thread closes the run meanwhile."""

_shared: dict[str, "SharedRun"] = {}


def open_run(folder: Path, arguments: Mapping[str, Any]) -> "SharedRun":
    """The run in `folder`, for one more writer, who must `release` it. `arguments` are a Reporter's."""
    run = _shared.get(os.path.realpath(folder))
    if run is None or run.reporter._ended or (run.was_on_disk and not is_run(run.reporter.run.dir)):
        run = _shared[os.path.realpath(folder)] = SharedRun(folder, arguments, run.reporter if run else None)
    elif arguments.get("hooks") and arguments["hooks"] != run.hooks:
        warn(f"{folder} has an open writer, whose hooks the new one shares. To change them, close that one first.")
    run.writers += 1
    return run


class SharedRun:
    """This process's Reporter for `folder`. The last of its `writers` to close ends it, unless the program opened it.

    `stale` is an earlier writer's Reporter, which has ended or whose folder was deleted.

    Attributes:
        first_steps: The step at which each curve has begun in this process.
    """

    def __init__(self, folder: Path, arguments: Mapping[str, Any], stale: Reporter | None) -> None:
        self.hooks, self.writers = arguments.get("hooks"), 0
        self.first_steps: dict[str, int] = {}
        self._key = os.path.realpath(folder)
        programs = open_reporter(folder) or (syncs[-1].reporter_for(folder) if syncs else None)
        self.is_owned_by_program = programs not in (None, stale)
        self.reporter = programs if programs and self.is_owned_by_program else _reporter_in(folder, arguments)
        self.was_on_disk = is_run(self.reporter.run.dir)
        for other in sorted(folder.glob("other_writers/*")) if self.reporter.is_writing else ():
            _merge_old_run(other, self.reporter)

    def release(self, error: BaseException | None) -> None:
        """Release the run for one writer. `error` is the exception that closed it, if any."""
        self.writers -= 1
        if not self.writers and _shared.get(self._key) is self:
            del _shared[self._key]
        if self.writers or self.is_owned_by_program:
            self.reporter.flush()
        else:
            self.reporter.done(error=error)


def _reporter_in(folder: Path, arguments: Mapping[str, Any]) -> Reporter:
    """A Reporter for `folder`. As with torch, a used folder is appended to, and every process with a writer writes."""
    # A log_dir is often the folder for all of a job's output, and a resume would take its run.json for damaged.
    has = {name: os.path.lexists(folder / name) for name in (INFO_FILE, JOURNAL_FILE, LOCK_FILE)}
    if has[INFO_FILE] and not has[JOURNAL_FILE] and not has[LOCK_FILE]:
        warn(f"{folder / INFO_FILE} is another program's, so the run goes into {_BESIDE_FOREIGN_INFO}/ beside it.")
        folder /= _BESIDE_FOREIGN_INFO
    try:
        defaults = {"resume": True, "rank": None if arguments.get("reduce") else 0}
        return Reporter(**{**defaults, **arguments, "run_dir": folder})
    except RunTaken:
        from ...attached import attach

        return attach(latest_rerun(folder, folder / "runs"), timeout=arguments.get("timeout", 30.0))


def _merge_old_run(folder: Path, reporter: Reporter) -> None:
    """Merge the run that release 0.2 gave a second process in `folder`. A kill may have left it partly merged."""
    from ...analysis.stored import read_local_run

    try:
        if folder.resolve().parent.parent != reporter.run.dir.resolve() or not is_run(folder) or not reporter._writer:
            return
        if (other := read_local_run(folder)).status == "running":
            return
        journal, times = reporter._writer.journal, {record.time for record in other.records()}
        own = read_local_run(reporter.run.dir).records()
        moved = {(each.time, each.tick, *each.metrics, *each.media) for each in own if each.time in times}
        for each in other.records():
            if (each.time, each.tick, *each.metrics, *each.media) not in moved:
                for item in filter(lambda item: item.path.exists(), each.media.values()):
                    reporter.run.replace_file(item.relative_path, item.read_bytes())
                media = {name: item.to_dict() for name, item in each.media.items()}
                line = step_line(each.marked_metrics(), media, each.tick, each.stream, Warnings(), extra=True)
                journal.append_line({**line, "time": each.time})
        reporter.update_params(other.info["config"])
        reporter.note(**other.notes)
        for alert in other.alerts():
            journal.append_line(alert_line(alert.text, alert.level))
        journal.sync()
        if not journal.unwritten():
            shutil.rmtree(folder)
    except (OSError, ReportingError) as error:
        warn(f"the run lacks some records of another writer ({describe(error)}). They are still in {folder}.")


def _forget_all() -> None:
    global lock
    lock = threading.RLock()
    _shared.clear()


os.register_at_fork(after_in_child=_forget_all)
