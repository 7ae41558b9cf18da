"""`reporting rm`."""

import os
import re
from contextlib import suppress
from pathlib import Path

import click

from .._text.messages import counted, printable, some_of
from ..analysis.finding import find_run
from ..analysis.mirrored_run import MirroredRun
from ..analysis.stored import StoredRun
from ..display import format_path
from ..errors import ReportingError
from ..mirror import store
from ..runs.hook_files.output_path import OutputPath
from ..runs.run import INFO_FILE, JOURNAL_FILE, Run

_TEMP_NAME = r"\.[0-9a-f]{12}\.tmp"
# What a run writes, besides the hooks' files that have an index. docs/reference/run-folder.md lists the same.
_OWN_FILE = re.compile(
    rf"""(run|tags|source|alerts|visdom|xpctl|wandb(-[\w-]+)?)\.json | journal\.jsonl | tensorboard_tags\.jsonl
    | (writer|companion)\.lock | stacks\.(txt|request) | reporting\.log | fetched\.state | mirror\.holder | {_TEMP_NAME}
    | cursors/[^/]+ | inbox/(\.\w+|\d{{20}}-[^/]+) | attempts/\d+/(attempt\.json|packages\.json|diff\.patch|output\.log)
    | cache/(\d+\.columns-|columns|summar|timeline|damaged|progress)[\w.-]* | media/([0-9a-f]{{32}}\.\w+|\.unfinished)
    | (attempts/\d+|cache|inbox|media)/{_TEMP_NAME}""",
    re.VERBOSE,
)


@click.command("rm")
@click.argument("words", metavar="RUN...", nargs=-1, required=True)
@click.option("--yes", "-y", is_flag=True, help="Don't ask.")
def command(words: tuple[str, ...], yes: bool) -> None:
    """Delete runs. It asks first.

    RUN is a run's folder or URL, or its name under ./runs. Files that it did not write, such as checkpoints, stay in
    the folder, and what was sent to hooks elsewhere stays there.
    """
    runs = list({run.location: run for run in map(find_run, words)}.values())
    for run in runs:
        _refuse_if_live(run)
    described = [_described(run) for run in runs]
    if not yes:
        click.echo("\n".join(described), err=True)
        click.confirm(f"Delete {'this run' if len(runs) == 1 else f'these {len(runs):,} runs'}?", abort=True, err=True)
    for run in runs:
        _refuse_if_live(run)  # it may have been resumed during the prompt
        try:
            others = _delete(run)
        except OSError as error:
            raise ReportingError(f"Cannot delete all of {run.dir}: {error.strerror} ({error.filename}).") from None
        left = f" Its folder stays, with {_others_text(others)}." if others else ""
        click.echo(
            printable(f"Deleted {run.location if isinstance(run, MirroredRun) else format_path(run.dir)}.{left}")
        )


def _delete(run: StoredRun) -> list[Path]:
    """Delete the run's files, and return the others. `run.json` and the journal go last, so that a retry works."""
    if isinstance(run, MirroredRun):
        return list(map(Path, store.delete(run.fetcher.remote)))
    if run.dir.is_symlink():
        run.dir.unlink()
        return []
    own, others = _files(run)
    for path in sorted(own, key=lambda path: (path.name in (INFO_FILE, JOURNAL_FILE), path.parent.name == "cursors")):
        path.unlink(missing_ok=True)
    for folder, _, _ in os.walk(run.dir, topdown=False):
        with suppress(OSError if others else FileNotFoundError):
            os.rmdir(folder)
    return others


def _files(run: StoredRun) -> tuple[list[Path], list[Path]]:
    """The run's own files, and the others in its folder. A link counts as a file."""
    own, others, as_written = [], [], Run(run.dir, run.info)
    for folder, folders, names in os.walk(run.dir):
        if INFO_FILE in names and JOURNAL_FILE in names and Path(folder) != run.dir:
            raise ReportingError(f"{run.dir} holds another run, {folder}. Delete or move that first.")
        for name in [*names, *(name for name in folders if Path(folder, name).is_symlink())]:
            inside = (path := Path(folder, name)).relative_to(run.dir)
            if (
                _OWN_FILE.fullmatch(inside.as_posix())
                or (inside.parts[0] == "wandb" and "wandb" in run.info["hooks"])
                or _is_own_event_file(name, run)
                or os.path.lexists(OutputPath(path, as_written).index)
            ):
                own.append(path)
            else:
                others.append(inside)
    return own, sorted(others)


def _is_own_event_file(name: str, run: StoredRun) -> bool:
    """Whether the run wrote this event file.

    The hook's files have the run's id. SummaryWriter's have a time, and unlike torch's a number of six digits.
    """
    found = re.fullmatch(r"events\.out\.tfevents\.(\d+)\..+?(\.\d{6})?", name)
    return bool(found and (run.info["id"] in name or (found[2] and int(found[1]) >= int(run.info["created"]))))


def _others_text(others: list[Path]) -> str:
    return f"{counted(len(others), 'file')} that the run did not write: {some_of(others)}"


def _refuse_if_live(run: StoredRun) -> None:
    if run.status == "running":
        raise ReportingError(
            f"{run.info['name']} is running, as process {run.info['pid']} on {run.info['host']}. Stop that job first."
        )


def _described(run: StoredRun) -> str:
    """The run's line in the prompt. Raises if its folder may be more than a run, as a project with a stray run.json."""
    if isinstance(run, MirroredRun):
        return printable(f"{run.location}  {run.status}")
    if run.dir.is_symlink():
        return f"{format_path(run.dir)}  a link; the run that it leads to stays"
    if Path.cwd().is_relative_to(run.dir.resolve()):
        raise ReportingError(f"{run.dir} holds the working directory. Leave it first.")
    if not all(os.path.lexists(run.dir / name) for name in (INFO_FILE, JOURNAL_FILE)) and run.dir.parent.name != "runs":
        raise ReportingError(
            f"{run.dir} lacks {INFO_FILE} or {JOURNAL_FILE}, so it may not be a run. Delete it yourself."
        )
    own, others = _files(run)
    size, left = sum(path.lstat().st_size for path in own), f"; leaves {_others_text(others)}" if others else ""
    return printable(f"{format_path(run.dir)}  {run.status}, {len(own):,} files, {size / 1e6:,.1f} MB{left}")
