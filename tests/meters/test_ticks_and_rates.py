from contextlib import suppress

import pytest

from reporting import Reporter

RATES = ("samples_per_sec", "tokens_per_sec", "updates_per_sec")


def rates(metrics):
    return tuple(metrics.get(name) for name in RATES)


def train(meter, clock, batches, seconds=0.5):
    for _ in range(batches):
        clock.now += seconds
        meter.update({"loss": 1.0}, samples=8, tokens=100)


def test_each_window_has_its_own_rates(reporter, reported, clock):
    with reporter.epoch(1, every=2) as epoch:
        train(epoch, clock, 2)
        train(epoch, clock, 3, seconds=2)
    assert {tick: rates(step) for tick, step in reported().items()} == {
        2: (16, 200, 2),
        4: (4, 50, 0.5),
        5: (4, 50, 0.5),
    }
    assert reported("Train", "EPOCH") == {1: {"loss": 1.0, "epoch_time": 7.0}}


def test_accumulated_batches_count_as_samples_and_not_as_updates(reporter, reported, clock):
    with reporter.meter(every=2) as meter:
        for batch in range(1, 17):
            clock.now += 0.25
            meter.update({"loss": float(batch)}, samples=8, updates=batch % 4 == 0)
    assert {tick: (step["loss"], *rates(step)) for tick, step in reported().items()} == {
        2: (4.5, 32, None, 1),
        4: (12.5, 32, None, 1),
    }


def test_ticks_go_on_across_plain_steps_and_epochs(reporter, reported, clock):
    reporter.step({"loss": 2.0}, 10)
    for n in (1, 2):
        with reporter.epoch(n, every=2) as epoch:
            train(epoch, clock, 3)
    assert list(reported()) == [10, 12, 13, 15, 16]


@pytest.mark.parametrize(("checkpoint", "ticks"), [({}, 6), ({"tick": 4}, 4), ({"epoch": 1}, 3)])
def test_after_a_resume_ticks_go_on_and_rates_are_of_the_new_work(reported, clock, checkpoint, ticks):
    with Reporter(name="run") as reporter:
        for n in (1, 2):
            with reporter.epoch(n) as epoch:
                train(epoch, clock, 3)
    clock.now += 1000
    with Reporter(name="run", resume=True) as reporter:
        if checkpoint:
            reporter.rewind(**checkpoint)
        with reporter.epoch(3, every=2) as epoch:
            train(epoch, clock, 2, seconds=1)
    assert list(reported()) == [*range(1, ticks + 1), ticks + 2]
    assert rates(reported()[ticks + 2]) == (8, 100, 1)


def test_a_rewind_inside_a_meter_drops_the_unreported_batches(reporter, reported):
    with reporter.meter(every=2) as meter:
        for loss in (1.0, 1.0, 50.0, 50.0, 50.0):
            meter.update({"loss": loss})
        reporter.rewind(2)
        for loss in (2.0, 4.0):
            meter.update({"loss": loss})
    assert {tick: step["loss"] for tick, step in reported().items()} == {2: 1.0, 4: 3.0}


def test_an_evaluation_in_a_meter_of_its_own_is_not_charged_to_training(reporter, reported, clock):
    with reporter.epoch(1, every=4) as epoch:
        train(epoch, clock, 2)
        with reporter.epoch(1, "Valid") as valid:
            train(valid, clock, 3, seconds=10)
        reporter.step(valid.metrics, 2, "Valid", "STEP")
        train(epoch, clock, 2)
    assert rates(reported()[4]) == (16, 200, 2)
    assert reported("Train", "EPOCH")[1]["epoch_time"] == 2
    assert reported("Valid", "EPOCH")[1]["epoch_time"] == 30
    assert list(reported()) == [4]


@pytest.mark.parametrize("where", ["between batches", "before the batch's update", "after the last batch"])
def test_nor_is_one_that_only_ends_in_a_plain_step(reporter, reported, clock, where):
    def evaluate():
        clock.now += 60
        reporter.step({"acc": 0.5}, 1, "Valid")

    with reporter.epoch(1, every=5) as epoch:
        train(epoch, clock, 2)
        if where == "between batches":
            evaluate()
        clock.now += 0.5
        if where == "before the batch's update":
            evaluate()
        train(epoch, clock, 1, seconds=0)
        train(epoch, clock, 1)
        if where == "after the last batch":
            evaluate()
    assert rates(reported()[4]) == (16, 200, 2)
    assert reported("Train", "EPOCH")[1]["epoch_time"] == 2


