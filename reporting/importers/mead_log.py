"""Reads mead's log lines: JSON, JSON with a bare NaN, and the Python dicts that it prints where JSON failed."""

import ast
import json
import re
from collections.abc import Iterator
from typing import IO, Any

import orjson

from .._text.messages import Warnings
from .._values.metrics import plain_tick
from ..errors import ReportingError
from ..records import stream_of
from ..settings.documents.text import malformed
from .lines import Row, text_lines

_FIELD = re.compile(r"""["'](?:tick_type|tick|phase)["']\s*:""")
_LONG_NUMBER = re.compile(r"(?<![\d.])\d{19}")
_NOT_FINITE = ("NaN", "Infinity", "-Infinity")
_LONGEST_PYTHON_LINE = 1024 * 1024


def read_mead_log(stream: IO[bytes], origin: str) -> Iterator[Row]:
    """The records in a log. Other output is passed over; a record that can't be read is named in a warning."""
    warnings = Warnings()
    found = others = 0
    for number, line in text_lines(stream, origin):
        if not _FIELD.search(line):
            others += bool(line.strip())
            if line.lstrip().startswith("{"):
                warnings.once(f"{origin}, line {number}: passed over, like any line with no tick or phase.", "fields")
            continue
        try:
            rows = [_row(fields) for fields in _objects(line)]
        except (ValueError, SyntaxError, RecursionError, MemoryError) as error:
            cause = error.msg if isinstance(error, (json.JSONDecodeError, SyntaxError)) else str(error) or "too deep"
            warnings.once(f"{malformed(origin, number, f'this record is left out: {cause}')}")
            others += 1
            continue
        found += len(rows)
        yield from rows
    if others and not found:
        raise ReportingError(
            f"{origin} holds no records. A line of a log looks like "
            '{"tick_type": "EPOCH", "tick": 1, "phase": "Train", "loss": 0.3}.'
        )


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
        raise ValueError("it is not UTF-8 text; save the file as UTF-8")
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


def _row(fields: Any) -> Row:
    if not isinstance(fields, dict):
        raise ValueError("it is not an object")
    given = fields.pop("tick", None)
    tick = plain_tick(float(given) if isinstance(given, str) and re.fullmatch(r"\d{1,15}", given) else given)
    phase, tick_type = fields.pop("phase", "Train"), fields.pop("tick_type", None)
    if tick is None and given is not None:
        raise ValueError(f"its tick, {given!r}, is no number")
    if not isinstance(phase, str) or not isinstance(tick_type, str | None):
        raise ValueError("its phase and tick_type must be text")
    metrics = {key: _number(value) for key, value in fields.items()}
    return Row(metrics, tick, *stream_of(phase.strip(), tick_type and tick_type.strip()))


def _number(value: Any) -> Any:
    """The log hook writes NaN and the infinities as text."""
    if isinstance(value, list):
        return [float(item) if item in _NOT_FINITE else item for item in value]
    return float(value) if value in _NOT_FINITE else value
