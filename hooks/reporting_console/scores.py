"""Each metric's last and best value."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from reporting import Record
from reporting.display import improves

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

    def add(self, stream: Stream, records: list[Record]) -> None:
        sheet = self.sheets[stream] = self.sheet(stream)
        self.changed.add(stream)
        newest: dict[str, Any] = {}
        for record in records:
            newest.update(record.metrics)
        sheet.last.update(newest)
        sheet.tick = records[-1].tick
        for name in newest if self.whole else ():
            if goal := self.goal(name):
                best = sheet.best[name][0] if name in sheet.best else None
                for record in records:
                    if improves(record.metrics.get(name), best, goal):
                        best = record.metrics[name]
                        sheet.best[name] = (record.metrics[name], record.tick)

    def clear(self, whole: bool) -> None:
        self.sheets.clear()
        self.changed.clear()
        self.whole = whole
