"""A run's folder is deleted, moved or copied, while the run lives or afterwards."""

import math
import os
import shutil
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing
from pathlib import Path

import pytest

import reporting
from reporting import Reporter, ReportingError, read_run
from support import cli, eventually, json_lines, needs, script, trackers


@pytest.fixture
def beat_every(monkeypatch):
    """Sets the seconds between heartbeats, as those of each timed wait for an Event on another thread."""
    pace, wait = [math.inf], threading.Event.wait

    def paced(event, timeout=None):
        if not (timeout and threading.current_thread().daemon):
            return wait(event, timeout)
        began = time.monotonic()
        while not wait(event, 0.01) and time.monotonic() < began + pace[-1]:
            pass
        return event.is_set()

    monkeypatch.setattr(threading.Event, "wait", paced)
    return pace.append


def steps(reporter, ticks, scale=4):
    for tick in ticks:
        reporter.step({"loss": tick / scale}, tick)


def curve(ticks, scale=4):
    return [(tick, tick / scale) for tick in ticks]


def stored(path):
    return [(record.tick, record.metrics["loss"]) for record in read_run(path).records()]


@pytest.mark.parametrize("victim", ["out", "out/runs/a", "journal.jsonl", "run.json", "writer.lock", "reporting.log"])
def test_what_is_deleted_under_a_live_run_is_written_anew(victim, beat_every):
    beat_every(math.inf)  # so that it does not race the deletion
    reporter = Reporter(["csv"], base_dir="out", name="a", timeout=120)
    steps(reporter, [1, 2])
    assert reporter.flush()
    shutil.rmtree(victim) if victim.startswith("out") else os.unlink(f"out/runs/a/{victim}")
    steps(reporter, [3])
    assert reporter.done()
    run = read_run("out/runs/a")
    assert (run.status, run.damage) == ("finished", [])
    assert stored(run.dir) == trackers.log_losses(run) == trackers.csv_losses(run) == curve([1, 2, 3])


@pytest.mark.parametrize("heartbeat", [0.01, math.inf])
def test_a_deleted_folder_stays_deleted_if_its_writer_reports_no_more(heartbeat, beat_every):
    beat_every(math.inf)  # so that none meets half a folder
    with Reporter(["csv"], base_dir="out", name="a") as reporter:
        steps(reporter, [1, 2])
        assert reporter.flush() and reporter.run.attempt.packages  # nothing is still being written
        os.utime("out/runs/a/journal.jsonl", (0, time.time() + 60))  # as if in the same tick of the disk's clock
        shutil.rmtree("out")
        beat_every(heartbeat)
        time.sleep(0.1)
    assert not os.listdir()


def test_a_deleted_journal_is_back_before_the_run_ends_also_for_its_follower(beat_every, caplog):
    beat_every(0.05)
    script("def step(metrics, tick): print(tick, flush=True)", "reporting_p.py")
    command = [sys.executable, "-m", "reporting", "replay", "runs/a", "--follow", "--reporting", "p"]
    with Reporter(name="a") as reporter:
        steps(reporter, [1])
        follower = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        assert follower.stdout.readline() == "1\n"
        os.unlink("runs/a/journal.jsonl")
        eventually(lambda: "is recreated" in caplog.text)
        steps(reporter, [2])
        assert (stored("runs/a"), follower.stdout.readline()) == (curve([1, 2]), "2\n")
    assert (follower.communicate()[0], follower.returncode) == ("", 0)


def test_a_folder_that_another_job_has_taken_is_left_to_it_and_the_loss_is_told(caplog, beat_every):
    beat_every(math.inf)
    first = Reporter(name="a")
    steps(first, [1, 2])
    assert first.flush()
    shutil.rmtree("runs/a")
    with Reporter(name="a") as second:
        steps(second, [7])
    steps(first, [3])
    assert not first.done("failed")
    run = read_run("runs/a")
    assert (run.info["id"], run.status, stored(run.dir)) == (second.run.id, "finished", curve([7]))
    assert "another job has taken the folder" in caplog.text and "3 of this run's records" in caplog.text


@pytest.mark.skipif(not os.path.exists("/proc/self/fd"), reason="only Linux tells where an open file has gone")
def test_a_live_run_follows_its_folder(beat_every):
    beat_every(0.05)
    with Reporter(["csv", "tensorboard"], name="a", timeout=120) as reporter:
        steps(reporter, [1, 2, 3])
        assert reporter.flush()
        os.rename("runs/a", "runs/b")
        eventually(lambda: reporter.run.dir.name == "b")
        reporter.rewind(2)
        reporter.step({"loss": 0.75, "late": 1})
        assert reporter.done()
    run = read_run("runs/b")
    assert (os.listdir("runs"), run.status) == (["b"], "finished")
    assert stored(run.dir) == trackers.csv_losses(run) == trackers.tensorboard_losses(run) == curve([1, 2, 3])


