"""`xpctl searchlabel`: the runs with one label."""

from typing import Any

import click

from ...experiments.store import ExperimentFilter
from . import flags, listing
from .database import NamedDatabase


@click.command()
@flags.task
@flags.text_argument("label")
@listing.users
@listing.limit
@listing.listing_flags
@click.pass_obj
def command(database: NamedDatabase, /, task: str, label: str, **options: Any) -> None:
    """List the runs with one label."""
    found = database.some(task, ExperimentFilter(label=label), f"with the label '{label}'", options["phase"])
    listing.list_events(database, found, ["username", "eid"], **options)
