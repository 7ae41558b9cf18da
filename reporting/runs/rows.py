"""A run as one row of a table: its facts, hyperparameters and metrics, and choosing and ordering rows by those."""

import math
import operator
import re
import time
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any

from .._values.config import dotted
from ..errors import ReportingError, suggestion
from .goals import ranking_key
from .grouping import keys_named
from .liveness import last_heartbeat, may_be_running
from .stored import StoredRun
from .summary import MetricSummary, Summary
from .summary_cache import SummaryCache
from .tags import tags_of

_FACTS = ("name", "status", "tags", "task", "started", "duration")
_QUICKLY_READ = 20_000  # records
_CONDITION = re.compile(r"\s*(.+?)\s*(<=|>=|==|!=|=|<|>)\s*(.*?)\s*", re.DOTALL)
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_WORDS = {"true": True, "false": False, "none": None, "null": None}


class RunRow:
    """What tables say of `run`, which they call `name`. Each part is read once, when it is first asked for."""

    def __init__(self, run: StoredRun, name: str, cache: SummaryCache | None = None) -> None:
        self.run = run
        self.name = name
        self.task: str = run.info["task"]
        self.started: float = run.info["created"]
        self._cache = cache or SummaryCache(run)

    @property
    def status(self) -> str:
        return "damaged" if self.damage else self._told_status

    @property
    def damage(self) -> list[str]:
        """A sentence for each fault found in the run's files. A long journal's middle counts once it is read."""
        return self._damage_at_first or ["Its journal has damaged lines."] * self._cache.met_damage

    @cached_property
    def _told_status(self) -> str:
        status = self.run.info["status"]
        return self.run.status if may_be_running(self.run.info) else status

    @cached_property
    def _damage_at_first(self) -> list[str]:
        _ = self.quick_summary  # it reads a short journal whole, and leaves a snapshot that spares the check
        return self.run.damage

    @cached_property
    def tags(self) -> list[str]:
        return tags_of(self.run)

    @cached_property
    def duration(self) -> float | None:
        """From when the run was made to its end, or to its last sign of life."""
        end = (
            time.time()
            if self._told_status == "running"
            else self.run.info.get("ended") or last_heartbeat(self.run.dir)
        )
        return end - self.started if end and self.started else None

    @cached_property
    def params(self) -> dict[str, Any]:
        return dotted(self.run.info.get("config", {}))

    @cached_property
    def summary(self) -> Summary:
        return self.quick_summary or self._cache.load()

    @cached_property
    def quick_summary(self) -> Summary | None:
        """None for a long run that has none in its cache. A journal that can't be read is told of in `damage`."""
        try:
            return self._cache.load_if_quick(_QUICKLY_READ)
        except ReportingError:
            return Summary()

    @cached_property
    def metrics(self) -> dict[str, MetricSummary]:
        return self.summary.named()

    def as_dict(self, metrics: dict[str, MetricSummary] | None = None) -> dict[str, Any]:
        """With all its metrics, or just `metrics`."""
        metrics = self.metrics if metrics is None else metrics
        row = {name: getattr(self, name) for name in _FACTS} | {"dir": str(self.run.dir)}
        row |= {f"params.{key}": value for key, value in self.params.items()}
        row |= {name: metric.last for name, metric in metrics.items()}
        return row | {f"best.{name}": metric.best for name, metric in metrics.items() if metric.goal}


def metric_columns(rows: Sequence[RunRow], patterns: Sequence[str]) -> dict[str, list[MetricSummary | None]]:
    """The metrics that `patterns` name, each with its summary in each row. Valid comes before Test and Train."""
    columns = {}
    for pattern in patterns:
        found = [
            {pattern: row.metrics[pattern]} if pattern in row.metrics else row.summary.select(pattern) for row in rows
        ]
        named = {name: metric for metrics in found for name, metric in metrics.items()}
        if not named:
            known = {name for row in rows for full, metric in row.metrics.items() for name in (full, metric.name)}
            hint = suggestion(pattern, known) or suggestion(pattern, [name for name in known if "/" not in name])
            some = ", ".join(list(dict.fromkeys(name for row in rows for name in row.metrics))[:20]) or "none"
            raise ReportingError(f"No metric matches '{pattern}'.{hint} The runs have: {some}.")
        if pattern.count("/") > 1 and len({(each.phase, each.tick_type, each.name) for each in named.values()}) == 1:
            columns[max(named, key=len)] = [next(iter(metrics.values()), None) for metrics in found]
            continue
        for name in sorted(named, key=lambda name: by_phase(named[name])):
            columns[name] = [metrics.get(name) for metrics in found]
    return columns


def by_phase(metric: MetricSummary) -> int:
    """Sorts first what a setting should be chosen by."""
    return {"Valid": 0, "Test": 2, "Train": 3}.get(metric.phase, 1)


