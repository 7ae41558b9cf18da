"""`reporting replay`."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from .._text.messages import printable
from ..delivery.replay import Replay, ShowProgress, drain
from ..errors import ReportingError
from ..importers import read_source
from ..importers.lines import NOTE
from ..reporter import Reporter
from ..runs.run import INFO_FILE, JOURNAL_FILE
from ..runs.stored import read_run
from ..settings.arguments import parse_arguments
from ..settings.parsers import add_click_flags, current_argv


@add_click_flags
@click.command("replay")
@click.argument("source", required=False)
@click.option("--follow", is_flag=True, help="Keep up with a live run until it ends.")
@click.option("--again", is_flag=True, help="Start over, also for a hook that has had the run.")
@click.option(
    "--timeout",
    type=click.FloatRange(0, 1e6),
    default=30.0,
    show_default=True,
    help="Give up after this many seconds without progress.",
)
@click.option("--name", help="For a log: the name of the run to make of it.")
@click.option("--task", help="For a log: that run's task.")
@click.option("--base-dir", metavar="FOLDER", help="For a log: where runs/ goes.")
def command(source: str | None, follow: bool, again: bool, timeout: float, **new_run: str | None) -> None:
    """Send a run, or another tool's log, to hooks.

    SOURCE is a run's folder, a mead log, a Hugging Face trainer_state.json, a Lightning metrics.csv, or - for mead's
    log lines on standard input. Without --reporting, a run's own hooks get what they lack.
    """
    if source is None:
        raise click.UsageError("SOURCE is missing. It goes before --reporting, which takes every word after it.")
    argv = current_argv()
    arguments = parse_arguments(argv)
    path = Path(os.path.expanduser(source))
    if source != "-" and not path.exists() and Path("runs", source).is_dir():
        path = Path("runs", source)
    with _progress_bar(wanted="console" not in arguments.hooks) as show:
        if source != "-" and (path.is_dir() or path.name in (INFO_FILE, JOURNAL_FILE)):
            if arguments.config or any(new_run.values()):
                raise ReportingError("--config, --name, --task and --base-dir are for a log. A run has its own.")
            replay = Replay(read_run(path), arguments, timeout, show)
            whole = replay.run(follow, again)
            summary = f"Up to date: {', '.join(replay.sent_to)}." if replay.sent_to else "Nothing is left to send."
        elif follow and source != "-":
            raise ReportingError(
                f"--follow takes a run's folder. For a log: tail -n +1 -f {source} | reporting replay -"
            )
        else:
            whole, summary = _import(None if source == "-" else path, argv, timeout, new_run, show)
    if not whole:
        sys.exit(1)  # the last warning has said what is missing
    click.echo(printable(summary), err=True)


def _import(
    path: Path | None, argv: list[str], timeout: float, new_run: dict[str, Any], show: ShowProgress
) -> tuple[bool, str]:
    rows = read_source(path)
    count = 0
    with Reporter.from_args(argv, rank=0, timeout=timeout, **new_run) as reporter:
        session = reporter._session
        assert session is not None
        for row in rows:
            if row.tick_type == NOTE:
                reporter.note(**row.metrics)
                continue
            reporter.step(row.metrics, row.tick, row.phase, row.tick_type)
            count += 1
            if count % 5000 == 0:
                show(session.dispatcher.place()[0], count)
        if not drain(session.dispatcher, timeout, show):
            session.timeout = min(timeout, 1.0)
    return (
        reporter.done(),
        f"Reported {count:,} record{'s' * (count != 1)} as the run {os.path.relpath(reporter.run.dir)}.",
    )


@contextmanager
def _progress_bar(wanted: bool) -> Iterator[ShowProgress]:
    if not wanted or not sys.stderr.isatty():
        yield lambda reached, total: None
        return
    from rich import progress
    from rich.console import Console

    columns = progress.TextColumn("records"), progress.BarColumn(), progress.MofNCompleteColumn()
    with progress.Progress(*columns, progress.TimeRemainingColumn(), console=Console(stderr=True)) as bar:
        task = bar.add_task("", total=None, visible=False)
        yield lambda reached, total: bar.update(task, completed=min(reached, total), total=total, visible=True)
