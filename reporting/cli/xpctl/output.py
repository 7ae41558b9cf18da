"""Answers go to standard output or a file, and remarks to standard error."""

from pathlib import Path

import click

from ..._text.masking import mask_text
from ..._text.messages import printable
from ...errors import ReportingError


def write(text: str, output: Path | None) -> None:
    if output is None:
        click.echo(text, nl=False)
        return
    try:
        output.write_text(text, encoding="utf-8", newline="")
    except OSError as error:
        raise ReportingError(f"Cannot write {output}: {error.strerror}. Choose another file.") from None


def say(message: str) -> None:
    click.echo(printable(message))


def remark(message: str) -> None:
    """Beside the answer, on standard error, so that a pipe gets only data."""
    click.echo(printable(mask_text(message)), err=True)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