def column_named(rows: Sequence[RunRow], key: str) -> tuple[str, list[Any], str | None]:
    """The heading, each row's value and the goal of a fact, a hyperparameter, or a metric's last or `best.` value."""
    if (fact := {"tag": "tags", "run": "name"}.get(key, key)) in _FACTS:
        return fact, [getattr(row, fact) for row in rows], None
    params = dict.fromkeys(name for row in rows for name in row.params)
    if keys := keys_named(key, params, required=key.startswith("params.")):
        if len(keys) > 1:
            raise ReportingError(f"'{key}' could be {' or '.join(keys[:5])}. Give the whole name.")
        return f"params.{keys[0]}", [row.params.get(keys[0]) for row in rows], None
    pattern = key.removeprefix("best.")
    try:
        name, metrics = next(iter(metric_columns(rows, [pattern]).items()))
    except ReportingError:
        known = [*_FACTS, *params, *dict.fromkeys(name for row in rows for name in row.metrics)]
        raise ReportingError(
            f"No run has a fact, hyperparameter or metric '{key}'.{suggestion(key, known)} "
            f"They have: {', '.join(known[:40])}."
        ) from None
    goal = next((metric.goal for metric in reversed(metrics) if metric), None)
    if pattern == key:
        return name, [metric and metric.last for metric in metrics], goal
    if goal is None:
        raise ReportingError(f"Nothing tells which way '{name}' is better, so it has no best. Give Reporter(goals=).")
    return f"best.{name}", [metric and metric.best for metric in metrics], goal


def rows_where(rows: Sequence[RunRow], conditions: Sequence[str]) -> list[RunRow]:
    """Those that meet every condition, such as `lr<0.01`, `status=finished` or `Valid/acc>=0.9`."""
    kept = [True] * len(rows)
    for condition in conditions if rows else ():
        if not (parts := _CONDITION.fullmatch(condition)) or not parts[3] or parts[3][0] in "<>=":
            raise ReportingError(
                f"'{condition}' is no condition. Write a name, one of = != < <= > >=, and a value, in quotes for the "
                "shell: 'lr<0.01'."
            )
        heading, values, _ = column_named(rows, parts[1])
        if heading == "started":
            values = [value and time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(value)) for value in values]
        meets = _test(condition, parts[2], parts[3], values)
        kept = [so_far and meets(value) for so_far, value in zip(kept, values, strict=True)]
    return [row for row, keep in zip(rows, kept, strict=True) if keep]


def sorted_rows(rows: Sequence[RunRow], key: str, reverse: bool = False) -> list[RunRow]:
    """The best first where `key` has a goal, else the lowest. NaN and what is absent come last, also in `reverse`."""
    _, values, goal = column_named(rows, key)
    pairs = list(zip(values, rows, strict=True))
    texts = sorted((pair for pair in pairs if isinstance(pair[0], (str, list))), key=lambda pair: str(pair[0]))
    way = "max" if (goal == "max") != reverse else "min"
    others = sorted(
        (pair for pair in pairs if not isinstance(pair[0], (str, list))), key=lambda p: ranking_key(p[0], way)
    )
    numbers = sum(ranking_key(value, way)[0] == 0 for value, _ in others)
    return [row for _, row in others[:numbers] + (texts[::-1] if reverse else texts) + others[numbers:]]


def _test(condition: str, sign: str, text: str, values: list[Any]) -> Callable[[Any], bool]:
    text = text[1:-1] if len(text) > 1 and text[0] == text[-1] in "'\"" else text
    number = _number(text)
    if number is None and text.lower() not in _WORDS and {type(each) for each in values} - {type(None)} <= {int, float}:
        raise ReportingError(f"In '{condition}', '{text}' is no number. Give each condition a --where of its own.")

    def equals(value: Any) -> bool:
        if isinstance(value, list):
            return any(map(equals, value)) or str(value).replace(" ", "") == text.replace(" ", "")
        if isinstance(value, str):
            return value == text or fnmatchcase(value, text)
        if value is None or isinstance(value, bool):
            return _WORDS.get(text.lower(), text) is value
        return bool(value == number or (value != value and number is not None and math.isnan(number)))

    def is_in_order(value: Any) -> bool:
        if isinstance(value, str) and number is None:
            return bool(_ORDERS[sign](value, text))
        value = _number(value) if isinstance(value, str) else value  # YAML reads 1e-3 as text
        return type(value) in (int, float) and number is not None and bool(_ORDERS[sign](value, number))

    return is_in_order if sign in _ORDERS else (lambda value: not equals(value)) if sign == "!=" else equals


def _number(text: str) -> float | None:
    for kind in (int, float):
        try:
            return kind(text)
        except ValueError:
            pass
    return None
