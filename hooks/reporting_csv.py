"""A table of every record, with a column for each metric."""

import csv
import io
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from reporting import Hook, Record, RecordFile, Rewind, Run, metric_column
from reporting.display import format_cell

_FIELDS = ["tick_type", "tick", "phase", "time"]
_MOST_COLUMNS = 10_000  # of metrics


class CsvHook(Hook):
    """Writes every record to a CSV file. Columns may appear late."""

    _columns: list[str]
    _has_header: bool

    def __init__(self, run: Run, file: Path | None = None) -> None:
        path = run.dir / "metrics.csv" if file is None else Path(str(file).replace("{name}", run.name))
        self._run = run
        self._file = RecordFile(path, run)
        self._read_header()

    def steps(self, records: list[Record]) -> None:
        rows = [{_column(key): format_cell(value) for key, value in it.marked_metrics().items()} for it in records]
        columns = list(dict.fromkeys([*self._columns, *(key for row in rows for key in row)]))
        if len(columns) > (most := max(_MOST_COLUMNS, len(self._columns))):
            del columns[most:]
            self._run.warn(f"csv has {most:,} columns of metrics and adds no more. `reporting export` has them all.")
        if self._has_header and columns != self._columns:
            self._file.replace(self._widened(columns))
            self._columns = columns
        header = b"" if self._has_header else _encode([_FIELDS + columns])
        lines = (
            [format_cell(record.tick_type), record.tick, format_cell(record.phase), record.time, *map(row.get, columns)]
            for record, row in zip(records, rows, strict=True)
        )
        self._file.append(header + _encode(lines), records[-1].seq)
        self._columns, self._has_header = columns, True

    def last_seq(self) -> int:
        return self._file.seq

    def rewind(self, rewind: Rewind) -> None:
        self._file.rewind(rewind.first)
        self._read_header()

    def done(self) -> None:
        self._file.close()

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


def _column(name: str) -> str:
    return str(format_cell(metric_column(name, _FIELDS)))


def _encode(rows: Iterable[Iterable[Any]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue().encode()
