"""What the commands share: loading on demand, and a ReportingError as one message and exit status 1."""

import importlib
from collections.abc import Sequence
from typing import Any

import click

from .._text.messages import printable
from ..errors import ReportingError


class LazyGroup(click.Group):
    """A group whose subcommand `x`, one of `names`, is `command` in the module `x` of `package`."""

    def __init__(self, *args: Any, package: str = "", names: Sequence[str] = (), **kwargs: Any) -> None:
        super().__init__(*args, **{**kwargs, "context_settings": {"help_option_names": ["-h", "--help"]}})
        self._package = package
        self._names = list(names)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except ReportingError as error:
            raise click.ClickException(printable(str(error))) from None

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*self._names, *self.commands]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self._names:
            return super().get_command(ctx, cmd_name)
        command: click.Command = importlib.import_module(f"{self._package}.{cmd_name}").command
        return command