def train(base_dir, name, ticks, scale=4, checkpoint=None):
    options = {"xpctl": {"db": "x.db"}, "log": {"file": "all.log"}}
    hooks = ["xpctl", "csv", "tensorboard"]
    with Reporter(
        hooks, options=options, config={"dataset": "d"}, base_dir=base_dir, name=name, resume=True
    ) as reporter:
        if checkpoint is not None:
            reporter.rewind(checkpoint)
        steps(reporter, ticks, scale)
    return reporter.run


def experiments():
    with closing(sqlite3.connect("x.db")) as db:
        return dict(db.execute("select eid, seq || ' ' || status from experiments"))


@pytest.mark.parametrize("copy", [shutil.copy2, os.link])
@pytest.mark.parametrize(("base_dir", "name"), [(".", "b"), ("elsewhere", "a")])
def test_a_copy_goes_on_as_a_run_of_its_own(base_dir, name, copy):
    original = train(".", "a", [1, 2, 3])
    files = {path: path.read_bytes() for path in original.dir.rglob("*") if path.is_file()}
    shutil.copytree("runs/a", f"{base_dir}/runs/{name}", copy_function=copy)
    variant = train(base_dir, name, [2], scale=2, checkpoint=1)
    assert train(base_dir, name, []).id == variant.id != original.id
    assert {path: path.read_bytes() for path in files} == files
    assert experiments() == {original.id: "3 finished", variant.id: "4 finished"}
    assert [line["loss"] for line in json_lines("all.log")] == [0.25, 0.5, 0.75, 0.25, 1.0]
    assert trackers.csv_losses(variant) == trackers.tensorboard_losses(variant) == [(1, 0.25), (2, 1.0)]


def test_a_copy_leaves_its_originals_file_outside_the_folder_alone():
    options = {"csv": {"file": "table.csv"}}
    with Reporter(["csv"], options=options, name="a") as reporter:
        steps(reporter, [1, 2])
    shutil.copytree("runs/a", "runs/b")
    with pytest.raises(ReportingError, match="something other than this run"):
        Reporter(["csv"], options=options, name="b", resume=True)
    assert len(trackers.csv_rows("table.csv")) == 2


@pytest.mark.parametrize(("base_dir", "name", "move"), [(".", "b", os.renames), ("far", "a", shutil.copytree)])
def test_a_moved_run_is_the_same_run(base_dir, name, move):
    original = train(".", "a", [1])
    move("runs/a", f"{base_dir}/runs/{name}")
    shutil.rmtree("runs/a", ignore_errors=True)
    assert train(base_dir, name, [2]).id == original.id
    assert experiments() == {original.id: "2 finished"}


def test_replaying_an_old_copy_does_not_set_the_original_back():
    with Reporter(["xpctl"], options={"xpctl": {"db": "x.db"}}, config={"dataset": "d"}, name="a") as reporter:
        steps(reporter, [1])
        shutil.copytree("runs/a", "backup/runs/a")
        steps(reporter, [2])
    assert cli("replay", "backup/runs/a", "--again", "--xpctl:db", "x.db").returncode == 0
    assert experiments()[reporter.run.id] == "2 finished"


def test_rm_takes_a_summary_writers_event_files_and_leaves_torchs():
    needs("tensorboard")
    with reporting.SummaryWriter("logs") as summaries:
        summaries.add_scalars("loss", {"a": 1.0, "b": 2.0}, 1)
    Path("logs", torchs := f"events.out.tfevents.{int(time.time())}.node.123456.0").touch()
    assert (cli("rm", "logs", "-y").returncode, os.listdir("logs")) == (0, [torchs])


def test_a_cell_that_is_run_again_takes_over_its_run():
    first = Reporter(name="a", resume=True)
    steps(first, [1])
    with pytest.raises(ReportingError, match=r"this very process.*done\(\)"):
        Reporter(name="a")
    with Reporter(name="a", resume=True) as second:
        steps(second, [2])
        steps(first, [9])
    assert stored("runs/a") == trackers.log_losses(second.run) == curve([1, 2])
    assert (second.run.id, read_run(Path("runs/a")).status) == (first.run.id, "finished")
