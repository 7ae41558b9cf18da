"""`xpctl searchlabel`: the runs with one label."""

from typing import Any

import click

from ...experiments.store import Where
from . import flags, listing
from .database import Database


@click.command()
@flags.task
@flags.text_argument("label")
@listing.users
@listing.limit
@listing.listing_flags
@click.pass_obj
def command(database: Database, /, task: str, label: str, **options: Any) -> None:
    """List the runs with one label."""
    found = database.some(task, Where(label=label), f"with the label '{label}'", options["phase"])
    listing.list_events(database, found, ["username", "eid"], **options)
