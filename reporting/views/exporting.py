"""A run's records as CSV or JSON lines, a record a row."""

import csv
import json
from collections.abc import Iterator
from itertools import chain, takewhile
from typing import Any, TextIO

from .._text.messages import printable
from .._values.metrics import strict
from ..display import format_cell
from ..records import Record
from ..runs.stored import StoredRun

_FIELDS = ("seq", "time", "phase", "tick_type", "tick")
_NUMBERS = frozenset({float, int})


def write_jsonl(run: StoredRun, file: TextIO) -> None:
    encode = json.JSONEncoder(allow_nan=False).encode
    for record in run.records():
        row = dict(zip(_FIELDS, _fields(record), strict=True))
        values = _values(record)
        row.update(zip(map(_column, values), values.values(), strict=True))
        try:
            line = encode(row)
        except ValueError:
            line = encode(strict(row))
        file.write(line + "\n")


def write_csv(run: StoredRun, file: TextIO) -> None:
    """Reads the run twice, since a column may first appear in the last record."""
    names: dict[str, Any] = {}
    last = 0
    for record in run.records():
        names.update(_values(record))
        last = record.seq

    def rows() -> Iterator[Any]:
        for record in takewhile(lambda record: record.seq <= last, run.records()):
            yield chain(_fields(record), map(_values(record).get, names))

    cell = _cell_for_terminal if file.isatty() else format_cell
    writer = csv.writer(file, lineterminator="\n")
    for row in chain([[*_FIELDS, *map(_column, names)]], rows()):
        writer.writerow([value if type(value) in _NUMBERS else cell(value) for value in row])


def _values(record: Record) -> dict[str, Any]:
    """The metrics, and the path of each item of media."""
    if not record.media:
        return record.metrics
    return {**{name: str(item.path) for name, item in record.media.items()}, **record.metrics}


def _fields(record: Record) -> tuple[Any, ...]:
    return record.seq, record.time, record.phase, record.tick_type, record.tick


def _column(name: str) -> str:
    """A different heading for each metric, and none that a field has."""
    return f"metric/{name}" if name in _FIELDS or name.startswith("metric/") else name


def _cell_for_terminal(value: Any) -> Any:
    cell = format_cell(value)
    return printable(cell) if isinstance(cell, str) else cell
