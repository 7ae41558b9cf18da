"""The `xpctl` command."""

import click

from .. import HELP_FLAGS, CommandGroup
from .changes import copy, delete, putmodel, putresult, updatelabel
from .database import NamedDatabase
from .diff import diff
from .listing import config2json, details, experiment, getmodelloc, lbsummary, searchlabel
from .results import results

_QUERIES = [results, details, searchlabel, experiment, diff, lbsummary, config2json, getmodelloc]
_CHANGES = [putresult, putmodel, updatelabel, delete, copy]


@click.group(cls=CommandGroup, context_settings=HELP_FLAGS, commands=_QUERIES + _CHANGES)
@click.option("--db", metavar="PATH", help="A SQLite file or its folder. Default: $XPCTL_DB, else ~/.xpctl/xpctl.db.")
@click.option("--config", "--cred", "cred", metavar="CREDFILE", help="mead's cred file, or a mongodb:// URI.")
@click.option("--host", metavar="URL", help="An xpctl server. Only putresult can use one.")
@click.version_option(package_name="reporting-hooks")
@click.pass_context
def main(context: click.Context, db: str | None, cred: str | None, host: str | None) -> None:
    """Query and manage the experiment database."""
    context.obj = NamedDatabase(context, db, cred, host)
