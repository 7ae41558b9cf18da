"""Coloured text in lines and columns. It is plain `str`, since rich's layout is too slow for the training loop."""

import re
from collections.abc import Container, Iterable, Sequence
from itertools import zip_longest

GAP = "  "

_CODES = {
    "bold": 1,
    "dim": 2,
    "reverse": 7,
    "red": 31,
    "green": 32,
    "yellow": 33,
    "blue": 34,
    "magenta": 35,
    "cyan": 36,
}
_CODE = re.compile(r"\x1b\[[\d;]*m")


def styled(text: str, style: str) -> str:
    """`text` for a terminal, in a `style` such as "dim" or "bold red". Give users' text to `format_value` first."""
    if not text or not style:
        return text
    return f"\x1b[{';'.join([str(_CODES[word]) for word in style.split()])}m{text}\x1b[0m"


def unstyled(text: str) -> str:
    return _CODE.sub("", text) if "\x1b" in text else text


def text_width(text: str) -> int:
    """How many columns of a terminal `text` takes."""
    if (text := unstyled(text)).isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def shortened(text: str, room: int, mark: str = "...") -> str:
    """Plain `text` in `room` columns, with `mark` for its middle if it is too wide: names differ at their ends."""
    if text_width(text) <= room:
        return text
    from rich.cells import set_cell_size

    start, end = set_cell_size(text, room // 3), set_cell_size(text[::-1], room - room // 3 - len(mark))
    return start.rstrip() + mark + end.rstrip()[::-1]


def aligned(rows: Iterable[Sequence[str]], gap: str = GAP, right: Container[int] = ()) -> list[str]:
    """A line for each of `rows`, all equally wide, with `gap` between columns. An empty column takes no room.

    The columns whose indices are in `right` are right-aligned.
    """
    rows, columns = list(rows), []
    for place, cells in enumerate(zip_longest(*rows, fillvalue="")):
        widths = _widths(cells)
        if width := max(widths):
            pad = str.rjust if place in right else str.ljust
            columns.append([pad(cell, width + len(cell) - own) for cell, own in zip(cells, widths, strict=True)])
    return list(map(gap.join, zip(*columns, strict=True))) or [""] * len(rows)


def wrapped(parts: Iterable[str], width: float, indent: str = "", gap: str = GAP) -> list[str]:
    """Lines of at most `width` columns that begin with `indent`, or after the first with two spaces at least.

    They are broken only between `parts`, which `gap` sets apart.
    """
    lines: list[list[str]] = []
    used = 0
    for part in parts:
        used += len(gap) + text_width(part)
        if lines and used <= width:
            lines[-1].append(part)
        else:
            lines.append([indent + part])
            used, indent = len(indent) + text_width(part), indent or GAP
    return [gap.join(line).rstrip() for line in lines]


def _widths(cells: Sequence[str]) -> list[int]:
    whole = "".join(cells)
    return list(map(len if whole.isascii() and "\x1b" not in whole else text_width, cells))
