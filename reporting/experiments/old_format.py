"""Events and configs in the forms that the old tool can read.

It fails on a value that is no number, on events of one phase that differ in their metrics, and on a config without a
dataset. MongoDB adds rules for names and integers.
"""

from functools import lru_cache
from typing import Any

from .._text.messages import plain_text
from .._values.json_safe import spellable
from ..naming import metric_column
from ..records import to_float
from .model import Event, dataset_of

LISTS = {"Train": "train_events", "Valid": "valid_events", "Test": "test_events"}
EVENT_FIELDS = ("tick_type", "phase", "tick")
_LOOKALIKES = {ord("."): "\N{FULLWIDTH FULL STOP}", ord("$"): "\N{FULLWIDTH DOLLAR SIGN}", 0: "\N{SYMBOL FOR NULL}"}


def numbers_of(event: Event) -> dict[str, Any]:
    """The event's numbers, under names that a MongoDB document can hold beside the event's own fields."""
    numbers: dict[str, Any] = {}
    for name, value in event.metrics.items():
        if isinstance(value, (int, float)):
            safe = _safe_name(metric_column(name, EVENT_FIELDS, ()))
            while safe in numbers or (safe != name and safe in event.metrics):
                safe += "_"
            numbers[safe] = value if type(value) is int and _fits(value) else to_float(value)
    return numbers


def legacy_config(config: dict[str, Any]) -> dict[str, Any]:
    return {**safe_data(config), "dataset": dataset_of(config)}


def safe_data(value: Any) -> Any:
    """Plain data that MongoDB accepts."""
    if isinstance(value, dict):
        return {_safe_name(key): safe_data(item) for key, item in value.items()}
    if isinstance(value, list):
        return [safe_data(item) for item in value]
    if isinstance(value, int) and not _fits(value):
        return str(spellable(value))
    return plain_text(value) if isinstance(value, str) else value


def _fits(value: int) -> bool:
    return -(2**63) <= value < 2**63


@lru_cache(maxsize=4096)
def _safe_name(name: str) -> str:
    return plain_text(name).translate(_LOOKALIKES) or "_"
