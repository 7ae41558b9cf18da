"""A run is the history of its attempts, and only one that trains changes what the run is."""

import importlib.metadata
import json
import os
import shutil
import signal
import sqlite3
import sys
from contextlib import closing, suppress
from pathlib import Path

import pytest

from reporting import Reporter, read_run
from support import ROOT, cli, run, script

KILLED = """
    import os, sys, reporting
    reporter = reporting.Reporter(name="a", resume=True, params={"lr": 9})
    reporter.step({"loss": 1.0}, 11, sys.argv[1])
    os.kill(os.getpid(), 9)
"""


def train(ticks, error=None, hooks=(), **params):
    options = {"xpctl": {"db": "x.db"}} if hooks else None
    with suppress(MemoryError), Reporter(hooks, options=options, name="a", resume=True, params=params) as reporter:
        for tick in ticks:
            reporter.step({"loss": 1 / tick}, tick)
        if error:
            raise MemoryError(error)


def facts(attempt):
    return attempt.number, attempt.status, attempt.trained, attempt.ticks, attempt.config


def test_each_start_is_an_attempt_that_nothing_later_changes():
    train([1, 2, 3], "full", lr=1)
    assert run([*script(KILLED), "Train"]).returncode == -signal.SIGKILL
    before = [vars(each) | {"_last_seq": None} for each in read_run("runs/a").attempts()]
    train([12, 13], lr=3)
    first, second, third = attempts = read_run("runs/a").attempts()
    assert list(map(facts, attempts)) == [
        (1, "failed", True, (1, 3), {"lr": 1}),
        (2, "crashed", True, (11, 11), {"lr": 9}),
        (3, "finished", True, (12, 13), {"lr": 3}),
    ]
    assert [{key: getattr(each, key) for key in before[0] if key[0] != "_"} for each in attempts[:2]] == [
        {key: value for key, value in each.items() if key[0] != "_"} for each in before
    ]
    assert [(each.first_seq, each.last_seq) for each in attempts] == [(1, 3), (4, 4), (5, 6)]
    assert (first.error["message"], first.error["rank"], second.error, third.error) == ("full", 0, None, None)
    assert second.argv == ["job.py", "Train"] and {each.host for each in attempts} == {os.uname().nodename}
    times = [moment for each in attempts for moment in (each.started, each.ended)]
    assert times == sorted(times)
    assert first.packages["pytest"] == importlib.metadata.version("pytest")
    assert (read_run("runs/a").info["config"], "error" in read_run("runs/a").info) == ({"lr": 3}, False)


@pytest.mark.parametrize("error", [None, "full"])
@pytest.mark.parametrize("later", ["finished", "failed", "interrupted", "crashed"])
def test_an_attempt_that_does_not_train_leaves_the_run_alone(error, later):
    train([1, 2], error, lr=1)
    keys = ("status", "ended", "config", "sha1", "argv", "error")
    trained = {key: read_run("runs/a").info.get(key) for key in keys}
    if later == "crashed":
        run([*script(KILLED), "Test"])
    else:
        reporter = Reporter(name="a", resume=True, params={"lr": 9})
        reporter.step({"acc": 0.5}, 1, "Test")
        reporter.extra_step({"probe": 1.0})
        reporter.note(seen=True)
        reporter.update_params({"lr": 9, "beam": 4})
        assert read_run("runs/a").status == "running"
        reporter.done(later, error=OSError("no test set"))
    for _ in range(2):
        stored = read_run("runs/a")
        assert ({key: stored.info.get(key) for key in keys}, stored.status) == (trained, trained["status"])
        attempt = stored.attempts()[1]
        assert (attempt.status, attempt.trained, attempt.ticks, attempt.config["lr"]) == (later, False, None, 9)
        assert (attempt.error and attempt.error["message"]) == ("no test set" if later == "failed" else None)
        Reporter(name="a", resume=True).done()


def test_hooks_get_the_config_and_status_of_the_attempt_that_trained():
    def stored():
        with closing(sqlite3.connect("x.db")) as db:
            ((status, config),) = db.execute("select status, config from experiments")
        return status, json.loads(config)["lr"]

    train([1], "full", ["xpctl"], lr=1, dataset="d")
    train([], None, ["xpctl"], lr=2, dataset="d")
    assert stored() == ("failed", 1)
    train([2], None, ["xpctl"], lr=3, dataset="d")
    assert stored() == ("finished", 3)


