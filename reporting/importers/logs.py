"""Reads a log with a record a line, in any of the forms that `line_syntax` knows."""

import json
import re
from collections.abc import Iterator
from typing import IO, Any

from .._text.messages import Warnings
from .._values.metrics import flat_metrics
from ..errors import ReportingError
from ..records import stream_of
from ..settings.documents.text import malformed
from .line_syntax import fields_in
from .naming import TICKS, plain_name, rows_of, tick_of
from .rows import Row, text_lines

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*(e[-+]?\d+)?|\.\d+(e[-+]?\d+)?|nan|inf|infinity)", re.ASCII | re.IGNORECASE)
_NOT_FINITE = ("NaN", "Infinity", "-Infinity")


def read_log(stream: IO[bytes], origin: str) -> Iterator[Row]:
    """The records in `stream`, the log `origin`. Other output is passed over; a bad record is named in a warning."""
    warnings = Warnings()
    found = others = 0
    has_ticks = False  # a log in mead's form has no other records, whatever else the program prints
    for number, line in text_lines(stream, origin):
        try:
            objects = list(fields_in(line, has_ticks))
            rows = [row for fields in objects for row in rows_of_object(fields) or ()]
        except (ValueError, SyntaxError, RecursionError, MemoryError) as error:
            cause = error.msg if isinstance(error, (json.JSONDecodeError, SyntaxError)) else str(error) or "too deep"
            warnings.once(f"{malformed(origin, number, f'this record is left out: {cause}')}")
            others += 1
            continue
        if not rows:
            others += bool(line.strip())
            if line.lstrip().startswith("{") or (objects and not has_ticks):
                needed = "tick or phase" if has_ticks else "step or epoch, or no metric"
                warnings.once(f"{origin}, line {number}: skipped, like any line with no {needed}.", "fields")
        has_ticks = has_ticks or any("tick" in fields for fields in objects)
        found += len(rows)
        yield from rows
    if others and not found:
        raise ReportingError(f'{origin} holds no records. A line of a log looks like {{"step": 100, "loss": 0.3}}.')


def rows_of_object(fields: Any) -> list[Row] | None:
    """The records in one line's `fields`. None if nothing says when they were made; ValueError if that is wrong."""
    if not isinstance(fields, dict):
        raise ValueError("it is not an object")
    if "tick_type" in fields and "tick" not in fields and "step" in fields:
        fields = {"tick" if key == "step" else key: value for key, value in fields.items()}
    if "tick" in fields or "tick_type" in fields:
        return [_mead_row(fields)]
    flat = {key.strip(): _spelled(value) for key, value in (flat_metrics(fields, Warnings()) or {}).items()}
    is_placed = any(plain_name(key) in (*TICKS, "phase") and value is not None for key, value in flat.items())
    return rows_of(flat) if is_placed else None


def _mead_row(fields: dict[str, Any]) -> Row:
    """Its names are kept as they are."""
    fields = dict(fields)
    given = fields.pop("tick", None)
    tick = None if given is None else tick_of(given)
    phase, tick_type = fields.pop("phase", "Train"), fields.pop("tick_type", None)
    if not isinstance(phase, str) or not isinstance(tick_type, str | None):
        raise ValueError("its phase and tick_type must be text")
    metrics = {key: _number(value) for key, value in fields.items()}
    return Row(metrics, tick, *stream_of(phase.strip(), tick_type and tick_type.strip()))


def _spelled(value: Any) -> Any:
    """The number that a text spells, else the value as it is."""
    if isinstance(value, str) and len(value) < 400 and _NUMBER.fullmatch(value):
        return int(value) if value.lstrip("+-").isdigit() else float(value)
    return _number(value)


def _number(value: Any) -> Any:
    """The log hook writes NaN and the infinities as text."""
    if isinstance(value, list):
        return [float(item) if item in _NOT_FINITE else item for item in value]
    return float(value) if value in _NOT_FINITE else value
