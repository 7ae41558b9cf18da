"""`xpctl details`: the runs of one config."""

from typing import Any

import click

from . import flags, listing
from .database import NamedDatabase


@click.command()
@flags.task
@flags.text_argument("sha1")
@listing.users
@listing.limit
@listing.listing_flags
@click.pass_obj
def command(database: NamedDatabase, /, task: str, sha1: str, **options: Any) -> None:
    """List the runs of one config."""
    listing.list_events(database, database.of_config(task, sha1, options["phase"]), ["username", "eid"], **options)