def test_an_exception_keeps_the_steps_and_makes_no_epoch(reporter, reported, clock):
    with pytest.raises(KeyError), reporter.epoch(1, every=10) as epoch:
        train(epoch, clock, 3)
        raise KeyError
    assert list(reported()) == [3]
    assert reported("Train", "EPOCH") == {}


def test_an_empty_epoch_has_only_its_time(reporter, reported, clock):
    with reporter.epoch(1):
        pass
    assert (reported(), reported("Train", "EPOCH")) == ({}, {1: {"epoch_time": 0}})


class Watcher:
    inline = True

    def __init__(self, seen):
        self.progress = seen.append

    def step(self):
        pass


def test_progress_comes_four_times_a_second_at_first(clock):
    with Reporter([Watcher(seen := [])]) as reporter, reporter.epoch(2, total=128, epochs=5, every=1000) as epoch:
        train(epoch, clock, 128, seconds=1 / 64)
    assert [progress.stage for progress in seen] == ["start", *["running"] * 8, "end"]
    end = seen[-1]
    assert (end.epoch, end.epochs, end.count, end.total, end.elapsed, end.completed) == (2, 5, 128, 128, 2, True)
    assert (end.means, rates(end.rates)) == ({"loss": 1.0}, (512, 6400, 64))


def test_progress_slows_in_a_long_pass(clock):
    with Reporter([Watcher(seen := [])]) as reporter, reporter.meter(every=1000) as meter:
        train(meter, clock, 640, seconds=1 / 64)
    *_, before, last = (progress.elapsed for progress in seen if progress.stage == "running")
    assert last - before == 0.75


def test_an_evaluation_leaves_the_training_bar_at_its_true_count(clock):
    with Reporter([Watcher(seen := [])]) as reporter, reporter.meter() as meter:
        train(meter, clock, 3, seconds=1 / 64)
        with reporter.meter("Valid"):
            assert [(progress.phase, progress.count) for progress in seen[-2:]] == [("Train", 3), ("Valid", 0)]


def test_reduce_in_a_single_process_changes_nothing(reported, clock):
    with Reporter(name="run", reduce=True) as reporter, reporter.epoch(1) as epoch:
        train(epoch, clock, 1)
    assert reported("Train", "EPOCH") == {1: {"loss": 1.0, "epoch_time": 0.5}}


def test_reduce_without_a_process_group_says_that_it_covers_one_rank(reported, monkeypatch, caplog):
    monkeypatch.setenv("WORLD_SIZE", "4")
    with Reporter(name="run", reduce=True) as reporter, reporter.epoch(1) as epoch:
        epoch.update({"loss": 1.0})
    assert reported()[1]["ranks_covered"] == reported("Train", "EPOCH")[1]["ranks_covered"] == 1
    assert caplog.text.count("init_process_group") == 1


@pytest.mark.parametrize("inside", [False, True])
@pytest.mark.parametrize(("checkpoint", "resumed_at"), [(0, None), (2, 2), (4, None), (6, 6)])
def test_an_epoch_that_goes_on_from_its_middle_says_so_and_has_no_means(reported, checkpoint, resumed_at, inside):
    def train(start, stop):
        with suppress(InterruptedError), Reporter(name="run", resume=True) as reporter:
            if not inside:
                reporter.rewind(start)
            for n in range(start // 4 + 1, 4):
                with reporter.epoch(n) as meter:
                    if inside and n == start // 4 + 1:
                        reporter.rewind(start)
                    for update in range(max(start, 4 * n - 4), 4 * n):
                        meter.update({"loss": 1.0})
                        meter.set({"lr": 0.1})
                        if update == stop:
                            raise InterruptedError

    train(0, stop=checkpoint + 1)
    train(checkpoint, stop=None)
    said = [(it.get("resumed_at"), it.get("loss"), it["lr"]) for it in reported("Train", "EPOCH").values()]
    assert said == [
        (resumed_at, None, 0.1) if resumed_at and n == checkpoint // 4 else (None, 1, 0.1) for n in range(3)
    ]


@pytest.mark.parametrize(("every", "expected"), [(1, [None, 16, 16, 16]), (2, [16, 16])])
def test_a_loop_that_notes_a_batch_before_its_work_has_true_rates_from_each_start(
    reporter, reported, clock, every, expected
):
    with reporter.meter(every=every) as meter:
        for _ in range(2):
            for _ in range(4):
                meter.update({"loss": 1.0}, samples=8)
                clock.now += 0.5
            reporter.rewind(reporter.updates)
    assert [step.get("samples_per_sec") for step in reported().values()] == expected * 2
