"""`reporting replay`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from .._text.messages import printable
from .._values.paths import is_url, local_path
from ..analysis.finding import read_run
from ..analysis.mirrored_run import MirroredRun
from ..delivery.replay import Replay, ShowProgress
from ..errors import ReportingError
from ..importers import read_source
from ..runs.run import INFO_FILE, JOURNAL_FILE, is_run
from ..settings.arguments import parse_arguments
from ..settings.parsers import add_click_flags, current_argv
from .importing import LogImporter


@add_click_flags
@click.command("replay")
@click.argument("source", required=False)
@click.option("--follow", is_flag=True, help="Follow a live run until it ends.")
@click.option("--again", is_flag=True, help="Send everything again, even to hooks that have it.")
@click.option("--trust", is_flag=True, help="Use the servers and files that someone else's run names.")
@click.option(
    "--timeout",
    type=click.FloatRange(0, 1e6),
    default=30.0,
    show_default=True,
    help="Give up after this many seconds without progress.",
)
@click.option("--name", help="For a log: the new run's name.")
@click.option("--task", help="For a log: that run's task.")
@click.option("--base-dir", metavar="FOLDER", help="For a log: where runs/ goes.")
def command(source: str | None, follow: bool, again: bool, trust: bool, timeout: float, **new_run: str | None) -> None:
    """Send a run, or another tool's log, to hooks.

    SOURCE is a run's folder or URL; a TensorBoard event file or a folder of them; a log in JSON lines or CSV with a
    step or an epoch; or - for such lines on standard input. Without --reporting, a run's own hooks get what they lack.
    """
    if source is None:
        raise click.UsageError("SOURCE is missing. It goes before --reporting, which takes every word after it.")
    argv = current_argv()
    arguments = parse_arguments(argv)
    path = None if source == "-" or is_url(source) else local_path(source, "SOURCE")
    if path and not path.exists() and Path("runs", source).is_dir():
        path = Path("runs", source)
    with _progress_bar(wanted="console" not in arguments.hooks) as show:
        if is_url(source) or (path and (is_run(path) or path.name in (INFO_FILE, JOURNAL_FILE))):
            if arguments.config or any(new_run.values()):
                raise ReportingError("--config, --name, --task and --base-dir are for a log. A run has its own.")
            run = read_run(path or source)
            if isinstance(run, MirroredRun):
                run.fetch_media()
                run.info["hooks"] = {name: given for name, given in run.info["hooks"].items() if name != "mirror"}
            replay = Replay(run, arguments, timeout, show, trust)
            whole = replay.run(follow, again)
            reports = [f"Up to date: {', '.join(replay.sent_to)}." if replay.sent_to else "Nothing is left to send."]
            if isinstance(run, MirroredRun):
                reports.append(f"The run's files on this machine are in {run.dir}.")
        elif path and follow:
            raise ReportingError(
                f"--follow takes a run's folder. For a log: tail -n +1 -f {source} | reporting replay -"
            )
        else:
            importer = LogImporter(argv, new_run, timeout, show)
            if path is None:
                importer.add_stream(read_source(None))
            elif path.is_dir():
                importer.add_folder(path)
            else:
                importer.add_file(read_source(path))
            whole, reports = importer.whole, importer.reports
    if not whole:
        sys.exit(1)  # the last warning has said what is missing
    for report in reports:
        click.echo(printable(report), err=True)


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
