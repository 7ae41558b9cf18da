"""Finds the fields in each line of a log: as JSON, as a printed Python dict, or as `key=value` pairs."""

import ast
import io
import json
import re
from collections.abc import Iterator
from typing import IO, Any

from ..naming import COUNTERS
from ..settings.documents.text import NOT_UNICODE, malformed
from .fields import plain_name

Entry = tuple[str, dict[str, Any] | str]
"""An entry's place in its log, such as "line 3", and its fields or else the reason that it can't be read."""

CUT = "it has no line break, so its last number may be cut. If it is whole, add one"

_OUR_FIELD = re.compile(r"""["'](?:tick_type|tick|phase)["']\s*:""")
_FIELD = re.compile(rf"""["'] ?_?(?:tick_type|tick|phase|{"|".join(COUNTERS).replace("_", ".?")}) ?["']\s*:""", re.I)
_OPENING = re.compile(r"""\{\s*["']""")
_PAIRS = re.compile(r"\s*(?:(\d+)\s+)?((?:[^\s={\"']+=\S*(?:\s+|$))+)")
_LONGEST_LINE = 16 * 1024 * 1024
_LONGEST_PYTHON_LINE = 1024 * 1024


def text_lines(stream: IO[bytes], origin: str) -> Iterator[tuple[int, str]]:
    """Each line of the file `origin` with its number, as soon as `stream` has it. A bad byte becomes U+FFFD."""
    binary = stream if isinstance(stream, io.BufferedReader) else io.BufferedReader(stream)  # type: ignore[type-var]
    text = io.TextIOWrapper(binary, json.detect_encoding(binary.peek(4)), "replace")
    for number, line in enumerate(iter(lambda: text.readline(_LONGEST_LINE), ""), 1):
        if len(line) == _LONGEST_LINE and not line.endswith("\n"):
            cause = f"this line is over {_LONGEST_LINE >> 20} MB long. Check that it is the right file"
            raise malformed(origin, number, cause)
        yield number, line


def line_entries(stream: IO[bytes], origin: str) -> Iterator[Entry]:
    """The entries in `stream`, the log `origin`. Whatever else a program has printed is passed over."""
    has_ticks = False  # a log in mead's form has no other records
    for number, line in text_lines(stream, origin):
        found: list[dict[str, Any] | str] = []
        try:
            if not line.endswith("\n") and "}" not in line and ("{" in line or (not has_ticks and _PAIRS.match(line))):
                found.append(CUT)
            elif _OUR_FIELD.search(line) or (not has_ticks and "{" in line and _FIELD.search(line)):
                found += _objects(line)
            elif not has_ticks and line.lstrip().startswith(("{'", '{"')):
                found.append("it has no step or epoch")
            elif not has_ticks and "=" in line and (pairs := _PAIRS.fullmatch(line)):
                found += _pairs(pairs[1], pairs[2])
        except (ValueError, SyntaxError, RecursionError, MemoryError) as error:
            is_syntax = isinstance(error, (json.JSONDecodeError, SyntaxError))
            found = [error.msg if is_syntax else str(error) or "too deep"]  # type: ignore[union-attr]
        for fields in found:
            has_ticks = has_ticks or (isinstance(fields, dict) and "tick" in fields)
            yield f"line {number}", fields


def _pairs(checkpoint: str | None, text: str) -> Iterator[dict[str, Any]]:
    """The fields of a `key=value` line, if it has a tick or a phase. Sockeye's start with the `checkpoint`'s number."""
    fields = _unique(pair.split("=", 1) for pair in text.split())
    if checkpoint or any(plain_name(key) in (*COUNTERS, "phase") for key in fields):
        if split := next((f"{key}={text}" for key, text in fields.items() if re.fullmatch(r"-?\d+,[\d.]+", text)), ""):
            raise ValueError(f"{split} may have a decimal or a thousands mark; write it with a decimal point only")
        fields = {key: text.removesuffix(",") for key, text in fields.items() if text}
        yield {"step": checkpoint, **fields} if checkpoint else fields


def _objects(line: str) -> Iterator[Any]:
    """The objects in a line, which a time stamp, a logger's name or a progress bar may surround."""
    if "\ufffd" in line.partition("{")[2].rpartition("}")[0]:
        raise ValueError(NOT_UNICODE)
    position = 0
    while field := _FIELD.search(line, position):
        if (opening := _OPENING.search(line, position, field.start() + 1)) is None:
            raise ValueError("it is not a whole object on one line")
        if field[0].startswith("'"):
            yield _python_value(_parse_python(line[opening.start() : line.rfind("}") + 1]))
            return
        fields, position = _DECODER.raw_decode(line, opening.start())
        if position > field.start():
            yield fields


def _unique(pairs: Any) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for key, value in pairs:
        if key in fields:
            raise ValueError(f"the key '{key}' is there twice")
        fields[key] = value
    return fields


_DECODER = json.JSONDecoder(object_pairs_hook=_unique)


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
