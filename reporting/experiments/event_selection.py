"""Which of a run's records an experiment keeps: every EPOCH, and the latest STEP of a phase that has no epochs."""

from operator import attrgetter
from typing import Any

from ..records import Record
from .model import Event


class EventSelection:
    """Takes records in order, and holds those that the store has yet to get.

    A rewind can supersede a phase's latest STEP, and the one before it is then only in the journal. So each phase
    leaves a trail of seqs to read again from, which thins out with age: the reading is in proportion to the rewind.
    """

    def __init__(self, seq: int = 0, progress: dict[str, Any] | None = None) -> None:
        self.seq = seq
        self.epochs: list[Record] = []
        self.steps: dict[str, Record] = {}
        self._first_epochs: dict[str, int] = dict((progress or {}).get("first_epochs", {}))
        self._trails = {phase: list(trail) for phase, trail in (progress or {}).get("trails", {}).items()}

    def add(self, records: list[Record]) -> None:
        if records and records[0].seq <= self.seq:
            records = [record for record in records if record.seq > self.seq]
        if not records:
            return
        latest = {}
        for record in records:
            if record.tick_type == "STEP":
                latest[record.phase] = record
            elif record.tick_type == "EPOCH":
                self.epochs.append(record)
                if record.phase not in self._first_epochs:
                    self._first_epochs[record.phase] = record.seq
                    self._trails.setdefault(record.phase, [records[0].seq])
                    self.steps.pop(record.phase, None)
        for phase, record in latest.items():
            if phase not in self._first_epochs:
                self.steps[phase] = record
                earlier = [seq for seq in self._trails.get(phase, [records[0].seq]) if seq < record.seq]
                self._trails[phase] = _thinned([*earlier, record.seq])
        self.seq = records[-1].seq

    def events(self) -> list[Event]:
        records = sorted([*self.epochs, *self.steps.values()], key=attrgetter("seq"))
        return [Event(each.seq, each.phase, each.tick_type, each.tick, each.marked_metrics()) for each in records]

    def written(self) -> None:
        self.epochs, self.steps = [], {}

    def progress(self) -> dict[str, Any]:
        return {"first_epochs": dict(self._first_epochs), "trails": dict(self._trails)}

    def rewind(self, first: int, last: int | None = None) -> None:
        """Go back to before the seq `first`, and as much further as it takes to meet each latest STEP again."""
        if last is not None and any(trail[-1] > last for trail in self._trails.values()):
            return  # an earlier rewind, met again on the way to such a STEP
        start = min(first, self.seq + 1)
        for phase, trail in self._trails.items():
            epoch = self._first_epochs.get(phase)
            if (trail[-1] if epoch is None else epoch) >= first:
                start = min(start, max((seq for seq in trail if seq < first), default=first))
        self.seq = start - 1
        self.epochs = [record for record in self.epochs if record.seq < start]
        self.steps = {phase: record for phase, record in self.steps.items() if record.seq < start}
        self._first_epochs = {phase: seq for phase, seq in self._first_epochs.items() if seq < start}
        # Trails keep the STEPs that are yet to be met again, since a second rewind may supersede those first.
        trails = {phase: [seq for seq in trail if seq < first] for phase, trail in self._trails.items()}
        self._trails = {phase: trail for phase, trail in trails.items() if trail}


def _thinned(trail: list[int]) -> list[int]:
    """Leave no gap wider than its distance from the end, where the trail had none."""
    for n in range(len(trail) - 2, 0, -1):
        if trail[n + 1] - trail[n - 1] <= trail[-1] - trail[n + 1]:
            del trail[n]
    return trail
