"""A table for a terminal or as Markdown. No cell is ever broken across lines, and text stays text in each."""

import math
import re
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import click

from .._text.messages import printable

_GAP = "  "


@dataclass
class TextColumn:
    """A `heading` and `cells` of printable text, set to the `right` for numbers. `colours` are by row, from 0.

    A column that is `joined` stays beside the one before it. Where room is short, those of the highest `spare` go
    first, and one with 0 stays.
    """

    heading: str
    cells: list[str]
    right: bool = False
    colours: dict[int, str] = field(default_factory=dict)
    joined: bool = False
    spare: int = 0

    def __post_init__(self) -> None:
        self.heading = printable(self.heading)
        self._texts = [self.heading, *self.cells]
        self._measure: Any = len
        if not "".join(self._texts).isascii():
            from rich.cells import cell_len

            self._measure = cell_len
        self.width: int = max(map(self._measure, self._texts))

    def padded(self) -> list[str]:
        pad = str.rjust if self.right else str.ljust
        if self._measure is len:
            texts = [pad(text, self.width) for text in self._texts]
        else:
            texts = [pad(text, self.width + len(text) - self._measure(text)) for text in self._texts]
        for row, colour in self.colours.items():
            cell = self.cells[row]
            texts[row + 1] = texts[row + 1].replace(cell, click.style(cell, fg=colour), 1) if cell else texts[row + 1]
        return texts


def terminal_width() -> float:
    """In a pipe there is no limit."""
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else math.inf


def fitted(columns: Sequence[TextColumn], room: float) -> tuple[list[TextColumn], list[TextColumn]]:
    """The columns to show, and the spare ones that have no room."""
    room -= _width([column for column in columns if not column.spare])
    dropped = []
    for column in sorted((column for column in columns if column.spare), key=lambda column: column.spare):
        if column.width + len(_GAP) <= room:
            room -= column.width + len(_GAP)
        else:
            dropped.append(column)
    gone = set(map(id, dropped))
    return [column for column in columns if id(column) not in gone], dropped


def terminal_text(columns: Sequence[TextColumn], repeated: int, room: float) -> str:
    """Columns that don't fit in `room` go on in further blocks, each with the first `repeated` columns again."""
    sets: list[list[TextColumn]] = []
    for column in columns[repeated:]:
        if not (column.joined and sets):
            sets.append([])
        sets[-1].append(column)
    blocks, used = [list(columns[:repeated])], _width(columns[:repeated])
    for each in sets:
        if len(blocks[-1]) > repeated and used + len(_GAP) + _width(each) > room:
            blocks.append(list(columns[:repeated]))
            used = _width(blocks[-1])
        blocks[-1] += each
        used += len(_GAP) + _width(each)
    lines = [zip(*(column.padded() for column in block), strict=True) for block in blocks]
    return "\n".join("".join(_GAP.join(line).rstrip() + "\n" for line in block) for block in lines)


def markdown_text(columns: Sequence[TextColumn]) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)

    texts = [[escaped(each.heading), "---:" if each.right else "---", *map(escaped, each.cells)] for each in columns]
    return "".join(f"| {' | '.join(line)} |\n" for line in zip(*texts, strict=True))


def _width(columns: Sequence[TextColumn]) -> int:
    return sum(column.width + len(_GAP) for column in columns) - len(_GAP)
