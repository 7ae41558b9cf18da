"""`reporting runs`."""

import math

import click

from .._text.tables import as_markdown, as_text, fitted
from ..analysis.collection import open_runs, rows_of
from ..analysis.conditions import rows_where, sorted_rows
from ..analysis.rows import RunRow, summaries_by_metric
from ..display import format_path
from ..views.formats import dicts_as_csv, json_text
from ..views.listing import listing_columns
from . import choosing
from .output import answer, format_option, remark, terminal_width


@click.command("runs")
@choosing.folders
@click.option("--metric", "-m", "patterns", metavar="NAME", multiple=True, help="Show this metric; * matches any text.")
@click.option("--column", "-c", "keys", metavar="KEY", multiple=True, help="Add a column, such as owner, idle or lr.")
@choosing.where
@click.option("--tag", "tags", metavar="TAG", multiple=True, help="Only runs with this tag; repeatable.")
@click.option("--sort", metavar="KEY", help="Sort by a metric (best first), best.METRIC, or any other column.")
@click.option("--reverse", "-r", is_flag=True, help="Reverse the order.")
@format_option
def command(
    folders: tuple[str, ...],
    patterns: tuple[str, ...],
    keys: tuple[str, ...],
    conditions: tuple[str, ...],
    tags: tuple[str, ...],
    sort: str | None,
    reverse: bool,
    form: str | None,
) -> None:
    """List runs, with their hyperparameters and last values.

    FOLDER is a base_dir, a runs folder, a run or a pattern; by default, the working directory. The newest run comes
    last.
    """
    runs = open_runs(folders or ["."])
    conditions += tuple(f"tag={tag}" for tag in tags)
    rows = rows_where(rows_of(runs), conditions)
    if rows:
        rows = sorted_rows(rows, sort, reverse) if sort is not None else rows[::-1] if reverse else rows
    keys += () if sort is None else (sort,)
    remarks = []
    unreadable = [] if conditions else [folder.name for folder in runs.unreadable]
    if form in ("csv", "json"):
        dicts = _dicts(rows, patterns) + [{"name": name, "status": "unreadable"} for name in unreadable]
        answer((json_text if form == "json" else dicts_as_csv)(dicts))
    elif rows and form == "markdown":
        answer(as_markdown(listing_columns(rows, patterns, keys, math.inf, unreadable)))
    elif rows:
        room = terminal_width()
        columns, dropped = fitted(listing_columns(rows, patterns, keys, room, unreadable), room)
        answer(as_text(columns, room))
        if dropped:
            remarks.append(f"No room for: {', '.join(column.heading for column in dropped)}.")
    if not rows and not unreadable:
        remarks.append(choosing.none_meets(len(runs), conditions) if runs else choosing.no_runs(folders))
    remarks += [f"{row.name} is damaged: {' '.join(row.damage)}" for row in rows if row.damage]
    remarks += [f"{format_path(str(folder))} is unreadable: {why}" for folder, why in runs.unreadable.items()]
    remark(*remarks)


def _dicts(rows: list[RunRow], patterns: tuple[str, ...]) -> list[dict[str, object]]:
    """Each row as a dict; with `patterns`, with only those metrics."""
    if not (rows and patterns):
        return [row.as_dict() for row in rows]
    columns = summaries_by_metric(rows, patterns)
    return [
        row.as_dict({name: metric for name, column in columns.items() if (metric := column[place])})
        for place, row in enumerate(rows)
    ]
