"""One value for each tick: what a rewind keeps, and how a resumed job rewinds without saying so."""

import os
from pathlib import Path

import pytest

from reporting import Reporter, Rewind, attach, read_run
from reporting.testing import RecordingHook
from support import json_lines


def resumed(*hooks):
    return Reporter(hooks, name="a", resume=True)


def train(reporter, first, last, loss=1.0, tick_type="STEP"):
    for tick in range(first, last + 1):
        reporter.step({"loss": loss}, tick, "Train", tick_type)


def curve(name, **arguments):
    """The points of a metric, which the log must have too."""
    points = [(it.tick, it.metrics[name]) for it in read_run("runs/a").records(**arguments) if name in it.metrics]
    assert arguments or points == [(it["tick"], it[name]) for it in json_lines("runs/a/reporting.log") if name in it]
    return points


def ticks(name, **arguments):
    return [tick for tick, _ in curve(name, **arguments)]


def crashed_at(last, tick_type="STEP"):
    reporter = resumed()
    train(reporter, 1, last, 2.0, tick_type)
    reporter.done("failed")


@pytest.mark.parametrize("tick_type", ["STEP", "TOKENS", "EPOCH"])
@pytest.mark.parametrize("says_so", [True, False])
@pytest.mark.parametrize("checkpoint", [0, 20, 24, 25])
def test_a_resume_gives_one_curve(tick_type, says_so, checkpoint, caplog):
    crashed_at(25, tick_type)
    with resumed() as reporter:
        if says_so:
            reporter.rewind(checkpoint)
        train(reporter, checkpoint + 1, 30, 1.0, tick_type)
    assert curve("loss") == [(tick, 2.0 if tick <= checkpoint else 1.0) for tick in range(1, 31)]
    assert not caplog.messages


def test_a_late_score_stays_once_and_is_not_superseded():
    with resumed(hook := RecordingHook()) as reporter:
        train(reporter, 1, 23)
        reporter.step({"bleu": 31.5}, 10, "Valid", "STEP")
        reporter.step({"bleu": 33.0}, 22, "Valid", "STEP")
        reporter.step({"counted": 1.0}, phase="Eval")
        reporter.step({"final": 1.0}, 0, "Test")
        reporter.flush()
        for _ in range(2):
            reporter.rewind(20)
            train(reporter, 21, 22)
    assert (ticks("bleu"), ticks("bleu", superseded=True)) == ([10], [22, 10])
    assert ticks("counted") == ticks("final") == []
    assert hook.rewinds[0] == Rewind(21, 27, tick=20, kept=1)
    assert [each.superseded for each in read_run("runs/a").resumes()] == [6, 2]


