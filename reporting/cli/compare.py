"""`reporting compare`."""

import math
import sys
from pathlib import Path

import click

from .._text.tables import TextColumn, as_markdown, as_text, table_width
from ..analysis.collection import open_runs, rows_of
from ..analysis.comparison import Comparison, compare
from ..display import format_path
from ..errors import ReportingError
from ..views.comparison_table import comparison_columns, comparison_objects, comparison_rows, explanation
from ..views.drawn_files import PICTURE_SUFFIXES, check_drawn_file, is_drawn, is_page
from ..views.formats import dicts_as_csv, json_text
from . import choosing
from .output import answer, format_option, output_path, remark, terminal_width

_FORMATS_BY_SUFFIX = {".csv": "csv", ".json": "json", ".md": "markdown", ".txt": "table"}


@click.command("compare")
@choosing.folders
@click.option(
    "--metric",
    "-m",
    "patterns",
    metavar="NAME",
    multiple=True,
    help="Such as Valid/acc; repeatable. The first one ranks.",
)
@click.option(
    "--over", metavar="KEY", multiple=True, help="Average over this hyperparameter; repeatable. Default: seed."
)
@click.option("--by", metavar="KEY", multiple=True, help="Group by this one, even if it differs in every run.")
@click.option(
    "--pick",
    type=click.Choice(["last", "best"], case_sensitive=False),
    default="last",
    help="Each run's last values (the default), or those at the tick where the first metric is best.",
)
@click.option(
    "--goal", type=click.Choice(["min", "max"], case_sensitive=False), help="Which way the first metric is better."
)
@choosing.where
@click.option("--unfinished", is_flag=True, help="Count runs that did not finish too.")
@format_option
@click.option(
    "--output",
    "-o",
    type=output_path,
    metavar="FILE",
    help="Write a report to send (.html), the curves (.png, .svg), or the table (.csv, .json, .md).",
)
def command(
    folders: tuple[str, ...],
    patterns: tuple[str, ...],
    over: tuple[str, ...],
    by: tuple[str, ...],
    pick: str,
    goal: str | None,
    conditions: tuple[str, ...],
    unfinished: bool,
    form: str | None,
    output: Path | None,
) -> None:
    """Rank the settings of a sweep, averaged over seeds.

    FOLDER is a base_dir, a runs folder, a run or a pattern; by default, the working directory.
    """
    drawing, table_file = (output, None) if output and is_drawn(output) else (None, output)
    if drawing:
        check_drawn_file(drawing)
    if table_file and not (form := form or _FORMATS_BY_SUFFIX.get(table_file.suffix.lower())):
        suffixes = ", ".join([".html", *PICTURE_SUFFIXES, *_FORMATS_BY_SUFFIX])
        raise ReportingError(f"End --output's name in {suffixes}, or give --format; got {output}.")
    runs = open_runs(folders or ["."])
    rows = choosing.chosen_rows(runs, rows_of(runs), folders, conditions)
    comparison = compare(rows, patterns, over=over or None, by=by, pick=pick, goal=goal, unfinished=unfinished)
    plus_minus = "±" if table_file or "±".encode(sys.stdout.encoding or "ascii", "ignore") else "+/-"
    answer(_text(comparison, form, math.inf if table_file else terminal_width(), plus_minus), table_file)
    remark(*explanation(comparison, plus_minus))
    if drawing:
        _draw(comparison, conditions, drawing)
    if output:
        remark(f"The comparison is in {format_path(output)}.")


def _draw(comparison: Comparison, conditions: tuple[str, ...], path: Path) -> None:
    if is_page(path):
        from ..dashboard.report import save_report

        rows = [run.row for group in comparison.groups for run in group.runs]
        save_report(path, rows, comparison=comparison, conditions=conditions)
    else:
        from ..views.picture import save_comparison_picture

        remark(*save_comparison_picture(comparison, path))


def _text(comparison: Comparison, form: str | None, room: float, plus_minus: str) -> str:
    if form == "json":
        return json_text(comparison_objects(comparison))
    if form == "csv":
        return dicts_as_csv(comparison_rows(comparison))
    if form == "markdown":
        return as_markdown(comparison_columns(comparison, False, plus_minus))
    columns = comparison_columns(comparison, room < math.inf, plus_minus)
    if table_width(columns) <= room:
        return as_text(columns)
    ranks = TextColumn("#", [str(rank) for rank in range(1, len(comparison.groups) + 1)], right=True)
    return as_text([ranks, *columns], room)
