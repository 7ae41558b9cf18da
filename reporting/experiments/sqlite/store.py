"""Experiments in a SQLite file."""

import json
import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from operator import attrgetter
from pathlib import Path
from typing import Any

from ..._os.mounts import is_local
from ...errors import ReportingError
from .. import codec
from ..model import Event, Experiment
from ..store import Change, ExperimentFilter, Store, StoreUnreachable, WriteConflict
from .schema import connect, is_busy

_PLAIN = (
    "task", "eid", "sha1", "dataset", "label", "username", "hostname", "date", "status", "heartbeat", "run_dir",
    "checkpoint", "git_commit", "version", "seq",
)  # fmt: skip
_JSON = ("goals", "config", "notes", "progress")
_COLUMNS = (*_PLAIN, *_JSON)
_ONE = "task = ? AND eid = ?"
_PAUSE_ON_A_NETWORK = 5.0


class SqliteStore(Store):
    """The file at `path`, which is made at the first write."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path = path
        self.name = str(path)
        self._local = is_local(path)
        self.pause = _PAUSE_ON_A_NETWORK if self._local is False else 0.0
        self._connection: sqlite3.Connection | None = None

    def check(self, task: str) -> None:
        nearest = next(place for place in (self.path, *self.path.parents) if os.path.exists(place))
        if nearest != self.path and not nearest.is_dir():
            raise ReportingError(f"Cannot make {self.path}: the file {nearest} is in the way. Choose another db.")
        if not os.access(nearest, os.W_OK):
            raise ReportingError(f"Cannot write to {nearest}. Choose another db.")
        self._rows("SELECT 1")

    def tasks(self) -> list[str]:
        return [task for (task,) in self._rows("SELECT DISTINCT task FROM experiments ORDER BY task")]

    def get(self, task: str, eid: str) -> Experiment | None:
        for row in self._rows(f"SELECT {', '.join(_COLUMNS)} FROM experiments WHERE {_ONE}", (task, eid)):
            return Experiment(*row[: len(_PLAIN)], *map(codec.loads, row[len(_PLAIN) :]))
        return None

    def find(self, task: str, where: ExperimentFilter, phase: str | None = None) -> list[Experiment]:
        tests = {
            "+task = ?": task,  # by the table's order, and not the index's, events are read front to back
            "instr(eid, ?) = 1": where.eid,
            "instr(sha1, ?) = 1": where.sha1,
            "label = ?": where.label,
            "dataset = ?": where.dataset,
            "instr(dataset, ?) = 1": where.dataset_prefix,
        }
        given = {test: value for test, value in tests.items() if value is not None}
        rows = self._rows(
            f"SELECT {', '.join(_PLAIN)}, goals, "
            "(SELECT group_concat(event) FROM events WHERE experiment = id AND phase = ?) "
            f"FROM experiments WHERE {' AND '.join(given)}",
            (phase and _key(phase), *given.values()),
        )
        found = []
        for *fields, goals, events in rows:
            found.append(experiment := Experiment(*fields))
            if goals != "{}":
                experiment.goals = codec.loads(goals)
            if events:
                experiment.events = [Event(*event) for event in sorted(codec.loads(f"[{events}]"))]
        return sorted(found, key=attrgetter("date", "eid"))

    def events(self, task: str, eid: str) -> list[Event]:
        query = f"SELECT event FROM events JOIN experiments ON experiment = id WHERE {_ONE} ORDER BY events.seq"
        return codec.load_events(text for (text,) in self._rows(query, (task, eid)))

    def put(self, experiment: Experiment) -> None:
        values = [_stored(name, getattr(experiment, name)) for name in _COLUMNS]
        insert = f"INSERT OR REPLACE INTO experiments ({', '.join(_COLUMNS)}) VALUES ({', '.join('?' * len(values))})"
        with self._connected(create=True) as connection:
            assert connection is not None
            if not experiment.events:
                connection.execute(insert, values)
                return
            with connection:
                connection.execute("BEGIN IMMEDIATE")
                row = connection.execute(insert, values).lastrowid
                rows = ([row, *_event_row(event)] for event in experiment.events)
                connection.executemany("INSERT INTO events VALUES (?, ?, ?, ?, ?)", rows)

    def apply(self, change: Change) -> None:
        events = json.dumps([_event_row(event) for event in change.events])
        values = (
            change.task, change.eid, change.expected, change.keep, events, change.seq, change.status, change.heartbeat,
            codec.dumps(change.progress), codec.dumps(change.notes),
        )  # fmt: skip
        with self._connected(create=True) as connection:
            assert connection is not None
            try:
                connection.execute("INSERT INTO changes VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", values)
            except sqlite3.IntegrityError:
                raise WriteConflict from None

    def update(self, task: str, eid: str, **fields: Any) -> None:
        values = [_stored(name, value) for name, value in fields.items()]
        settings = ", ".join(f"{name} = ?" for name in fields)
        self._rows(f"UPDATE experiments SET {settings} WHERE {_ONE}", (*values, task, eid))

    def delete(self, task: str, eid: str) -> None:
        self._rows(f"DELETE FROM experiments WHERE {_ONE}", (task, eid))

    def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection is not None:
            connection.close()

    def _rows(self, query: str, values: Sequence[Any] = ()) -> list[Any]:
        with self._connected(create=False) as connection:
            return connection.execute(query, values).fetchall() if connection else []

    @contextmanager
    def _connected(self, create: bool) -> Iterator[sqlite3.Connection | None]:
        try:
            self._connection = self._connection or connect(self.path, self._local, create)
            yield self._connection
        except (sqlite3.Error, OSError) as error:
            self.close()
            if isinstance(error, sqlite3.Error) and is_busy(error):
                raise StoreUnreachable(f"{self.path} is locked by another process") from None
            raise ReportingError(f"Cannot use {self.path}: {error}. Check the file and its disk.") from None


def _stored(name: str, value: Any) -> Any:
    return codec.dumps(value) if name in _JSON else value


def _event_row(event: Event) -> list[Any]:
    """The schema displaces the rows whose tick type is STEP, so an evaluation's goes by another name there."""
    tick_type = "EVALUATION" if event.tick_type == "STEP" and not event.is_passing else _key(event.tick_type)
    return [_key(event.phase), event.seq, tick_type, codec.dump_event(event)]


def _key(text: str) -> str:
    """Text as JSON spells it, since SQLite's JSON functions end a string at a NUL."""
    return json.dumps(text)[1:-1]
