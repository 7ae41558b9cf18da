"""A command's answer as a table, JSON, CSV or Markdown. Text stays text in each."""

import itertools
import json
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..._text.messages import printable
from ..._text.tables import TextColumn, as_markdown, as_text
from ..._values.json_safe import spellable
from ...naming import metric_column
from ...views.cells import param_text
from ...views.formats import csv_text, json_text
from ..output import answer, terminal_width

_SHORT = {"sha1": 8, "eid": 12, "git_commit": 8}  # an id's first 8 characters are only its second


@dataclass
class Answer:
    """A row has a cell for each of `fields`, then for each of `metrics`: one, or one for each of `aggregates`."""

    fields: list[str]
    metrics: list[str]
    rows: list[list[Any]]
    aggregates: tuple[str, ...] = ()
    params: Sequence[str] = ()  # the fields that hold a config's values, which are never rounded

    def header(self, joint: str) -> list[str]:
        if self.aggregates:
            return [*self.fields, *(f"{metric}{joint}{name}" for metric in self.metrics for name in self.aggregates)]
        return [*self.fields, *(metric_column(metric, self.fields, self.metrics) for metric in self.metrics)]


def emit(table: Answer, form: str | None, output: Path | None = None) -> None:
    if form is None and output is not None:
        form = {".json": "json", ".md": "markdown"}.get(output.suffix.lower())
    if form is None and output is not None:
        answer(_old_csv(table), output)
    elif form in (None, "table"):
        answer(as_text(_columns(table), math.inf if output else terminal_width(), len(table.fields)), output)
    elif form == "markdown":
        answer(as_markdown(_columns(table)), output)
    else:
        answer(_json(table) if form == "json" else _csv_text([table.header("_"), *table.rows]), output)


def short_length(ids: Iterable[str], least: int) -> int:
    """How many characters tell these apart."""
    distinct = set(ids)
    return next(n for n in itertools.count(least) if len({each[:n] for each in distinct}) == len(distinct))


def _json(table: Answer) -> str:
    objects = []
    for row in table.rows:
        cells = iter(row)
        fields = {name: next(cells) for name in table.fields}
        if table.metrics:
            fields["metrics"] = {
                metric: {name: next(cells) for name in table.aggregates} if table.aggregates else next(cells)
                for metric in table.metrics
            }
        objects.append(fields)
    return json_text(objects)


def _old_csv(table: Answer) -> str:
    """With the index column and the two header rows that scripts written for the old tool expect."""
    header = [["", *table.header("")]]
    if table.aggregates:
        header = [
            ["", *table.fields, *(metric for metric in table.metrics for _ in table.aggregates)],
            ["", *("" for _ in table.fields), *table.aggregates * len(table.metrics)],
        ]
    return _csv_text(header + [[0 if table.aggregates else n, *row] for n, row in enumerate(table.rows)])


def _csv_text(rows: list[list[Any]]) -> str:
    def cell(value: Any) -> Any:
        is_plain = value is None or type(value) is float or (type(value) is int and value.bit_length() < 64)
        return value if is_plain else _shown(value)

    return csv_text(map(cell, row) for row in rows)


def _columns(table: Answer) -> list[TextColumn]:
    columns = []
    for n, (name, values) in enumerate(zip(table.header(" "), zip(*table.rows, strict=True), strict=True)):
        kinds, place = set(map(type, values)), n - len(table.fields)
        if place < 0 and name in table.params:
            cells = ["-" if value is None else param_text(value) for value in values]
        elif kinds == {float} and min(values) >= 1e-3 and max(values) < 1e9:  # at once, since there may be many
            cells = ("%.6f " * len(values) % values).split()
        else:
            cells = list(map(_shown, values))
        if place < 0 and name in _SHORT and name not in table.params:
            length = short_length(cells, _SHORT[name])
            cells = [cell[:length] for cell in cells]
        joined = place > 0 and place % (len(table.aggregates) or 1) > 0
        columns.append(TextColumn(name, cells, right=kinds <= {float, int, type(None)}, joined=joined))
    return columns


def _shown(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.6f}" if value == 0 or 1e-3 <= abs(value) < 1e9 else f"{value:.6g}"
    if value is None:
        return ""
    if isinstance(value, int) and not isinstance(value, bool):
        return str(spellable(value))
    return printable(value if isinstance(value, str) else json.dumps(spellable(value), ensure_ascii=False))
