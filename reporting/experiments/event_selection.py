"""Which records an experiment keeps: every EPOCH, and a metric's STEPs until it has an EPOCH (of Train, the last)."""

import math
from dataclasses import replace
from operator import attrgetter
from typing import Any

from ..naming import is_loss
from ..records import Record
from .model import DIVERGED, Event


class EventSelection:
    """Takes the records after `seq` in order, and holds those that the store has yet to get.

    Those are the `lasting` ones, and the `latest` Train STEP, with all that was reported at its tick.
    """

    def __init__(self, seq: int = 0, progress: dict[str, Any] | None = None) -> None:
        self.seq = seq
        self.lasting: list[Record] = []
        self.latest: Record | None = None
        self._at_last_tick: list[Record] = []
        self._first_epochs: dict[str, int] = dict((progress or {}).get("first_epochs", {}))  # by metric; Train as one
        self._diverged: dict[str, int] = dict((progress or {}).get(DIVERGED, {}))

    def add(self, records: list[Record]) -> None:
        if not (records := [record for record in records if record.seq > self.seq]):
            return
        steps = []
        for record in records:
            if record.phase == "Train" and record.tick_type == "STEP":
                steps.append(record)
                continue
            self._watch_losses(record)
            names = ["Train"] if record.phase == "Train" else [f"{record.phase}/{name}" for name in record.metrics]
            if record.tick_type == "EPOCH":
                self._first_epochs = dict.fromkeys(names, record.seq) | self._first_epochs
                self.lasting.append(record)
            elif record.tick_type == "STEP" and not all(name in self._first_epochs for name in names):
                self.lasting.append(record)
        self.add_train_steps(steps)
        self.seq = records[-1].seq

    def add_train_steps(self, steps: list[Record]) -> None:
        """Keep the Train STEPs of the last tick, merged into one, unless Train has an EPOCH."""
        if steps:
            at_tick = [each for each in [*self._at_last_tick, *steps] if each.tick == steps[-1].tick]
            self.latest = replace(steps[-1], metrics={key: x for each in at_tick for key, x in each.metrics.items()})
            self._at_last_tick = [self.latest]
            self._watch_losses(self.latest)
        if "Train" in self._first_epochs:
            self.latest = None

    def rewind(self, first: int) -> None:
        """Go back to before the seq `first`. The Train STEP that is then the latest must be added again."""
        self.seq, self.latest, self._at_last_tick = min(self.seq, first - 1), None, []
        self.lasting = [record for record in self.lasting if record.seq < first]
        self._first_epochs = {name: seq for name, seq in self._first_epochs.items() if seq < first}
        self._diverged = {name: seq for name, seq in self._diverged.items() if seq < first}

    def events(self) -> list[Event]:
        records = sorted(filter(None, [*self.lasting, self.latest]), key=attrgetter("seq"))
        return [Event(each.seq, each.phase, each.tick_type, each.tick, each.marked_metrics()) for each in records]

    def progress(self) -> dict[str, Any]:
        """The plain data from which a later selection goes on."""
        return {"first_epochs": dict(self._first_epochs), DIVERGED: dict(self._diverged)}

    def _watch_losses(self, record: Record) -> None:
        for name, value in record.metrics.items():
            if type(value) is float and not math.isfinite(value) and is_loss(name):
                self._diverged.setdefault(f"{record.phase}/{record.tick_type}/{name}", record.seq)
            elif self._diverged:
                self._diverged.pop(f"{record.phase}/{record.tick_type}/{name}", None)
