"""What adapters share, without a trainer."""

import copy
import pickle
from pathlib import Path

import pytest

from reporting import Reporter, ReportingError, read_run
from reporting.adapters import LazyReporter


def lazy_for(shared=False, **arguments):
    return LazyReporter("Adapter", None, arguments, shared)


def train(lazy, ticks, start=0, **params):
    if not start:
        lazy.next_run()
    lazy.add_params(params)
    reporter = lazy.begin_training(start)
    for tick in range(start + 1, ticks + 1):
        reporter.step({"loss": 1.0}, tick)
    return lazy


def runs():
    found = [read_run(path) for path in sorted(Path("runs").iterdir())]
    return [(run.status, run.info["config"], len(list(run.records()))) for run in found]


def test_the_run_begins_with_training_and_the_users_hyperparameters_win():
    lazy = lazy_for(params={"lr": 1})
    lazy.add_params({"lr": 2, "size": 8})
    assert not Path("runs").exists()
    lazy.open().update_params({"size": 4})
    lazy.add_params({"lr": 2, "size": 8, "depth": 3})
    lazy.end()
    assert runs() == [("finished", {"lr": 1, "size": 4, "depth": 3}, 0)]


def test_each_training_from_scratch_is_a_run_with_its_own_hyperparameters():
    train(train(lazy_for(), 2, lr=1), 3, depth=2).end()
    assert runs() == [("finished", {"lr": 1}, 2), ("finished", {"depth": 2}, 3)]


@pytest.mark.parametrize("is_ended", [False, True])
def test_each_fold_under_one_name_is_a_run_with_its_own_hyperparameters(is_ended):
    lazy = train(lazy_for(name="cv"), 2, lr=1)
    if is_ended:
        lazy.current().done()
    train(train(lazy, 3, depth=2), 4, depth=3).end()
    assert runs() == [("finished", {"lr": 1}, 2), ("finished", {"depth": 2}, 3), ("finished", {"depth": 3}, 4)]
    assert lazy.dir.name == lazy_for(name="cv", resume=True).dir.name == "cv-rerun-2"


def test_each_fold_in_a_given_reporter_is_a_run():
    with Reporter(name="cv") as reporter:
        train(train(LazyReporter("Adapter", reporter, {}), 2), 3)
    assert runs() == [("finished", {}, 2), ("finished", {}, 3)]


@pytest.mark.parametrize(("start", "ticks"), [(0, 2), (3, 4)])
def test_another_try_in_a_named_run_takes_the_place_of_what_was_lost(start, ticks):
    lazy = train(lazy_for(name="a"), 5)
    lazy.end(MemoryError())
    train(lazy, ticks, start).end()
    assert runs() == [("finished", {}, ticks)]


def test_a_failed_run_is_not_finished_by_a_look_or_an_evaluation():
    lazy = train(lazy_for(), 1)
    lazy.end(MemoryError())
    lazy.current().done()
    assert runs() == [("failed", {}, 1)]
    lazy.open().step({"acc": 0.5}, 0, "Test")
    lazy.end()
    assert runs() == [("failed", {}, 2)]


@pytest.mark.parametrize("shared", [False, True])
def test_a_deep_copy_has_its_own_run(shared):
    original = train(lazy_for(shared), 1, lr=1)
    train(copy.deepcopy(original), 2, depth=2).end()
    original.end()
    assert runs() == [("finished", {"lr": 1}, 1), ("finished", {"depth": 2}, 2)]


def test_a_copy_cannot_overwrite_a_named_run():
    original = lazy_for(shared=True, name="a")
    train(copy.deepcopy(original), 2).end()
    with pytest.raises(ReportingError, match="already exists"):
        train(copy.deepcopy(original), 1)


def test_a_worker_and_its_parent_share_a_run():
    parent = lazy_for(shared=True)
    train(pickle.loads(pickle.dumps(parent)), 2).end()
    parent.open().step({"acc": 0.5}, 1, "Test")
    parent.end()
    assert runs() == [("finished", {}, 3)]


def test_only_a_run_that_nobody_holds_is_ended_when_the_next_begins():
    held = train(lazy_for(), 1).current()
    train(lazy_for(), 2)
    train(lazy_for(), 3).end()
    assert [status for status, *_ in runs()] == ["running", "finished", "finished"]
    held.done()


def test_a_given_reporter_is_never_ended():
    with Reporter() as reporter:
        train(LazyReporter("Adapter", reporter, {}), 1).end(MemoryError())
        assert runs() == [("running", {}, 1)]
