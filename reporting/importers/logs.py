"""A text log or a table as a source. The `Tool` that wrote it is recognized first, and makes rows of its entries."""

import os
import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

from .._values.metrics import flat_metrics
from ..errors import ReportingError
from ..records import Tick, stream_of
from ..settings.documents import parse, read_text
from .fields import TIMES, plain_name, tick_of
from .lines import CUT, Entry, line_entries, text_lines
from .sources import Row, Source, rows_after
from .tables import Table
from .tools import Tool, tool_of

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*(e[-+]?\d+)?|\.\d+(e[-+]?\d+)?|nan|inf|infinity)", re.ASCII | re.IGNORECASE)
_NOT_FINITE = ("NaN", "Infinity", "-Infinity")
_TABLES = (".csv", ".tsv")
_LARGEST_JSON = 512 * 1024 * 1024
_ENTRIES_AHEAD = 100


def find_logs(path: Path) -> list[Source]:
    """The trainings in the file `path`: one, unless it is a chart's export."""
    if not path.is_file():  # such as a pipe, which can be read only once
        return [LogStream(path.open("rb"), str(path))]
    if path.suffix.lower() not in _TABLES:
        return [LogFile(path)]
    table = Table(path)
    return [LogFile(path, table, part) for part in (tool_of(table.names) or Tool).parts(table.names)]


class LogStream(Source):
    """The lines in `stream`, each as soon as it comes. Messages call it `origin`."""

    def __init__(self, stream: IO[bytes], origin: str) -> None:
        super().__init__(origin, "", [])
        self._stream, self._origin = stream, origin

    def rows(self, position: dict[str, Any]) -> Iterator[Row]:
        return _rows(self, self._origin, line_entries(self._stream, self._origin), 1)


class LogFile(Source):
    """The training `part` in the file at `path`, which may be a `table`."""

    def __init__(self, path: Path, table: Table | None = None, part: str = "") -> None:
        super().__init__(os.path.realpath(path) + (part and f"#{part}"), part or path.stem, [path])
        self._path, self._table, self._part = path, table, part

    def beginning(self) -> str:
        return next((f"{row.time} {row.tick} {_numbers_in(row)}" for row in self._read() if row.tick is not None), "")

    def rows(self, position: dict[str, Any]) -> Iterator[Row]:
        return rows_after(position, self._read)

    def _read(self) -> Iterator[Row]:
        origin, table = str(self._path), self._table
        with self._path.open("rb") as file:
            if table:
                entries = table.entries()
            else:
                entries = _json_entries(self._path) if _is_json_document(self._path) else line_entries(file, origin)
            size = os.fstat(file.fileno()).st_size or 1
            for row in _rows(self, origin, entries, _ENTRIES_AHEAD, table.names if table else None, self._part):
                self.share_read = table.share_read if table else 0.0 if file.closed else file.tell() / size
                yield row


def _rows(
    source: Source, origin: str, entries: Iterator[Entry], ahead: int, columns: list[str] | None = None, part: str = ""
) -> Iterator[Row]:
    """The rows in `entries`. The `columns`, or else the first `ahead` entries, identify the tool. Raises if empty."""
    first = list(islice(entries, ahead))
    names = dict.fromkeys(columns or (name for _, fields in first if isinstance(fields, dict) for name in fields))
    tool = (tool_of(names) or Tool)(names, origin, part)
    ticks: dict[object, Tick] = {}
    cause, is_empty = 'A line of a log looks like {"step": 100, "loss": 0.3}.', True
    for where, fields in chain(first, entries):
        try:
            if isinstance(fields, str):
                raise ValueError(fields)
            rows = _entry_rows(fields, tool, source)
        except ValueError as error:
            cause = f"{origin}, {where} is left out: {error}."
            source.leave_out(cause, for_now=fields is CUT)
            source.status = "interrupted" if fields is CUT else source.status
            continue
        for row in rows:
            _warn_if_odd(row, ticks, source, origin)
            is_empty = False
            yield row
    if is_empty and not part:
        raise ReportingError(f"{origin} holds no records. {cause}")


