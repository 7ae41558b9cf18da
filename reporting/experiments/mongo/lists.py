"""An experiment's events in its MongoDB document: a list for each phase, as the old tool reads them.

Every event of a list has the same metrics, padded with NaN. Beside each list, under `reporting.marks`, runs one with
each event's seq or, where the list's form isn't faithful to the event, its exact text.
"""

import hashlib
import math
from dataclasses import asdict, dataclass, field
from typing import Any

from ..._values.config import plain_data
from ..._values.metrics import plain_tick
from ..model import Event, dumps, loads
from ..old_format import EVENT_FIELDS, LISTS, numbers_of
from .documents import OURS

# A document holds 16 MB. What summaries are made of gets room after the epochs have run out of it.
ROOM = 8 << 20
ROOM_FOR_RESULTS = 12 << 20
_EVENT_BYTES = 100
_VALUE_BYTES = 10


def list_name(phase: str) -> str:
    return LISTS.get(phase) or f"phase_{hashlib.sha256(phase.encode()).hexdigest()[:16]}_events"


@dataclass
class ListShape:
    """What a writer must know of a stored list to add to it without reading it."""

    columns: list[str] = field(default_factory=list)
    count: int = 0
    size: int = 0  # in bytes, at most
    is_step: bool = False
    spilled: bool = False  # some of the phase's events are in the experiment's parts


class EventAdditions:
    """Events on their way into a document's lists. Those that find no room are in `spilled`."""

    def __init__(self, shapes: str | None, events: list[Event]) -> None:
        self.shapes = {name: ListShape(**shape) for name, shape in loads(shapes or "{}").items()}
        self.spilled: list[Event] = []
        self.displaces_spilled = False
        self._rows: dict[str, list[dict[str, Any]]] = {}
        self._marks: dict[str, list[int | str]] = {}
        self._kept: dict[str, int | None] = {}  # how many columns a list had, if its events stay
        for event in events:
            self._add(event)

    def as_values(self) -> dict[str, Any]:
        """What to set, by path, in a document that has no events."""
        paths: dict[str, Any] = {name: [] for name in LISTS.values()}
        for name in self._rows:
            paths[name], paths[f"{OURS}.marks.{name}"] = self._padded(name), self._marks[name]
        return {**paths, f"{OURS}.shapes": self._shapes_text()}

    def as_expressions(self) -> dict[str, Any]:
        """What to set, by path, in a pipeline that updates the document."""
        paths: dict[str, Any] = {f"{OURS}.shapes": {"$literal": self._shapes_text()}}
        for name, columns in self._kept.items():
            marks = f"{OURS}.marks.{name}"
            paths[name], paths[marks] = {"$literal": self._padded(name)}, {"$literal": self._marks[name]}
            if columns is not None:
                stored: Any = f"${name}"
                if padding := dict.fromkeys(self.shapes[name].columns[columns:], math.nan):
                    stored = {"$map": {"input": stored, "in": {"$mergeObjects": ["$$this", {"$literal": padding}]}}}
                paths[name] = {"$concatArrays": [stored, paths[name]]}
                paths[marks] = {"$concatArrays": [f"${marks}", paths[marks]]}
        return paths

    def _add(self, event: Event) -> None:
        name = list_name(event.phase)
        shape = self.shapes.setdefault(name, ListShape())
        if name not in self._rows:
            if shape.is_step:
                self.displaces_spilled |= shape.spilled
                shape = self.shapes[name] = ListShape()
            self._rows[name], self._marks[name] = [], []
            self._kept[name] = len(shape.columns) if shape.count else None
            shape.is_step = event.is_passing
        numbers = numbers_of(event)
        faithful = numbers.keys() == event.metrics.keys() and all(
            value == value and value is numbers[key] for key, value in event.metrics.items()
        )
        text = "" if faithful else event.as_text()
        known = set(shape.columns)
        fresh = [key for key in numbers if key not in known]
        size = _EVENT_BYTES + len(text) + 4 * len(event.phase) + _bytes(shape.columns)
        size += (shape.count + 4) * _bytes(fresh)  # the padding, this event, and the names in `shapes`
        room = ROOM_FOR_RESULTS if event.phase == "Test" or shape.is_step else ROOM
        if shape.spilled or size + sum(other.size for other in self.shapes.values()) > room:
            shape.spilled = True
            self.spilled.append(event)
            return
        shape.columns += fresh
        shape.count, shape.size = shape.count + 1, shape.size + size
        self._rows[name].append({"tick_type": event.tick_type, "phase": event.phase, "tick": event.tick, **numbers})
        self._marks[name].append(text or event.seq)

    def _padded(self, name: str) -> list[dict[str, Any]]:
        columns = self.shapes[name].columns
        return [row | {key: math.nan for key in columns if key not in row} for row in self._rows[name]]

    def _shapes_text(self) -> str:
        return dumps({name: asdict(shape) for name, shape in self.shapes.items()})


def read_list(document: dict[str, Any], name: str, phase: str, first_seq: int = 1) -> list[Event]:
    """The events in one list. `phase` and `first_seq` stand in where an old document doesn't tell."""
    rows = document.get(name) or ()
    marks = (document.get(OURS) or {}).get("marks", {}).get(name)
    if marks is None or len(marks) != len(rows):
        return [_old_event(row, phase, first_seq + n) for n, row in enumerate(rows) if isinstance(row, dict)]
    events = []
    for row, mark in zip(rows, marks, strict=True):
        if isinstance(mark, str):
            events.append(Event(*loads(mark)))
        else:
            event = Event(mark, row.pop("phase"), row.pop("tick_type"), row.pop("tick"), row)
            if (total := sum(row.values())) != total:
                event.metrics = {key: value for key, value in row.items() if value == value}
            events.append(event)
    return events


def read_lists(document: dict[str, Any]) -> list[Event]:
    phases = dict.fromkeys((document.get(OURS) or {}).get("marks", ()), "")
    phases.update({name: phase for phase, name in LISTS.items()})
    events: list[Event] = []
    for name, phase in phases.items():
        events += read_list(document, name, phase, len(events) + 1)
    return events


def _old_event(row: dict[str, Any], phase: str, seq: int) -> Event:
    tick_type, _, tick = (row.pop(key, None) for key in EVENT_FIELDS)
    metrics = row if set(map(type, row.values())) <= {float, int} else plain_data(row)
    return Event(seq, phase, str(tick_type or "EPOCH"), tick if type(tick) is int else plain_tick(tick) or 0, metrics)


def _bytes(columns: list[str]) -> int:
    return len("".join(columns).encode()) + _VALUE_BYTES * len(columns)
