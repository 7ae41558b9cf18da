"""A disk that takes nothing: a limit on file size stands for a full one, since it needs no mount."""

import errno
import json
import os
import tempfile

import pytest

from reporting import Reporter, read_run
from support import eventually, json_lines, run, script
from support.permissions import OBEY_PERMISSIONS

PRELUDE = """
        import json, logging, os, resource, time, reporting, reporting.testing
        def room(size=resource.RLIM_INFINITY):
            resource.setrlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))
        def steps(first, last, length=100):
            for tick in range(first, last + 1):
                reporter.step({"loss": tick / 4, "text": "x" * length}, tick)
        def finish():
            print(json.dumps([reporter.done(), [record.tick for record in hook.records], hook.statuses]))
        hook = reporting.testing.RecordingHook()
"""


def job(code):
    result = run(script(PRELUDE + code))
    assert result.returncode == 0, result.stderr
    assert result.stderr.count("Training goes on and hooks are fed from memory") == 1
    return json.loads(result.stdout), result.stderr


def ticks(folder="runs/a"):
    return [record.tick for record in read_run(folder).records()]


def test_full_midway_the_loss_is_counted_and_the_rest_stays_readable():
    outcome, said = job("""
        reporter = reporting.Reporter([hook], name="a", timeout=2)
        room(20_000)
        steps(1, 500)
        finish()
    """)
    assert outcome == [False, list(range(1, 501)), ["finished"]]
    written = len(ticks())
    assert 50 < written < 500 and ticks() == list(range(1, written + 1))
    assert f"{500 - written} of this run's records could not be written" in said
    assert f"log missed {500 - len(json_lines('runs/a/reporting.log'))} records" in said
    assert json_lines("runs/a/journal.jsonl")


def test_when_there_is_room_again_nothing_is_lost():
    outcome, said = job("""
        reporter = reporting.Reporter([hook], name="a")
        room(20_000)
        steps(1, 500)
        reporter.rewind(450)
        time.sleep(0.5)
        room()
        steps(451, 600)
        reporter.flush()
        hook.records = [record for record in hook.records if not 450 < record.seq <= 500]
        finish()
    """)
    expected = list(range(1, 601))
    assert outcome == [True, expected, ["finished"]]
    assert ticks() == [line["tick"] for line in json_lines("runs/a/reporting.log")] == expected
    assert "lost to it" not in said


def test_full_from_the_start_and_beyond_the_buffer():
    outcome, said = job("""
        room(0)
        reporter = reporting.Reporter([hook], name="a", timeout=2)
        steps(1, 1000, 20_000)
        finish()
    """)
    arrived, seen, _ = outcome
    assert not arrived and seen[-1] == 1000 and seen == sorted(set(seen))
    assert "1,000 of this run's records could not be written" in said
    assert "outgrew memory" in said


@pytest.mark.parametrize("resumed", [False, True])
def test_read_only(resumed):
    with tempfile.TemporaryDirectory() as folder:
        outcome, said = job(f"""
        if {resumed}:
            with reporting.Reporter(base_dir={folder!r}, name="a") as reporter:
                steps(1, 2)
        os.system("chmod -R a+rX-w {folder}")
        os.chdir({folder!r})
        {OBEY_PERMISSIONS}
        reporter = reporting.Reporter([hook], name="a", resume=True, timeout=1)
        reporter.step({{}})
        finish()
    """)
        assert outcome == [False, [1, 2, 3] if resumed else [1], ["finished"]]
        assert "1 of this run's records could not be written" in said
        assert ticks(f"{folder}/runs/a") == [1, 2] if resumed else not os.listdir(folder)
        assert "(Permission denied)" in said and "Get permission" in said and "Free some" not in said


def test_a_folder_that_could_not_be_made_is_made_when_the_disk_allows():
    outcome, said = job("""
        def refuse(*_):
            raise OSError(28, "No space left on device")
        make, os.mkdir = os.mkdir, refuse
        reporter = reporting.Reporter([hook], name="a")
        steps(1, 2)
        os.mkdir = make
        steps(3, 4)
        finish()
    """)
    assert outcome == [True, [1, 2, 3, 4], ["finished"]] and "Free some space" in said
    assert (ticks(), read_run("runs/a").status) == ([1, 2, 3, 4], "finished")


@pytest.mark.parametrize("recovers", [True, False])
def test_a_sync_that_fails_is_a_write_that_fails(monkeypatch, caplog, recovers):
    def refuse(_):
        raise OSError(errno.EDQUOT, "Disk quota exceeded")

    reporter = Reporter(name="a")
    with monkeypatch.context() as over_quota:
        over_quota.setattr(os, "fdatasync", refuse, raising=False)
        reporter.step({"loss": 1.0})
        eventually(lambda: "Free some of your quota" in caplog.text)
        assert not reporter.flush()
        assert recovers or not reporter.done()
    assert (reporter.done(), ticks()) == (recovers, [1])


def test_an_orderly_end_needs_no_new_space(monkeypatch, caplog):
    def refuse(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    with Reporter(name="a"):
        monkeypatch.setattr(os, "replace", refuse)
    run = read_run("runs/a")
    assert (run.status, run.damage, caplog.messages) == ("finished", [], [])
