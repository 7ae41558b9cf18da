"""`xpctl putmodel`: archive an experiment's model."""

from pathlib import Path

import click

from ..._text.messages import plain_text
from ...experiments.checkpoints import store_model
from ..output import remark, say
from . import flags
from .database import NamedDatabase


@click.command()
@flags.task
@flags.text_argument("eid")
@click.argument("cbase", type=flags.path)
@flags.cstore
@click.pass_obj
def command(database: NamedDatabase, task: str, eid: str, cbase: Path, cstore: str | None) -> None:
    """Archive a run's model, and print where.

    CBASE is a zip, a file, a folder, or what the model's file names start with.
    """
    experiment = database.one(task, eid)
    path = plain_text(store_model(cbase, experiment.sha1, cstore))
    database.store.update(task, experiment.eid, checkpoint=path)
    say(path)
    if experiment.checkpoint:
        remark(f"The earlier model, {experiment.checkpoint}, is left where it is.")
