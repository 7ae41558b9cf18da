"""Finds the fields in a line of a log: as JSON, as a printed Python dict, or as `key=value` pairs."""

import ast
import json
import re
from collections.abc import Iterator
from typing import Any

import orjson

from ..settings.documents.text import NOT_UNICODE
from .naming import TICKS

_OUR_FIELD = re.compile(r"""["'](?:tick_type|tick|phase)["']\s*:""")
_FIELD = re.compile(rf"""["'] ?_?(?:tick_type|tick|phase|{"|".join(TICKS).replace("_", ".?")}) ?["']\s*:""", re.I)
_PAIRS = re.compile(r"\s*(?:(\d+)\s+)?((?:[^\s={\"']+=\S*(?:\s+|$))+)")
_LONG_NUMBER = re.compile(r"(?<![\d.])\d{19}")
_LONGEST_PYTHON_LINE = 1024 * 1024


def fields_in(line: str, has_ticks: bool) -> Iterator[Any]:
    """Each object in `line`. Once a log `has_ticks`, only those in mead's form count. Raises for a malformed one."""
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
