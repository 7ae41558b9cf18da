"""What the tables of `runs` and `compare` share: columns of hyperparameters, and numbers that line up."""

import json
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from .._text.layout import styled
from .._text.messages import printable
from .._text.tables import TextColumn
from .._values.json_safe import spellable
from ..display import format_value, is_non_finite

STATUS_COLOURS = {"running": "cyan", "finished": "green", "interrupted": "yellow"}  # any other is red
_LONGEST_TEXT, _LONGEST_FLOAT = 28, 14


def status_text(status: str) -> str:
    return styled(format_value(status), STATUS_COLOURS.get(status, "red"))


def value_text(value: Any, style: str = "") -> str:
    """A name or a value. NaN and the infinities stand out."""
    return styled(format_value(value), "bold reverse red" if is_non_finite(value) else style)


def short_keys(keys: Sequence[str]) -> dict[str, str]:
    """Each dotted key's last part, where that is enough to tell it from the others."""
    counts = Counter(key.rpartition(".")[2] for key in keys)
    vague = ("name", "type", "kind", "size", "path", "value", "enabled", "_target_")
    return {
        key: last if counts[last := key.rpartition(".")[2]] == 1 and last not in vague and not last.isdigit() else key
        for key in keys
    }


def param_text(value: Any) -> str:
    """With all its digits, so that two which differ never look alike."""
    if isinstance(value, str) and value.strip():
        return printable(value)
    return printable(json.dumps(spellable(value), ensure_ascii=False, separators=(",", ":")))


def param_columns(keys: Sequence[str], params: Sequence[Mapping[str, Any]], shorten: bool) -> list[TextColumn]:
    """With `shorten`, headings are short, long text loses its middle and a float its tail, where they stay distinct."""
    columns = []
    for key, heading in (short_keys(keys) if shorten else {key: key for key in keys}).items():
        values = [each[key] for each in params if key in each]
        plain = {param_text(value) for value in values if not isinstance(value, str)}
        cells = ["-" if key not in each else param_text(each[key]) for each in params]
        for row, each in enumerate(params):
            if isinstance(each.get(key), str) and cells[row] in plain:  # "8" beside 8
                cells[row] = f'"{cells[row]}"'
        cut = [f"{cell[:10]}...{cell[-15:]}" if len(cell) > _LONGEST_TEXT else cell for cell in cells]
        if shorten and all(isinstance(value, str) for value in values) and len(set(cut)) == len(set(cells)):
            cells = cut
        elif shorten:
            cells = _with_fewer_digits(cells, [each.get(key) for each in params])
        columns.append(TextColumn(heading, cells, right=all(type(value) in (int, float) for value in values)))
    return columns


def _with_fewer_digits(cells: list[str], values: Sequence[Any]) -> list[str]:
    """A value that was drawn at random has 17 digits. It keeps four, or as many as tell it from the others."""
    for digits in range(4, 17):
        rounded = [
            repr(float(f"{value:.{digits}g}")) if type(value) is float and len(cell) > _LONGEST_FLOAT else cell
            for cell, value in zip(cells, values, strict=True)
        ]
        if len(set(rounded)) == len(set(cells)):
            return rounded
    return cells


def aligned_numbers(values: Sequence[Any]) -> list[str] | None:
    """Floats of like size with as many decimals each, so that their digits line up; None for any other column."""
    sizes = [abs(value) for value in values if type(value) is float and math.isfinite(value) and value]
    if not sizes or not {type(value) for value in values} <= {float, type(None)}:
        return None
    decimals = max(0, 3 - math.floor(math.log10(min(sizes))))
    if decimals > 6 or max(sizes) >= 1e9 or any(1 - 10**-decimals < size < 1 or 99.99 < size < 100 for size in sizes):
        return None
    return ["" if value is None else "NaN" if value != value else f"{value:,.{decimals}f}" for value in values]
