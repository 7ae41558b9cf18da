import json
import math

import pytest

from reporting import Reporter, ReportingError
from support import cli, eventually, mead_file, needs
from support.mongo import Mongod

needs("pymongo")


def check_the_old_tool_can_read(database):
    """What its reader takes for granted of every document in every collection."""
    for task in database.list_collection_names():
        for document in database[task].find():
            assert isinstance(document["config"]["dataset"], str)
            assert {"date", "sha1"} <= document.keys()
            for name in ("train_events", "valid_events", "test_events"):
                for event in (events := document.get(name, [])):
                    assert event.keys() == events[0].keys() >= {"tick", "tick_type", "phase"}
                    assert {type(event[key]) for key in event.keys() - {"tick_type", "phase"}} <= {int, float}


def test_a_document_has_the_old_tools_layout(mongo, database):
    old = json.loads(mead_file("reporting_db.classify.jsonl").read_text().splitlines()[0])
    with mongo.reporter() as reporter:
        reporter.step({"acc": 0.5}, 1, "Valid")
    document = database.t.find_one()
    assert document.keys() >= old.keys()
    assert (str(document["_id"]), len(document["date"]), document["checkpoint"]) == (reporter.run.id, 26, None)
    assert document["valid_events"] == [{"acc": 0.5, "tick_type": "EPOCH", "phase": "Valid", "tick": 1}]
    assert (document["config"], document["test_events"]) == ({"task": "t", "dataset": "d"}, [])


def test_ragged_and_odd_events_stay_readable_by_the_old_tool(mongo, database):
    rows = [{"a": 1.0}, {"b": 2.0, "text": "x", "tick": 9}, {"a": 2**80, "r@0.5": 0.5}]
    with mongo.reporter(config={"task": "t"}) as reporter:
        for row in rows:
            reporter.step(row, None, "Valid")
            assert reporter.flush()
    check_the_old_tool_can_read(database)
    events = database.t.find_one()["valid_events"]
    assert [event["tick"] for event in events] == [1, 2, 3]
    assert math.isnan(events[0]["b"])
    assert [metrics for *_, metrics in mongo.events(reporter)] == rows
    assert mongo.shown("t", reporter.run.id, "config") == ({"task": "t"},)


def test_old_documents_open_unchanged_and_keep_their_hashes(old_database, database):
    unset = dict.fromkeys(["dataset", "checkpoint", "label", "version"], 1)
    database.classify.update_many({}, {"$unset": unset})
    database.classify.update_one({"config.dataset": "SST2"}, {"$set": {"sha1": "f" * 40, "checkpoint": "box:/m/1.zip"}})
    before = list(database.classify.find())
    assert [row["sha1"] for row in old_database.json("results", "classify", "SST")] == ["f" * 40]
    assert old_database.xpctl("getmodelloc", "classify", "6b2e2ef3").stdout == "box:/m/1.zip\n"
    assert json.loads(old_database.xpctl("config2json", "classify", "ffff").stdout) == before[3]["config"]
    assert list(database.classify.find()) == before
    old_database.xpctl("updatelabel", "classify", "6b2e2ef3", "$new")
    assert list(database.classify.find())[3] == {**before[3], "label": "$new"}


def test_a_run_too_long_for_one_document_loses_nothing(mongo, database, caplog):
    names = [f"{'a_long_name' * 20}_{n}" for n in range(200)]
    with mongo.reporter() as reporter:
        for n in range(1, 441):
            reporter.step({"loss": 1.0}, n)
            reporter.step(dict.fromkeys(names, float(n)), n, "Valid")
        assert reporter.flush()
        assert sum(map(len, database.t.find_raw_batches())) > 16 << 20
        reporter.rewind(400)
        reporter.step({"acc": 0.5}, 0, "Test")
    assert mongo.events(reporter) == [
        *(("Valid", "EPOCH", n, dict.fromkeys(names, float(n))) for n in range(1, 400)),
        ("Train", "STEP", 400, {"loss": 1.0}),
        ("Valid", "EPOCH", 400, dict.fromkeys(names, 400.0)),
        ("Test", "EPOCH", 0, {"acc": 0.5}),
    ]
    assert "too long for one MongoDB document" in caplog.text
    shown = mongo.json("searchlabel", "t", "t-default-default", "--event_type", "valid", "--metric", names[0])
    assert [row["tick"] for row in shown] == list(range(1, 401))
    assert database.t.find_one({"label": {"$exists": True}})["test_events"][0]["acc"] == 0.5
    check_the_old_tool_can_read(database)
    mongo.xpctl("delete", "t", reporter.run.id)
    assert database.t.count_documents({}) == 0


def test_one_event_too_long_for_a_document_loses_nothing(mongo):
    metrics = {"sample": "é" * (3 << 20)}  # 6 MB in the journal, and 18 MB as escapes
    with mongo.reporter() as reporter:
        reporter.step(metrics, 1)
    assert mongo.events(reporter) == [("Train", "STEP", 1, metrics)]


@pytest.mark.parametrize("task", ["a$b", "system.users", "a..b", "../x", "x" * 300])
def test_a_task_that_names_no_collection_is_refused_before_training(mongo, task):
    with pytest.raises(ReportingError, match="can't name a MongoDB collection"):
        mongo.reporter(task=task)


def test_killed_and_restarted_midway_and_away_at_the_end(tmp_path_factory, caplog):
    def stored():
        with server.client() as client:
            (only,) = client.reporting_db.t.find()
        return [event["tick"] for event in only["valid_events"]], only["status"]

    with Mongod(tmp_path_factory.mktemp("mongod")) as server:
        options = {"xpctl": {"cred": server.uri}}
        with Reporter(["xpctl"], task="t", name="r", options=options) as reporter:
            reporter.step({"acc": 1}, 1, "Valid")
            assert reporter.flush()
            server.kill()
            reporter.step({"acc": 2}, 2, "Valid")
            eventually(lambda: "xpctl is unreachable" in caplog.text)
            server.start()
            reporter.step({"acc": 3}, 3, "Valid")
        assert stored() == ([1, 2, 3], "finished")

        server.kill()
        reporter = Reporter(["xpctl"], task="t", name="r", resume=True, options=options, timeout=0.2)
        reporter.step({"acc": 4}, 4, "Valid")
        assert not reporter.done()
        server.start()
        eventually(lambda: cli("replay", "runs/r").returncode == 0)
        assert stored() == ([1, 2, 3, 4], "finished")


def test_notes_that_no_document_has_room_for_are_told_of_and_the_events_arrive(mongo, caplog):
    with mongo.reporter() as reporter:
        for name in "abc":
            reporter.note(**{name: "a b " * 1_500_000})
            assert reporter.flush()
        reporter.step({"acc": 0.5}, 0, "Test")
    assert (list(mongo.stored(reporter).notes), len(mongo.events(reporter))) == (["a", "b"], 1)
    assert "latest notes are left out" in caplog.text
