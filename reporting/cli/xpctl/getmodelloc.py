"""`xpctl getmodelloc`: where an experiment's model is."""

import click

from ...errors import ReportingError
from ..output import say
from . import flags
from .database import NamedDatabase


@click.command()
@flags.task
@flags.text_argument("eid")
@click.pass_obj
def command(database: NamedDatabase, task: str, eid: str) -> None:
    """Print where a run's model is."""
    experiment = database.one(task, eid)
    if not experiment.checkpoint:
        raise ReportingError(f"The experiment {experiment.eid} has no model. Add one with putmodel.")
    say(experiment.checkpoint)
