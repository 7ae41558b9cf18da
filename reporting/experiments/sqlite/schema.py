"""The SQLite file's tables, and opening it."""

import os
import sqlite3
import stat
import time
from contextlib import suppress
from pathlib import Path

from ..._os.files import make_shared_folder, take_after_parent
from ...errors import ReportingError

VERSION = 1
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
PRAGMA user_version = {VERSION};
COMMIT;
"""

# A change is one statement. A transaction of several would hold the file's lock while its thread waits for the GIL.
_CHANGES = """
PRAGMA foreign_keys = ON;
PRAGMA temp_store = MEMORY;
CREATE TEMP VIEW changes (task, eid, expected, keep, events, seq, status, heartbeat, progress, notes)
    AS SELECT 0, 0, 0, 0, 0, 0, 0, 0, 0, 0;
CREATE TEMP TRIGGER change INSTEAD OF INSERT ON changes BEGIN
    UPDATE experiments
        SET seq = NEW.seq, status = NEW.status, heartbeat = NEW.heartbeat, progress = NEW.progress, notes = NEW.notes
        WHERE task = NEW.task AND eid = NEW.eid AND seq = NEW.expected;
    SELECT RAISE(ABORT, 'conflict') WHERE changes() = 0;
    DELETE FROM events WHERE NEW.keep < NEW.expected AND seq > NEW.keep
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


def connect(path: Path, local: bool | None, create: bool) -> sqlite3.Connection | None:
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
    try:
        if not _prepare(connection, path, local or not writable, create):
            connection.close()
            return None
    except BaseException:
        connection.close()
        raise
    return connection


def is_busy(error: sqlite3.Error) -> bool:
    return isinstance(error, sqlite3.OperationalError) and "locked" in str(error)


def _read_only_query(path: Path) -> str:
    """To read a file in WAL mode, SQLite makes two files beside it: it can't here, or they would shut its owner out.

    Where they are absent, no job has the file open, and it is read as one that doesn't change.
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
    elif version > VERSION:
        raise ReportingError(
            f"{path} has schema version {version}, and this release reads up to {VERSION}. Upgrade reporting-hooks."
        )
    for suffix in (
        ("-wal", "-shm") if path.stat().st_mode & stat.S_IWGRP else ()
    ):  # SQLite copies the mode, not the group
        take_after_parent(path.with_name(path.name + suffix))
    connection.executescript(f"PRAGMA synchronous = {'NORMAL' if journal == 'wal' else 'FULL'}; {_CHANGES}")
    return True


def _enter_wal(connection: sqlite3.Connection) -> str:
    """SQLite doesn't wait for a lock here, and jobs that start together all come this way."""
    deadline = time.monotonic() + _PATIENCE
    while True:
        try:
            return str(connection.execute("PRAGMA journal_mode = WAL").fetchone()[0])
        except sqlite3.Error as error:
            if not is_busy(error) or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
