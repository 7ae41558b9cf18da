"""Runs as JSON lines, or as CSV or Parquet with a row per step. With `several`, a row begins with its run's name."""

import csv
import json
from collections.abc import Iterator, Sequence
from itertools import chain, takewhile
from pathlib import Path
from typing import Any, TextIO

from .._values.json_safe import strict
from ..analysis.frames import StepTable
from ..analysis.rows import RunRow
from ..analysis.steps import by_step
from ..display import format_cell
from ..errors import library
from ..naming import RECORD_FIELDS, metric_column
from ..records import Record
from .formats import printable_cell

_NUMBERS = frozenset({float, int})


def write_jsonl(runs: Sequence[RunRow], several: bool, file: TextIO) -> None:
    encode, fields = json.JSONEncoder(allow_nan=False).encode, _headings(several)
    for run in runs:
        for record in run.run.records():
            row = dict(zip(fields, _fields(run, record)[not several :], strict=True))
            row.update({metric_column(name, fields): value for name, value in _values(record).items()})
            try:
                line = encode(row)
            except ValueError:
                line = encode(strict(row))
            file.write(line + "\n")


def write_csv(runs: Sequence[RunRow], several: bool, file: TextIO) -> None:
    """Reads each run twice, since a column may first appear in the last record."""
    names: dict[str, Any] = {}
    ends = [0] * len(runs)
    for place, run in enumerate(runs):
        for record in run.run.records():
            names.update(_values(record))
            ends[place] = record.seq

    def rows(run: RunRow, end: int) -> Iterator[Any]:
        for record in by_step(takewhile(lambda record: record.seq <= end, run.run.records())):
            yield chain(_fields(run, record)[not several :], map(_values(record).get, names))

    fields = _headings(several)
    cell = printable_cell if file.isatty() else format_cell
    writer = csv.writer(file, lineterminator="\n")
    for row in chain([[*fields, *(metric_column(name, fields) for name in names)]], *map(rows, runs, ends)):
        writer.writerow([value if type(value) in _NUMBERS else cell(value) for value in row])


def write_parquet(runs: Sequence[RunRow], several: bool, path: Path) -> None:
    parquet = library("pyarrow.parquet", "parquet")
    steps = StepTable(_headings(several), "parquet")
    for run in runs:
        steps.add(run.run.cache, run.name)
    table = steps.to_arrow()
    with path.open("wb") as file:
        parquet.write_table(table, file)


def _values(record: Record) -> dict[str, Any]:
    """The metrics, and the path of each item of media."""
    if not record.media:
        return record.marked_metrics()
    return {**{name: str(item.path) for name, item in record.media.items()}, **record.marked_metrics()}


def _headings(several: bool) -> tuple[str, ...]:
    return ("run", *RECORD_FIELDS) if several else RECORD_FIELDS


def _fields(run: RunRow, record: Record) -> tuple[Any, ...]:
    return run.name, record.seq, record.time, record.phase, record.tick_type, record.tick
