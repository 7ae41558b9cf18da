"""What the commands over many runs share: choosing the runs, and printing an answer with remarks beside it."""

import io
import os
import sys
import textwrap
from collections.abc import Iterable, Sequence
from pathlib import Path

import click

from .._text.messages import printable
from .._values.paths import local_path
from ..errors import ReportingError
from ..runs.collection import Runs
from ..runs.conditions import rows_where
from ..runs.rows import RunRow
from ..runs.run import INFO_FILE, JOURNAL_FILE
from ..views.cells import FORMATS
from ..views.text_table import terminal_width

folders = click.argument("folders", metavar="[FOLDER]...", nargs=-1)
where = click.option(
    "--where",
    "-w",
    "conditions",
    metavar="CONDITION",
    multiple=True,
    help="Only runs that meet it, such as 'lr<0.01', status=finished or tag=baseline; repeats.",
)
form = click.option("--format", "form", type=click.Choice(FORMATS, case_sensitive=False), help="Default: table.")


def output_path(value: str) -> Path:
    return local_path(value, "--output")


def chosen_rows(runs: Runs, rows: Sequence[RunRow], places: Sequence[str], conditions: Sequence[str]) -> list[RunRow]:
    """Those that meet the conditions, which must be some."""
    remark(runs.unreadable.values())
    if not rows:
        raise ReportingError(no_runs(places))
    if not (kept := rows_where(rows, conditions)):
        raise ReportingError(none_meets(len(rows), conditions))
    return kept


def no_runs(places: Sequence[str]) -> str:
    return f"There are no runs in {', '.join(places) or 'this folder'}. Give the base_dir that the job used."


def none_meets(count: int, conditions: Sequence[str]) -> str:
    return f"None of the {count:,} runs has {' and '.join(conditions)}."


def answer(text: str, output: Path | None = None) -> None:
    """Print it, or write it to a file, without its colours."""
    if output is None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        click.echo(text, nl=False, color=False if _no_colour() else None)
        return
    check_output(output)
    try:
        output.write_text(click.unstyle(text), encoding="utf-8", errors="backslashreplace", newline="")
    except OSError as error:
        raise ReportingError(f"Cannot write {output}: {error.strerror}. Choose another --output.") from None


def check_output(output: Path) -> None:
    target = output.resolve()
    if target.name in (INFO_FILE, JOURNAL_FILE) and target.with_name(INFO_FILE).exists():
        raise ReportingError(f"{output} is a run's own file, and would be lost. Choose another --output.")


def remark(lines: Iterable[str]) -> None:
    """On standard error, so that a pipe gets only data. A terminal breaks no word."""
    width = terminal_width()
    for line in map(printable, lines):
        wrapped = textwrap.wrap(line, int(width), break_long_words=False, break_on_hyphens=False) if width < 1e4 else []
        click.echo("\n".join(wrapped) or line, err=True)


def _no_colour() -> bool:
    return bool(os.environ.get("NO_COLOR")) or os.environ.get("TERM") == "dumb"