def _entry_rows(fields: dict[str, Any], tool: Tool, source: Source) -> list[Row]:
    """The rows in one entry. An entry with a `tick` is in mead's form, whose names are kept as they are."""
    if "tick_type" in fields and "tick" not in fields and "step" in fields:
        fields = {"tick" if key == "step" else key: value for key, value in fields.items()}
    if "tick" not in fields and "tick_type" not in fields:
        flat = flat_metrics(fields, source.warnings) or {}
        return tool.rows({key.strip(): value if key == "trial_id" else _parsed(value) for key, value in flat.items()})
    metrics = {key: _parse_non_finite(value) for key, value in fields.items()}
    tick, phase, tick_type = metrics.pop("tick", None), metrics.pop("phase", "Train"), metrics.pop("tick_type", None)
    if not isinstance(phase, str) or not isinstance(tick_type, str | None):
        raise ValueError("its phase and tick_type must be text")
    stream = stream_of(phase.strip(), tick_type and tick_type.strip())
    return [Row(metrics, None if tick is None else tick_of(tick), *stream)]


def _warn_if_odd(row: Row, ticks: dict[object, Tick], source: Source, origin: str) -> None:
    """Warn of a tick that goes back, or a time that can't be read. `ticks` holds each curve's last tick."""
    if row.tick is None:
        return
    curve = (row.phase, row.tick_type, next((name for name in row.metrics if name != "epoch"), ""))
    if row.tick < ticks.get(curve, row.tick):
        source.warnings.once(
            f"{origin}: {row.phase} goes back from tick {ticks[curve]} to {row.tick}, as after a restart or "
            "where each epoch counts from the start. All records are kept as they are.",
            (origin, "back"),
        )
    ticks[curve] = row.tick
    for name, value in row.metrics.items() if row.time is None else ():
        if isinstance(value, str) and plain_name(name) in TIMES:
            source.warnings.once(
                f"{origin}: {value[:40]!r} under {name} is kept as text, and not as the record's time. "
                "For that, write it as 2024-12-31T23:59:00.",
                (origin, "time"),
            )


def _is_json_document(path: Path) -> bool:
    """Whether the file is one JSON document. Its suffix can't decide, since JSON lines are often named .json too."""
    if path.suffix.lower() not in (".json", ".jsonl"):
        return False
    with path.open("rb") as stream:
        lines = [line.strip() for _, line in islice(text_lines(stream, str(path)), 100)]
    start = "".join(line[:2] for line in lines).replace(" ", "")
    return start.startswith("[{") or any('"log_history"' in line for line in lines)


def _json_entries(path: Path) -> Iterator[Entry]:
    """A list of records, or a Hugging Face `trainer_state.json`."""
    content = parse(read_text(path, "log", _LARGEST_JSON), str(path))
    entries = content.get("log_history") if isinstance(content, dict) else content
    if not isinstance(entries, list):
        raise ReportingError(f"{path} has no list named log_history. Give a Trainer's trainer_state.json.")
    for number, entry in enumerate(entries, 1):
        yield f"entry {number}", entry if isinstance(entry, dict) else "it is not an object"


def _numbers_in(row: Row) -> list[float]:
    """The row's first numbers, to identify its log. Text is left out, since it would be stored unmasked."""
    return [value for value in row.metrics.values() if isinstance(value, (int, float))][:20]


def _parsed(value: Any) -> Any:
    """The number that a text spells, else the value as it is."""
    if isinstance(value, str) and len(value) < 400 and _NUMBER.fullmatch(value):
        return int(value) if value.lstrip("+-").isdigit() else float(value)
    return _parse_non_finite(value)


def _parse_non_finite(value: Any) -> Any:
    """`value` with NaN and the infinities as floats again. The log hook writes them as text."""
    if isinstance(value, list):
        return [float(item) if item in _NOT_FINITE else item for item in value]
    return float(value) if value in _NOT_FINITE else value
