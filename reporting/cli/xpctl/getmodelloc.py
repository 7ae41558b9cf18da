"""`xpctl getmodelloc`: where an experiment's model is."""

import click

from ...errors import ReportingError
from . import flags
from .database import Database
from .output import say


@click.command()
@flags.task
@flags.text_argument("eid")
@click.pass_obj
def command(database: Database, task: str, eid: str) -> None:
    """Print where a run's model is."""
    experiment = database.one(task, eid)
    if not experiment.checkpoint:
        raise ReportingError(f"The experiment {experiment.eid} has no model. Add one with putmodel.")
    say(experiment.checkpoint)
