"""Finds the sources under a path, and keeps a run up to date for each."""

import math
import os
import re
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, count, islice
from pathlib import Path
from typing import Any

from .._os.files import open_inside
from .._text.masking import mask_text
from .._text.messages import Warnings, printable
from ..delivery.dispatcher import ShowProgress
from ..errors import ReportingError, check_installed
from ..reporter import Reporter
from ..runs.run import is_run
from ..runs.state_file import StateFile
from ..settings.arguments import parse_arguments
from ..settings.run_setup import read_flags, runs_folder
from .logs import find_logs
from .mlflow_stores import find_mlflow_runs, mlflow_runs_at
from .sources import ALERT, NOTE, PARAMS, RESTART, REWIND, SAMPLE, Row, Source
from .wandb_runs import find_wandb_runs

_SOURCE_FILE_NAME = re.compile(r"tfevents|\.wandb$|^meta\.yaml$|^ml(flow|runs).*\.(db|sqlite3?)$")
_STATE_FILE = "source.json"
_QUIET_SECONDS = 300  # after which a source that is followed is taken to have stopped
_ROWS_BETWEEN_REDRAWS = 1000
_LONGEST_NAME = 150  # bytes
_OUTPUT_KEPT = 1_000_000  # bytes, of the start and of the end


def find_sources(path: Path | str) -> list[Source]:
    """The sources in the folder `path` and below it, in that file, or at a tracking URL. Raises ReportingError."""
    if isinstance(path, str):
        return mlflow_runs_at(path)
    try:
        top = Path(os.path.realpath(path)) if path.is_dir() else path
        files = sorted(_source_files(top)) if top.is_dir() else [top] * top.is_file()
        found = [*find_wandb_runs(files), *find_mlflow_runs(files)]
        if events := [file for file in files if "tfevents" in file.name]:
            check_installed("Reading event files", "tensorboard", "tensorboard", "google_crc32c")
            from .event_folders import find_event_folders

            found += find_event_folders(top, events)
        return found if found or top.is_dir() or _SOURCE_FILE_NAME.search(top.name) else find_logs(path)
    except OSError as error:
        raise ReportingError(f"Cannot read {path}: {error.strerror}. Give a run's folder, a log file, or -.") from None


def _source_files(top: Path) -> Iterator[Path]:
    """The files below `top` that may be a source's. It skips our runs, and copies inside wandb's and MLflow's runs."""
    for place, below, names in os.walk(top):
        files = [path for name in names if _SOURCE_FILE_NAME.search(name) and (path := Path(place, name)).is_file()]
        if is_run(Path(place)):
            files, below[:] = [], []
        elif any(path.suffix == ".wandb" for path in files) or ("meta.yaml" in names and "artifacts" in below):
            below.clear()
        yield from files


def _show_nothing(reached: int, total: int) -> None:
    pass


