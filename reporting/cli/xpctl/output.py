"""A command's answer as a table, JSON, CSV or Markdown. Text stays text in each."""

import csv
import io
import itertools
import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from ...errors import ReportingError
from ...experiments.codec import MOST_DECIMAL_BITS
from ...masking import mask_text
from ...messages import printable
from ...values import strict

FORMATS = ("table", "json", "csv", "markdown")
_SHORT = {"sha1": 8, "eid": 12, "git_commit": 8}  # an id's first 8 characters are only its second


@dataclass
class Table:
    """A row has a cell for each of `fields`, then for each of `metrics`: one, or one for each of `aggregates`."""

    fields: list[str]
    metrics: list[str]
    rows: list[list[Any]]
    aggregates: tuple[str, ...] = ()

    def header(self, joint: str) -> list[str]:
        if self.aggregates:
            return [*self.fields, *(f"{metric}{joint}{name}" for metric in self.metrics for name in self.aggregates)]
        return [*self.fields, *(f"metric/{metric}" if metric in self.fields else metric for metric in self.metrics)]


def emit(table: Table, form: str | None, output: Path | None = None) -> None:
    if form is None and output is not None:
        write(_old_csv(table), output)
    else:
        write({"json": _json, "csv": _csv, "markdown": _markdown}.get(form or "", _plain)(table), output)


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


def json_text(value: Any, indent: int = 2) -> str:
    return json.dumps(strict(_spellable(value)), indent=indent) + "\n"


def short_length(ids: Iterable[str], least: int) -> int:
    """How many characters tell these apart."""
    distinct = set(ids)
    return next(n for n in itertools.count(least) if len({each[:n] for each in distinct}) == len(distinct))


def _json(table: Table) -> str:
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


def _csv(table: Table) -> str:
    return _csv_text([table.header("_"), *table.rows])


def _old_csv(table: Table) -> str:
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


def _plain(table: Table) -> str:
    columns = []
    for cells, numeric in _columns(table):
        if "".join(cells).isascii():
            width = max(map(len, cells))
            columns.append([cell.rjust(width) if numeric else cell.ljust(width) for cell in cells])
        else:
            from rich.cells import cell_len

            width = max(map(cell_len, cells))
            columns.append([cell + " " * (width - cell_len(cell)) for cell in cells])
    return "".join("  ".join(line).rstrip() + "\n" for line in zip(*columns, strict=True))


def _markdown(table: Table) -> str:
    columns = []
    for cells, numeric in _columns(table):
        head, *body = (re.sub(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", cell) for cell in cells)
        columns.append([head, "---:" if numeric else "---", *body])
    return "".join(f"| {' | '.join(line)} |\n" for line in zip(*columns, strict=True))


def _columns(table: Table) -> Iterable[tuple[list[str], bool]]:
    """Each column as text for people, header first, and whether it holds only numbers."""
    for n, name in enumerate(table.header(" ")):
        values = [row[n] for row in table.rows]
        cells = [f"{value:.6f}" if type(value) is float and 1e-3 <= value < 1e9 else _shown(value) for value in values]
        if n < len(table.fields) and name in _SHORT:
            length = short_length(cells, _SHORT[name])
            cells = [cell[:length] for cell in cells]
        yield [printable(name), *cells], set(map(type, values)) <= {float, int, type(None)}


def _shown(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.6f}" if value == 0 or 1e-3 <= abs(value) < 1e9 else f"{value:.6g}"
    if value is None:
        return ""
    value = _spellable(value)
    return printable(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))


def _spellable(value: Any) -> Any:
    """Python refuses to spell an integer of thousands of digits in decimal."""
    if isinstance(value, dict):
        return {key: _spellable(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_spellable(item) for item in value]
    return hex(value) if isinstance(value, int) and value.bit_length() > MOST_DECIMAL_BITS else value
