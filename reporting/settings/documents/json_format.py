"""JSON as people write it: with comments and trailing commas, and without silent duplicate keys.

`json` parses it. The parsers for JSON5 and JSONC refuse `#` comments, and Hjson's takes a mistyped value for text.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

from .text import DEEPEST_NESTING, TOO_DEEP, line_at, malformed

# Each pattern takes strings whole, so that nothing inside one matches.
_STRING = r'"[^"\\\n]*(?:\\.[^"\\\n]*)*"?'
_COMMENT = rf"{_STRING}|(?P<blank>(?://|#).*|/\*(?s:.*?)\*/)|/\*(?s:.*)"
_TRAILING_COMMA = rf"{_STRING}|[\[{{]\s*,|(?P<blank>,)(?=\s*[\]}}])"
_KEY = rf"{_STRING}(?P<colon>\s*:)?"
_HINTS = {
    ("'",): "JSON takes double quotes",
    ("\u201c", "\u201d"): "JSON takes straight double quotes",
    ("\u00a0",): "that is a no-break space; type a plain one",
    ("\\",): "write a backslash as \\\\",
    ("/*",): "this comment never ends; close it with */",
}


def parse_json(text: str, origin: str) -> Any:
    """The value in `text`, or None if it holds none. `origin` names it in messages."""
    text = re.sub(_TRAILING_COMMA, _blanked, re.sub(_COMMENT, _blanked, text))
    key_positions = (found.start() for found in re.finditer(_KEY, text) if found["colon"])
    try:
        content = json.loads(text, object_pairs_hook=tuple) if text.strip() else None
        return _with_dicts(content, key_positions, text, origin)
    except json.JSONDecodeError as error:
        hint = next((hint for starts, hint in _HINTS.items() if text.startswith(starts, error.pos)), "fix the JSON")
        raise malformed(origin, error.lineno, f"{error.msg} (column {error.colno}); {hint}") from None
    except RecursionError:
        raise malformed(origin, 1, TOO_DEEP) from None
    except ValueError as error:  # a number of thousands of digits
        raise malformed(origin, 1, str(error)) from None


def _blanked(found: re.Match[str]) -> str:
    """Replace a comment or a trailing comma with spaces, so that lines and columns stay where they are."""
    return re.sub(".", " ", found[0]) if found["blank"] else found[0]


def _with_dicts(value: Any, key_positions: Iterator[int], text: str, origin: str, depth: int = 1) -> Any:
    """`value` with a dict for each tuple of pairs, whose keys must differ."""
    if not isinstance(value, (list, tuple)):
        return value
    if depth > DEEPEST_NESTING:
        raise RecursionError
    if isinstance(value, list):
        return [_with_dicts(item, key_positions, text, origin, depth + 1) for item in value]
    mapping, seen_at = {}, dict[str, int]()
    for (key, item), position in zip(value, key_positions, strict=False):
        if seen_at.setdefault(key, position) != position:
            cause = f'the key "{key}" is also on line {line_at(text, seen_at[key])}; keep one'
            raise malformed(origin, line_at(text, position), cause)
        mapping[key] = _with_dicts(item, key_positions, text, origin, depth + 1)
    return mapping
