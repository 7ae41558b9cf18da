"""What the views share in drawing. All text goes through rich's Text, so that a name is never read as markup."""

import io
import math
import sys
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from ..display import format_value
from .cells import STATUS_COLOURS

_NARROWEST = 40
_PIPE_WIDTH = 120


def open_page() -> Console:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    console = Console(highlight=False, markup=False, emoji=False)
    if not console.is_terminal or console.width < _NARROWEST:
        console.width = _NARROWEST if console.is_terminal else _PIPE_WIDTH
    return console


def new_table(*headings: str, right: tuple[str, ...] = ()) -> Table:
    """A table that folds what is too wide, and never cuts it. The columns on the `right` hold numbers."""
    table = Table(box=None, pad_edge=False, header_style="dim", show_header=any(headings))
    for heading in headings:
        table.add_column(Text(heading), overflow="fold", justify="right" if heading in right else "left")
    return table


def text_of(value: Any, style: str = "") -> Text:
    """A name or a value. NaN and the infinities stand out."""
    odd = any(type(x) is float and not math.isfinite(x) for x in (value if type(value) is list else [value]))
    return Text.assemble((format_value(value), "bold reverse red" if odd else style))


def status_text(status: str) -> Text:
    return text_of(status, STATUS_COLOURS.get(status, "red"))
