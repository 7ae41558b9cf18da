"""Experiments in MongoDB: a collection for each task, and a document for each experiment."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from operator import attrgetter
from typing import Any

from pymongo.collection import Collection

from ...errors import ReportingError
from ..model import Event, Experiment, loads
from ..store import CHANGING, ExperimentFilter, Store, WriteConflict, events_after
from . import documents
from .connection import MongoConnection
from .documents import OURS, EventAdditions, id_of, list_name, paths_of, read_list, read_lists

_SECONDS = 10.0
_SECONDS_FOR_MUCH = 300.0
_LONGEST_TASK = 200
_PIECE = 4 << 20


class MongoStore(Store):
    """The MongoDB at `host`, a name or a URI. `options` are those of pymongo's client."""

    def __init__(self, host: str, **options: Any) -> None:
        super().__init__()
        self._connection = MongoConnection(host, **options)
        self.name = self._connection.name

    def check(self, task: str) -> None:
        with self._collection(task) as collection:
            # It matches nothing, and needs the right to write.
            collection.update_one({"_id": {"$in": []}}, {"$set": {"label": ""}})

    def tasks(self) -> list[str]:
        with self._connection.database(_SECONDS) as database:
            names = [name for name in database.list_collection_names() if not name.startswith("system.")]
            return sorted(name for name in names if database[name].find_one({}, ["_id"]))

    def get(self, task: str, eid: str) -> Experiment | None:
        with self._collection(task) as collection:
            document = collection.find_one({"_id": id_of(eid)}, documents.FULL)
        return documents.experiment_in(task, document, whole=True) if document else None

    def find(self, task: str, where: ExperimentFilter, phase: str | None = None) -> list[Experiment]:
        name = list_name(phase or "")
        wanted = documents.BRIEF if phase is None else (*documents.BRIEF, name, f"{OURS}.marks.{name}")
        found = []
        with self._collection(task, _SECONDS_FOR_MUCH) as collection:
            for document in collection.find(documents.query_of(where), wanted, batch_size=2000):
                found.append(experiment := documents.experiment_in(task, document, whole=False))
                if phase is not None:
                    experiment.events = read_list(document, name, phase)
                    if spilled := _spilled(collection, document):
                        experiment.events += [event for event in spilled if event.phase == phase]
        return sorted(found, key=attrgetter("date", "eid"))

    def events(self, task: str, eid: str) -> list[Event]:
        with self._collection(task, _SECONDS_FOR_MUCH) as collection:
            document = collection.find_one({"_id": id_of(eid)}) or {}
            return sorted(read_lists(document) + _spilled(collection, document), key=attrgetter("seq"))

    def put(self, experiment: Experiment) -> None:
        self._put(experiment, expected=None)

    def apply(self, change: Experiment, expected: int) -> None:
        as_expected = {"_id": id_of(change.eid), f"{OURS}.seq": expected}
        with self._collection(change.task) as collection:
            document = collection.find_one(as_expected, ["dataset", f"{OURS}.shapes", f"{OURS}.parts"])
        if document is None:
            raise WriteConflict
        additions = EventAdditions(document[OURS].get("shapes"), change.events)
        fields = {name: getattr(change, name) for name in CHANGING}
        if change.seq < expected or additions.displaces_spilled:
            whole = self.get(change.task, change.eid) or change
            events = events_after(change, self.events(change.task, change.eid))
            self._put(replace(whole, **fields, events=events), expected)
            return
        with self._collection(change.task, _SECONDS_FOR_MUCH if additions.spilled else _SECONDS) as collection:
            paths = paths_of(fields)
            if series := document[OURS].get("parts"):
                _Overflow(collection, change.eid, series).drop_after(expected)
            if additions.spilled:
                parts = _Overflow(collection, change.eid, series)
                paths |= self._spill(parts, additions, document["dataset"])
            expressions = {path: {"$literal": value} for path, value in paths.items()} | additions.as_expressions()
            if not collection.update_one(as_expected, [{"$set": expressions}]).matched_count:
                raise WriteConflict

    def update(self, task: str, eid: str, **fields: Any) -> None:
        with self._collection(task) as collection:
            collection.update_one({"_id": id_of(eid)}, {"$set": paths_of(fields)})

    def delete(self, task: str, eid: str) -> None:
        with self._collection(task, _SECONDS_FOR_MUCH) as collection:
            collection.delete_one({"_id": id_of(eid)})
            _Overflow(collection, eid).drop_other_series()

    def close(self) -> None:
        self._connection.close()

    def _put(self, experiment: Experiment, expected: int | None) -> None:
        additions = EventAdditions(None, experiment.events)
        fields = {name: getattr(experiment, name) for name in documents.FIELDS}
        fields["seq"] = max([experiment.seq, *(event.seq for event in experiment.events)])
        paths = paths_of(fields) | additions.as_values()
        query = {"_id": id_of(experiment.eid)} | ({} if expected is None else {f"{OURS}.seq": expected})
        with self._collection(experiment.task, _SECONDS_FOR_MUCH if experiment.events else _SECONDS) as collection:
            parts = _Overflow(collection, experiment.eid)
            if additions.spilled:
                paths |= self._spill(parts, additions, experiment.dataset)
            done = collection.replace_one(query, documents.nested(paths), upsert=expected is None)
            if done.matched_count:
                parts.drop_other_series()
            elif expected is not None:
                raise WriteConflict

    def _spill(self, parts: "_Overflow", additions: EventAdditions, dataset: str) -> dict[str, Any]:
        parts.add(additions.spilled, dataset)
        self.remarks.append(
            "the experiment is too long for one MongoDB document and goes on in further ones. "
            "Nothing is lost, but the old xpctl shows only its earlier events."
        )
        return {f"{OURS}.parts": parts.series}

    @contextmanager
    def _collection(self, task: str, seconds: float = _SECONDS) -> Iterator[Collection[Any]]:
        odd = "$" in task or "\0" in task or "" in task.split(".") or task.startswith("system.")
        if odd or len(task.encode()) > _LONGEST_TASK:
            raise ReportingError(
                f"The task {task!r} can't name a MongoDB collection. Choose one of up to {_LONGEST_TASK} bytes, with "
                "no '$', no leading, trailing or doubled dot, and no 'system.' at its start."
            )
        with self._connection.database(seconds) as database:
            yield database[task]


