"""A command's answer as a table, JSON, CSV or Markdown. Text stays text in each."""

import csv
import io
import itertools
import json
import math
import re
import shutil
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..._text.messages import printable
from ...experiments.old_format import spellable
from ...runs.metric_names import metric_column
from .output import json_text, write

FORMATS = ("table", "json", "csv", "markdown")
_SHORT = {"sha1": 8, "eid": 12, "git_commit": 8}  # an id's first 8 characters are only its second


@dataclass
class Answer:
    """A row has a cell for each of `fields`, then for each of `metrics`: one, or one for each of `aggregates`."""

    fields: list[str]
    metrics: list[str]
    rows: list[list[Any]]
    aggregates: tuple[str, ...] = ()

    def header(self, joint: str) -> list[str]:
        if self.aggregates:
            return [*self.fields, *(f"{metric}{joint}{name}" for metric in self.metrics for name in self.aggregates)]
        return [*self.fields, *(metric_column(metric, self.fields, self.metrics) for metric in self.metrics)]


def emit(table: Answer, form: str | None, output: Path | None = None) -> None:
    if form is None and output is not None:
        form = {".json": "json", ".md": "markdown"}.get(output.suffix.lower())
    if form is None and output is not None:
        write(_old_csv(table), output)
    elif form in (None, "table"):
        on_terminal = output is None and sys.stdout.isatty()
        write(_plain(table, shutil.get_terminal_size().columns if on_terminal else math.inf), output)
    else:
        write({"json": _json, "csv": _csv, "markdown": _markdown}[form](table), output)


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


def _csv(table: Answer) -> str:
    return _csv_text([table.header("_"), *table.rows])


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
        if isinstance(value, (float, type(None))):
            return value
        text = _shown(value)
        return f"'{text}" if isinstance(value, str) and text.lstrip().startswith(("=", "+", "-", "@")) else text

    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(cell, row) for row in rows)
    return text.getvalue()


def _plain(table: Answer, room: float) -> str:
    """Metrics that don't fit in `room` go on in further blocks, each with the fields again."""
    columns = [_padded(cells, numeric) for cells, numeric in _columns(table)]
    fields, each = columns[: len(table.fields)], len(table.aggregates) or 1
    blocks = [fields]
    for start in range(len(fields), len(columns), each):
        metric = columns[start : start + each]
        if blocks[-1] is not fields and sum(width + 2 for _, width in blocks[-1] + metric) - 2 > room:
            blocks.append(fields)
        blocks[-1] = blocks[-1] + metric
    lines = [zip(*(cells for cells, _ in block), strict=True) for block in blocks]
    return "\n".join("".join("  ".join(line).rstrip() + "\n" for line in block) for block in lines)


def _padded(cells: list[str], numeric: bool) -> tuple[list[str], int]:
    """The cells at one width on the screen, and that width."""
    if "".join(cells).isascii():
        width = max(map(len, cells))
        return [cell.rjust(width) if numeric else cell.ljust(width) for cell in cells], width
    from rich.cells import cell_len

    width = max(map(cell_len, cells))
    gaps = [" " * (width - cell_len(cell)) for cell in cells]
    return [gap + cell if numeric else cell + gap for gap, cell in zip(gaps, cells, strict=True)], width


def _markdown(table: Answer) -> str:
    columns = []
    for cells, numeric in _columns(table):
        head, *body = (re.sub(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", cell) for cell in cells)
        columns.append([head, "---:" if numeric else "---", *body])
    return "".join(f"| {' | '.join(line)} |\n" for line in zip(*columns, strict=True))


def _columns(table: Answer) -> Iterable[tuple[list[str], bool]]:
    """Each column as text for people, header first, and whether it holds only numbers."""
    for n, (name, values) in enumerate(zip(table.header(" "), zip(*table.rows, strict=True), strict=True)):
        kinds = set(map(type, values))
        if kinds == {float} and min(values) >= 1e-3 and max(values) < 1e9:  # at once, since there may be many
            cells = ("%.6f " * len(values) % values).split()
        else:
            cells = list(map(_shown, values))
        if n < len(table.fields) and name in _SHORT:
            length = short_length(cells, _SHORT[name])
            cells = [cell[:length] for cell in cells]
        yield [printable(name), *cells], kinds <= {float, int, type(None)}


def _shown(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.6f}" if value == 0 or 1e-3 <= abs(value) < 1e9 else f"{value:.6g}"
    if value is None:
        return ""
    if isinstance(value, int) and not isinstance(value, bool):
        return str(spellable(value))
    return printable(value if isinstance(value, str) else json.dumps(spellable(value), ensure_ascii=False))
