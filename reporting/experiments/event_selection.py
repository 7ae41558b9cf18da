"""Which records an experiment keeps: every EPOCH, and the STEPs of a phase that has none; of Train only the latest."""

from dataclasses import replace
from operator import attrgetter
from typing import Any

from ..records import Record
from .model import Event


class EventSelection:
    """Takes records in order, and holds those that the store has yet to get: the `lasting` ones, and the `latest`.

    A rewind can supersede the latest Train STEP, and the one before it is then only in the journal. So those leave a
    trail of seqs to read again from, which thins out with age: the reading is in proportion to the rewind.
    """

    def __init__(self, seq: int = 0, progress: dict[str, Any] | None = None) -> None:
        self.seq = seq
        self.lasting: list[Record] = []
        self.latest: Record | None = None
        self._first_epochs: dict[str, int] = dict((progress or {}).get("first_epochs", {}))
        self._trail: list[int] = list((progress or {}).get("trails", {}).get("Train", ()))
        self._at_latest_tick: list[Record] = []

    def add(self, records: list[Record]) -> None:
        if not (records := [record for record in records if record.seq > self.seq]):
            return
        steps = self._at_latest_tick
        for record in records:
            if record.tick_type == "EPOCH":
                self.lasting.append(record)
                self._first_epochs.setdefault(record.phase, record.seq)
            elif record.tick_type == "STEP" and record.phase not in self._first_epochs:
                if record.phase != "Train":
                    self.lasting.append(record)
                elif steps and steps[-1].tick == record.tick:
                    steps.append(record)
                else:
                    steps = [record]
        if "Train" in self._first_epochs:
            self.latest, self._trail = None, self._trail or [records[0].seq]
        elif steps and steps[-1].seq > self.seq:
            self.latest = replace(steps[-1], metrics={key: each.metrics[key] for each in steps for key in each.metrics})
            earlier = [seq for seq in self._trail or [records[0].seq] if seq < steps[-1].seq]
            self._trail, self._at_latest_tick = _thinned([*earlier, steps[-1].seq]), [self.latest]
        self.seq = records[-1].seq

    def events(self) -> list[Event]:
        records = sorted(filter(None, [*self.lasting, self.latest]), key=attrgetter("seq"))
        return [Event(each.seq, each.phase, each.tick_type, each.tick, each.marked_metrics()) for each in records]

    def written(self) -> None:
        self.lasting, self.latest = [], None

    def progress(self) -> dict[str, Any]:
        return {"first_epochs": dict(self._first_epochs), "trails": {"Train": list(self._trail)}}

    def rewind(self, first: int, last: int | None = None) -> None:
        """Go back to before the seq `first`, and as much further as it takes to meet the latest Train STEP again."""
        if last is not None and self._trail and self._trail[-1] > last:
            return  # an earlier rewind, met again on the way to that STEP
        start = min(first, self.seq + 1)
        if self._trail and self._first_epochs.get("Train", self._trail[-1]) >= first:
            start = min(start, max((seq for seq in self._trail if seq < first), default=first))
        self.seq, self._at_latest_tick = start - 1, []
        self.lasting = [record for record in self.lasting if record.seq < start]
        self.latest = self.latest if self.latest and self.latest.seq < start else None
        self._first_epochs = {phase: seq for phase, seq in self._first_epochs.items() if seq < start}
        # It keeps the STEPs that are yet to be met again, since a second rewind may supersede those first.
        self._trail = [seq for seq in self._trail if seq < first]


def _thinned(trail: list[int]) -> list[int]:
    """Leave no gap wider than its distance from the end, where the trail had none."""
    for n in range(len(trail) - 2, 0, -1):
        if trail[n + 1] - trail[n - 1] <= trail[-1] - trail[n + 1]:
            del trail[n]
    return trail
