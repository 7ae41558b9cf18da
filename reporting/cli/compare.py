"""`reporting compare`."""

import math
from pathlib import Path
from typing import Any

import click

from .._text.tables import TextColumn, as_latex, as_markdown, as_text, table_width
from ..analysis.comparison import Comparison, compare
from ..analysis.curves import TICK
from ..display import format_path
from ..errors import ReportingError
from ..views.comparison_table import comparison_columns
from ..views.formats import FORMATS, dicts_as_csv, drawing_kind, json_text
from . import choosing
from .output import answer, can_print, output_path, remark, terminal_width

_FORMATS_BY_SUFFIX = {".csv": "csv", ".json": "json", ".md": "markdown", ".tex": "latex", ".txt": "table"}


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
@click.option("--by", metavar="KEY", multiple=True, help="Group by this one, even if it only names the run.")
@click.option(
    "--pick",
    type=click.Choice(["last", "best"], case_sensitive=False),
    default="last",
    help="Each run's last values (the default), or those at the tick where the first metric is best.",
)
@click.option(
    "--goal", type=click.Choice(["min", "max"], case_sensitive=False), help="Which way the first metric is better."
)
@click.option("--at", type=float, metavar="TICK", help="Take each run's value at this point of the axis.")
@click.option("--last", type=int, default=1, metavar="N", help="Take the mean of each run's last N values.")
@choosing.axis
@click.option(
    "--baseline",
    metavar="CONDITION",
    multiple=True,
    help="Add each group's difference from this one, such as lr=0.01, with Welch's 95% interval; repeatable.",
)
@choosing.where
@click.option("--unfinished", is_flag=True, help="Count runs that did not finish too.")
@click.option("--format", "form", type=click.Choice([*FORMATS, "latex"], case_sensitive=False), help="Default: table.")
@click.option(
    "--output",
    "-o",
    type=output_path,
    metavar="FILE",
    help="Write a report to send (.html), the curves (.pdf, .png, .svg), or the table (.tex, .csv, .json, .md).",
)
@choosing.smooth
@choosing.with_code_and_output
def command(
    folders: tuple[str, ...],
    patterns: tuple[str, ...],
    conditions: tuple[str, ...],
    x: str | None,
    form: str | None,
    output: Path | None,
    smooth: float,
    with_code_and_output: bool,
    **options: Any,
) -> None:
    """Rank the settings of a sweep, averaged over seeds.

    FOLDER is a base_dir, a runs folder, a run or a pattern; by default, the working directory.
    """
    drawing = drawing_kind(output)
    table_file = None if drawing else output
    if table_file and not (form := form or _FORMATS_BY_SUFFIX.get(table_file.suffix.lower())):
        suffixes = ", ".join([".html", ".pdf", ".png", ".svg", *_FORMATS_BY_SUFFIX])
        raise ReportingError(f"End --output's name in {suffixes}, or give --format; got {output}.")
    rows = choosing.chosen_rows(folders, conditions)
    comparison = compare(rows, patterns, x=x or TICK, **options)
    plus_minus = "±" if table_file or can_print("±") else "+/-"
    answer(_text(comparison, form, math.inf if table_file else terminal_width(), plus_minus), table_file)
    remark(*(sentence.replace("±", plus_minus) for sentence in comparison.remarks))
    if smooth:
        remark("--smooth changes only drawn curves. For a steadier table, use --last N.")
    if output and drawing == "report":
        from ..dashboard.report import save_report

        save_report(output, rows, (), comparison, conditions, comparison.x, smooth, with_code_and_output)
    elif output and drawing:
        _save_figure(comparison, smooth, output)
    if output:
        remark(f"The comparison is in {format_path(output)}.")


def _save_figure(comparison: Comparison, smooth: float, path: Path) -> None:
    from ..views.charts import comparison_charts
    from ..views.figure import MOST_PANELS, save_figure

    charts, caption, remarks = comparison_charts(comparison, smooth, MOST_PANELS)
    save_figure(charts, path, caption, smooth)
    remark(*remarks)


def _text(comparison: Comparison, form: str | None, room: float, plus_minus: str) -> str:
    if form == "json":
        return json_text(comparison.as_objects())
    if form == "csv":
        return dicts_as_csv(comparison.as_rows())
    if form == "latex":
        return as_latex(comparison_columns(comparison, shorten=True))
    columns = comparison_columns(comparison, form != "markdown" and room < math.inf, plus_minus)
    if form == "markdown":
        return as_markdown(columns)
    places = TextColumn("#", [str(place) for place in range(1, len(comparison.groups) + 1)], right=True)
    return as_text(columns if table_width(columns) <= room else [places, *columns], room)
