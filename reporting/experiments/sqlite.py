"""Experiments in a SQLite file."""

import json
import os
import sqlite3
import stat
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from operator import attrgetter
from pathlib import Path
from typing import Any

from .._os.files import make_shared_folder, take_after_parent
from .._os.mounts import is_local
from ..errors import ReportingError
from .model import Event, Experiment, dumps, loads
from .store import CHANGING, ExperimentFilter, Store, StoreUnreachable, WriteConflict

_VERSION = 1
_APPLICATION = 0x78706374  # "xpct"
_PATIENCE = 10.0

_TABLES = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS experiments (
    id INTEGER PRIMARY KEY,
    task TEXT NOT NULL, eid TEXT NOT NULL, sha1 TEXT NOT NULL, dataset TEXT NOT NULL, label TEXT NOT NULL,
    username TEXT NOT NULL, hostname TEXT NOT NULL, date TEXT NOT NULL, status TEXT NOT NULL, heartbeat REAL,
    run_dir TEXT, checkpoint TEXT, git_commit TEXT, version TEXT NOT NULL, seq INTEGER NOT NULL,
    goals TEXT NOT NULL, progress TEXT NOT NULL, notes TEXT NOT NULL, config TEXT NOT NULL,
    UNIQUE (task, eid)
);
CREATE TABLE IF NOT EXISTS events (
    experiment INTEGER NOT NULL REFERENCES experiments ON DELETE CASCADE,
    phase TEXT NOT NULL, seq INTEGER NOT NULL, tick_type TEXT NOT NULL, event TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS events_by_phase ON events (experiment, phase, tick_type, seq);
PRAGMA application_id = {_APPLICATION};
PRAGMA user_version = {_VERSION};
COMMIT;
"""

# A change is one statement. A transaction of several would hold the file's lock while its thread waits for the GIL.
_CHANGES = """
PRAGMA foreign_keys = ON;
PRAGMA temp_store = MEMORY;
CREATE TEMP VIEW changes (task, eid, expected, events, seq, status, heartbeat, progress, notes)
    AS SELECT 0, 0, 0, 0, 0, 0, 0, 0, 0;
CREATE TEMP TRIGGER change INSTEAD OF INSERT ON changes BEGIN
    UPDATE experiments
        SET seq = NEW.seq, status = NEW.status, heartbeat = NEW.heartbeat, progress = NEW.progress, notes = NEW.notes
        WHERE task = NEW.task AND eid = NEW.eid AND seq = NEW.expected;
    SELECT RAISE(ABORT, 'conflict') WHERE changes() = 0;
    DELETE FROM events WHERE NEW.seq < NEW.expected AND seq > NEW.seq
        AND experiment = (SELECT id FROM experiments WHERE task = NEW.task AND eid = NEW.eid);
    DELETE FROM events WHERE tick_type = 'STEP'
        AND phase IN (SELECT json_extract(value, '$[0]') FROM json_each(NEW.events))
        AND experiment = (SELECT id FROM experiments WHERE task = NEW.task AND eid = NEW.eid);
    INSERT INTO events
        SELECT experiments.id, json_extract(value, '$[0]'), json_extract(value, '$[1]'), json_extract(value, '$[2]'),
            json_extract(value, '$[3]')
        FROM experiments, json_each(NEW.events) WHERE task = NEW.task AND eid = NEW.eid;
END;
"""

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
            return Experiment(*row[: len(_PLAIN)], *map(loads, row[len(_PLAIN) :]))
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
            f"SELECT {', '.join(_PLAIN)}, goals, progress, "
            "(SELECT group_concat(event) FROM events WHERE experiment = id AND phase = ?) "
            f"FROM experiments WHERE {' AND '.join(given)}",
            (phase and _key(phase), *given.values()),
        )
        found = []
        for *fields, goals, progress, events in rows:
            found.append(experiment := Experiment(*fields))
            experiment.goals, experiment.progress = loads(goals), loads(progress)
            if events:
                experiment.events = [Event(*event) for event in sorted(loads(f"[{events}]"))]
        return sorted(found, key=attrgetter("date", "eid"))

    def events(self, task: str, eid: str) -> list[Event]:
        query = f"SELECT event FROM events JOIN experiments ON experiment = id WHERE {_ONE} ORDER BY events.seq"
        return [Event(*loads(text)) for (text,) in self._rows(query, (task, eid))]

    def put(self, experiment: Experiment) -> None:
        values = [_stored(name, getattr(experiment, name)) for name in _COLUMNS]
        insert = f"INSERT OR REPLACE INTO experiments ({', '.join(_COLUMNS)}) VALUES ({', '.join('?' * len(values))})"
        if not experiment.events:  # one statement, as a running job needs
            self._rows(insert, values, create=True)
            return
        with self._connected(create=True) as connection:
            assert connection is not None
            with connection:
                connection.execute("BEGIN IMMEDIATE")
                row = connection.execute(insert, values).lastrowid
                rows = ([row, *_event_row(event)] for event in experiment.events)
                connection.executemany("INSERT INTO events VALUES (?, ?, ?, ?, ?)", rows)

    def apply(self, change: Experiment, expected: int) -> None:
        events = json.dumps([_event_row(event) for event in change.events])
        fields = [_stored(name, getattr(change, name)) for name in CHANGING]
        values = [change.task, change.eid, expected, events, *fields]
        self._rows("INSERT INTO changes VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", values, create=True)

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

    def _rows(self, query: str, values: Sequence[Any] = (), create: bool = False) -> list[Any]:
        with self._connected(create) as connection:
            return connection.execute(query, values).fetchall() if connection else []

    @contextmanager
    def _connected(self, create: bool) -> Iterator[sqlite3.Connection | None]:
        try:
            self._connection = self._connection or _connect(self.path, self._local, create)
            yield self._connection
        except sqlite3.IntegrityError:  # which the trigger raises
            raise WriteConflict from None
        except (sqlite3.Error, OSError) as error:
            self.close()
            if isinstance(error, sqlite3.Error) and _is_busy(error):
                raise StoreUnreachable(f"{self.path} is locked by another process") from None
            raise ReportingError(f"Cannot use {self.path}: {error}. Check the file and its disk.") from None


def _stored(name: str, value: Any) -> Any:
    return dumps(value) if name in _JSON else value


def _event_row(event: Event) -> list[Any]:
    """An event's row. The trigger replaces rows of tick type STEP, so an evaluation's STEP is called EVALUATION."""
    tick_type = "EVALUATION" if event.tick_type == "STEP" and not event.is_transient else _key(event.tick_type)
    return [_key(event.phase), event.seq, tick_type, event.as_text()]


def _key(text: str) -> str:
    """Text as JSON spells it, since SQLite's JSON functions end a string at a NUL."""
    return json.dumps(text)[1:-1]


def _connect(path: Path, local: bool | None, create: bool) -> sqlite3.Connection | None:
    """A connection in autocommit mode; without `create`, None while there are no tables."""
    if create:
        make_shared_folder(path.parent)
        with suppress(FileExistsError):
            path.touch(0o644, exist_ok=False)
            take_after_parent(path)
    elif not path.exists():
        return None
    writable = create or all(os.access(place, os.W_OK) for place in (path, path.resolve().parent))
    # An inline hook is called from any thread, one at a time.
    connection = sqlite3.connect(
        path.as_uri() + ("" if writable else _read_only_query(path)),
        uri=True,
        timeout=_PATIENCE,
        isolation_level=None,
        check_same_thread=False,
    )
    with ExitStack() as unless_ready:
        unless_ready.callback(connection.close)
        if not _prepare(connection, path, local or not writable, create):
            return None
        unless_ready.pop_all()
    return connection


def _is_busy(error: sqlite3.Error) -> bool:
    return isinstance(error, sqlite3.OperationalError) and "locked" in str(error)


def _read_only_query(path: Path) -> str:
    """The URI query that reads the file without making WAL mode's two side files, which could lock its owner out.

    Their folder may also be read-only. If they are absent, no job has the file open, and it is read as immutable.
    """
    with path.open("rb") as file:
        in_wal_mode = file.read(20)[18:] == b"\2\2"
    return "?immutable=1" if in_wal_mode and not os.path.exists(f"{path.resolve()}-wal") else "?mode=ro"


def _prepare(connection: sqlite3.Connection, path: Path, local: bool | None, create: bool) -> bool:
    if not local:
        # The file may have been made on a local disk. With an exclusive lock, leaving WAL maps no shared memory.
        connection.executescript(
            "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = DELETE; PRAGMA locking_mode = NORMAL;"
        )
    application, version, tables, journal = connection.execute(
        "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master), journal_mode "
        "FROM pragma_application_id, pragma_user_version, pragma_journal_mode"
    ).fetchone()
    if not tables:
        if not create:
            return False
        if local:
            journal = _enter_wal(connection)
        connection.executescript(_TABLES)
    elif application != _APPLICATION:
        raise ReportingError(f"{path} is some other program's database. Choose another file.")
    elif version > _VERSION:
        raise ReportingError(
            f"{path} has schema version {version}, and this release reads up to {_VERSION}. Upgrade reporting-hooks."
        )
    if path.stat().st_mode & stat.S_IWGRP:  # SQLite gives these the file's mode, but not its group
        take_after_parent(Path(f"{path}-wal"))
        take_after_parent(Path(f"{path}-shm"))
    connection.executescript(f"PRAGMA synchronous = {'NORMAL' if journal == 'wal' else 'FULL'}; {_CHANGES}")
    return True


def _enter_wal(connection: sqlite3.Connection) -> str:
    """Switch to WAL mode, with retries: SQLite doesn't wait for a lock here, and jobs may start together."""
    deadline = time.monotonic() + _PATIENCE
    while True:
        try:
            return str(connection.execute("PRAGMA journal_mode = WAL").fetchone()[0])
        except sqlite3.Error as error:
            if not _is_busy(error) or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
