"""`reporting replay`."""

import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from threading import Event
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
from ..importers.sources import Source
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
    arguments, place = parse_arguments(argv := current_argv()), _place_of(source)
    if isinstance(place, Path):
        is_a_run = is_run(place) or place.name in (INFO_FILE, JOURNAL_FILE)
    else:
        is_a_run = place != "-" and not STORE_URL.match(place)
    if is_a_run and (arguments.config or any(new_run.values())):
        raise ReportingError("--config, --name, --task and --base-dir are for a log. A run has its own.")
    with _progress_bar("console" not in arguments.hooks, is_a_run) as show:
        if is_a_run:
            run = read_run(place)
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
                runs = _import(importer, place, follow, source.endswith(("/", "wandb")))
            whole = all(run.is_whole for run in runs) and not importer.errors
            reports = [_import_report(run) for run in runs]
    for report in reports if whole or not is_a_run else ():
        click.echo(printable(report), err=True)
    if not whole:
        sys.exit(1)  # a warning has said what is missing


def _place_of(source: str) -> Path | str:
    """SOURCE as a path, or else as a URL or "-". MLflow's URLs of local stores become paths."""
    source = source.removeprefix("sqlite:///")
    if source.startswith("file:") and any((folder := Path(unquote(urlsplit(source).path))).glob("*/meta.yaml")):
        return folder
    if source == "-" or STORE_URL.match(source) or is_url(source):
        return source
    path = local_path(source, "SOURCE")
    return Path("runs", source) if not path.exists() and Path("runs", source).is_dir() else path


def _import(importer: Importer, place: Path | str, follow: bool, is_folder: bool) -> list[ImportedRun]:
    """Import the logs at `place` as runs. With `follow`, wait for a missing folder: its job may have just started."""
    warnings, sources, runs = Warnings(), list[Source](), list[ImportedRun]()
    if follow and is_folder and isinstance(place, Path) and not place.exists():
        warnings.once(f"waiting for {place}, which does not exist yet.")
    else:
        sources = [LogStream(sys.stdin.buffer, "standard input")] if place == "-" else find_sources(place)
    if sources and isinstance(sources[0], LogStream):
        return [importer.take_stream(sources[0])]
    with _until_ctrl_c() if follow else nullcontext(Event()) as stopped:
        while not stopped.is_set():
            began = time.monotonic()
            runs = importer.update(sources)
            if not runs and not follow:
                nothing = f"{place} is not a run, and holds no records to import, or only those of runs beside it."
                nothing += " Runs are the folders in <base_dir>/runs/."
                raise ReportingError(next(iter(importer.errors.values()), nothing))
            for error in importer.errors.values():
                warnings.once(error)
            if not follow:
                break
            time.sleep(min(max(_POLL, time.monotonic() - began), 10 * _POLL))
            with suppress(ReportingError):  # a table that is being written anew
                sources = find_sources(place)
    return runs


@contextmanager
def _until_ctrl_c() -> Iterator[Event]:
    """Ctrl-C leaves the block. It sets the event too, since Python drops an exception that falls into a finalizer."""
    stopped = Event()

    def stop(*_: object) -> None:
        stopped.set()
        raise KeyboardInterrupt

    earlier = signal.signal(signal.SIGINT, stop)
    try:
        with suppress(KeyboardInterrupt):
            yield stopped
    finally:
        signal.signal(signal.SIGINT, earlier)


def _import_report(run: ImportedRun) -> str:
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
