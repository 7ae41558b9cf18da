"""Styled text that knows its width, and its layout in lines and columns. Rich's own is too slow for the loop."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from itertools import zip_longest
from typing import Any

from rich.cells import cell_len, set_cell_size
from rich.style import Style

from reporting.display import format_duration, format_value

UNBOUNDED = 1 << 20  # the width of a file or pipe
GAP = "  "
_LONGEST_TEXT = 200
_STYLES = {"good": "green", "bad": "red", "best": "yellow", "accent": "cyan", "alarm": "bold reverse red"}
_SYMBOLS = "━─▲▼★·…µ"
_ASCII_SYMBOLS = "#-+-*|~u"


@dataclass(slots=True)
class Span:
    """Text with its escape codes, and the columns that it takes. Spans are shared, so none is ever changed."""

    text: str = ""
    width: int = 0

    def __add__(self, other: "Span") -> "Span":
        return Span(self.text + other.text, self.width + other.width)

    def padded(self, width: int) -> "Span":
        return self if width <= self.width else Span(self.text + " " * (width - self.width), width)


class TextStyle:
    """Makes spans that one stream can show. Whatever the text, it stays text."""

    def __init__(self, encoding: str, colour: bool) -> None:
        self.unicode = encoding.lower().startswith("utf")
        self._encoding = encoding
        self._symbols = {} if self.unicode else str.maketrans(_SYMBOLS, _ASCII_SYMBOLS)
        self._codes = {
            name: Style.parse(style).render("|").split("|") if colour else ["", ""]
            for name, style in {"": "none", "bold": "bold", "dim": "dim", **_STYLES}.items()
        }
        self.span, self.name = lru_cache(1024)(self._span), lru_cache(1024)(self._name)

    def _span(self, text: str, style: str = "") -> Span:
        text = self._showable(text)
        on, off = self._codes[style]
        return Span(f"{on}{text}{off}" if text else "", len(text) if text.isascii() else cell_len(text))

    def _name(self, text: str, style: str = "", room: int = _LONGEST_TEXT) -> Span:
        """Without its middle if it is too wide, since names tend to differ at their ends."""
        text, room = self._showable(text), min(room, _LONGEST_TEXT)
        if cell_len(text) > room:
            head = (room - 1) // 2
            text = set_cell_size(text, head).rstrip() + "…" + set_cell_size(text[::-1], room - 1 - head).rstrip()[::-1]
        return self.span(text, style)

    def value(self, value: Any, style: str = "", room: int = _LONGEST_TEXT) -> Span:
        """In `style`, unless it holds a NaN or an infinity. A long text or list is cut, but never within a number."""
        if type(value) is float and math.isfinite(value):  # the usual, in short
            (on, off), text = self._codes[style], format_value(value)
            return Span(f"{on}{text}{off}", len(text))
        text, room = format_value(value[: 2 * _LONGEST_TEXT] if type(value) is str else value), min(room, _LONGEST_TEXT)
        if type(value) in (str, list) and cell_len(text := self._showable(text)) > room:
            text = set_cell_size(text, max(0, room - 1))
            text = (text if type(value) is str else text[: text.rfind(" ") + 1] or "[") + "…"
        return self.span(text, "alarm" if is_non_finite(value) else style)

    def duration(self, seconds: float, style: str = "") -> Span:
        return self._span(format_duration(seconds), style)

    def more(self, count: int, hint: str = "") -> list[str]:
        """The line that counts what is left out, if anything is."""
        return [self.span(f"and {count:,} more{hint}", "dim").text] if count else []

    def _showable(self, text: str) -> str:
        text = format_value(text)
        if self.unicode or text.isascii():
            return text
        return text.translate(self._symbols).encode(self._encoding, "backslashreplace").decode(self._encoding)


def is_non_finite(value: Any) -> bool:
    if type(value) is list:
        return any(type(item) is float and not math.isfinite(item) for item in value)
    return type(value) is float and not math.isfinite(value)


def joined(spans: list[Span], gap: str = GAP) -> Span:
    return Span(gap.join([span.text for span in spans]), sum([span.width + len(gap) for span in spans]) - len(gap))


def wrap(spans: Iterable[Span], width: int, indent: str = "") -> list[str]:
    """Lines of at most `width` columns, broken between spans. The first begins with `indent`, the others with a gap."""
    lines: list[list[str]] = []
    used = width
    for span in spans:
        used += len(GAP) + span.width
        if used <= width:
            lines[-1].append(span.text)
        else:
            lines.append([indent + span.text])
            used, indent = len(indent) + span.width, GAP
    return [GAP.join(line).rstrip() for line in lines]


def align(rows: list[list[Span]], gap: str = GAP) -> list[Span]:
    """Each row as one span, all as wide as each other, with their cells in columns. An empty column takes no room."""
    columns, total = [], -len(gap)
    for cells in zip_longest(*rows, fillvalue=Span()):
        if width := max([cell.width for cell in cells]):
            columns.append([cell.text + " " * (width - cell.width) for cell in cells])
            total += len(gap) + width
    return [Span(gap.join(row), total) for row in zip(*columns, strict=True)] or [Span() for _ in rows]
