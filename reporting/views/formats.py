"""An answer as JSON or CSV."""

import csv
import io
import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from .._text.messages import printable
from .._values.json_safe import spellable, strict
from ..display import format_cell

FORMATS = ("table", "csv", "json", "markdown")


def json_text(value: Any, indent: int = 2) -> str:
    """Strict JSON, in ASCII, with NaN and the infinities as text."""
    return json.dumps(strict(spellable(value)), indent=indent) + "\n"


def dicts_as_csv(rows: Sequence[Mapping[str, Any]]) -> str:
    headings = list(dict.fromkeys(heading for row in rows for heading in row))
    cells = [[spellable(row.get(heading)) for heading in headings] for row in rows]
    return csv_text([headings, *([json.dumps(x) if isinstance(x, dict) else x for x in row] for row in cells)])


def csv_text(rows: Iterable[Iterable[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(printable_cell, row) for row in rows)
    return text.getvalue()


def printable_cell(value: Any) -> Any:
    """Numbers keep all their digits. Text is no formula, and holds no control character."""
    cell = format_cell(value)
    return printable(cell) if isinstance(cell, str) else cell
