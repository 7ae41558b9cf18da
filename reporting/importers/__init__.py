"""Reads what other tools have logged, so that it can be reported again."""

import sys
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from .._text.messages import Warnings
from ..errors import ReportingError
from ..records import Tick
from .json_files import read_json_file
from .logs import read_log
from .naming import TIMES, plain_name
from .rows import NOTE, PARAMS, REWIND, Row, text_lines
from .tables import read_table


def read_source(path: Path | None) -> Iterator[Row]:
    """The rows of the file at `path`, or else of standard input. A file that can't be read at all raises at once."""
    if path is None:
        return read_log(sys.stdin.buffer, "standard input")
    rows = checked(_rows(path), str(path))
    if rows is None:
        raise ReportingError(f"{path} holds no records. Check that it is the right file.")
    return rows


def checked(rows: Iterator[Row], origin: str) -> Iterator[Row] | None:
    """`rows` less repeated facts, with a warning of odd ticks and times in `origin`. None if there are no rows."""
    first = list(islice(rows, 1))
    return _watched(chain(first, rows), origin) if first else None


def _watched(rows: Iterator[Row], origin: str) -> Iterator[Row]:
    warnings = Warnings()
    ticks: dict[object, Tick] = {}
    facts: dict[str | None, object] = {}
    for row in rows:
        if row.tick_type in (NOTE, PARAMS):
            if facts.get(row.tick_type) == row.metrics:
                continue
            facts[row.tick_type] = row.metrics
        elif row.tick_type == REWIND:
            ticks.clear()
        elif row.tick is not None and row.metrics:
            curve = (row.phase, row.tick_type, next((name for name in row.metrics if name != "epoch"), ""))
            if row.tick < ticks.get(curve, row.tick):
                warnings.once(
                    f"{origin}: {row.phase} goes back from tick {ticks[curve]} to {row.tick}, as after a restart or "
                    "where each epoch counts from the start. All records are kept as they are.",
                    "back",
                )
            ticks[curve] = row.tick
            for name, value in row.metrics.items() if row.time is None else ():
                if isinstance(value, str) and plain_name(name) in TIMES:
                    warnings.once(
                        f"{origin}: {value[:40]!r} under {name} is kept as text, and not as the record's time. "
                        "For that, write it as 2024-12-31T23:59:00.",
                        "time",
                    )
        yield row


def _rows(path: Path) -> Iterator[Row]:
    suffix = path.suffix.lower()
    try:
        if "tfevents" in path.name:
            from .event_folders import read_event_files

            yield from read_event_files([path], path.parent)
        elif suffix in (".json", ".jsonl") and path.is_file() and _is_one_value(path):
            yield from read_json_file(path)
        else:
            with path.open("rb") as stream:
                yield from (read_table if suffix in (".csv", ".tsv") else read_log)(stream, str(path))
    except OSError as error:
        raise ReportingError(f"Cannot read {path}: {error.strerror}. Give a run's folder, a log file, or -.") from None


def _is_one_value(path: Path) -> bool:
    """JSON lines are often named .json too."""
    with path.open("rb") as stream:
        lines = [line.strip() for _, line in islice(text_lines(stream, str(path)), 100)]
    start = "".join(line[:2] for line in lines).replace(" ", "")
    return start.startswith("[{") or any('"log_history"' in line for line in lines)
