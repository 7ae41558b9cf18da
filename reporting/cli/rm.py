"""`reporting rm`."""

import os
import shutil
from pathlib import Path

import click

from .._text.messages import printable
from ..analysis.finding import find_local_run
from ..analysis.stored import StoredRun
from ..display import format_path
from ..errors import ReportingError
from ..runs.run import INFO_FILE, JOURNAL_FILE


@click.command("rm")
@click.argument("words", metavar="RUN...", nargs=-1, required=True)
@click.option("--yes", "-y", is_flag=True, help="Don't ask.")
def command(words: tuple[str, ...], yes: bool) -> None:
    """Delete runs, and everything in their folders. It asks first.

    RUN is a run's folder, or its name under ./runs. What was sent to hooks elsewhere stays there.
    """
    runs = list({run.dir: run for run in map(find_local_run, words)}.values())
    for run in runs:
        _refuse_if_live(run)
    described = [_described(run) for run in runs]
    if not yes:
        click.echo("\n".join(described), err=True)
        click.confirm(f"Delete {'this run' if len(runs) == 1 else f'these {len(runs):,} runs'}?", abort=True, err=True)
    for run in runs:
        _refuse_if_live(run)  # it may have been resumed while the question stood
        try:
            if run.dir.is_symlink():
                run.dir.unlink()
            else:
                shutil.rmtree(run.dir)
        except OSError as error:
            raise ReportingError(f"Cannot delete all of {run.dir}: {error.strerror} ({error.filename}).") from None
        click.echo(f"Deleted {format_path(run.dir)}.")


def _refuse_if_live(run: StoredRun) -> None:
    if run.status == "running":
        raise ReportingError(
            f"{run.dir.name} is running, as process {run.info['pid']} on {run.info['host']}. Stop that job first."
        )


def _described(run: StoredRun) -> str:
    """Raises for a folder that is more than one run: a stray run.json must not take a project with it."""
    if run.dir.is_symlink():
        return f"{format_path(run.dir)}  a link; the run that it leads to stays"
    if Path.cwd().is_relative_to(run.dir.resolve()):
        raise ReportingError(f"{run.dir} holds the working directory. Leave it first.")
    if not all(os.path.lexists(run.dir / name) for name in (INFO_FILE, JOURNAL_FILE)) and run.dir.parent.name != "runs":
        raise ReportingError(
            f"{run.dir} lacks {INFO_FILE} or {JOURNAL_FILE}, so it may not be a run. Delete it yourself."
        )
    files = size = 0
    for folder, _, names in os.walk(run.dir):
        if INFO_FILE in names and JOURNAL_FILE in names and Path(folder) != run.dir:
            raise ReportingError(f"{run.dir} holds another run, {folder}. Delete or move that first.")
        files += len(names)
        size += sum(os.lstat(Path(folder, name)).st_size for name in names)
    return printable(f"{format_path(run.dir)}  {run.status}, {files:,} files, {size / 1e6:,.1f} MB")
