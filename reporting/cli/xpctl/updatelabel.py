"""`xpctl updatelabel`: rename an experiment."""

import click

from ...errors import ReportingError
from ..output import say
from . import flags
from .database import NamedDatabase


@click.command()
@flags.task
@flags.text_argument("eid")
@flags.text_argument("label")
@click.pass_obj
def command(database: NamedDatabase, task: str, eid: str, label: str) -> None:
    """Give a run another label."""
    if not label.strip():
        raise ReportingError("The label is empty. Give it some text.")
    experiment = database.one(task, eid)
    database.store.update(task, experiment.eid, label=label)
    say(f"The label of {experiment.eid} was '{experiment.label}', and is now '{label}'.")
