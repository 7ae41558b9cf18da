"""Plain data as ASCII text that gives back exactly what went in: JSON, with bare NaN and Infinity."""

import json
from collections.abc import Iterable
from typing import Any

from .model import Event

# Python refuses to spell an integer of thousands of digits in decimal. No reported key holds a lone surrogate.
_HEX = "\ud800"
_SPELLED_HEX = json.dumps(_HEX)
MOST_DECIMAL_BITS = 2000

_encode = json.JSONEncoder(separators=(",", ":")).encode


def dumps(value: Any) -> str:
    try:
        return _encode(value)
    except ValueError:
        return _encode(_with_hex(value))


def loads(text: str) -> Any:
    if _SPELLED_HEX in text:
        return json.loads(text, object_hook=lambda found: int(found[_HEX], 16) if _HEX in found else found)
    return json.loads(text)


def dump_event(event: Event) -> str:
    return dumps([event.seq, event.phase, event.tick_type, event.tick, event.metrics])


def load_events(texts: Iterable[str]) -> list[Event]:
    return [Event(*fields) for fields in loads(f"[{','.join(texts)}]")]


def _with_hex(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_hex(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_hex(item) for item in value]
    return {_HEX: hex(value)} if isinstance(value, int) and value.bit_length() > MOST_DECIMAL_BITS else value
