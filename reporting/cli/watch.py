"""`reporting watch`."""

import hashlib
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import click

from .._os.locks import FileLock
from .._text.masking import mask_text
from .._text.messages import Warnings, printable
from .._values.paths import is_url
from ..alerts import Message, Outbox, Rule
from ..alerts.watcher import RunWatcher
from ..analysis.collection import open_runs
from ..analysis.finding import Folder, open_run, run_folders
from ..errors import ReportingError
from ..mirror.remote_folder import NoRunThere
from ..runs.state_file import StateFile

_ENDED_EVERY = 300.0  # the most seconds between checks of an ended run at a URL
_SECONDS = click.FloatRange(0, min_open=True)


@click.command("watch")
@click.argument("folder", default=".")
@click.option("--to", metavar="URL", multiple=True, envvar="REPORTING_ALERTS_TO", help="Send to this apprise URL.")
@click.option("--when", metavar="RULE", multiple=True, help="Alert when a rule such as 'Valid/acc<0.5' holds.")
@click.option("--stalled", metavar="SECONDS", type=_SECONDS, help="Alert when a job reports nothing for this long.")
@click.option(
    "--missing", metavar="SECONDS", type=_SECONDS, help="Alert when a crashed or interrupted run is not back by then."
)
@click.option("--end", is_flag=True, help="Also alert when a run finishes or is interrupted.")
@click.option("--once", is_flag=True, help="Check once and exit, as from cron.")
@click.option("--every", metavar="SECONDS", type=_SECONDS, default=10.0, show_default=True, help="Check this often.")
def command(
    folder: str,
    to: tuple[str, ...],
    when: tuple[str, ...],
    stalled: float | None,
    missing: float | None,
    end: bool,
    once: bool,
    every: float,
) -> None:
    """Send alerts for the runs in a folder, from outside their jobs.

    It sends a program's own alerts, NaN and infinity, and each attempt that fails or crashes. FOLDER is a base_dir,
    its runs folder or one run, on disk or at a URL. Each alert is printed, and goes once to each --to, also when the
    command is run again.
    """

    def tell(message: Message) -> None:
        click.echo(printable(mask_text(f"{message.run}: {message.level}: {message.text}")))
        outbox.put(message)

    folder, warnings = folder if is_url(folder) else str(Path(folder).expanduser().resolve()), Warnings()
    watcher, outbox = RunWatcher([Rule(text) for text in when], stalled, missing, end, tell), Outbox(to)
    with suppress(*[] if once else [NoRunThere]):  # a store has no empty folders, so jobs may be yet to start
        run_folders(folder)  # a wrong folder is an error now; later it may be unreachable for a while
    with _state_file(folder, to) as file:
        if file:
            with file.restoring() as state:
                watcher.seen = dict(state["runs"])
                outbox.restore(state["outbox"])
        with suppress(ReportingError, OSError):  # `_check_runs` warns of a run that can't be read
            if unmatched := watcher.unmatched(list(open_runs([folder]))):
                warnings.once(f"no metric so far matches {', '.join(unmatched)}. `reporting show RUN` lists them.")
        due: dict[str, float] = {}
        while True:
            _check_runs(folder, watcher, warnings, due)
            _save(file, watcher, outbox)
            problem = ", ".join(outbox.send())
            _save(file, watcher, outbox)
            if problem and once:
                raise ReportingError(f"Alerts could not be sent to {problem}. They are kept for the next time.")
            if problem:
                warnings.once(f"alerts could not be sent to {problem}; they are kept and tried again.")
            if once:
                return
            time.sleep(every)


def _check_runs(folder: str, watcher: RunWatcher, warnings: Warnings, due: dict[str, float]) -> None:
    """Check each run for alerts. `due` has when to check each ended run at a URL next, since requests cost money."""
    paths: Sequence[Folder] = []
    try:
        paths = run_folders(folder)
    except ReportingError as error:
        warnings.once(str(error))
    for path in sorted(paths, key=str):
        try:
            if time.monotonic() >= due.get(str(path), 0):
                rest = min(watcher.look(open_run(path)), _ENDED_EVERY)
                if not isinstance(path, Path):
                    due[str(path)] = time.monotonic() + rest
        except NoRunThere:
            pass
        except (ReportingError, OSError) as error:  # one unreadable run must not silence the others
            warnings.once(f"{path} is not watched: {error}")


@contextmanager
def _state_file(folder: str, urls: tuple[str, ...]) -> Iterator[StateFile | None]:
    """The locked file of what was sent for this folder and these URLs. It is not in the runs: they may be another's."""
    if not urls:
        yield None
        return
    home = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state", "reporting-hooks/watch")
    name = hashlib.sha256(repr((folder, sorted(set(urls)))).encode()).hexdigest()[:16]
    try:
        home.mkdir(0o700, parents=True, exist_ok=True)
        lock = FileLock(home / f"{name}.lock")
    except BlockingIOError:
        raise ReportingError(f"Another `reporting watch` is sending the alerts of {folder} to these URLs.") from None
    except OSError as error:
        raise ReportingError(f"Cannot write to {home}: {error.strerror}. Set XDG_STATE_HOME to a folder.") from None
    try:
        yield StateFile(home, f"{name}.json", must_save=True)
    finally:
        lock.release()


def _save(file: StateFile | None, watcher: RunWatcher, outbox: Outbox) -> None:
    try:
        if file:
            file.save({"runs": watcher.seen, "outbox": outbox.state()})
    except OSError as error:
        raise ReportingError(f"Cannot note what was sent: {error.strerror}. Set XDG_STATE_HOME to a folder.") from None
