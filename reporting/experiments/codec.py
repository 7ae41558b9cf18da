"""Plain data as ASCII text that gives back exactly what went in: JSON, with bare NaN and Infinity."""

import json
import re
from collections.abc import Iterable
from typing import Any

import orjson

from .._values.json_safe import map_values
from .model import Event

# An integer beyond 64 bits is an object with this key, a lone surrogate, which no reported key holds. orjson would
# round the integer, and refuses the key as it does NaN, so it can be trusted with any text that it accepts.
_HEX = "\ud800"
_LONG_INTEGER = re.compile(r"[-:,\[]\d{19}")

_encode = json.JSONEncoder(separators=(",", ":")).encode


def dumps(value: Any) -> str:
    try:
        text = _encode(value)
    except ValueError:  # too many digits for Python to spell
        text = ""
    return text if text and not _LONG_INTEGER.search(text) else _encode(map_values(_with_hex, value))


def loads(text: str) -> Any:
    try:
        return orjson.loads(text)
    except ValueError:
        return json.loads(text, object_hook=lambda found: int(found[_HEX], 16) if _HEX in found else found)


def dump_event(event: Event) -> str:
    return dumps([event.seq, event.phase, event.tick_type, event.tick, event.metrics])


def load_events(texts: Iterable[str]) -> list[Event]:
    return [Event(*loads(text)) for text in texts]


def _with_hex(value: Any) -> Any:
    return {_HEX: hex(value)} if isinstance(value, int) and value.bit_length() > 63 else value
