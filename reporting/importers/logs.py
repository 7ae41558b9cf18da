"""Reads a log with a record a line: JSON, also with a bare NaN; a printed Python dict; or `key=value` pairs."""

import ast
import json
import re
from collections.abc import Iterator
from typing import IO, Any

import orjson

from .._text.messages import Warnings
from .._values.metrics import flat_metrics
from ..errors import ReportingError
from ..records import stream_of
from ..settings.documents.text import NOT_UNICODE, malformed
from .naming import TICKS, plain_name, rows_of, tick_of
from .rows import Row, text_lines

_OUR_FIELD = re.compile(r"""["'](?:tick_type|tick|phase)["']\s*:""")
_FIELD = re.compile(rf"""["'] ?_?(?:tick_type|tick|phase|{"|".join(TICKS).replace("_", ".?")}) ?["']\s*:""", re.I)
_PAIRS = re.compile(r"\s*(?:(\d+)\s+)?((?:[^\s={\"']+=\S*(?:\s+|$))+)")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*(e[-+]?\d+)?|\.\d+(e[-+]?\d+)?|nan|inf|infinity)", re.ASCII | re.IGNORECASE)
_LONG_NUMBER = re.compile(r"(?<![\d.])\d{19}")
_NOT_FINITE = ("NaN", "Infinity", "-Infinity")
_LONGEST_PYTHON_LINE = 1024 * 1024


def read_log(stream: IO[bytes], origin: str) -> Iterator[Row]:
    """The records in `stream`, the log `origin`. Other output is passed over; a bad record is named in a warning."""
    warnings = Warnings()
    found = others = 0
    has_ticks = False  # a log in mead's form has no other records, whatever else the program prints
    for number, line in text_lines(stream, origin):
        try:
            objects = list(_fields_in(line, has_ticks))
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


def _fields_in(line: str, has_ticks: bool) -> Iterator[Any]:
    if _OUR_FIELD.search(line) or (not has_ticks and "{" in line and _FIELD.search(line)):
        yield from _objects(line)
    elif not has_ticks and "=" in line and (found := _PAIRS.fullmatch(line)):
        fields = _unique(pair.split("=", 1) for pair in found[2].split())
        if split := next((f"{key}={text}" for key, text in fields.items() if re.fullmatch(r"-?\d+,[\d.]+", text)), ""):
            raise ValueError(f"{split} may have a decimal or a thousands mark; write it with a decimal point only")
        fields = {key: text.removesuffix(",") for key, text in fields.items() if text}
        # Sockeye's lines start with the checkpoint's number.
        yield {"step": found[1], **fields} if found[1] else fields


def _objects(line: str) -> Iterator[Any]:
    """The objects in a line, which a time stamp, a logger's name or a progress bar may surround."""
    try:
        fields = orjson.loads(line)
    except ValueError:
        pass
    else:
        # orjson rounds long integers and hides duplicate keys, so it is trusted only where there can be neither.
        if isinstance(fields, dict) and line.count(":") == len(fields) and not _LONG_NUMBER.search(line):
            yield fields
            return
    if not line.isascii() and re.search("[\udc80-\udcff]", line):
        raise ValueError(NOT_UNICODE)
    position = 0
    while field := _FIELD.search(line, position):
        start = _start_of_object(line, position, field.start())
        if field[0].startswith("'"):
            yield _python_value(_parse_python(line[start : line.rfind("}") + 1]))
            return
        fields, position = json.JSONDecoder(object_pairs_hook=_unique).raw_decode(line, start)
        if position <= field.start():
            continue
        yield fields


def _start_of_object(line: str, position: int, field: int) -> int:
    found = re.compile(r"""\{\s*["']""").search(line, position, field + 1)
    if found is None:
        raise ValueError("it is not a whole object on one line")
    return found.start()


def _unique(pairs: Any) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for key, value in pairs:
        if key in fields:
            raise ValueError(f"the key '{key}' is there twice")
        fields[key] = value
    return fields


def _parse_python(text: str) -> ast.expr:
    if len(text) > _LONGEST_PYTHON_LINE:
        raise ValueError("it is too long for a Python dict")
    return ast.parse(text, mode="eval").body


def _python_value(node: ast.expr | None) -> Any:
    """The value that a repr spells. Nothing is evaluated."""
    match node:
        case ast.Constant(value=str() | int() | float() | None as value):
            return value
        case ast.Name(id="nan" | "inf" as name):
            return float(name)
        case ast.UnaryOp(op=ast.USub(), operand=operand) if isinstance(number := _python_value(operand), (int, float)):
            return -number
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return [_python_value(item) for item in items]
        case ast.Dict(keys=keys, values=values):
            return _unique(
                (str(_python_value(key)), _python_value(item)) for key, item in zip(keys, values, strict=True)
            )
        case ast.Call(func=function, args=[first, *_]) if re.fullmatch(
            r"((np|numpy)\.)?(float\d+|u?int\d+|bool_?|array|tensor)", ast.unparse(function)
        ):
            return _python_value(first)
    raise ValueError("it holds something other than numbers, text and lists")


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