def test_a_run_that_only_evaluates_is_that_of_its_latest_result():
    Reporter(name="a").done(error=OSError())
    with Reporter(name="a", resume=True) as reporter:
        reporter.note(cause="a typo")
    assert read_run("runs/a").status == "failed"
    with Reporter(name="a", resume=True) as reporter:
        reporter.step({"acc": 0.5}, 1, "Test")
    assert read_run("runs/a").status == "finished"


@pytest.mark.parametrize("fixture", ["run-format-1", "run-format-1-media", "run-format-2"])
def test_a_released_run_has_the_attempts_that_its_journal_shows(fixture):
    name = json.loads((ROOT / "tests/fixtures" / fixture / "run.json").read_text())["name"]
    folder = shutil.copytree(ROOT / "tests/fixtures" / fixture, f"runs/{name}")
    stored = read_run(folder)
    last = (attempts := stored.attempts())[-1]
    assert (last.status, last.config, last.ended) == (stored.status, stored.info["config"], stored.info["ended"])
    assert (attempts[0].first_seq, last.git_diff, last.packages, last.output) == (1, None, {}, None)
    Reporter(name=name, resume=True).done("failed")
    *earlier, new = read_run(folder).attempts()
    assert (list(map(facts, earlier)), new.number) == (list(map(facts, attempts)), len(attempts) + 1)


@pytest.mark.parametrize(
    ("fixture", "name", "has_configs"), [("run-resumed-1", "b", False), ("run-resumed-2", "a", True)]
)
def test_a_released_run_that_failed_was_killed_was_rewound_and_was_scored(fixture, name, has_configs):
    folder = shutil.copytree(ROOT / "tests/fixtures" / fixture, f"runs/{name}")
    expected = [
        (n, "unknown", True, ticks, {"lr": n} if has_configs else {})
        for n, ticks in [(1, (1, 2)), (2, (3, 4)), (3, (4, 5))]
    ]
    expected.append((4, "finished", False, None, {"lr": 4}))
    assert list(map(facts, read_run(folder).attempts())) == expected
    with Reporter(name=name, resume=True, params={"lr": 5}) as reporter:
        reporter.step({"loss": 0.1}, 6)
    assert list(map(facts, read_run(folder).attempts())) == [*expected, (5, "finished", True, (6, 6), {"lr": 5})]


def test_attempts_whose_files_are_lost_are_found_in_the_journal():
    train([1, 2], "full", lr=1)
    train([3], lr=2)
    shutil.rmtree("runs/a/attempts")
    assert list(map(facts, read_run("runs/a").attempts())) == [
        (1, "unknown", True, (1, 2), {"lr": 1}),
        (2, "finished", True, (3, 3), {"lr": 2}),
    ]


@pytest.fixture
def checkout():
    Path("train.py").write_text("lr = 1\n")
    for command in ("init -q", "add train.py", "-c user.name=t -c user.email=t@example.com commit -qm x"):
        assert run(["git", *command.split()]).returncode == 0


def test_the_diff_has_tracked_files_only_and_no_secret(checkout):
    train([1])
    Path("train.py").write_text('lr = 2\npassword = "swordfish"\napi_key: hunter2x\nsecret = None\n')
    Path("private.txt").write_text("untracked")
    train([2])
    Path("train.py").write_text(("x" * 99 + "\n") * 20_000)
    train([3], "None")
    clean, changed, huge = (each.git_diff for each in read_run("runs/a").attempts())
    assert clean == "" and "-lr = 1\n+lr = 2\n" in changed
    assert not any(word in changed for word in ("swordfish", "hunter2x", "untracked"))
    assert read_run("runs/a").attempts()[-1].error["message"] == "None"
    assert cli("show", "a").stdout.count("uncommitted changes") == 2
    assert len(huge) < 2**20 + 100 and huge.endswith("is left out]\n")


def test_without_git_the_run_goes_on_and_says_so(checkout):
    result = run([sys.executable, "-c", "import reporting; reporting.Reporter(name='a')"], env={"PATH": "/nowhere"})
    (attempt,) = read_run("runs/a").attempts()
    assert (attempt.status, attempt.git_diff, len(attempt.git_commit)) == ("finished", None, 40)
    assert "lacks the uncommitted changes" in result.stderr