class _Overflow:
    """The events that the document of `eid` has no room for, as text in a `series` of others; by default a new one.

    These parts lie in the task's own collection, since the old tool takes any other for a task, and look to it like
    empty experiments. A part counts only once the experiment's document names its series and has reached its seq, so
    writing the parts first and the document last is atomic.
    """

    def __init__(self, collection: Collection[Any], eid: str, series: str | None = None) -> None:
        self._collection = collection
        self._eid = eid
        self.series = series or os.urandom(6).hex()

    def add(self, events: list[Event], dataset: str) -> None:
        text = "".join(f"{event.as_text()}\n" for event in events)
        disguise = {"config": {"dataset": dataset}, "date": "", "sha1": "", "part_of": self._eid}
        for n, start in enumerate(range(0, len(text), _PIECE)):
            key = f"{self._key(events[0].seq)}/{n:06d}"
            self._collection.insert_one({"_id": key, **disguise, "text": text[start : start + _PIECE]})

    def read(self, until_seq: int) -> list[Event]:
        pieces = self._collection.find({"_id": {"$gte": self._key(0), "$lt": self._key(until_seq + 1)}}).sort("_id")
        return [Event(*loads(line)) for line in "".join(piece["text"] for piece in pieces).splitlines()]

    def drop_after(self, seq: int) -> None:
        """Remove the parts after `seq`, left by a write that never reached the experiment's document."""
        self._collection.delete_many({"_id": {"$gte": self._key(seq + 1), "$lt": f"{self._eid}/{self.series}/~"}})

    def drop_other_series(self) -> None:
        start, own = f"{self._eid}/", f"{self._eid}/{self.series}/"
        others = [{"_id": {"$gte": start, "$lt": own}}, {"_id": {"$gt": f"{own}~", "$lt": f"{start}~"}}]
        self._collection.delete_many({"$or": others})

    def _key(self, seq: int) -> str:
        return f"{self._eid}/{self.series}/{seq:020d}"


def _spilled(collection: Collection[Any], document: dict[str, Any]) -> list[Event]:
    if not (ours := document.get(OURS) or {}).get("parts"):
        return []
    return _Overflow(collection, str(document["_id"]), ours["parts"]).read(ours["seq"])
