"""A command's answer as a table, JSON, CSV or Markdown. Text stays text in each."""

import itertools
import json
import math
from collections.abc import Container
from pathlib import Path
from typing import Any

from ..._text.messages import printable
from ..._text.tables import TextColumn, as_markdown, as_text
from ..._values.json_safe import spellable
from ...naming import metric_column
from ...views.cells import param_text
from ...views.formats import csv_text, json_text
from ..output import answer, terminal_width

_ID_LENGTHS = {"sha1": 8, "eid": 12, "git_commit": 8}  # an id's first 8 characters are only a timestamp

Row = dict[str, Any]
"""A row as in JSON: some fields, and under "metrics" each metric's value, or its values by aggregate."""


def emit(rows: list[Row], form: str | None, output: Path | None, params: Container[str] = ()) -> None:
    """Print the rows, or write them to `output`. `params` are the fields with a config's values, never rounded."""
    form = form or ({".json": "json", ".md": "markdown"}.get(output.suffix.lower(), "old") if output else "table")
    fields, metrics = [name for name in rows[0] if name != "metrics"], rows[0].get("metrics", {})
    columns = {(name, ""): [row[name] for row in rows] for name in fields}  # by name and aggregate
    for name, first in metrics.items():
        values = [row["metrics"][name] for row in rows]
        if isinstance(first, dict):
            columns |= {(name, aggregate): [value[aggregate] for value in values] for aggregate in first}
        else:
            columns[metric_column(name, fields, metrics), ""] = values
    if form in ("json", "csv", "old"):
        answer(json_text(rows) if form == "json" else _csv(columns, is_old=form == "old"), output)
        return
    table = []
    for before, ((name, aggregate), values) in zip([("", ""), *columns], columns.items(), strict=False):
        heading, is_numeric = f"{name} {aggregate}".strip(), set(map(type, values)) <= {float, int, type(None)}
        cells = ["-" if x is None else param_text(x) for x in values] if heading in params else [*map(_as_cell, values)]
        if heading in _ID_LENGTHS and heading in fields and heading not in params:
            cells = short_ids(cells, _ID_LENGTHS[name])
        table.append(TextColumn(heading, cells, is_numeric, joined=bool(before[1]) and before[0] == name))
    room = math.inf if output else terminal_width()
    answer(as_markdown(table) if form == "markdown" else as_text(table, room, len(fields)), output)


def short_ids(ids: list[str], least: int) -> list[str]:
    """The ids cut to `least` characters, or to as many as keep them distinct."""
    distinct = set(ids)
    length = next(n for n in itertools.count(least) if len({each[:n] for each in distinct}) == len(distinct))
    return [each[:length] for each in ids]


def _csv(columns: dict[tuple[str, str], list[Any]], is_old: bool) -> str:
    """The columns as CSV. `is_old` gives the old tool's form: an index column, and aggregates in a second header."""

    def cell(value: Any) -> Any:
        is_plain = value is None or type(value) is float or (type(value) is int and value.bit_length() < 64)
        return value if is_plain else _as_cell(value)

    body = [list(map(cell, row)) for row in zip(*columns.values(), strict=True)]
    if not is_old:
        return csv_text([["_".join(filter(None, key)) for key in columns], *body])
    header = [["", *row] for row in zip(*columns, strict=True) if any(row)]
    return csv_text(header + [[0 if len(header) > 1 else n, *row] for n, row in enumerate(body)])


def _as_cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.6f}" if value == 0 or 1e-3 <= abs(value) < 1e9 else f"{value:.6g}"
    if value is None:
        return ""
    if isinstance(value, int) and not isinstance(value, bool):
        return str(spellable(value))
    return printable(value if isinstance(value, str) else json.dumps(spellable(value), ensure_ascii=False))
