"""The part of `reporting replay` that makes runs of other tools' logs."""

import os
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from .._text.messages import counted
from ..delivery.replay import ShowProgress, drain
from ..errors import ReportingError
from ..importers import checked
from ..importers.event_folders import find_event_runs, read_event_files
from ..importers.rows import NOTE, PARAMS, REWIND, Row
from ..reporter import Reporter
from ..settings.run_setup import read_flags

_ROWS_BETWEEN_REDRAWS = 5000


class LogImporter:
    """Makes runs with the hooks that `argv` names and a Reporter's `arguments`. `timeout` and `show` are a replay's.

    `whole` tells whether every hook has everything, and `reports` has a sentence for each run.
    """

    def __init__(self, argv: list[str], arguments: dict[str, Any], timeout: float, show: ShowProgress) -> None:
        self.whole = True
        self.reports: list[str] = []
        self._argv, self._timeout, self._show = argv, timeout, show
        # Settled here, or a `basedir` among a log's hyperparameters would choose where to write.
        config = read_flags(argv, None, [])[1] or {}
        self._arguments = {**arguments, "base_dir": arguments["base_dir"] or config.get("basedir") or "."}

    def add_folder(self, top: Path) -> None:
        """Make a run of each TensorBoard run under `top`. Where there are several, they are named by their folders."""
        runs = find_event_runs(top)
        for folder, files in runs.items():
            if rows := checked(read_event_files(files, folder), str(folder)):
                parts = folder.relative_to(top).parts or [top.resolve().name]
                name = "-".join(filter(None, [self._arguments["name"], *parts]))
                self.add_file(rows, **({"name": name} if len(runs) > 1 else {}))
        if not self.reports:
            raise ReportingError(
                f"{top} is not a run, and holds no TensorBoard records. Runs are the folders in <base_dir>/runs/."
            )

    def add_file(self, rows: Iterator[Row], **arguments: Any) -> None:
        """Make a run of `rows`, with the hyperparameters that precede the first record, and these `arguments`."""
        params: dict[str, Any] = {}
        first = []
        for row in rows:
            if row.tick_type == PARAMS:
                params.update(row.metrics)
                continue
            first.append(row)
            if row.tick_type != NOTE:
                break
        self.add_stream(chain(first, rows), params=params, **arguments)

    def add_stream(self, rows: Iterator[Row], **arguments: Any) -> None:
        """Make a run at once, with these `arguments`, and report each of `rows` as it comes."""
        count = 0
        with Reporter.from_args(self._argv, rank=0, timeout=self._timeout, **self._arguments | arguments) as reporter:
            for row in rows:
                if row.tick_type in (NOTE, PARAMS):
                    reporter.note(**row.metrics)
                elif row.tick_type == REWIND:
                    reporter.rewind(row.tick)
                else:
                    reporter._step(row.metrics, row.tick, row.phase, row.tick_type, row.time)
                    count += 1
                    if count % _ROWS_BETWEEN_REDRAWS == 0:
                        self._show(reporter._hooks.place()[0], count)
            if not drain(reporter._hooks, self._timeout, self._show):
                reporter._timeout = min(self._timeout, 1.0)
        self.whole &= reporter.done()
        where = os.path.relpath(reporter.run.dir)
        self.reports.append(f"Reported {counted(count, 'record')} as the run {where}.")
