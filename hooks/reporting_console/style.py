"""Names and values as text that one stream can show."""

import re
from functools import lru_cache
from typing import Any

from reporting.display import format_duration, format_value, is_non_finite, shortened, styled, text_width

UNBOUNDED = 1 << 20  # the width of a file or pipe
GAP = "  "
_LONGEST_TEXT = 200
_SYMBOLS = "━─▲▼★·…µ"
_ASCII_SYMBOLS = "#-+-*|~u"


class TextStyle:
    """For a stream in `encoding`, with or without `colour`. Control characters in a text are escaped."""

    def __init__(self, encoding: str, colour: bool) -> None:
        self._encoding, self._colour = encoding, colour
        self._symbols = None if encoding.lower().startswith("utf") else str.maketrans(_SYMBOLS, _ASCII_SYMBOLS)
        self.text, self.name = lru_cache(1024)(self._text), lru_cache(1024)(self._name)

    def _text(self, text: str, style: str = "") -> str:
        return styled(self._showable(text), style * self._colour)

    def _name(self, text: str, style: str = "", room: int = _LONGEST_TEXT) -> str:
        return self.text(shortened(self._showable(text), min(room, _LONGEST_TEXT), "…"), style)

    def value(self, value: Any, style: str = "", room: int = _LONGEST_TEXT) -> str:
        """`value` in `style`, or in red if it is not finite. A long text or list is cut, but never within a number."""
        text, room = format_value(value[: 2 * _LONGEST_TEXT] if type(value) is str else value), min(room, _LONGEST_TEXT)
        if type(value) in (str, list) and text_width(text := self._showable(text)) > room:
            from rich.cells import set_cell_size

            text = set_cell_size(text, max(0, room - 1))
            text = (text if type(value) is str else text[: text.rfind(" ") + 1] or "[") + "…"
        return self._text(text, "bold reverse red" if is_non_finite(value) else style)

    def duration(self, seconds: float) -> str:
        return self._text(format_duration(seconds))

    def more(self, count: int, hint: str = "") -> list[str]:
        """The line that counts what is left out, if anything is."""
        return [self.text(f"and {count:,} more{hint}", "dim")] if count else []

    def _showable(self, text: str) -> str:
        text = format_value(text)
        if self._symbols is None or text.isascii():
            return text
        return text.translate(self._symbols).encode(self._encoding, "backslashreplace").decode(self._encoding)


def padded(text: str, width: int) -> str:
    return text + " " * (width - text_width(text))


def timing_text(name: str, value: Any) -> str:
    """Such as `2,524 samples/s`, or `fps 300`."""
    rate = re.fullmatch(r"(.*)_per_sec(ond)?", name)
    return f"{format_value(value)} {rate[1]}/s" if rate else f"{name} {format_value(value)}"
