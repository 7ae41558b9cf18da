"""What only a journal can tell: where the time went, and whether a resume was faithful."""

import math
import shutil
import time

import pytest

from reporting import Reporter, attach, read_run
from support import ROOT
from support.watching import replace_imported


@pytest.fixture
def clock(monkeypatch):
    """The wall clock, as a list whose one item a test moves on."""
    now = [1_700_000_000.0]
    replace_imported(monkeypatch, time.time, lambda: now[0])
    monkeypatch.setattr(time, "time", lambda: now[0])
    return now


def train(first, last, metrics=lambda tick: {"loss": 1 / tick}, clock=None, rewind=True):
    """One start of the run `a`. A step takes a second on the `clock`."""
    with Reporter(name="a", resume=True, on_nan="ignore") as reporter:
        if rewind:
            reporter.rewind(first - 1)
        for tick in range(first, last + 1):
            if clock:
                clock[0] += 1
            reporter.step(metrics(tick), tick)
        reporter.done("interrupted")
    return read_run("runs/a")


def spent(run):
    found = run.time_spent()
    return found.total, found.redone, found.waiting


def test_a_run_that_was_never_resumed_has_lost_nothing(clock):
    run = train(1, 10, clock=clock)
    assert (run.goodput, spent(run), run.resumes()) == (1.0, (10, 0, 0), [])


def test_redone_steps_and_waiting_are_counted_apart(clock):
    opened_before = train(1, 30, clock=clock)
    clock[0] += 50
    run = train(21, 40, clock=clock)
    assert (spent(run), run.goodput) == (spent(opened_before), 0.4) == ((100, 10, 50), 0.4)
    (resume,) = run.resumes()
    assert (resume.restarted, resume.waited, resume.tick, resume.superseded) == (True, 50, 20, 10)
    assert (resume.faithful, resume.compared) == (True, 10)


def test_time_that_two_rewinds_supersede_counts_once(clock):
    train(1, 30, clock=clock)
    for first, last in [(21, 25), (21, 35), (11, 40)]:
        clock[0] += 100
        run = train(first, last, clock=clock)
    assert spent(run) == (380, 40, 300)
    assert [(each.superseded, each.compared) for each in run.resumes()] == [(10, 5), (5, 5), (25, 25)]


def test_a_resume_without_a_rewind_has_only_waited(clock):
    train(1, 10, clock=clock)
    clock[0] += 20
    run = train(11, 20, clock=clock, rewind=False)
    assert spent(run) == (40, 0, 20) and [each.faithful for each in run.resumes()] == [None]


def test_a_run_that_starts_over_has_lost_all_before(clock):
    train(1, 10, clock=clock)
    assert spent(train(1, 30, clock=clock)) == (40, 10, 0)


def test_a_rewind_that_nobody_asked_for_costs_the_same(clock):
    train(1, 30, clock=clock)
    clock[0] += 49
    with attach("a") as other:
        other.step({"bleu": 1.0}, 10, "Valid", "STEP")
    run = train(21, 41, clock=clock, rewind=False)
    assert spent(run) == (100, 10, 50)
    assert [(each.restarted, each.tick, each.superseded, each.faithful) for each in run.resumes()] == [
        (True, 20, 10, True)
    ]


@pytest.mark.parametrize(("status", "hung"), [("failed", 1300), ("finished", 301)])
def test_a_hang_is_lost_and_an_evaluation_is_not(clock, status, hung):
    reporter = Reporter(name="a")
    for tick in range(1, 101):
        clock[0] += 301 if tick == 70 else 1
        reporter.step({"loss": 1.0}, tick)
        if tick == 50:
            clock[0] += 100
            reporter.step({"acc": 1.0}, phase="Valid")
    clock[0] += 999
    reporter.done(status)
    found = read_run("runs/a").time_spent()
    assert (found.total, found.waiting, found.hung) == (1499, hung, hung)


def test_a_branch_pays_nothing_for_its_origin(clock):
    train(1, 30, clock=clock)
    clock[0] += 500
    shutil.copytree("runs/a", "runs/b")
    with Reporter(name="b", resume=True) as reporter:
        reporter.rewind(10)
        for tick in range(11, 21):
            clock[0] += 1
            reporter.step({"loss": 1.0}, tick)
    assert spent(read_run("runs/b")) == (10, 0, 0)


def test_a_rewind_in_a_live_run_is_no_restart(clock):
    with Reporter(name="a") as reporter:
        for tick in (1, 2, 3):
            clock[0] += 1
            reporter.step({"loss": 1.0}, tick)
        reporter.rewind(1)
        clock[0] += 5
        run = read_run("runs/a")
        assert spent(run) == (8, 2, 0) and [each.restarted for each in run.resumes()] == [False]


@pytest.mark.parametrize(("changed", "relative"), [(1.12, 0.12), (math.nan, math.inf)])
def test_the_first_difference_is_found(changed, relative):
    train(1, 30, lambda tick: {"loss": 1.0, "lr": 0.1, "odd": math.nan})
    run = train(11, 40, lambda tick: {"loss": changed if tick > 14 else 1.0, "lr": 0.1, "odd": math.nan})
    (resume,) = run.resumes()
    found = resume.difference
    assert (resume.faithful, found.tick, found.metric, found.relative) == (False, 15, "loss", pytest.approx(relative))


def test_an_item_of_a_list_is_compared_and_text_is_not():
    train(1, 5, lambda tick: {"f1": [0.5, 0.5], "sample": "a"})
    (resume,) = train(2, 5, lambda tick: {"f1": [0.5, 0.5 + (tick > 3)], "sample": "b"}).resumes()
    assert (resume.compared, resume.difference.tick, resume.difference.metric) == (3, 4, "f1/1")


def test_a_single_redone_step_is_a_rewind_too():
    train(1, 3)
    (resume,) = train(3, 4, lambda tick: {"loss": 7.0}, rewind=False).resumes()
    assert (resume.restarted, resume.tick, resume.superseded, resume.difference.tick) == (True, 2, 1, 3)


def test_timings_and_rounding_make_no_difference():
    def metrics(tick):
        noise = time.perf_counter()
        return {"loss": 1 + noise % 1e-8, "step_time": noise, "tokens_per_sec": noise, "gpuMemory": noise}

    train(1, 30, metrics)
    assert train(11, 30, metrics).resumes()[0].faithful


@pytest.mark.parametrize(("checkpoint", "compared"), [(15, 0), (20, 2)])
def test_a_meters_mean_compares_only_with_one_over_the_same_updates(checkpoint, compared):
    for start in (0, checkpoint):
        with Reporter(name="a", resume=True) as reporter:
            reporter.rewind(start)
            with reporter.epoch(1, every=10) as meter:
                for update in range(start, 40):
                    meter.update({"loss": float(update)})
    (resume,) = read_run("runs/a").resumes()
    assert (resume.difference, resume.compared) == (None, compared)


def test_steps_that_are_redone_only_after_a_further_restart_are_compared():
    train(1, 2000)
    train(1001, 1900).resumes()
    run = train(1901, 2000, lambda tick: {"loss": 7.0}, rewind=False)
    assert [each.difference and each.difference.tick for each in run.resumes()] == [1901, None]


def test_a_run_of_the_first_release_has_them_too():
    run = read_run(shutil.copytree(ROOT / "tests/fixtures/run-format-1", "old"))
    (resume,) = run.resumes()
    assert 0 < run.goodput < 1 and (resume.difference.before, resume.difference.after) == (9.0, 0.75)
