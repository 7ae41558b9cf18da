"""The commands that change a database."""

import json
import os
import pty
import sys
from pathlib import Path

import pytest

from support import mead_file, run

LINE = '{"tick_type": "EPOCH", "tick": 0, "phase": "Test", "acc": 0.5}\n'


def test_putresult_stores_meads_files_and_model(place):
    config, log = mead_file("trec-config.json"), mead_file("reporting-8290.log")
    Path("model.pt").write_text("weights")
    eid = place.xpctl("putresult", "classify", config, log, "--user", "u", "--cbase", "model").stdout.strip()
    (stored,) = place.experiments()
    assert (stored.label, stored.username, stored.dataset) == ("classify-pytorch-default", "u", "trec")
    assert Path(stored.checkpoint).is_file()
    events = [{"tick_type": kind, "tick": tick, "phase": phase, **it} for phase, kind, tick, it in place.events_of(eid)]
    assert events == [json.loads(line) for line in log.read_text().splitlines()]
    assert stored.sha1 == place.add(config=config).sha1


def test_putresult_takes_files_as_people_have_them(place):
    Path("c.yml").write_bytes("dataset: sst\r\nlr: 1e-3\r\n".encode("utf-16"))
    Path("sets.json").write_text('[{"label": "sst:20240101"}, {"label": "sst:20250101"}, {"label": "sst2"},]')
    Path("log").write_text(
        "loading data\n"
        "{'tick_type': 'STEP', 'tick': 5, 'phase': 'train', 'loss': nan}\n"
        '{"tick_type": "STEP", "tick": 9, "phase": "Train", "loss": 0.5, "file": "\\udc80"}\n'
        '{"tick_type": "NOTE", "tick": 0, "phase": "Run", "parameters": 3}\n' + LINE
    )
    eid = place.xpctl("putresult", "t", "c.yml", "log", "sets.json", "--label", "../1").stdout.strip()
    (stored,) = place.experiments()
    assert (stored.config, stored.notes) == ({"dataset": "sst:20250101", "lr": 0.001}, {"parameters": 3})
    assert [(phase, tick) for phase, _, tick, _ in place.events_of(eid)] == [("Train", 9), ("Test", 0)]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (["none.json", "log"], "Cannot read the config"),
        (["c.json", "none"], "Cannot read the log"),
        (["c.json", "empty"], "holds no records"),
        (["c.json", "log", "c.json"], "not an index of datasets"),
        (["c.json", "log", "sets.json"], "no dataset 'd'"),
    ],
)
def test_putresult_stores_nothing_from_bad_input(sqlite, files, message):
    for name, text in {"c.json": '{"dataset": "d"}', "log": LINE, "empty": "", "sets.json": "[]"}.items():
        Path(name).write_text(text)
    assert message in sqlite.xpctl("putresult", "t", *files, status=1).stderr
    assert sqlite.experiments() == []


@pytest.mark.parametrize("kinds", [("sqlite", "mongo"), ("mongo", "sqlite")], ids="-to-".join)
def test_copy_moves_a_laptop_to_the_team_and_can_be_repeated(request, kinds, xpctl):
    def whole(place):
        fields = ["sha1", "dataset", "username", "hostname", "date", "status", "git_commit", "run_dir", "version"]
        return place.shown("t", eid, *fields, "config", "notes"), place.stored(reporter).goals, place.events(reporter)

    laptop, team = map(request.getfixturevalue, kinds)
    with laptop.reporter(name="r", goals={"a.b": "min"}) as reporter:
        reporter.note(n=2**70)
        reporter.step({"a.b": 1, "text": "x"}, 1, "Valid")
    eid = reporter.run.id
    laptop.add({"acc": 1}, task="other")
    assert "Copied 1 experiment " in xpctl("copy", laptop.name, team.name, "--task", "t").stdout
    assert whole(team) == whole(laptop)
    assert [each.label for each in team.experiments()] == [laptop.stored(reporter).label]
    assert "0 brought up to date, 1 already there" in xpctl("copy", laptop.name, team.name).stdout

    team.xpctl("updatelabel", "t", eid, "the team's")
    with laptop.reporter(name="r", resume=True) as reporter:
        reporter.step({"a.b": 2}, 2, "Valid")
    assert "2 already there" in xpctl("copy", team.name, laptop.name).stdout
    assert "1 brought up to date" in xpctl("copy", laptop.name, team.name).stdout
    assert (whole(team), team.stored(reporter).label) == (whole(laptop), "the team's")
    assert team.events(reporter) == [("Valid", "EPOCH", 1, {"a.b": 1, "text": "x"}), ("Valid", "EPOCH", 2, {"a.b": 2})]


def test_a_copy_of_a_copy_has_all_that_a_resume_needs(sqlite, mongo, xpctl):
    with sqlite.reporter({"db": "first.db", "label": "mine"}) as reporter:
        reporter.step({"loss": 0.5}, 1)
        reporter.step({"path": "m.onnx"}, 0, "Export")  # which counts as read, and is no event
    xpctl("copy", "first.db", mongo.name)
    xpctl("copy", mongo.name, sqlite.name)
    assert sqlite.experiments() == type(sqlite)("first.db").experiments()


def test_a_task_goes_with_its_last_experiment(place):
    place.add(task="other")
    place.xpctl("delete", "t", place.add().eid)
    assert "no task 't'" in place.xpctl("lbsummary", "--task", "t", status=1).stderr


def test_delete_takes_one_experiment_with_its_events(place):
    other, doomed = place.add({"x": 0}), place.add({"x": 1}, {"x": 2})
    place.xpctl("delete", "t", doomed.eid)
    assert place.experiments() == [other]
    assert place.events_of(place.add().eid) == []


@pytest.mark.parametrize(("answer", "left"), [("y", 0), ("", 1)])
def test_delete_asks_on_a_terminal(sqlite, answer, left):
    eid = sqlite.add().eid
    keyboard, terminal = pty.openpty()
    try:
        os.write(keyboard, f"{answer}\n".encode())
        done = run([Path(sys.executable).with_name("xpctl"), "--db", sqlite.name, "delete", "t", eid], stdin=terminal)
    finally:
        os.close(keyboard)
        os.close(terminal)
    assert f"Delete {eid} ('l' on d, by u)?" in done.stderr
    assert (done.returncode, len(sqlite.experiments())) == (left, left)
