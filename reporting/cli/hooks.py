"""`reporting hooks`."""

import json
from typing import Any

import click

from .._text.layout import aligned
from .._text.masking import mask
from .._text.messages import printable
from .._values.config import plain_data
from ..errors import ReportingError
from ..registry.discovery import available, locate, warn_of_shadow
from ..registry.plugin import REQUIRED, load_plugin
from ..settings.active import modules_in
from ..settings.documents import read_document
from ..settings.options import expected
from ..settings.plans import COMMON_OPTIONS


@click.command("hooks")
@click.option("--config", metavar="FILE", help="Also look in this config's modules.")
def command(config: str | None) -> None:
    """List the hooks that can be used here.

    It shows where each is from and which options it takes, and imports each to learn that.
    """
    modules = modules_in(read_document(config, "config")) if config else []
    for name in available(modules):
        if (location := locate(name, None, modules)) is None:
            continue
        warn_of_shadow(name, location)
        click.echo(f"{click.style(name, bold=True)} ({printable(str(location))})")
        try:
            plugin = load_plugin(name, location)
            rows = [
                (f"--{name}:{key}", expected(option.kind) or "any value", _default_text(key, option.default))
                for key, option in plugin.options.items()
            ]
            echo_rows([(plugin.summary,)] if plugin.summary else [])
            echo_rows([*rows, *([(f"--{name}:...", "any other option", "")] if plugin.takes_any_option else [])])
            plugin.check_requirements()
        except ReportingError as error:
            click.echo(f"  {click.style('Not usable:', fg='red')} {printable(str(error))}")
        click.echo()
    click.echo(f"Every hook also takes {', '.join(COMMON_OPTIONS)}.")


def echo_rows(rows: list[Any]) -> None:
    """Print the rows as indented columns. Lines are never wrapped, so that a path or a flag can be copied."""
    for line in aligned([printable(cell) for cell in row] for row in rows):
        click.echo(f"  {line}".rstrip())


def shown(key: str, value: Any) -> str:
    return json.dumps(mask(plain_data(value), key), ensure_ascii=False)


def _default_text(key: str, value: Any) -> str:
    return "required" if value is REQUIRED else "" if value is None else f"default {shown(key, value)}"