class ImportedRun:
    """A source's run in the folder `dir`. `added` counts the records that this importer has added to it.

    `state` is kept in that folder. It says which source this is, and has its `position`, except while rows are being
    written: so an import that was killed begins again, and duplicates nothing.
    """

    def __init__(self, directory: Path, state: dict[str, Any]) -> None:
        self.dir, self.state = directory, state
        self.reporter: Reporter | None = None
        self.added = 0
        self.stamp: list[float] | None = state.get("stamp")  # the source's stamp when it was last read to its end
        self._status = "interrupted"
        self._hooks_have_all = True
        self._resumed_at: float | None = None
        self._output: list[bytes] = []

    @property
    def is_whole(self) -> bool:
        """Whether it has every row of the source, and its hooks have every record."""
        return self._hooks_have_all and not self.state.get("left_out")

    def open(self, reporter: Reporter) -> None:
        """Write with `reporter` from now on. Another process may have gone on with the run until then."""
        self.reporter, self.state = reporter, StateFile(self.dir, _STATE_FILE).load() or self.state
        self._resumed_at = (self.state.get("times") or [None])[-1]
        if reporter._writer:
            reporter._writer.take_over_by("Train")  # even with no new record, the source's status becomes the run's
        reporter._as_imported({"argv": []})

    def take(self, source: Source, rows: Iterable[Row], position: dict[str, Any], show: ShowProgress) -> None:
        """Report the `rows` of `source`, which lead to `position`."""
        reporter, self._status, self.stamp = self.reporter, "interrupted", None
        assert reporter is not None and reporter._writer is not None
        journal, sampled = reporter._writer.journal, self.state.get("sampled", 0.0)
        self._save(position=None, stamp=None)
        first, last = self.state.get("times") or (math.inf, 0.0)
        for row in rows:
            if row.tick_type == NOTE:
                reporter.note(**row.metrics)
            elif row.tick_type == PARAMS:
                reporter.update_params(row.metrics)
            elif row.tick_type == REWIND:
                reporter.rewind(-1)
            elif row.tick_type == RESTART:
                reporter._writer.redoing.expect_restart()
            elif row.tick_type == ALERT:
                reporter.alert(**row.metrics)
            elif row.tick_type == SAMPLE:
                if row.time and row.time > sampled:  # no rewind takes a sample back
                    journal.append_line({"kind": "system", "time": row.time, "metrics": row.metrics})
                    self.state["sampled"] = row.time
            else:
                reporter._step(row.metrics, row.tick, row.phase, row.tick_type, row.time or time.time())
                if row.time:
                    first, last = min(first, row.time), max(last, row.time)
                self.added += 1
                if self.added % _ROWS_BETWEEN_REDRAWS == 0:
                    delivered, reported = reporter._hooks.place()
                    show(int(source.share_read * delivered), reported)
        times = {"created": first, "started": self._resumed_at or first, "ended": last} if last else {}
        reporter._as_imported({"argv": [], **times, **source.facts})
        self._keep_output(reporter, source)
        self._status = source.status
        self._save(position=position, left_out=source.left_out, times=[first, last] if last else None)

    def end(self, show: ShowProgress) -> None:
        """Wait for the hooks for as long as they make progress, and end the run with its source's status."""
        reporter, self.reporter = self.reporter, None
        if reporter is not None:
            reporter._hooks.show_progress = show
            self._hooks_have_all, self._output = reporter.done(self._status), []
            self._save(stamp=self.stamp if self._hooks_have_all else None)

    def _keep_output(self, reporter: Reporter, source: Source) -> None:
        parts = []
        for folder, name in source.output:
            with suppress(OSError), open_inside(folder, name) as file:
                parts.append(file.read(_OUTPUT_KEPT) + file.readline(_OUTPUT_KEPT))
                if (left_out := os.fstat(file.fileno()).st_size - file.tell() - _OUTPUT_KEPT) > 0:
                    file.seek(left_out, os.SEEK_CUR)
                    parts.append(f"[{left_out + len(file.readline(_OUTPUT_KEPT)):,} bytes are left out]\n".encode())
                parts.append(file.read(_OUTPUT_KEPT))
        if parts and parts != self._output:
            self._output, text = parts, b"".join(parts).decode(errors="replace")
            reporter.run.replace_file(reporter.run.attempt.output_file, mask_text(text).encode())

    def _save(self, **changes: Any) -> None:
        self.state.update(changes)
        StateFile(self.dir, _STATE_FILE, must_save=True).save(self.state)


