import math
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from reporting import ReportingError
from reporting._os import mounts
from reporting.experiments.locate import open_named
from reporting.experiments.store import ExperimentFilter
from support import ROOT, eventually, script


def connect(path):
    return closing(sqlite3.connect(path, isolation_level=None))


def journal_mode(path):
    with connect(path) as connection:
        return connection.execute("PRAGMA journal_mode").fetchone()[0]


@pytest.mark.parametrize("kind", ["ext4", "nfs4"])
def test_sixteen_jobs_start_and_write_at_once(sqlite, kind):
    Path("mounts").write_text(f"disk / {kind} rw 0 0\n")
    job = f"""
        import os, pathlib, sys
        import reporting_xpctl
        from reporting import Reporter
        from reporting._os import mounts
        from reporting.experiments import sqlite
        mounts.MOUNT_TABLE = pathlib.Path("mounts")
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
    found = {
        each.label: [(e.tick, e.metrics) for e in each.events]
        for each in sqlite.store.find("t", ExperimentFilter(), "Valid")
    }
    assert found == {str(job): [(n, {"job": job}) for n in range(20)] for job in range(16)}


def test_the_deepest_mount_decides(monkeypatch, tmp_path):
    Path("mounts").write_text(f"a / ext4 rw 0 0\nb {tmp_path}/my\\040home lustre rw 0 0\n")
    monkeypatch.setattr(mounts, "MOUNT_TABLE", Path("mounts"))
    Path("link").symlink_to(tmp_path / "my home")
    assert [mounts.is_local(tmp_path / name / "x.db") for name in ("my home", "link", "my home2")] == [
        False,
        False,
        True,
    ]


def test_a_file_moved_to_a_network_leaves_wal(sqlite, monkeypatch):
    experiment = sqlite.add({"x": 1})
    sqlite.close()
    with connect(sqlite.name) as connection:
        connection.execute("PRAGMA journal_mode = WAL")
    Path("mounts").write_text("server:/ / nfs rw 0 0\n")
    monkeypatch.setattr(mounts, "MOUNT_TABLE", Path("mounts"))
    with closing(open_named(sqlite.name)) as store:
        assert store.events("t", experiment.eid) == experiment.events
        assert not Path(f"{sqlite.name}-shm").exists()
        assert journal_mode(sqlite.name) == "delete"


def test_a_locked_file_is_an_outage_that_costs_nothing(sqlite, monkeypatch, caplog):
    monkeypatch.setattr("reporting.experiments.sqlite._PATIENCE", 0.05)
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


def test_a_file_of_schema_version_1_opens_whole(sqlite):
    Path(sqlite.name).parent.mkdir()
    with connect(sqlite.name) as connection:
        connection.executescript((ROOT / "tests/fixtures/sqlite-schema-1.sql").read_text())
    first, second = sqlite.store.find("classify", ExperimentFilter())
    whole = sqlite.store.get("classify", first.eid)
    assert (whole.label, whole.username, whole.hostname, whole.status) == ("baseline", "user1", "host1", "finished")
    assert (whole.config, whole.notes) == ({"task": "classify", "dataset": "trec", "lr": 0.01}, {"parameters": 1234})
    assert (whole.goals, whole.checkpoint, whole.seq) == ({"gap": "min"}, "/models/1.zip", 4)
    assert [(e.phase, e.tick_type, e.tick, e.metrics) for e in sqlite.store.events("classify", first.eid)] == [
        ("Train", "EPOCH", 1, {"loss": 0.5, "tokens": 2**70}),
        ("Valid", "EPOCH", 1, {"acc": 0.75, "gap": math.inf}),
        ("Test", "EPOCH", 0, {"acc": 0.8, "best.class": "é"}),
    ]
    assert sqlite.store.get("classify", second.eid).progress["trails"] == {"Train": [1, 2]}
    assert [(e.tick_type, e.tick) for e in sqlite.store.events("classify", second.eid)] == [("STEP", 2)]
    assert sqlite.json("results", "classify", "trec")[0]["metrics"]["acc"] == {"avg": 0.8, "std": None}
    sqlite.reporter().done()
    assert sqlite.store.tasks() == ["classify", "t"]
