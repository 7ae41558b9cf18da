"""Each metric's last and best value."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from reporting import Record
from reporting.display import improves

from .columns import Columns, columns_of

Stream = tuple[str, str]
"""A phase and a tick type. The tick type is empty for the passes of a meter that makes no record."""


@dataclass(slots=True)
class Sheet:
    last: dict[str, Any] = field(default_factory=dict)
    best: dict[str, tuple[float, float]] = field(default_factory=dict)  # the value, and its tick
    tick: float = 0


class Scores:
    def __init__(self, goal: Callable[[str], str | None]) -> None:
        self.sheets: dict[Stream, Sheet] = {}
        self.changed: set[Stream] = set()
        self.whole = True  # False if part of the run went unseen, so that no value can be called the best
        self.goals: dict[str, str | None] = {}
        self._goal = goal

    def goal(self, name: str) -> str | None:
        if name not in self.goals:
            self.goals[name] = self._goal(name)
        return self.goals[name]

    def sheet(self, stream: Stream) -> Sheet:
        return self.sheets.get(stream) or Sheet()

    def add(self, stream: Stream, records: list[Record]) -> Columns:
        sheet = self.sheets[stream] = self.sheet(stream)
        self.changed.add(stream)
        sheet.tick = records[-1].tick
        columns = columns_of(records)
        for name, (values, holders) in columns.items():
            sheet.last[name] = values[-1]
            if (goal := self.goal(name)) and self.whole:
                best = sheet.best[name][0] if name in sheet.best else None
                for value in _candidates(values, goal):
                    if improves(value, best, goal):
                        best = value
                        sheet.best[name] = (value, holders[values.index(value)].tick)
        return columns

    def clear(self, whole: bool) -> None:
        self.sheets.clear()
        self.changed.clear()
        self.whole = whole


def _candidates(values: Sequence[Any], goal: str) -> Sequence[Any]:
    """The best of the values, or all of them if a NaN or a text would mislead `min` and `max`."""
    if set(map(type, values)) == {float} and math.isfinite(sum(values)):
        return [min(values) if goal == "min" else max(values)]
    return values
