"""An experiment as a MongoDB document that the old tool can read.

Its fields keep their names and forms. What only we need is under `reporting`, with the exact text of anything that had
to be changed to fit. Each phase has a list of events, all with the same metrics, padded with NaN. Beside it, under
`reporting.marks`, a parallel list has each event's seq or, if the first list can't hold the event, its exact text.
"""

import hashlib
import math
import re
from dataclasses import asdict, dataclass, field
from datetime import datetime
from typing import Any

from bson import ObjectId

from ..._values.config import plain_data
from ..._values.metrics import plain_tick
from ..model import FINISHED, Event, Experiment, dataset_of, dumps, loads
from ..old_format import EVENT_FIELDS, LISTS, legacy_config, numbers_of, safe_data
from ..store import ExperimentFilter

OURS = "reporting"
_SHARED = ("dataset", "username", "hostname", "date", "label", "sha1", "version", "checkpoint", "status", "git_commit")
_PLAIN = ("heartbeat", "run_dir", "seq")
FIELDS = (*_SHARED, *_PLAIN, "goals", "progress", "config", "notes")
BRIEF = (*_SHARED, "config.dataset", *(f"{OURS}.{name}" for name in (*_PLAIN, "goals", "progress", "parts")))
FULL = (*_SHARED, "config", "notes", *(f"{OURS}.{name}" for name in FIELDS[len(_SHARED) :]))

# A document holds 16 MB. Test events and the last Train STEP, which summaries need, get more room than the rest.
_ROOM = 8 << 20
_ROOM_FOR_RESULTS = 12 << 20
_EVENT_BYTES = 100
_VALUE_BYTES = 10


def paths_of(fields: dict[str, Any]) -> dict[str, Any]:
    """What to set in a document, by dotted path, for some of an experiment's fields."""
    paths = {}
    for name, value in fields.items():
        if name in _SHARED:
            paths[name] = value
        elif name in _PLAIN:
            paths[f"{OURS}.{name}"] = value
        elif name in ("config", "notes"):
            paths[name] = legacy_config(value) if name == "config" else safe_data(value)
            paths[f"{OURS}.{name}"] = None if paths[name] == value else dumps(value)
        else:
            paths[f"{OURS}.{name}"] = dumps(value) if value else None
    return paths


def nested(paths: dict[str, Any]) -> dict[str, Any]:
    document: dict[str, Any] = {}
    for path, value in paths.items():
        *parents, name = path.split(".")
        place = document
        for parent in parents:
            place = place.setdefault(parent, {})
        place[name] = value
    return document


def experiment_in(task: str, document: dict[str, Any], whole: bool) -> Experiment:
    """The experiment in `document`. Old ones lack many fields; the user, host and label default as in the old tool."""
    get, ours = document.get, document.get(OURS) or {}
    date, dataset, checkpoint = get("date"), get("dataset"), get("checkpoint")
    experiment = Experiment(
        task=task,
        eid=str(document["_id"]),
        sha1=str(get("sha1") or ""),
        dataset=dataset if dataset and isinstance(dataset, str) else dataset_of(_mapping(get("config"))),
        label=str(get("label") or "default_label"),
        username=str(get("username") or "root"),
        hostname=str(get("hostname") or "localhost"),
        date=date.isoformat() if isinstance(date, datetime) else str(date or ""),
        status=get("status") or FINISHED,
        heartbeat=ours.get("heartbeat"),
        run_dir=ours.get("run_dir"),
        checkpoint=str(checkpoint) if checkpoint else None,
        git_commit=get("git_commit"),
        version=str(get("version") or ""),
        seq=int(ours.get("seq", 0)),
        goals=loads(ours.get("goals") or "{}"),
        progress=loads(ours.get("progress") or "{}"),
    )
    for name in ("config", "notes") if whole else ():
        setattr(experiment, name, loads(ours[name]) if ours.get(name) else plain_data(_mapping(get(name))))
    return experiment


def id_of(eid: str) -> Any:
    return ObjectId(eid) if ObjectId.is_valid(eid) else eid


def query_of(where: ExperimentFilter) -> dict[str, Any]:
    query: dict[str, Any] = {"part_of": {"$exists": False}}
    if where.eid is not None:
        low, high = where.eid.ljust(24, "0"), where.eid.ljust(24, "f")
        query["_id"] = {"$gte": ObjectId(low), "$lte": ObjectId(high)} if ObjectId.is_valid(low) else {"$eq": where.eid}
    if where.sha1 is not None:
        query["sha1"] = _starting(where.sha1)
    if where.label is not None:
        query["label"] = where.label
    dataset = where.dataset if where.dataset_prefix is None else _starting(where.dataset_prefix)
    if dataset is not None:
        query["$or"] = [{"dataset": dataset}, {"dataset": None, "config.dataset": dataset}]
    return query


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
            shape.is_step = event.is_transient
        numbers = numbers_of(event)
        faithful = numbers.keys() == event.metrics.keys() and all(
            value == value and value is numbers[key] for key, value in event.metrics.items()
        )
        text = "" if faithful else event.as_text()
        known = set(shape.columns)
        fresh = [key for key in numbers if key not in known]
        size = _EVENT_BYTES + len(text) + 4 * len(event.phase) + _bytes(shape.columns)
        size += (shape.count + 4) * _bytes(fresh)  # the padding, this event, and the names in `shapes`
        room = _ROOM_FOR_RESULTS if event.phase == "Test" or shape.is_step else _ROOM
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
    """The events in one list. `phase` and `first_seq` are the defaults for an old document that lacks them."""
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


def _starting(prefix: str) -> dict[str, str]:
    return {"$regex": "^" + re.escape(prefix).replace("\0", r"\x00")}


def _mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
