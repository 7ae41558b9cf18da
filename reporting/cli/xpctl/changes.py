"""The commands that change a database: putresult, putmodel, updatelabel, delete and copy."""

import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path

import click

from ..._text.masking import mask
from ..._text.messages import counted, plain_text, printable
from ...errors import ReportingError
from ...experiments.checkpoints import remove_model, store_model, stored_model
from ...experiments.locate import open_named
from ...experiments.model import FINISHED, MODEL_OWNER, RUNNING, Experiment
from ...experiments.store import ExperimentFilter, Store
from ..output import remark, say
from . import flags
from .database import NamedDatabase, check_task, close, queryable


@click.command("putresult")
@flags.task
@click.argument("config")
@click.argument("log", type=flags.path)
@click.argument("datasets", required=False, type=flags.path)
@click.option("--user", type=flags.text, help="Whose run it is. Default: you.")
@click.option("--label", type=flags.text, help="Default: the config's description, else TASK-BACKEND-MODEL_TYPE.")
@click.option("--cbase", type=flags.path, metavar="PATH", help="Archive this model too, as putmodel does.")
@flags.cstore
@click.pass_obj
def putresult(
    database: NamedDatabase,
    task: str,
    config: str,
    log: Path,
    datasets: Path | None,
    user: str | None,
    label: str | None,
    cbase: Path | None,
    cstore: str | None,
) -> None:
    """Store a run from its config and log, and print its id.

    DATASETS is mead's index of datasets, which gives the config's dataset its full label.
    """
    from ...experiments.from_files import experiment_from_files  # the importers, which no query needs

    if not task.strip():
        raise ReportingError("The task is empty. Give it a name, such as classify.")
    experiment = experiment_from_files(task, config, log, datasets, label, user)
    sink = database.sink
    sink.check(task)
    sink.put(experiment)
    eid = sink.publish(None) or experiment.eid
    say(eid)
    if cbase is not None:
        try:
            path = store_model(cbase, experiment.sha1, cstore)
        except ReportingError as error:
            raise ReportingError(f"{error} The results are stored; add the model with putmodel.") from None
        remark(f"The model is in {path}.")
        sink.set_model(task, eid, plain_text(path))


@click.command("putmodel")
@flags.task
@flags.eid
@click.argument("cbase", type=flags.path)
@flags.cstore
@click.pass_obj
def putmodel(database: NamedDatabase, task: str, eid: str, cbase: Path, cstore: str | None) -> None:
    """Archive a run's model, and print where.

    CBASE is a zip, a file, a folder, or what the model's file names start with.
    """
    experiment = database.one(task, eid)
    path = plain_text(store_model(cbase, experiment.sha1, cstore))
    database.store.set_model(task, experiment.eid, path)
    say(path)
    if experiment.checkpoint:
        remark(f"The earlier model, {experiment.checkpoint}, is left where it is.")


@click.command("updatelabel")
@flags.task
@flags.eid
@click.argument("label", type=flags.text)
@click.pass_obj
def updatelabel(database: NamedDatabase, task: str, eid: str, label: str) -> None:
    """Give a run another label."""
    if not label.strip():
        raise ReportingError("The label is empty. Give it some text.")
    experiment = database.one(task, eid)
    database.store.update(task, experiment.eid, label=label)
    say(f"The label of {experiment.eid} was '{experiment.label}', and is now '{label}'.")


@click.command("delete")
@flags.task
@flags.eid
@click.option("--yes", "-y", is_flag=True, help="Don't ask.")
@click.option("--keep-model", is_flag=True, help="Keep the model's file.")
@flags.cstore
@click.pass_obj
def delete(database: NamedDatabase, task: str, eid: str, yes: bool, keep_model: bool, cstore: str | None) -> None:
    """Remove a run, and its model from a checkpoint store.

    On a terminal it asks first.
    """
    experiment = database.one(task, eid)
    if experiment.true_status() == RUNNING:
        raise ReportingError(
            f"{experiment.eid} is running on {experiment.hostname}, and would come back. Stop it first."
        )
    model = None if keep_model else _deletable_model(database.store, experiment, cstore)
    if not yes and sys.stdin.isatty():
        what = f"{experiment.eid} ('{experiment.label}' on {experiment.dataset}, by {experiment.username})"
        click.confirm(printable(f"Delete {what}{f' and its model {model}' if model else ''}?"), abort=True, err=True)
    database.store.delete(task, experiment.eid)
    say(f"Deleted the experiment {experiment.eid}.")
    if model:
        remove_model(model, cstore)
        say(f"Deleted its model {model}.")


def _deletable_model(store: Store, experiment: Experiment, cstore: str | None) -> Path | str | None:
    location = experiment.checkpoint
    if not location:
        return None
    if experiment.progress.get(MODEL_OWNER, store.name) != store.name:
        remark(f"Its model {location} stays: a copy of the experiment in another database has it too.")
        return None
    if (model := stored_model(location, cstore)) is None:
        remark(f"Its model {location} stays: it is not in a checkpoint store on this host. --cstore names one.")
        return None
    for other in (each for task in store.tasks() for each in store.find(task, ExperimentFilter())):
        if other.eid != experiment.eid and other.checkpoint and stored_model(other.checkpoint, cstore) == model:
            remark(f"Its model {location} stays: the experiment {other.eid} has it too.")
            return None
    return model


@click.command("copy")
@click.argument("source")
@click.argument("target")
@click.option("--task", type=flags.text, help="Only this task.")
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
    """Copy an experiment; return "new", "updated" or "same". Only a later state replaces one, which keeps its label."""
    ours.status = ours.true_status()
    is_newer = not theirs or _is_later(ours, theirs)
    if theirs and not is_newer and (theirs.checkpoint or not ours.checkpoint):
        return "same"
    if ours.checkpoint:  # from here on, neither database may delete the file
        ours.progress[MODEL_OWNER] = ""
        with suppress(ReportingError):  # it may be someone else's, and read-only
            origin.update(ours.task, ours.eid, progress=ours.progress)
    if theirs and not is_newer:
        progress = {**theirs.progress, MODEL_OWNER: ""}
        destination.update(ours.task, ours.eid, checkpoint=ours.checkpoint, progress=progress)
    elif whole := origin.get(ours.task, ours.eid):
        whole.status, whole.config, whole.events = ours.status, mask(whole.config), origin.events(ours.task, ours.eid)
        if theirs:
            whole.label, whole.checkpoint = theirs.label, whole.checkpoint or theirs.checkpoint
        whole.progress |= {MODEL_OWNER: ""} if whole.checkpoint else {}
        destination.put(whole)
    return "updated" if theirs else "new"


def _is_later(ours: Experiment, theirs: Experiment) -> bool:
    mine, yours = ours.heartbeat or 0, theirs.heartbeat or 0
    return mine > yours or (mine == yours and ours.status != theirs.status and theirs.status != FINISHED)
