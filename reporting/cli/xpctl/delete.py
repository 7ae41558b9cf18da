"""`xpctl delete`: remove an experiment and its model."""

import sys
from pathlib import Path

import click

from ..._text.messages import printable
from ...errors import ReportingError
from ...experiments.checkpoints import stored_file
from ...experiments.liveness import status_of
from ...experiments.model import RUNNING, Experiment
from ...experiments.remote_checkpoints import RemoteArchive
from ...experiments.store import ExperimentFilter, Store
from ..output import remark, say
from . import flags
from .database import NamedDatabase


@click.command()
@flags.task
@flags.text_argument("eid")
@click.option("--yes", "-y", is_flag=True, help="Don't ask.")
@click.option("--keep-model", is_flag=True, help="Keep the model's file.")
@flags.cstore
@click.pass_obj
def command(database: NamedDatabase, task: str, eid: str, yes: bool, keep_model: bool, cstore: str | None) -> None:
    """Remove a run, and its model from a checkpoint store.

    On a terminal it asks first.
    """
    experiment = database.one(task, eid)
    if status_of(experiment) == RUNNING:
        raise ReportingError(
            f"{experiment.eid} is running on {experiment.hostname}, and would come back. Stop it first."
        )
    model = None if keep_model else _own_model(database.store, experiment, cstore)
    if not yes and sys.stdin.isatty():
        what = f"{experiment.eid} ('{experiment.label}' on {experiment.dataset}, by {experiment.username})"
        click.confirm(printable(f"Delete {what}{f' and its model {model}' if model else ''}?"), abort=True, err=True)
    database.store.delete(task, experiment.eid)
    say(f"Deleted the experiment {experiment.eid}.")
    if model:
        try:
            model.unlink(missing_ok=True)
        except OSError as error:
            raise ReportingError(f"Cannot remove its model {model}: {error.strerror}. Remove it yourself.") from None
        say(f"Deleted its model {model}.")


def _own_model(store: Store, experiment: Experiment, cstore: str | None) -> Path | RemoteArchive | None:
    location = experiment.checkpoint
    if not location:
        return None
    if (model := stored_file(location, cstore)) is None:
        remark(f"Its model {location} stays: it is not in a checkpoint store on this host. --cstore names one.")
        return None
    for other in (each for task in store.tasks() for each in store.find(task, ExperimentFilter())):
        if other.eid != experiment.eid and other.checkpoint and stored_file(other.checkpoint, cstore) == model:
            remark(f"Its model {location} stays: the experiment {other.eid} has it too.")
            return None
    return model
