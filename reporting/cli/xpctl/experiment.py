"""`xpctl experiment`: the events of one run."""

from typing import Any

import click

from . import flags, listing
from .database import NamedDatabase


@click.command()
@flags.task
@flags.text_argument("eid")
@listing.listing_flags
@click.pass_obj
def command(database: NamedDatabase, /, task: str, eid: str, **options: Any) -> None:
    """Show the events of one run."""
    listing.list_events(database, [database.one(task, eid, options["phase"])], ["username", "sha1"], **options)
