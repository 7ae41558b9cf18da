"""Styled pieces of text that know their width, and lines made of them. Rich's own layout is too slow for the loop."""

import math
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from rich.cells import cell_len, set_cell_size
from rich.style import Style

from reporting.display import format_duration, format_value

UNBOUNDED = 1 << 20
"""The width of a file or pipe."""

GAP = "  "
STYLES = {
    "strong": "bold",
    "faint": "dim",
    "accent": "cyan",
    "better": "green",
    "worse": "red",
    "best": "yellow",
    "alarm": "bold reverse red",
}

Cell = tuple[str, int]
"""Text that is never parted, with its escape codes, and the columns that it takes."""


class Look:
    """What one stream can show."""

    def __init__(self, encoding: str, colour: bool) -> None:
        self.colour = colour
        self.unicode = encoding.lower().startswith("utf")
        self.filled, self.empty, self.rule, self.star, self.cut = "━──★…" if self.unicode else "#--*~"
        self._encoding = encoding
        self._codes = {"": ["", ""]} | {
            name: Style.parse(style).render("|").split("|") if colour else ["", ""] for name, style in STYLES.items()
        }
        self.text = lru_cache(4096)(self._text)

    def cell(self, *parts: tuple[str, str]) -> Cell:
        """From pairs of a text that is safe to show and a style."""
        styled = plain = ""
        for text, style in parts:
            on, off = self._codes[style]
            styled += f"{on}{text}{off}"
            plain += text
        return styled, len(plain) if plain.isascii() else cell_len(plain)

    def value(self, value: Any, style: str = "") -> tuple[str, str]:
        """A value, in `style` unless it holds a NaN or an infinity."""
        if type(value) is float:
            return format_value(value), style if value - value == 0 else "alarm"
        odd = type(value) is list and any(type(item) is float and not math.isfinite(item) for item in value)
        return self._encodable(format_value(value)), "alarm" if odd else style

    def duration(self, seconds: float) -> str:
        text = format_duration(seconds)
        return text if self.unicode else text.replace("µ", "u")

    def shorten(self, text: str, width: int) -> str:
        """Without its middle if it is too wide, since names tend to differ at their ends."""
        if cell_len(text) <= width:
            return text
        head = (width - 1) // 2
        tail = set_cell_size(text[::-1], width - 1 - head).rstrip()[::-1]
        return set_cell_size(text, head).rstrip() + self.cut + tail

    def _text(self, name: str) -> str:
        return self._encodable(format_value(name))

    def _encodable(self, text: str) -> str:
        return text if text.isascii() else text.encode(self._encoding, "backslashreplace").decode(self._encoding)


def flow(cells: Iterable[Cell], width: int, indent: str = "") -> list[list[str]]:
    """Cells dealt into rows of at most `width` columns. The first row begins with `indent`, the others with a gap."""
    rows: list[list[str]] = []
    used = width
    for text, size in cells:
        used += len(GAP) + size
        if used <= width:
            rows[-1].append(text)
        else:
            rows.append([indent + text])
            used, indent = len(indent) + size, GAP
    return rows


def lines_of(head: list[Cell], body: list[Cell], width: int) -> list[str]:
    """One line if all fits; else the body has its own, indented."""
    rows = flow(head + body, width)
    if len(rows) > 1:
        rows = flow(head, width) + flow(body, width, GAP)
    return [GAP.join(row).rstrip() for row in rows]
