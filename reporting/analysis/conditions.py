"""Filtering and sorting runs by a fact such as their status, by a hyperparameter or by a metric."""

import operator
import re
import time
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from .._text.messages import some_of
from ..errors import ReportingError, suggestion
from ..naming import ranking_key
from .hyperparameters import flattened, keys_named, same_number
from .rows import FACTS, RunRow, summaries_by_metric, usual_tick_type
from .summary import MetricSummary

_CONDITION = re.compile(r"\s*(.+?)\s*(<=|>=|==|!=|=|<|>)\s*(.*?)\s*", re.DOTALL)
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_LITERALS = {"true": True, "false": False, "none": None, "null": None}


class NamedColumn(NamedTuple):
    """A `heading` and each row's value. A metric's column has its `goal`, and each row's summary of it, too."""

    heading: str
    values: list[Any]
    goal: str | None = None
    metrics: Sequence[MetricSummary | None] = ()


def column_named(rows: Sequence[RunRow], key: str) -> NamedColumn:
    """The column that `key` names: a fact such as `status`, a hyperparameter, or a metric's last or `best.` value."""
    is_setting = key in ("owner", "idle") and any(key in row.params for row in rows)
    if (fact := {"tag": "tags", "run": "name"}.get(key, key)) in FACTS and not is_setting:
        return NamedColumn(fact, [getattr(row, fact) for row in rows])
    for inside_lists in (False, True):
        settings = [flattened(row.params, every_list=True) if inside_lists else row.params for row in rows]
        params = dict.fromkeys(name for each in settings for name in each)
        if keys := keys_named(key, params, required=inside_lists and key.startswith("params.")):
            if len(keys) > 1:
                raise ReportingError(f"'{key}' could be {' or '.join(keys[:5])}. Give the whole name.")
            return NamedColumn(f"params.{keys[0]}", [each.get(keys[0]) for each in settings])
    pattern = key.removeprefix("best.")
    try:
        name, metrics = next(iter(summaries_by_metric(rows, [pattern]).items()))
    except ReportingError:
        known = [*FACTS, *params, *dict.fromkeys(name for row in rows for name in row.metrics)]
        raise ReportingError(
            f"No run has a fact, hyperparameter or metric '{key}'.{suggestion(key, known)} "
            f"They have: {some_of(known, 40)}."
        ) from None
    goal = next((metric.goal for metric in reversed(metrics) if metric), None)
    if pattern == key:
        return NamedColumn(name, [metric and metric.last for metric in metrics], goal, metrics)
    if goal is None:
        raise ReportingError(f"Nothing tells which way '{name}' is better, so it has no best. Give Reporter(goals=).")
    return NamedColumn(f"best.{name}", [metric and metric.best for metric in metrics], goal, metrics)


def rows_where(rows: Sequence[RunRow], conditions: Sequence[str]) -> list[RunRow]:
    """The rows that meet every condition, such as `lr<0.01`, `status=finished` or `Valid/acc>=0.9`."""
    kept = [True] * len(rows)
    for condition in conditions if rows else ():
        if not (parts := _CONDITION.fullmatch(condition)) or not parts[3] or parts[3][0] in "<>=":
            raise ReportingError(
                f"'{condition}' is not a condition. Write a name, one of = != < <= > >=, and a value, in quotes for "
                "the shell: 'lr<0.01'."
            )
        heading, values, *_ = column_named(rows, parts[1])
        if heading == "started":
            values = [value and time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(value)) for value in values]
        meets = _predicate(condition, parts[2], parts[3], values)
        kept = [so_far and meets(value) for so_far, value in zip(kept, values, strict=True)]
    return [row for row, keep in zip(rows, kept, strict=True) if keep]


def sorted_rows(rows: Sequence[RunRow], key: str, reverse: bool = False) -> list[RunRow]:
    """The rows by `key`: the best first if it has a goal, else the lowest first.

    NaN and missing values come last, also in `reverse`. So do those of another tick type, or that leave ranks out.
    """
    heading, values, goal, metrics = column_named(rows, key)
    usual = usual_tick_type(metrics)
    for place, metric in enumerate(metrics):
        if metric and metric.tick_type != usual:
            values[place] = None
        elif metric and not heading.startswith("best."):
            values[place] = metric.whole_last
    pairs = list(zip(values, rows, strict=True))
    texts = sorted((pair for pair in pairs if isinstance(pair[0], (str, list))), key=lambda pair: str(pair[0]))
    way = "max" if (goal == "max") != reverse else "min"
    others = sorted(
        (pair for pair in pairs if not isinstance(pair[0], (str, list))), key=lambda p: ranking_key(p[0], way)
    )
    numbers = sum(ranking_key(value, way)[0] == 0 for value, _ in others)
    return [row for _, row in others[:numbers] + (texts[::-1] if reverse else texts) + others[numbers:]]


def _predicate(condition: str, sign: str, text: str, values: list[Any]) -> Callable[[Any], bool]:
    text = text[1:-1] if len(text) > 1 and text[0] == text[-1] in "'\"" else text
    number = _parse_number(text)
    is_numeric = set(map(type, values)) <= {int, float, type(None)}
    if is_numeric and number is None and text.lower() not in _LITERALS:
        raise ReportingError(f"In '{condition}', '{text}' is not a number. Give each condition a --where of its own.")

    listed = _parse_collection(text)

    def equals(value: Any) -> bool:
        is_item = isinstance(value, list) and any(_equals(item, listed or text) for item in value)
        return is_item or _equals(value, listed if isinstance(value, (list, dict)) else text)

    def is_in_order(value: Any) -> bool:
        if isinstance(value, str) and number is None:
            return bool(_ORDERS[sign](value, text))
        value = _parse_number(value) if isinstance(value, str) else value  # YAML reads 1e-3 as text
        if type(value) not in (int, float) or number is None:
            return False
        return "=" in sign if same_number(value, number) else bool(_ORDERS[sign](value, number))

    return is_in_order if sign in _ORDERS else (lambda value: not equals(value)) if sign == "!=" else equals


def _equals(value: Any, typed: Any) -> bool:
    """Whether `value` equals what the user `typed`, which is text, or lists and dicts of text."""
    if isinstance(value, list):
        return isinstance(typed, list) and len(value) == len(typed) and all(map(_equals, value, typed))
    if isinstance(value, dict):
        return (
            isinstance(typed, dict) and value.keys() == typed.keys() and all(_equals(value[k], typed[k]) for k in value)
        )
    if not isinstance(typed, str):
        return False
    if isinstance(value, str):
        return value == typed or fnmatchcase(value, typed)
    if value is None or isinstance(value, bool):
        return _LITERALS.get(typed.lower(), typed) is value
    return (number := _parse_number(typed)) is not None and (
        same_number(value, number) or (value != value and number != number)
    )


def _parse_collection(text: str) -> Any:
    """Parse a list or a dict in JSON, Python or YAML, keeping its values as text. None for anything else."""
    if not text.startswith(("[", "{")):
        return None
    import yaml

    try:
        return yaml.load(text, yaml.BaseLoader)
    except yaml.YAMLError:
        return None


def _parse_number(text: str) -> float | None:
    for kind in (int, float):
        try:
            return kind(text)
        except ValueError:
            pass
    return None
