"""The commands that change a database."""

import json
import os
import pty
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from reporting._values.config import config_sha1
from reporting.experiments.store import ExperimentFilter
from support import mead_file, run

LINE = '{"tick_type": "EPOCH", "tick": 0, "phase": "Test", "acc": 0.5}\n'


def test_putresult_stores_meads_files_and_model(place):
    config, log = mead_file("trec-config.json"), mead_file("reporting-8290.log")
    Path("model.pt").write_text("weights")
    eid = place.xpctl("putresult", "classify", config, log, "--user", "u", "--cbase", "model").stdout.strip()
    stored = place.store.get("classify", eid)
    assert (stored.label, stored.username, stored.dataset) == ("classify-pytorch-default", "u", "trec")
    assert (stored.sha1, Path(stored.checkpoint).is_file()) == (config_sha1(json.loads(config.read_text())), True)
    events = [
        {"tick_type": e.tick_type, "tick": e.tick, "phase": e.phase, **e.metrics}
        for e in place.store.events("classify", eid)
    ]
    assert events == [json.loads(line) for line in log.read_text().splitlines()]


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
    stored = place.store.get("t", eid)
    assert (stored.config, stored.notes) == ({"dataset": "sst:20250101", "lr": 0.001}, {"parameters": 3})
    assert [(event.phase, event.tick) for event in place.store.events("t", eid)] == [("Train", 9), ("Test", 0)]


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
    assert sqlite.store.tasks() == []


def test_copy_moves_a_laptop_to_the_team_and_can_be_repeated(sqlite, mongo, xpctl):
    def whole(place, eid):
        return replace(place.store.get("t", eid), events=place.store.events("t", eid))

    with sqlite.reporter(name="r") as reporter:
        reporter.note(n=2**70)
        reporter.step({"a.b": 1, "text": "x"}, 1, "Valid")
    eid = reporter.run.id
    sqlite.add({"acc": 1}, task="other")
    assert "Copied 1 experiment " in xpctl("copy", sqlite.name, mongo.name, "--task", "t").stdout
    assert (whole(mongo, eid), mongo.store.tasks()) == (whole(sqlite, eid), ["t"])
    assert "0 brought up to date, 1 already there" in xpctl("copy", sqlite.name, mongo.name).stdout

    mongo.xpctl("updatelabel", "t", eid, "the team's")
    with sqlite.reporter(name="r", resume=True) as reporter:
        reporter.step({"a.b": 2}, 2, "Valid")
    assert "2 already there" in xpctl("copy", mongo.name, sqlite.name).stdout
    assert "1 brought up to date" in xpctl("copy", sqlite.name, mongo.name).stdout
    assert whole(mongo, eid) == replace(whole(sqlite, eid), label="the team's")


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
    assert (done.returncode, len(sqlite.store.find("t", ExperimentFilter()))) == (left, left)