class Importer:
    """Gives each source one run in `<base_dir>/runs`, however often it is called. It writes into no source.

    Args:
        base_dir: By default the `basedir` of the config that `argv` names, else ".".
        argv: A command line, whose reporting flags give the runs their hooks and their config.
        name: The run's name or, where there are several sources, what their names begin with.
        task: The runs' task.
        follow: Keep a run open, and so "running", while its source grows. `close` ends them.
        timeout: The seconds to wait for hooks that make no progress.
        show: Called with an update's progress, as a number and a total.

    Attributes:
        errors: Why a source could not be read at the last update, by its place.
    """

    def __init__(
        self,
        base_dir: str | Path | None = None,
        *,
        argv: Sequence[str] = (),
        name: str | None = None,
        task: str | None = None,
        follow: bool = False,
        timeout: float = 30.0,
        show: ShowProgress = _show_nothing,
    ) -> None:
        self.errors: dict[str, str] = {}
        base_dir = base_dir or (read_flags(argv, None, [])[1] or {}).get("basedir") or "."
        self._arguments: dict[str, Any] = {"argv": argv, "base_dir": base_dir, "timeout": timeout, "rank": 0}
        self._name, self._task, self._follow, self._show = name, task, follow, show
        self._folder = runs_folder(base_dir, {})
        self._warnings = Warnings()
        self._runs: dict[str, list[ImportedRun]] = {}  # by their source's place, and if that is gone by its beginning
        for path in sorted(self._folder.glob(f"*/{_STATE_FILE}")):
            with StateFile(path.parent, _STATE_FILE).restoring() as state:
                if parse_arguments(argv).hooks:  # they may lack what an earlier call has imported
                    state["stamp"] = None
                if name in (None, state["name"]):
                    run, is_gone = ImportedRun(path.parent, state), not os.path.exists(state["place"].partition("#")[0])
                    for key in (state["place"], state["beginning"])[: 1 + is_gone]:
                        self._runs.setdefault(key, []).append(run)

    def __enter__(self) -> "Importer":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def update(self, sources: Sequence[Source]) -> list[ImportedRun]:
        """Bring the runs of `sources` up to date, and return them. A source that holds nothing yet gets none."""
        self.errors, runs = {}, []
        for done, source in enumerate(sources):

            def show(reached: int, total: int, done: int = done) -> None:
                self._show(100 * done + 100 * reached // max(total, 1), 100 * len(sources))

            try:
                if run := self._update(source, self._name if len(sources) == 1 else None, show):
                    runs.append(run)
                    if not self._follow or source.has_ended or _is_quiet(run):
                        self._end(run, show)
            except (OSError, ReportingError) as error:
                self.errors[source.place] = str(error)
            show(1, 1)
        for run in chain(*self._runs.values()):
            if run.reporter and run not in runs:
                self._end(run)
        return runs

    def take_stream(self, source: Source) -> ImportedRun:
        """Make a run at once, and report each row of `source` as it comes."""
        source.warnings, run = self._warnings, self._new_run(source, self._name, "")
        run.take(source, source.rows({}), {}, _show_nothing)
        return run

    def close(self) -> None:
        """End the runs that are still open."""
        for run in chain(*self._runs.values()):
            if run.reporter:
                self._end(run)

    def _update(self, source: Source, name: str | None, show: ShowProgress) -> ImportedRun | None:
        source.warnings, stamp = self._warnings, source.stamp()
        key = source.beginning() if source.has_id and source.place not in self._runs else source.place
        known = [run for run in self._runs.get(key, ()) if run.reporter or run.dir.exists()]
        if run := next((run for run in known if run.stamp == stamp), None):
            return run
        beginning = source.beginning()
        if run := next((run for run in known if run.state.get("beginning") == beginning), None):
            if run.reporter is None:
                run.open(Reporter(name=run.dir.name, resume=True, task=self._task or source.task, **self._arguments))
            position = run.state.get("position") or {}
            rows = chain([] if position else [Row({}, tick_type=REWIND)], source.rows(position))
        else:
            rest = source.rows(position := {})
            if not (first := list(islice(rest, 1))):
                return None
            name = name if name and not known else self._free_name(name, source)
            run, rows = self._new_run(source, name, beginning), chain(first, rest)
        run.take(source, rows, position, show)
        run.stamp = stamp
        return run

    def _new_run(self, source: Source, name: str | None, beginning: str) -> ImportedRun:
        reporter = Reporter(name=name, task=self._task or source.task, **self._arguments)
        run = ImportedRun(reporter.run.dir, {"place": source.place, "beginning": beginning, "name": self._name})
        run.open(reporter)
        self._runs.setdefault(source.place, []).append(run)
        return run

    def _free_name(self, given: str | None, source: Source) -> str:
        wanted = given or "-".join(filter(None, [self._name, source.name]))
        stem = re.sub(r"[/\\]", "-", printable(wanted)).encode()[-_LONGEST_NAME:].decode(errors="ignore").strip(". ")
        names = (f"{stem or 'run'}-{number}" for number in count(2))
        return next(name for name in chain([stem], names) if name and not os.path.lexists(self._folder / name))

    def _end(self, run: ImportedRun, show: ShowProgress = _show_nothing) -> None:
        for message in run.state.get("left_out", ()):
            self._warnings.once(message)
        run.end(show)


def _is_quiet(run: ImportedRun) -> bool:
    return run.stamp is None or time.time() - run.stamp[0] > _QUIET_SECONDS
