"""How the console and the commands format a value, for any hook that shows one. See docs/reference/console.md."""

import json
import math
import os
from typing import Any

from ._text.layout import aligned, shortened, styled, text_width, wrapped
from ._text.messages import counted, printable
from .naming import is_timing, prominence

__all__ = [
    "aligned",
    "format_cell",
    "format_coverage",
    "format_duration",
    "format_path",
    "format_tick",
    "format_value",
    "improves",
    "is_non_finite",
    "is_timing",
    "prominence",
    "shortened",
    "styled",
    "text_width",
    "wrapped",
]

_LIST_ITEMS = 10
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n", "'")


def format_value(value: Any) -> str:
    """A metric's value or name as one line of plain text. A float keeps four significant digits or more."""
    if type(value) is float:
        return _float(value)
    if type(value) is int:
        return _integer(value)
    if type(value) is list:
        # A comma separates the items, so it can't group their digits too.
        items = [repr(x) if type(x) is str else format_value(x).replace(",", "") for x in value[:_LIST_ITEMS]]
        if rest := value[_LIST_ITEMS:]:
            odd = sorted({_float(x) for x in rest if type(x) is float and not math.isfinite(x)})
            items.append(f"and {len(rest)} more" + (f" with {' and '.join(odd)}" if odd else ""))
        return f"[{', '.join(items)}]"
    return printable(str(value))


def format_coverage(ranks: int | None) -> str:
    """The suffix for a number that covers only so many `ranks`, such as ` (only 3 ranks)`. Empty for None."""
    return "" if ranks is None else f" (only {counted(ranks, 'rank')})"


def format_duration(seconds: float) -> str:
    """`seconds` as text, from `350 µs` through `5.12 ms` and `12.3 s` to `2m 05s`, `1h 02m` and `3d 04h`."""
    if not math.isfinite(seconds):
        return _float(seconds)
    if seconds <= 0:
        return "0 s"
    if seconds < 0.9995e-3:
        return f"{seconds * 1e6:.3g} µs"
    if seconds < 0.9995:
        return f"{seconds * 1e3:.3g} ms"
    if seconds < 59.95:
        return f"{seconds:.3g} s"
    minutes, rest = divmod(round(seconds), 60)
    if minutes < 60:
        return f"{minutes}m {rest:02}s"
    hours, minutes = divmod(minutes, 60)
    return f"{hours}h {minutes:02}m" if hours < 24 else f"{hours // 24}d {hours % 24:02}h"


def format_tick(tick_type: str, tick: float) -> str:
    """A `tick` of a `tick_type`, such as `step 1,200` or `epoch 3`."""
    return f"{printable(tick_type.lower())} {tick:,}"


def format_path(path: str | os.PathLike[str]) -> str:
    """A path as plain text: relative to the working directory if it is inside it, else absolute. A URL is unchanged."""
    try:
        path = os.fspath(path) if "://" in os.fspath(path) else os.path.abspath(path)
        path = path.removeprefix(os.path.join(os.getcwd(), ""))
    except OSError:  # the working directory has been removed
        path = os.fspath(path)
    return printable(path)


def format_cell(value: Any) -> Any:
    """A value for `csv.writer`. Text that a spreadsheet would take for a formula gets an apostrophe; a list is JSON."""
    if isinstance(value, str):
        risky = value.startswith(_FORMULA_STARTS) or value.lstrip().startswith(_FORMULA_STARTS)
        return ("'" + value if risky else value).replace("\r", "\\r").replace("\0", "\\0")
    return json.dumps(value) if isinstance(value, list) else value


def improves(value: Any, other: float | None, goal: str | None) -> bool:
    """Whether `value` is a finite number that beats `other`, if there is one, under the goal "min" or "max"."""
    if goal is None or type(value) not in (float, int) or value - value != 0:
        return False
    return other is None or bool(value < other if goal == "min" else value > other)


def is_non_finite(value: Any) -> bool:
    """Whether `value` is NaN or an infinity, or a list that holds one."""
    return any(type(x) is float and not math.isfinite(x) for x in (value if type(value) is list else (value,)))


def _float(value: float) -> str:
    if 999.95 <= abs(value) < 1e9:
        return f"{value:,.0f}"
    text = f"{value:.4g}"
    if text in ("1", "100") and value < int(text):  # a score just short of perfect must not read as perfect
        return next(longer for digits in range(5, 18) if (longer := f"{value:.{digits}g}") != text)
    return "NaN" if text == "nan" else text


def _integer(value: int) -> str:
    if abs(value) < 10**24:
        return f"{value:,}"
    from decimal import Decimal  # a float would overflow

    return f"{Decimal(value):.4g}"
