"""`reporting replay`."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import unquote, urlsplit

import click

from .._text.messages import Warnings, counted, printable
from .._values.paths import is_url, local_path
from ..analysis.finding import read_run
from ..analysis.mirrored_run import MirroredRun
from ..delivery.dispatcher import ShowProgress
from ..delivery.replay import Replay
from ..errors import ReportingError
from ..importers.importer import ImportedRun, Importer, find_sources
from ..importers.logs import LogStream
from ..importers.mlflow_stores import STORE_URL
from ..runs.run import INFO_FILE, JOURNAL_FILE, is_run
from ..settings.arguments import parse_arguments
from ..settings.parsers import add_click_flags, current_argv

_POLL = 1.0


@add_click_flags
@click.command("replay")
@click.argument("source", required=False)
@click.option("--follow", is_flag=True, help="Follow a live run until it ends, or growing logs until Ctrl-C.")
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

    SOURCE is a run's folder or URL; a wandb folder; an MLflow database, folder or tracking URL; a TensorBoard event
    file or a tree of them; a log in JSON lines or CSV with a step or an epoch; or - for such lines on standard input.
    Without --reporting, a run's own hooks get what they lack. Each training in a log becomes one run, which a later
    call brings up to date.
    """
    if source is None:
        raise click.UsageError("SOURCE is missing. It goes before --reporting, which takes every word after it.")
    argv = current_argv()
    arguments = parse_arguments(argv)
    source = source.removeprefix("sqlite:///")
    if source.startswith("file:") and any(Path(folder := unquote(urlsplit(source).path)).glob("*/meta.yaml")):
        source = folder  # MLflow's name for a store, and no mirror
    store = source if STORE_URL.match(source) else None
    path = None if source == "-" or store or is_url(source) else local_path(source, "SOURCE")
    if path and not path.exists() and Path("runs", source).is_dir():
        path = Path("runs", source)
    is_a_run = (is_url(source) and not store) or bool(path and (is_run(path) or path.name in (INFO_FILE, JOURNAL_FILE)))
    with _progress_bar("console" not in arguments.hooks, is_a_run) as show:
        if is_a_run:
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
        else:
            with Importer(argv=argv, follow=follow, timeout=timeout, show=show, **new_run) as importer:
                runs = _import(importer, store or path, follow)
            whole = all(run.is_whole for run in runs) and not importer.errors
            reports = [_report(run) for run in runs]
    for report in reports if whole or not is_a_run else ():
        click.echo(printable(report), err=True)
    if not whole:
        sys.exit(1)  # a warning has said what is missing


def _import(importer: Importer, path: Path | str | None, follow: bool) -> list[ImportedRun]:
    if path is None:
        return [importer.take_stream(LogStream(sys.stdin.buffer, "standard input"))]
    sources, warnings, runs = find_sources(path), Warnings(), []
    if sources and isinstance(sources[0], LogStream):
        return [importer.take_stream(sources[0])]
    with suppress(*[KeyboardInterrupt] if follow else []):
        while True:
            began = time.monotonic()
            runs = importer.update(sources)
            if not runs and not follow:
                nothing = f"{path} is not a run, and holds no records to import, or only those of runs beside it."
                nothing += " Runs are the folders in <base_dir>/runs/."
                raise ReportingError(next(iter(importer.errors.values()), nothing))
            for error in importer.errors.values():
                warnings.once(error)
            if not follow:
                break
            time.sleep(min(max(_POLL, time.monotonic() - began), 10 * _POLL))
            with suppress(ReportingError):  # a table that is being written anew
                sources = find_sources(path)
    return runs


def _report(run: ImportedRun) -> str:
    where = os.path.relpath(run.dir)
    return f"Reported {counted(run.added, 'record')} as the run {where}." if run.added else f"Up to date: {where}."


@contextmanager
def _progress_bar(wanted: bool, counts_records: bool) -> Iterator[ShowProgress]:
    if not wanted or not sys.stderr.isatty():
        yield lambda reached, total: None
        return
    from rich import progress
    from rich.console import Console

    reached = progress.MofNCompleteColumn() if counts_records else progress.TaskProgressColumn()
    columns = progress.TextColumn("records" if counts_records else "importing"), progress.BarColumn(), reached
    with progress.Progress(*columns, progress.TimeRemainingColumn(), console=Console(stderr=True)) as bar:
        task = bar.add_task("", total=None, visible=False)
        yield lambda reached, total: bar.update(task, completed=min(reached, total), total=total, visible=True)