def test_attached_records_go_by_their_tick_whenever_they_came():
    with resumed() as reporter, attach("a") as other:
        other.step({"bleu": 1.0}, 25, "Valid", "STEP")
        reporter.flush()
        for epoch in (1, 2, 3):
            train(reporter, 10 * epoch - 9, 10 * epoch)
            reporter.step({"mean": 1.0}, epoch, "Train", "EPOCH")
        for tick in (10, 20, 30):
            other.step({"bleu": 1.0}, tick, "Valid", "STEP")
            other.step({"by_epoch": 1.0}, tick // 10, "Valid")
        reporter.rewind(20)
        other.step({"bleu": 1.0}, 28, "Valid", "STEP")
    assert (ticks("bleu"), ticks("by_epoch"), ticks("loss")) == ([10, 20], [1, 2], list(range(1, 21)))


def test_scores_that_come_while_a_job_starts_go_by_their_tick_too():
    crashed_at(30)
    with resumed() as reporter, attach("a") as other:
        for tick in (10, 20, 30):
            other.step({"bleu": 1.0}, tick, "Valid", "STEP")
        reporter.flush()
        train(reporter, 21, 22)
    assert ticks("bleu") == [10, 20]


@pytest.mark.parametrize("says_so", [True, False])
@pytest.mark.parametrize("tick_type", ["STEP", "EPOCH"])
def test_an_evaluation_at_the_checkpoint_appears_once(says_so, tick_type):
    for attempt, (start, end) in enumerate([(0, 25), (20, 27), (20, 30)]):
        reporter = resumed()
        if says_so:
            reporter.rewind(start)
        for step in range(start, end + 1):
            if step % 10 == 0:
                reporter.step({"acc": attempt}, step, "Valid", tick_type)
            reporter.step({"loss": 1.0}, step + 1)
        reporter.done("failed")
    assert (curve("acc"), ticks("loss")) == ([(0, 0), (10, 0), (20, 2), (30, 2)], list(range(1, 32)))


@pytest.mark.parametrize("last", [1, 5])
def test_so_does_one_before_the_first_step(last):
    for attempt in (1, 2):
        reporter = resumed()
        reporter.step({"acc": attempt}, 0, "Valid", "STEP")
        train(reporter, 1, last)
        reporter.done("failed")
    assert (curve("acc"), len(ticks("loss"))) == ([(0, 2)], last)


@pytest.mark.parametrize(
    "first_report",
    [({"parameters": 12}, 0), ({"test_acc": 0.5}, 1), ({"lr": 0.1}, 1), ({"loss": 1.0}, 10, "Valid", "STEP")],
    ids=str,
)
def test_a_low_tick_of_another_curve_is_no_rewind(first_report):
    reporter = resumed()
    reporter.step({"parameters": 12}, 0)
    for epoch in (1, 2):
        train(reporter, 10 * epoch - 9, 10 * epoch)
        reporter.step({"lr": 0.1}, epoch)
    reporter.done("failed")
    with resumed() as reporter:
        reporter.step(*first_report)
        train(reporter, 21, 22)
    assert [record.tick for record in read_run("runs/a").records() if record.phase == "Train"].count(15) == 1


def epochs_of_five_steps(epochs, loss, *, anew, first=1, last=5, end="Train"):
    """A job that begins at the step `first` of its first epoch, and fails after the step `last` of its last."""
    reporter = resumed()
    for epoch in epochs:
        before = 0 if anew else 5 * (epoch - 1)
        train(
            reporter, before + (first if epoch == epochs[0] else 1), before + (last if epoch == epochs[-1] else 5), loss
        )
        if epoch != epochs[-1] or last == 5:
            reporter.step({"mean": loss}, epoch, end, "EPOCH")
    reporter.done("failed")


@pytest.mark.parametrize("anew", [True, False], ids=["steps by epoch", "steps by run"])
@pytest.mark.parametrize(
    ("failed_in", "after_step", "resumed_in", "at_step"),
    [(1, 5, 2, 1), (1, 5, 1, 1), (1, 3, 1, 1), (2, 5, 3, 1), (2, 5, 2, 1), (2, 3, 2, 1), (3, 4, 3, 3), (3, 2, 1, 1),
     (3, 1, 2, 1)],
)  # fmt: skip
def test_a_resume_gives_each_epoch_once_however_its_steps_are_counted(anew, failed_in, after_step, resumed_in, at_step):
    epochs_of_five_steps(range(1, failed_in + 1), 2.0, anew=anew, last=after_step)
    epochs_of_five_steps(range(resumed_in, 5), 1.0, anew=anew, first=at_step)
    old = 5 * (resumed_in - 1) + at_step - 1
    assert curve("loss") == [(n % 5 + 1 if anew else n + 1, 2.0 if n < old else 1.0) for n in range(20)]
    assert ticks("mean") == [1, 2, 3, 4]


@pytest.mark.parametrize("resumed_in", [1, 2])
def test_after_one_epoch_the_next_evaluation_tells_whether_training_began_again(resumed_in):
    epochs_of_five_steps([1], 2.0, anew=True, end="Valid")
    epochs_of_five_steps(range(resumed_in, 3), 1.0, anew=True, end="Valid")
    assert [loss for _, loss in curve("loss")] == [float(resumed_in)] * 5 + [1.0] * 5


def test_a_rewind_by_epoch_keeps_steps_that_start_again_in_each():
    epochs_of_five_steps([1, 2], 2.0, anew=True)
    with resumed() as reporter:
        reporter.rewind(epoch=2)
        train(reporter, 1, 5)
    assert len(ticks("loss")) == 15


def test_the_batches_of_the_next_evaluation_replace_none_of_the_checkpoints():
    with resumed() as reporter:
        train(reporter, 1, 10)
        reporter.step({"acc": 1.0}, 1, "Valid", "BATCH")
        train(reporter, 11, 25)
        reporter.rewind(10)
        train(reporter, 11, 20)
        reporter.step({"acc": 2.0}, 1, "Valid", "BATCH")
    assert curve("acc") == [(1, 1.0), (1, 2.0)]


def test_a_later_score_replaces_one_that_may_be_of_an_undone_checkpoint():
    with resumed() as reporter, attach("a") as other:
        train(reporter, 1, 30)
        reporter.rewind(20)
        train(reporter, 21, 40)
        for bleu in (1.0, 2.0):
            other.step({"bleu": bleu}, 30, "Valid", "STEP")
    assert curve("bleu") == [(30, 2.0)]


@pytest.mark.parametrize("metered", [True, False])
def test_where_the_steps_are_counted_the_epochs_tell(metered):
    for epochs in ([1, 2, 3], [2, 3, 4]):
        reporter = resumed()
        for epoch in epochs:
            if metered:
                with reporter.epoch(epoch) as meter:
                    meter.update({"loss": 1.0})
            else:
                reporter.step({"loss": 1.0})
                reporter.step({"loss": 1.0}, epoch, "Train", "EPOCH")
        for _ in range(50 * (epochs[-1] == 3)):  # far into the next epoch
            reporter.step({"loss": 1.0})
        reporter.done("failed")
    records = list(read_run("runs/a").records())
    assert [record.tick for record in records if record.tick_type == "EPOCH"] == [1, 2, 3, 4] and len(records) == 8


def test_an_extra_step_moves_no_default_tick_across_a_resume():
    for _ in range(2):
        with resumed() as reporter:
            for _ in range(3):
                reporter.step({"loss": 1.0})
            reporter.extra_step({"probe": 0.5}, 1)
    assert ticks("loss") == [1, 2, 3, 4, 5, 6]


def test_a_kill_in_the_middle_of_a_rewind_loses_no_kept_record():
    with resumed() as reporter:
        train(reporter, 1, 5)
        for tick in (1, 2, 3):
            reporter.step({"bleu": 1.0}, tick, "Valid", "STEP")
        reporter.rewind(3)
    whole = Path("runs/a/journal.jsonl").read_bytes()
    for size in range(whole.index(b'{"kind":"rewind"'), len(whole), 60):
        Path("runs/a/journal.jsonl").write_bytes(whole[:size])
        for name in os.listdir("runs/a/cursors"):
            os.unlink(f"runs/a/cursors/{name}")
        assert resumed().done()
        assert [record.tick for record in read_run("runs/a").records() if record.phase == "Valid"] == [1, 2, 3]


def test_the_console_prints_a_kept_score_once(capsys):
    with resumed("console") as reporter:
        train(reporter, 1, 5)
        reporter.step({"bleu": 31.5}, 2, "Valid", "STEP")
        reporter.flush()
        reporter.rewind(3)
    redone, closing = capsys.readouterr().out.partition("Rewound")[2].split("Finished")
    assert "bleu" not in redone and "31.5" in closing


@pytest.mark.parametrize(("length", "died_at"), [(10, 6), (10, 3), (100, 30)])
@pytest.mark.parametrize(("fold", "tick"), [(2, 1), (2, 2), (1, 1), (0, 1)])
def test_going_back_in_one_fold_leaves_the_earlier_folds(length, died_at, fold, tick):
    steps = [(n, at) for n in range(3) for at in range(1, length + 1)]
    for part, status in (
        (steps[: steps.index((2, died_at)) + 1], "failed"),
        (steps[steps.index((fold, tick)) :], None),
    ):
        reporter = resumed()
        for n, at in part:
            reporter.step({f"fold{n}/loss": 1.0}, at)
        reporter.done(status)
    assert [ticks(f"fold{n}/loss") for n in range(3)] == [list(range(1, length + 1))] * 3


@pytest.mark.parametrize("says_so", [True, False])
def test_curves_by_epoch_beside_one_by_step_have_each_epoch_once(says_so):
    for epochs, status in ((range(6), "failed"), (range(3, 8), None)):
        reporter = resumed()
        if says_so and not status:
            reporter.rewind(30)
        for epoch in epochs:
            reporter.step({"lr": 0.1}, epoch)
            train(reporter, 10 * epoch + 1, 10 * epoch + 10)
            reporter.step({"acc": 0.5}, epoch, "Valid", "STEP")
        reporter.done(status)
    assert (ticks("lr"), ticks("acc"), ticks("loss")) == (list(range(8)), list(range(8)), list(range(1, 81)))


def test_a_score_of_a_failed_runs_checkpoint_is_no_training():
    reporter = resumed()
    for tick in range(1, 11):
        reporter.step({"loss": 1.0, "accuracy": 0.5}, tick)
    reporter.done("failed")
    with resumed() as reporter:
        reporter.step({"accuracy": 0.4}, 4)
    assert (ticks("loss"), read_run("runs/a").status) == (list(range(1, 11)), "failed")


def test_a_score_that_training_follows_shows_where_the_job_went_back_to():
    for steps, status in ((range(1, 7), "failed"), (range(4, 9), None)):
        reporter = resumed()
        for tick in steps:
            reporter.step({"accuracy": 0.5}, tick)
            reporter.step({"loss": 1.0}, tick)
        reporter.done(status)
    assert ticks("accuracy") == ticks("loss") == list(range(1, 9))


def test_a_rate_reported_before_the_epoch_that_is_done_again_stays():
    for epochs, status in ((range(1, 5), "failed"), (range(3, 7), None)):
        reporter = resumed()
        for epoch in epochs:
            reporter.step({"lr": 0.1}, epoch, "Train", "EPOCH")
            with reporter.epoch(epoch) as meter:
                meter.update({"loss": 1.0})
        reporter.done(status)
    assert ticks("lr") == list(range(1, 7))


def test_an_agents_returns_show_that_it_has_gone_back_before_any_loss_does():
    reporter = resumed()
    for tick in range(1, 11):
        reporter.step({"loss": 1.0, "episodic_return": 1.0}, 10 * tick)
    reporter.done("failed")
    with resumed() as reporter:
        reporter.step({"episodic_return": 2.0}, 35)
    assert ticks("episodic_return") == [10, 20, 30, 35]


def test_validating_a_finished_run_again_cuts_nothing():
    for epochs in (range(1, 8), [3]):
        with resumed() as reporter:
            for epoch in epochs:
                reporter.step({"loss": 1.0}, epoch, "Valid")
    assert ticks("loss") == [*range(1, 8), 3]
