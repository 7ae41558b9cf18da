"""Plain data without the numbers that JSON can't spell."""

import math
from collections.abc import Callable
from typing import Any

_MOST_DECIMAL_BITS = 2000


def map_values(convert: Callable[[Any], Any], data: Any) -> Any:
    """A copy of the nested dicts, lists and tuples `data`, with `convert` applied to all else in them."""
    if isinstance(data, dict):
        return {key: map_values(convert, item) for key, item in data.items()}
    return [map_values(convert, item) for item in data] if isinstance(data, list | tuple) else convert(data)


def strict(data: Any) -> Any:
    """A copy of `data` with NaN and the infinities as the texts that `float()` reads back."""
    return map_values(_finite_or_text, data)


def spellable(data: Any) -> Any:
    """A copy of `data` with integers of many hundred digits as hex text. Python may refuse them in decimal."""
    return map_values(lambda x: hex(x) if isinstance(x, int) and x.bit_length() > _MOST_DECIMAL_BITS else x, data)


def _finite_or_text(value: Any) -> Any:
    if isinstance(value, float) and not math.isfinite(value):
        return "NaN" if value != value else "Infinity" if value > 0 else "-Infinity"
    return value
