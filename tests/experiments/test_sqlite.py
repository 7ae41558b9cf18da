import json
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from reporting import ReportingError
from support import ROOT, eventually, script
from support.mounts import mounted


def connect(path):
    return closing(sqlite3.connect(path, isolation_level=None))


def journal_mode(path):
    with connect(path) as connection:
        return connection.execute("PRAGMA journal_mode").fetchone()[0]


@pytest.mark.parametrize("kind", ["ext4", "nfs4"])
def test_sixteen_jobs_start_and_write_at_once(sqlite, kind):
    job = f"""
        import os, runpy, sys
        import reporting_xpctl
        from reporting import Reporter
        runpy.run_path("{ROOT}/tests/support/mounts.py")["mounted"]("disk / {kind}").start()
        for job in range(16):
            if os.fork() == 0:
                reporter = Reporter(["xpctl"], task="t", options={{"xpctl": {{"db": {sqlite.name!r}, "label": job}}}})
                for n in range(20):
                    reporter.step({{"job": job}}, n, "Valid")
                    reporter.flush()
                os._exit(not reporter.done())
        sys.exit(any([os.wait()[1] for _ in range(16)]))
    """
    subprocess.run(script(job), check=True)
    assert journal_mode(sqlite.name) == {"ext4": "wal", "nfs4": "delete"}[kind]
    found = {each.label: sqlite.events_of(each.eid) for each in sqlite.experiments()}
    assert found == {str(job): [("Valid", "EPOCH", n, {"job": job}) for n in range(20)] for job in range(16)}


@pytest.mark.parametrize(("folder", "mode"), [("my home", "delete"), ("link", "delete"), ("my home2", "wal")])
def test_the_deepest_mount_decides(sqlite, tmp_path, folder, mode):
    Path("my home").mkdir()
    Path("link").symlink_to(tmp_path / "my home")
    with mounted("a / ext4", f"b {tmp_path}/my\\040home lustre"):
        assert sqlite.reporter({"db": f"{folder}/x.db"}).done()
    assert journal_mode(f"{folder}/x.db") == mode


def test_a_file_moved_to_a_network_leaves_wal(sqlite):
    with mounted("disk / ext4"):
        eid = sqlite.add({"x": 1}).eid
    assert journal_mode(sqlite.name) == "wal"
    with mounted("server:/ / nfs"):
        assert sqlite.json("experiment", "t", eid)[0]["metrics"] == {"x": 1}
    assert not Path(f"{sqlite.name}-shm").exists()
    assert journal_mode(sqlite.name) == "delete"


@pytest.fixture
def impatient(monkeypatch):
    """No option shortens the 10 seconds that SQLite waits for a lock."""
    monkeypatch.setattr("reporting.experiments.sqlite._PATIENCE", 0.05)


def test_a_locked_file_is_an_outage_that_costs_nothing(sqlite, impatient, caplog):
    with sqlite.reporter() as reporter:
        assert reporter.flush()
        with connect(sqlite.name) as connection:
            connection.execute("BEGIN IMMEDIATE")
            reporter.step({"acc": 1}, 1, "Valid")
            eventually(lambda: "locked by another process" in caplog.text)
    assert (sqlite.events(reporter), sqlite.stored(reporter).status) == (
        [("Valid", "EPOCH", 1, {"acc": 1})],
        "finished",
    )


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("PRAGMA user_version = 2", "schema version 2.*Upgrade"),
        ("PRAGMA application_id = 1", "some other program's database"),
    ],
)
def test_a_file_that_is_not_ours_to_write_is_refused_before_training(sqlite, sql, message):
    sqlite.add()
    with connect(sqlite.name) as connection:
        connection.execute(sql)
    with pytest.raises(ReportingError, match=message):
        sqlite.reporter()


@pytest.mark.parametrize(("db", "message"), [("notes.txt", "not a database"), ("notes.txt/x.db", "in the way")])
def test_another_file_is_left_alone(sqlite, db, message):
    Path("notes.txt").write_text("my notes " * 100)
    with pytest.raises(ReportingError, match=message):
        sqlite.reporter({"db": db})
    assert Path("notes.txt").read_text() == "my notes " * 100


def test_a_file_of_schema_version_1_opens_whole(sqlite, xpctl):
    Path(sqlite.name).parent.mkdir()
    with connect(sqlite.name) as connection:
        connection.executescript((ROOT / "tests/fixtures/sqlite-schema-1.sql").read_text())
    first, second = (each.eid for each in sqlite.experiments())
    facts = {"label": "baseline", "username": "user1", "hostname": "host1", "status": "finished"}
    facts |= {"config": {"task": "classify", "dataset": "trec", "lr": 0.01}, "notes": {"parameters": 1234}}
    facts |= {"checkpoint": "/models/1.zip"}
    assert sqlite.shown("classify", first, *facts) == tuple(facts.values())

    def events(eid, phase, *words):
        fields = ["--output_fields=tick_type", "--output_fields=tick"]
        rows = sqlite.json("experiment", "classify", eid, "--event_type", phase, *fields, *words)
        return [tuple(row.values()) for row in rows]

    assert events(first, "train") == [("EPOCH", 1, {"loss": 0.5, "tokens": 2**70})]
    assert events(first, "valid") == [("EPOCH", 1, {"acc": 0.75, "gap": "Infinity"})]
    assert events(first, "valid", "--metric=gap", "--pick=best") == [("EPOCH", 1, {"gap": "Infinity"})]  # by its goal
    assert events(first, "test") == [("EPOCH", 0, {"acc": 0.8, "best.class": "é"})]
    assert events(second, "train") == [("STEP", 2, {"loss": 0.9})]
    xpctl("copy", sqlite.name, "copy.db")
    with connect("copy.db") as connection:
        (progress,) = connection.execute("SELECT progress FROM experiments WHERE eid = ?", [second]).fetchone()
    assert json.loads(progress)["trails"] == {"Train": [1, 2]}
    assert sqlite.json("results", "classify", "trec")[0]["metrics"]["acc"] == {"avg": 0.8, "std": None}
    sqlite.reporter().done()
    assert [each.task for each in sqlite.experiments()] == ["classify", "classify", "t"]
