import json
import os
from contextlib import closing

import pytest
from click.testing import CliRunner

from reporting import Reporter
from reporting.cli.xpctl import main
from reporting.experiments.locate import open_named
from reporting.experiments.model import Event, Experiment
from reporting.experiments.store import ExperimentFilter
from support import mead_file
from support.mongo import Mongod


class Place:
    """A database, as the hook, the command and the store's own interface reach it."""

    def __init__(self, name):
        self.name = name
        self.is_mongo = name.startswith("mongodb://")
        self.options = {"cred" if self.is_mongo else "db": name}
        self.store = open_named(name)

    def close(self):
        self.store.close()

    def reporter(self, options=(), **arguments):
        arguments = {"config": {"task": "t", "dataset": "d"}, **arguments}
        return Reporter(["xpctl"], options={"xpctl": {**self.options, **dict(options)}}, **arguments)

    def stored(self, reporter):
        return self.store.get(reporter.run.info["task"], reporter.run.id)

    def events(self, reporter):
        events = self.store.events(reporter.run.info["task"], reporter.run.id)
        return [(event.phase, event.tick_type, event.tick, event.metrics) for event in events]

    def add(self, *rows, phase="Test", **fields):
        """Store an experiment with an event for each of `rows`, later than any added before."""
        count = len(self.store.find(fields.get("task", "t"), ExperimentFilter()))
        usual = {"task": "t", "eid": os.urandom(12).hex(), "sha1": "a" * 40, "dataset": "d", "label": "l"}
        usual |= {"username": "u", "hostname": "elsewhere", "date": f"2025-01-01T00:00:{count:02d}", "seq": len(rows)}
        events = [Event(n, phase, "EPOCH", n, metrics) for n, metrics in enumerate(rows, 1)]
        experiment = Experiment(**{**usual, "events": events, **fields})
        self.store.put(experiment)
        return experiment

    def xpctl(self, *words, status=0):
        return _xpctl("--config" if self.is_mongo else "--db", self.name, *words, status=status)

    def json(self, *words):
        return json.loads(self.xpctl(*words, "--format", "json").stdout)


def _xpctl(*words, status=0):
    result = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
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
    with closing(Place(mongod.uri)) as place:
        yield place


@pytest.fixture
def sqlite(tmp_path):
    with closing(Place(str(tmp_path / "store" / "xpctl.db"))) as place:
        yield place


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
