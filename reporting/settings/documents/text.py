"""What all hand-written settings share: limits, messages, and text whose type is not yet known."""

import json
import re
from typing import Any

from ...errors import ReportingError

LARGEST_FILE = 16 * 1024 * 1024
DEEPEST_NESTING = 64
TOO_DEEP = f"this nests more than {DEEPEST_NESTING} deep; flatten it"
NOT_UNICODE = "this is not UTF-8 or UTF-16 text; save the file as UTF-8"
SWITCHES = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_NUMBER = r"[-+]?(0|[1-9]\d{0,999}|(?=\.\d))(\.\d*)?([eE][-+]?\d+)?"


class Untyped(str):
    """Text from a command line, or unquoted in YAML, whose type depends on the option that takes it."""

    __slots__ = ()


def inferred(value: Any) -> Any:
    """Untyped text as the boolean, number, None, list or mapping that it spells. `007` stays text."""
    if isinstance(value, dict):
        return {key: inferred(item) for key, item in value.items()} if _holds_untyped(value) else value
    if isinstance(value, list):
        return [inferred(item) for item in value] if _holds_untyped(value) else value
    if not isinstance(value, Untyped):
        return value
    text = str(value)
    if text.lower() in (*SWITCHES, "none", "null"):
        return SWITCHES.get(text.lower())
    if number := re.fullmatch(_NUMBER, text, re.ASCII):
        return float(text) if number[2] or number[3] else int(text)
    if text.startswith(("[", "{")):
        try:
            return json.loads(text)
        except (ValueError, RecursionError):
            pass
    return text


def _holds_untyped(value: Any) -> bool:
    if isinstance(value, (dict, list)):
        return any(_holds_untyped(item) for item in (value.values() if isinstance(value, dict) else value))
    return isinstance(value, Untyped)


def malformed(origin: str, line: int, cause: str) -> ReportingError:
    """The error for a fault on that `line` of the file `origin`."""
    return ReportingError(f"{origin}, line {line}: {cause.rstrip('.')}.")


def line_at(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1
