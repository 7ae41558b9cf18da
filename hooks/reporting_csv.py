"""A table with a row for each step, and a column for each metric."""

import csv
import io
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import takewhile
from pathlib import Path
from typing import Any

from reporting import Hook, HookUnavailable, Record, RecordFile, Rewind, Run, by_step, metric_column
from reporting.display import format_cell

_FIELDS = ["tick_type", "tick", "phase", "time"]
_MOST_COLUMNS = 10_000  # of metrics
_MOST_OPEN_ROWS = 16


class CsvHook(Hook):
    """Writes every record to a CSV file. Columns may appear late."""

    _columns: list[str]
    _has_header: bool

    def __init__(self, run: Run, file: Path | None = None) -> None:
        path = run.dir / "metrics.csv" if file is None else Path(str(file).replace("{name}", run.name))
        self._run = run
        self._file = RecordFile(path, run)
        self._can_cut = path.is_file()  # /dev/stdout can't be
        self._open_rows: list[Record] = []  # the last tick's rows, which the next batch may add to
        self._closed_to = 0  # the last seq before them
        self._read_header()

    def steps(self, records: list[Record]) -> None:
        open_rows, self._open_rows = self._open_rows, []
        if open_rows and open_rows[0].tick == records[0].tick:
            self._cut(open_rows[0].seq)
            if self._file.seq != self._closed_to:
                raise HookUnavailable(f"{self._file.path} was changed, so its end is written anew")
            records = open_rows + records
        last = len(list(takewhile(lambda record: record.tick == records[-1].tick, reversed(records))))
        closed, open_rows = list(by_step(records[:-last])), list(by_step(records[-last:]))
        self._widen([*closed, *open_rows])
        if closed:
            self._append(closed, records[-last].seq - 1)
        self._closed_to = self._file.seq
        self._append(open_rows, records[-1].seq)
        self._open_rows = open_rows if self._can_cut and len(open_rows) <= _MOST_OPEN_ROWS else []

    def last_seq(self) -> int:
        return self._file.seq

    def rewind(self, rewind: Rewind) -> None:
        self._open_rows = []
        self._cut(rewind.first)

    def done(self) -> None:
        self._file.close()

    def _cut(self, first: int) -> None:
        self._file.rewind(first)
        self._read_header()

    def _widen(self, rows: list[Record]) -> None:
        names = dict.fromkeys(name for row in rows for name in row.marked_metrics())
        columns = list(dict.fromkeys([*self._columns, *map(_column, names)]))
        if len(columns) > (most := max(_MOST_COLUMNS, len(self._columns))):
            del columns[most:]
            self._run.warn(f"csv has {most:,} columns of metrics and adds no more. `reporting export` has them all.")
        if self._has_header and columns != self._columns:
            self._file.replace(self._widened(columns))
        self._columns = columns

    def _append(self, rows: list[Record], seq: int) -> None:
        lines: list[list[Any]] = [] if self._has_header else [_FIELDS + self._columns]
        for row in rows:
            cells = {_column(name): format_cell(value) for name, value in row.marked_metrics().items()}
            fields = [format_cell(row.tick_type), row.tick, format_cell(row.phase), row.time]
            lines.append([*fields, *map(cells.get, self._columns)])
        self._file.append(_encode(lines), seq)
        self._has_header = True

    def _read_header(self) -> None:
        with io.TextIOWrapper(self._file.read(), encoding="utf-8", newline="") as file:
            header = next(csv.reader(file), [])
        self._columns, self._has_header = header[len(_FIELDS) :], bool(header)

    def _widened(self, columns: list[str]) -> Iterator[bytes]:
        """The file with more columns. No cell holds a CRLF, so each one ends a row."""
        ending = b"," * (len(columns) - len(self._columns)) + b"\r\n"
        yield _encode([_FIELDS + columns])
        with self._file.read() as file:
            file.seek(len(_encode([_FIELDS + self._columns])))
            while rows := file.read(1 << 20) + file.readline():
                yield rows.replace(b"\r\n", ending)


@lru_cache(_MOST_COLUMNS)
def _column(name: str) -> str:
    return str(format_cell(metric_column(name, _FIELDS)))


def _encode(rows: Iterable[Iterable[Any]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue().encode()
