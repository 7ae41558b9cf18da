"""How every command prints: answers to standard output or a file, and remarks to standard error."""

import io
import math
import os
import shutil
import sys
import textwrap
from pathlib import Path

import click

from .._text.masking import mask_text
from .._text.messages import printable
from .._values.paths import local_path
from ..views.formats import FORMATS, writing

format_option = click.option(
    "--format", "form", type=click.Choice(FORMATS, case_sensitive=False), help="Default: table."
)


def output_path(value: str) -> Path:
    return local_path(value, "--output")


def terminal_width() -> float:
    """The terminal's columns, or infinity in a pipe."""
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else math.inf


def is_live() -> bool:
    """Whether standard output is a screen that can be redrawn."""
    return sys.stdout.isatty() and os.environ.get("TERM") != "dumb"


def has_colour() -> bool:
    return is_live() and not os.environ.get("NO_COLOR")


def can_print(characters: str) -> bool:
    encoding = sys.stdout.encoding or "ascii"
    return characters.encode(encoding, "ignore").decode(encoding) == characters


def answer(text: str, output: Path | None = None) -> None:
    """Print `text`; or with `output`, write it to that file without its colours."""
    if output is None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        click.echo(text, nl=False, color=has_colour())
        return
    with writing(output):
        output.write_text(click.unstyle(text), encoding="utf-8", errors="backslashreplace", newline="")


def say(line: str) -> None:
    """Print an answer of one line."""
    click.echo(printable(line))


def remark(*lines: str) -> None:
    """Print to standard error, so that a pipe gets only data. On a terminal, lines wrap between words."""
    width = terminal_width()
    for line in map(printable, map(mask_text, lines)):
        wrapped = textwrap.wrap(line, int(width), break_long_words=False, break_on_hyphens=False) if width < 1e4 else []
        click.echo("\n".join(wrapped) or line, err=True)
