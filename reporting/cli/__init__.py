"""The `reporting` command. Each subcommand is `command` in a module here, imported when it is needed."""

import importlib
from typing import Any

import click

from .._text.messages import printable
from ..errors import ReportingError

HELP_FLAGS = {"help_option_names": ["-h", "--help"]}

_NAMES = (
    "hooks", "settings", "replay", "ui", "runs", "show", "compare", "diff", "export", "note", "tag", "rm", "watch",
    "new",
)  # fmt: skip


class CommandGroup(click.Group):
    """Turns a ReportingError into a message without a traceback, and exit status 1."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except ReportingError as error:
            raise click.ClickException(printable(str(error))) from None


class _LazyGroup(CommandGroup):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_NAMES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return importlib.import_module(f".{cmd_name}", __name__).command if cmd_name in _NAMES else None


@click.group(cls=_LazyGroup, context_settings=HELP_FLAGS)
@click.version_option(package_name="reporting-hooks")
def main() -> None:
    """Look at runs, compare them, send them to hooks, and check a set-up."""
