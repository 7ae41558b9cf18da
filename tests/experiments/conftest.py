import json
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from reporting import Reporter
from support import mead_file
from support.commands import xpctl_command
from support.mongo import Mongod


class Place:
    """A database, as the hook and the command reach it. Its subclasses read and edit it with its own client."""

    def __init__(self, name, option):
        self.name, self.options = name, {option: name}
        self._flag = f"--{option}"

    def reporter(self, options=(), **arguments):
        arguments = {"config": {"task": "t", "dataset": "d"}, **arguments}
        return Reporter(["xpctl"], options={"xpctl": {**self.options, **dict(options)}}, **arguments)

    def add(self, *rows, phase="Test", status=None, label="l", user="u", **arguments):
        """Run a job with an epoch for each of `rows`, and give its experiment."""
        reporter = self.reporter({"label": label, "user": user}, on_nan="ignore", **arguments)
        for tick, metrics in enumerate(rows, 1):
            reporter.step(metrics, tick, phase, "EPOCH")
        reporter.done(status)
        return self.stored(reporter)

    def stored(self, reporter):
        (found,) = (each for each in self.experiments() if each.eid == reporter.run.id)
        return found

    def events(self, reporter):
        return self.events_of(reporter.run.id)

    def xpctl(self, *words, status=0):
        return _xpctl(self._flag, self.name, *words, status=status)

    def json(self, *words):
        return json.loads(self.xpctl(*words, "--format", "json").stdout)

    def shown(self, task, eid, *fields):
        """What `xpctl experiment` gives for `fields`."""
        row = self.json("experiment", task, eid, *(f"--output_fields={name}" for name in fields))[0]
        return tuple(row[name] for name in fields)


class Sqlite(Place):
    def __init__(self, path):
        super().__init__(str(path), "db")

    def experiments(self):
        """Oldest first."""
        rows = self._rows("SELECT * FROM experiments ORDER BY date")
        texts = ("config", "notes", "goals")
        return [SimpleNamespace(**{**row, **{name: _decoded(row[name]) for name in texts}}) for row in rows]

    def events_of(self, eid):
        """The phase, tick type, tick and metrics of each."""
        query = "SELECT event FROM events JOIN experiments ON experiment = id WHERE eid = ? ORDER BY events.seq"
        return [tuple(_decoded(text)[1:]) for (text,) in self._rows(query, eid)]

    def edit(self, experiment, **fields):
        settings = ", ".join(f"{name} = ?" for name in fields)
        self._rows(f"UPDATE experiments SET {settings} WHERE eid = ?", *fields.values(), experiment.eid)

    def remove(self, eid):
        self._rows("DELETE FROM experiments WHERE eid = ?", eid)

    def _rows(self, query, *values):
        if not Path(self.name).exists():
            return []
        with closing(sqlite3.connect(self.name, isolation_level=None, timeout=60)) as connection:
            connection.row_factory = sqlite3.Row
            (tables,) = connection.execute("SELECT count(*) FROM sqlite_master").fetchone()
            connection.execute("PRAGMA foreign_keys = ON")
            return connection.execute(query, values).fetchall() if tables else []


class Mongo(Place):
    def __init__(self, uri, database):
        super().__init__(uri, "cred")
        self._database = database

    def experiments(self):
        found = [
            SimpleNamespace(
                **each, task=task, eid=str(each["_id"]), goals=json.loads(each["reporting"]["goals"] or "{}")
            )
            for task in self._database.list_collection_names()
            for each in self._database[task].find({"part_of": None})
        ]
        return sorted(found, key=lambda each: each.date)

    def events_of(self, eid):
        """From a copy in SQLite, since a document's own lists are adjusted for the old tool."""
        with tempfile.TemporaryDirectory() as folder:
            _xpctl("copy", self.name, folder)
            return Sqlite(Path(folder, "xpctl.db")).events_of(eid)

    def edit(self, experiment, eid=None, **fields):
        from bson import ObjectId

        document = self._database[experiment.task].find_one_and_delete({"_id": ObjectId(experiment.eid)})
        for name, value in fields.items():
            (document if name in document else document["reporting"])[name] = value
        self._database[experiment.task].insert_one({**document, "_id": ObjectId(eid or experiment.eid)})

    def remove(self, eid):
        from bson import ObjectId

        self._database.t.delete_one({"_id": ObjectId(eid)})


def _decoded(text):
    return json.loads(text, object_hook=lambda found: int(found["\ud800"], 16) if "\ud800" in found else found)


def _xpctl(*words, status=0):
    result = CliRunner().invoke(xpctl_command, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


@pytest.fixture
def xpctl():
    return _xpctl


@pytest.fixture(scope="session")
def mongod(tmp_path_factory):
    with Mongod(tmp_path_factory.mktemp("mongod")) as server:
        yield server


@pytest.fixture
def database(mongod):
    """`reporting_db`, emptied, through pymongo."""
    with mongod.client() as client:
        for name in client.reporting_db.list_collection_names():
            client.reporting_db[name].delete_many({})
        yield client.reporting_db


@pytest.fixture
def mongo(mongod, database):
    return Mongo(mongod.uri, database)


@pytest.fixture
def sqlite(tmp_path):
    return Sqlite(tmp_path / "store" / "xpctl.db")


@pytest.fixture(params=["sqlite", "mongo"])
def place(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def old_database(mongo, database):
    """MongoDB with the four experiments that the old tool stored."""
    from bson import json_util

    lines = mead_file("reporting_db.classify.jsonl").read_text().splitlines()
    database.classify.insert_many(map(json_util.loads, lines))
    return mongo
