"""Every built-in hook passes the check that plugin authors are given, and the check finds a faulty hook."""

from contextlib import contextmanager

import pytest

from reporting import Reporter
from reporting.testing import RecordingHook, check_hook
from support import needs, trackers
from support.watching import watch_hook


@contextmanager
def no_edits(monkeypatch, name):
    """Built-in hooks share their records, notes and rewinds, so none may change them."""
    given = []
    for hook in {name, "log"}:
        methods = ["steps", "note", "alert", "system", "rewind"]
        watch_hook(monkeypatch, hook, methods, lambda argument: given.append((argument, repr(argument))))
    yield
    assert given and all(repr(argument) == as_given for argument, as_given in given)


@pytest.mark.parametrize(
    ("name", "modules", "read"),
    [
        ("log", [], trackers.log_losses),
        ("csv", [], trackers.csv_losses),
        ("console", [], None),
        ("xpctl", [], None),
        ("tensorboard", ["tensorboard"], trackers.tensorboard_losses),
        ("mlflow", ["mlflow"], trackers.mlflow_losses),
        ("wandb", ["wandb"], trackers.wandb_losses),
    ],
)
def test_built_in_hook(name, modules, read, monkeypatch):
    needs(*modules)
    options = {"replace_on_rewind": True, "own_process": False} if name == "mlflow" else {}
    can_delete = name != "wandb"
    with no_edits(monkeypatch, name):
        check_hook(name, options, read, read_media=trackers.SAMPLE_TICKS.get(name), rewinds=can_delete)


def test_visdom(visdom, monkeypatch):
    visdom.start()
    with no_edits(monkeypatch, "visdom"):
        check_hook("visdom", {"server": visdom.url}, lambda run: visdom.curves()["(Train - STEP) loss"][run.name])


def test_a_hook_that_chokes_on_text_fails():
    class Rounds:
        def step(self, metrics):
            return [round(value) for value in metrics.values()]

    with pytest.raises(AssertionError, match="odd-values-and-names: the hook raised"):
        check_hook(Rounds)


def test_a_hook_that_stores_repeats_fails():
    stored = {}

    class Appends:
        def __init__(self, run):
            self.points = stored.setdefault(run.name, [])

        def step(self, metrics, tick):
            self.points += [(tick, metrics["loss"])] if "loss" in metrics else []

    with pytest.raises(AssertionError, match="repeats: the hook should hold"):
        check_hook(Appends, read=lambda run: stored[run.name])


def test_a_hook_that_keeps_superseded_media_fails():
    stored = {}

    class Keeps:
        def __init__(self, run):
            self.ticks = stored.setdefault(run.name, {})

        def step(self, metrics, tick, media):
            self.ticks.update({tick: None} if "sample" in media else {})

        def rewind(self, rewind):
            pass

    with pytest.raises(AssertionError, match=r"media: the hook should hold .* it has \[1, 2, 3, 4, 5\]"):
        check_hook(Keeps, read_media=lambda run: stored[run.name])


def test_the_recording_hook_keeps_everything():
    hook = RecordingHook()
    with Reporter([hook]) as reporter:
        reporter.step({"a": 1})
        reporter.note(b=2)
        reporter.rewind(0)
    assert [(record.metrics, record.tick, record.seq) for record in hook.records] == [({"a": 1}, 1, 1)]
    assert (hook.notes, hook.statuses) == ([{"b": 2}], ["finished"])
    assert [(rewind.first, rewind.last, rewind.tick) for rewind in hook.rewinds] == [(1, 1, 0)]
