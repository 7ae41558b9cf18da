"""The options that commands share, and how a command over many runs selects them."""

from collections.abc import Sequence

import click

from ..analysis.collection import open_runs, rows_of
from ..analysis.conditions import rows_where
from ..analysis.rows import RunRow
from ..errors import ReportingError
from .output import remark

folders = click.argument("folders", metavar="[FOLDER]...", nargs=-1)
where = click.option(
    "--where",
    "-w",
    "conditions",
    metavar="CONDITION",
    multiple=True,
    help="Only runs that meet a condition, such as 'lr<0.01', status=finished or tag=baseline; repeatable.",
)
axis = click.option(
    "--x", metavar="NAME", help="The axis: tick (the default), time, or a rising metric such as tokens."
)
smooth = click.option(
    "--smooth",
    type=click.FloatRange(0, 1, max_open=True),
    is_flag=False,
    flag_value=0.9,
    default=0.0,
    metavar="[WEIGHT]",
    help="Smooth the curves as TensorBoard does. Without a weight, 0.9.",
)
with_code_and_output = click.option(
    "--with-code-and-output", is_flag=True, help="Put uncommitted changes and printed output into an .html report."
)


def chosen_rows(places: Sequence[str], conditions: Sequence[str]) -> list[RunRow]:
    """The runs in `places` that meet the conditions. Raises ReportingError if there are none."""
    runs = open_runs(places or ["."])
    remark(*runs.unreadable.values())
    if not (rows := rows_of(runs)):
        raise ReportingError(no_runs(places))
    if not (kept := rows_where(rows, conditions)):
        raise ReportingError(none_meets(len(rows), conditions))
    return kept


def no_runs(places: Sequence[str]) -> str:
    return f"There are no runs in {', '.join(places) or 'this folder'}. Give the job's base_dir, or a pattern: 'out/*'."


def none_meets(count: int, conditions: Sequence[str]) -> str:
    return f"None of the {count:,} runs has {' and '.join(conditions)}."
