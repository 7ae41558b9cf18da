"""JSON, with the comments and trailing commas of a hand-written file, and without silent duplicate keys."""

import json
import re
from typing import Any

from .text import DEEPEST_NESTING, malformed

_TOKEN = re.compile(
    r'"[^"\\\n]*(?:\\.[^"\\\n]*)*"?|//[^\n]*|#[^\n]*|/\*(?s:.*?)(?:\*/|\Z)|[{}\[\],:]|[^\s"/#{}\[\],:]+'
)
_HINTS = {
    "'": "JSON takes double quotes",
    "\u201c": "JSON takes straight double quotes",
    "\u201d": "JSON takes straight double quotes",
    "\u00a0": "that is a no-break space; type a plain one",
}


def parse_json(text: str, origin: str) -> Any:
    text = _standard(text, origin)
    if not text.strip():
        return None
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        hint = _HINTS.get(text[error.pos : error.pos + 1], "mend the JSON there")
        if error.msg.startswith("Invalid \\"):
            hint = "write a backslash as \\\\"
        raise malformed(origin, error.lineno, f"{error.msg} (column {error.colno}); {hint}") from None
    except ValueError as error:  # a number of thousands of digits
        raise malformed(origin, 1, str(error)) from None


def _standard(text: str, origin: str) -> str:
    """`text` with comments and trailing commas blanked, so that lines and columns stay where they are."""
    blanks: list[tuple[int, int]] = []
    scopes: list[dict[str, int]] = []
    previous = before = None

    def line(position: int) -> int:
        return text.count("\n", 0, position) + 1

    for token in _TOKEN.finditer(text):
        word = token[0]
        if word.startswith(("//", "#", "/*")):
            if word.startswith("/*") and not word.endswith("*/"):
                raise malformed(origin, line(token.start()), "this comment never ends; close it with */")
            blanks.append(token.span())
            continue
        if word in ("{", "["):
            scopes.append({})
            if len(scopes) > DEEPEST_NESTING:
                raise malformed(origin, line(token.start()), f"this nests more than {DEEPEST_NESTING} deep; flatten it")
        elif word in ("}", "]"):
            del scopes[-1:]
            if previous and previous[0] == "," and before and before[0] not in ("{", "[", ","):
                blanks.append(previous.span())
        elif word == ":" and scopes and previous:
            key = _key(previous[0])
            if (first := scopes[-1].setdefault(key, previous.start())) != previous.start():
                cause = f"the key {key} is also on line {line(first)}; keep one"
                raise malformed(origin, line(previous.start()), cause)
        previous, before = token, previous

    parts, position = [], 0
    for start, end in sorted(blanks):
        parts += [text[position:start], re.sub(r"[^\n]", " ", text[start:end])]
        position = end
    return "".join([*parts, text[position:]])


def _key(word: str) -> str:
    try:
        return json.dumps(json.loads(word), ensure_ascii=False) if "\\" in word else word
    except ValueError:
        return word
