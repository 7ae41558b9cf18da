"""The `xpctl` command. Each subcommand is a module here, imported when it is needed."""

import click

from ..group import LazyGroup
from .database import NamedDatabase

_COMMANDS = (
    "results", "details", "searchlabel", "experiment", "diff", "lbsummary", "config2json", "putresult", "putmodel",
    "updatelabel", "getmodelloc", "delete", "copy",
)  # fmt: skip


@click.group(cls=LazyGroup, package=__name__, names=_COMMANDS)
@click.option("--db", metavar="PATH", help="A SQLite file or its folder. Default: $XPCTL_DB, else ~/.xpctl/xpctl.db.")
@click.option("--config", "--cred", "cred", metavar="CREDFILE", help="mead's cred file, or a mongodb:// URI.")
@click.option("--host", metavar="URL", help="An xpctl server. Only putresult can use one.")
@click.version_option(package_name="reporting-hooks")
@click.pass_context
def main(context: click.Context, db: str | None, cred: str | None, host: str | None) -> None:
    """Query and manage the experiment database."""
    context.obj = NamedDatabase(context, db, cred, host)
