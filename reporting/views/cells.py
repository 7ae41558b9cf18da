"""Values as the cells of a table: hyperparameters, numbers that line up, times and statuses."""

import json
import math
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from .._text.layout import GAP, shortened, styled, wrapped
from .._text.messages import printable
from .._text.tables import TextColumn
from .._values.json_safe import spellable
from ..analysis.summary import Summary
from ..display import format_tick, format_value, is_non_finite
from ..records import TRAIN_EPOCH, TRAIN_STEP

_STATUS_COLOURS = {"running": "cyan", "finished": "green", "interrupted": "yellow"}  # any other is red
_VAGUE_KEYS = ("name", "type", "kind", "size", "path", "value", "enabled", "id", "_target_")
_LONGEST_TEXT, _LONGEST_FLOAT = 28, 14


def status_text(status: str) -> str:
    return styled(format_value(status), _STATUS_COLOURS.get(status, "red"))


def value_text(value: Any, style: str = "") -> str:
    """A name or a value as styled text. NaN and the infinities stand out."""
    return styled(format_value(value), "bold reverse red" if is_non_finite(value) else style)


def told_apart(one: float, other: float) -> tuple[str, str]:
    """Two values as text, with more digits if they would look alike."""
    texts = format_value(one), format_value(other)
    return texts if texts[0] != texts[1] else (f"{one:.9g}", f"{other:.9g}")


def clock_text(moment: float | None, form: str = "%Y-%m-%d %H:%M:%S") -> str:
    try:
        return time.strftime(form, time.localtime(moment)) if moment else ""
    except (OverflowError, ValueError, OSError):  # a damaged line's time
        return "?"


def reached_text(summary: Summary) -> str:
    """Such as `epoch 3`."""
    stream = next((stream for stream in (TRAIN_EPOCH, TRAIN_STEP, *summary.streams) if stream in summary.streams), None)
    return format_tick(stream[1], summary.streams[stream].tick) if stream else ""


def labelled(facts: Mapping[str, list[list[str]]], width: int) -> list[str]:
    """Each label beside its lines, which are given in parts and wrap between those."""
    facts = {label: lines for label, lines in facts.items() if any(lines)}
    margin = max(map(len, facts), default=0) + len(GAP)
    texts = []
    for label, lines in facts.items():
        first, *rest = (line for parts in lines for line in wrapped(parts, width - margin))
        texts += [styled(label.ljust(margin), "dim") + first, *(" " * margin + line for line in rest)]
    return texts


def json_cell(value: Any) -> str:
    """`value` as JSON with all its digits, so that two values which differ never look alike."""
    return printable(json.dumps(spellable(value), ensure_ascii=False, separators=(",", ":")))


def param_text(value: Any) -> str:
    return printable(value) if isinstance(value, str) and value.strip() else json_cell(value)


def param_columns(keys: Sequence[str], params: Sequence[Mapping[str, Any]], shorten: bool) -> list[TextColumn]:
    """A column for each key. `shorten` cuts headings, long text and floats, as long as they stay distinct."""
    columns, last_parts = [], Counter(key.rpartition(".")[2] for key in keys)
    for key in keys:
        values = [each[key] for each in params if key in each]
        plain = {param_text(value) for value in values if not isinstance(value, str)}
        cells = ["-" if key not in each else param_text(each[key]) for each in params]
        for row, each in enumerate(params):
            if isinstance(each.get(key), str) and cells[row] in plain:  # "8" beside 8
                cells[row] = f'"{cells[row]}"'
        last = key.rpartition(".")[2]
        is_enough = shorten and last_parts[last] == 1 and last not in _VAGUE_KEYS and not last.isdigit()
        cells = _shorter(cells, [each.get(key) for each in params]) if shorten else cells
        columns.append(TextColumn(last if is_enough else key, cells, all(type(x) in (int, float) for x in values)))
    return columns


def number_cells(values: Sequence[Any]) -> tuple[list[str], int | None]:
    """The cells, and their decimals: floats of like size get as many each, so that their digits line up."""
    sizes = [abs(value) for value in values if type(value) is float and math.isfinite(value) and value]
    decimals = max(0, 3 - math.floor(math.log10(min(sizes, default=1e-9))))
    would_be_perfect = any(1 - 10**-decimals < size < 1 or 99.99 < size < 100 for size in sizes)
    if decimals > 6 or max(sizes) >= 1e9 or would_be_perfect or not set(map(type, values)) <= {float, type(None)}:
        return ["" if value is None else value_text(value) for value in values], None
    return ["" if x is None else f"{x:,.{decimals}f}" if math.isfinite(x) else value_text(x) for x in values], decimals


def _shorter(cells: list[str], values: Sequence[Any]) -> list[str]:
    """Shorten long text and floats. A float drawn at random keeps four of its 17 digits, or enough to be distinct."""

    def short(cell: str, value: Any, digits: int) -> str:
        if type(value) is float and len(cell) > _LONGEST_FLOAT:
            return repr(float(f"{value:.{digits}g}"))
        return shortened(cell, _LONGEST_TEXT) if isinstance(value, str) else cell

    for digits in range(4, 17):
        cut = [short(cell, value, digits) for cell, value in zip(cells, values, strict=True)]
        if len(set(cut)) == len(set(cells)):
            return cut
    return cells
