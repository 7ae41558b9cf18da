"""`reporting diff`."""

import json
from pathlib import Path

import pytest

from reporting import Reporter, attach
from support import cli, run


@pytest.fixture(autouse=True)
def checkout():
    Path("model.py").write_text("width = 1\n")
    for words in ("init -q", "add model.py", "-c user.name=a -c user.email=a@example.org commit -qm first"):
        assert run(["git", *words.split()]).returncode == 0


def train(name, losses, first=1, status="finished", **params):
    reporter = Reporter(name=name, params=params, resume=True)
    for tick, loss in enumerate(losses, first):
        reporter.step({"loss": loss, "step_time": len(name) + tick, "lr": 0.1}, tick)
    reporter.done(status)


def test_two_runs(monkeypatch):
    train("a", [4, 3, 2, 1], lr=0.1, depth=2, rank="1", api_key="hush-1")
    Path("model.py").write_text("width = 2  # \x1b[2J\n")
    Path("site/extra-1.0.dist-info").mkdir(parents=True)
    Path("site/extra-1.0.dist-info/METADATA").write_text("Name: extra\nVersion: 1.0\n")
    monkeypatch.syspath_prepend("site")
    monkeypatch.setattr("sys.argv", ["train.py", "--fast"])
    train("other", [4, 3 + 1e-9, 2.5], lr=0.2, depth=2, rank=1, api_key="hush-2", new=True)

    found = json.loads(cli("diff", "a", "other", "--format", "json").stdout)
    assert found["settings"].pop("api_key")["a"].startswith("***")
    assert found["settings"] == {"lr": {"a": 0.1, "b": 0.2}, "rank": {"a": "1", "b": 1}, "new": {"b": True}}
    assert found["packages"] == {"extra": {"b": "1.0"}} and list(found["process"]) == ["command"]
    assert "+width = 2" in found["changes"]["model.py"]["b"]
    assert found["parting"] == {"phase": "Train", "tick_type": "STEP", "tick": 3, "metric": "loss", "a": 2, "b": 2.5}
    shown = cli("diff", "a", "other").stdout
    assert "part at step 3, after 2 equal points" in shown and "train.py --fast" in shown and '"1"' in shown
    assert "+width = 2" in shown and "\x1b" not in shown and "hush" not in shown


def test_equal_runs_and_mistakes():
    for name in "ab":
        train(name, [1, float("nan")])
    shown = cli("diff", "a", "b").stdout
    assert "the same at all 2 shared points" in shown and "The same: settings, commit" in shown
    assert "has one attempt" in cli("diff", "a").stderr and "are one run" in cli("diff", "a", "runs/a").stderr
    assert "There is no run 'c'" in cli("diff", "a", "c").stderr


def test_the_attempts_of_one_run():
    train("a", [4, 3, 2], status="interrupted", lr=0.1)
    train("a", [3, 2, 1], first=2, status="interrupted", lr=0.1)
    train("a", [2, 1.5], first=3, lr=0.2)
    same, changed = json.loads(cli("diff", "a", "--format", "json").stdout)
    assert (same["settings"], same["parting"], same["compared"]) == ({}, None, 2)
    assert (changed["b"], changed["settings"], changed["parting"]["tick"]) == (
        "attempt 3",
        {"lr": {"a": 0.1, "b": 0.2}},
        4,
    )
    assert "From attempt 2 to attempt 3" in cli("diff", "a").stdout


def test_redone_steps_are_compared_also_where_the_rewind_keeps_a_late_score():
    train("a", [4, 3, 2], status="interrupted")
    with attach("a") as other:
        other.step({"bleu": 1.0}, 1, "Valid", "STEP")
    train("a", [3, 2.5], first=2)
    (found,) = json.loads(cli("diff", "a", "--format", "json").stdout)
    assert found["parting"]["tick"] == 3
