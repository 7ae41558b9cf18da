"""`xpctl copy`: experiments from one database to another."""

from collections import Counter
from contextlib import suppress
from dataclasses import replace

import click

from ..._text.masking import mask
from ..._text.messages import counted
from ...errors import ReportingError
from ...experiments.liveness import status_of
from ...experiments.locate import open_named
from ...experiments.model import FINISHED, SHARED_MODEL, Experiment
from ...experiments.store import ExperimentFilter, Store
from ..output import say
from . import flags
from .database import check_task, close, queryable


@click.command("copy")
@click.argument("source")
@click.argument("target")
@flags.text_option("--task", "Only this task.")
@click.pass_context
def copy(context: click.Context, source: str, target: str, task: str | None) -> None:
    """Copy experiments to another database.

    SOURCE and TARGET are each a SQLite file, a cred file or a mongodb:// URI. Experiments keep their ids, so copying
    again adds only what is new. Models stay where they are.
    """
    origin, destination = queryable(open_named(source)), queryable(open_named(target))
    context.call_on_close(lambda: close(origin))
    context.call_on_close(lambda: close(destination))
    tasks = check_task(origin, task)
    tasks = tasks if task is None else [task]
    for name in tasks:
        destination.check(name)
    outcomes: Counter[str] = Counter()
    for name in tasks:
        there = {each.eid: each for each in destination.find(name, ExperimentFilter())}
        outcomes.update(
            _copy(each, there.get(each.eid), origin, destination) for each in origin.find(name, ExperimentFilter())
        )
    say(
        f"Copied {counted(outcomes['new'], 'experiment')} to {destination.name}; "
        f"{outcomes['updated']:,} brought up to date, {outcomes['same']:,} already there."
    )


def _copy(ours: Experiment, theirs: Experiment | None, origin: Store, destination: Store) -> str:
    """An experiment that the destination has keeps its label there, and is replaced only by a later state."""
    ours.status = status_of(ours)
    is_newer = not theirs or _is_later(ours, theirs)
    if theirs and not is_newer and (theirs.checkpoint or not ours.checkpoint):
        return "same"
    if (whole := origin.get(ours.task, ours.eid)) is None:
        return "gone"
    if whole.checkpoint:  # from here on, neither database may delete the file
        whole.progress[SHARED_MODEL] = whole.checkpoint
        with suppress(ReportingError):  # one that can't be written deletes nothing
            origin.update(ours.task, ours.eid, progress=whole.progress)
    if not is_newer:
        progress = (destination.get(ours.task, ours.eid) or whole).progress | {SHARED_MODEL: whole.checkpoint}
        destination.update(ours.task, ours.eid, checkpoint=whole.checkpoint, progress=progress)
        return "updated"
    whole = replace(whole, status=ours.status, config=mask(whole.config), events=origin.events(ours.task, ours.eid))
    if theirs:
        whole.label, whole.checkpoint = theirs.label, whole.checkpoint or theirs.checkpoint
    destination.put(whole)
    return "updated" if theirs else "new"


def _is_later(ours: Experiment, theirs: Experiment) -> bool:
    mine, yours = ours.heartbeat or 0, theirs.heartbeat or 0
    return mine > yours or (mine == yours and ours.status != theirs.status and theirs.status != FINISHED)
