"""`reporting settings`."""

import click

from .._text.messages import printable
from ..settings.active import default_config, plan_hooks
from ..settings.arguments import parse_arguments
from ..settings.documents import read_document
from ..settings.parsers import add_click_flags, current_argv
from .hooks import echo_rows, shown


@add_click_flags
@click.command("settings", context_settings={"ignore_unknown_options": True, "allow_extra_args": True})
def command() -> None:
    """Show what a training command's flags would set up.

    It lists the active hooks, each option's value, and where that came from. Other flags are ignored.
    """
    arguments = parse_arguments(current_argv())
    config = arguments.config or default_config()
    for plan in plan_hooks((), read_document(config, "config") if config else {}, None, None, arguments):
        click.echo(f"{click.style(plan.name, bold=True)} ({printable(str(plan.plugin.origin))})")
        values = {key: option.default for key, option in plan.plugin.options.items()}
        values |= {"inline": plan.inline, **plan.masked(plan.given)}
        echo_rows([(key, shown(key, value), plan.origins.get(key, "default")) for key, value in values.items()])
