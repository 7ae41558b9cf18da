"""A training that starts again in a finished run never hides it, and never joins it."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import reporting
from reporting import Image, Reporter, read_run, read_runs
from support import needs, trackers


def opened(hooks=(), **arguments):
    return Reporter(hooks, name="a", resume=True, **arguments)


def steps(reporter, ticks, loss):
    for tick in ticks:
        reporter.step({"loss": loss}, tick)


def epochs(reporter, loss):
    for n in (1, 2):
        with reporter.epoch(n) as epoch:
            epoch.update({"loss": loss})


def curve(folder):
    return [(record.tick, record.metrics["loss"]) for record in read_run(folder).records() if "loss" in record.metrics]


@pytest.mark.parametrize(
    ("rewind", "ticks"),
    [({}, [1, 2]), ({}, [0, 1]), ({}, [4, 8, 12]), ({}, [2, 5, 8]), ({"tick": 0}, [3, 4]), ({"epoch": 0}, [3, 4])],
)
def test_both_stay_runs_of_their_own(rewind, ticks):
    with opened(["csv"], params={"lr": 1}, tags="old") as reporter:
        steps(reporter, range(1, 7), 2.0)
    with opened(["csv"], params={"lr": 2}, tags="new") as reporter:
        if rewind:
            reporter.rewind(**rewind)
        steps(reporter, ticks, 1.0)
    first, second = read_run("runs/a"), read_run(reporter.run.dir)
    assert curve(first.dir) == trackers.csv_losses(first) == [(tick, 2.0) for tick in range(1, 7)]
    assert curve(second.dir) == trackers.csv_losses(second) == [(tick, 1.0) for tick in ticks]
    assert [(run.dir.name, run.status, run.info["config"], run.tags) for run in (first, second)] == [
        ("a", "finished", {"lr": 1}, ["old"]),
        ("a-rerun-1", "finished", {"lr": 2}, ["new"]),
    ]


def test_meters_start_again_at_their_first_epoch():
    for loss in (2.0, 1.0):
        with opened() as reporter:
            epochs(reporter, loss)
    assert curve("runs/a-rerun-1") == [(tick, 1.0) for tick, _ in curve("runs/a")] and curve("runs/a")[0] == (1, 2.0)


def test_what_was_reported_before_the_first_step_moves_along():
    def train(value):
        with opened() as reporter:
            reporter.note(size=value)
            reporter.step({"acc": value, "sample": Image(np.full((2, 2), value, np.uint8))}, 0, "Valid")
            reporter.step({f"lr{value}": 0.1}, 1)
            steps(reporter, [1, 2], value)
        return reporter.run.dir

    def held(folder):
        run = read_run(folder)
        media = [item.read_bytes() for record in run.records() for item in record.media.values()]
        return run.notes, [(record.tick, record.metrics) for record in run.records()], len(media)

    first = held(train(1))
    second = held(train(2))
    assert held("runs/a") == first
    assert second == ({"size": 2}, [(0, {"acc": 2}), (1, {"lr2": 0.1}), (1, {"loss": 2}), (2, {"loss": 2})], 1)


def test_a_job_that_is_stopped_in_its_rerun_resumes_there():
    for status in ("finished", "finished", "interrupted"):
        reporter = opened()
        steps(reporter, [1, 2, 3], 2.0)
        reporter.done(status)
    shutil.rmtree("runs/a-rerun-1")
    with opened() as reporter:
        reporter.rewind(2)
        steps(reporter, [3], 1.0)
    assert (curve("runs/a")[-1], curve("runs/a-rerun-2")) == ((3, 2.0), [(1, 2.0), (2, 2.0), (3, 1.0)])


def test_it_resumes_there_on_another_machine_too(tmp_path, monkeypatch):
    needs("fsspec")
    url = (tmp_path / "store").as_uri()
    for machine, (ticks, status) in enumerate([([1, 2], "finished"), ([1], "interrupted"), ([2, 3], "finished")]):
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / f"cache{machine}"))
        monkeypatch.setenv("HOME", str(tmp_path / f"home{machine}"))
        reporter = opened(base_dir=url)
        steps(reporter, ticks, machine)
        assert reporter.done(status)
    assert (curve(f"{url}/runs/a"), curve(f"{url}/runs/a-rerun-1")) == ([(1, 0), (2, 0)], [(1, 1), (2, 2), (3, 2)])


def test_attaching_to_the_first_run_tells_of_the_latest(caplog):
    for _ in range(2):
        with opened() as reporter:
            steps(reporter, [1], 1.0)
    with reporting.attach("a") as other:
        assert other.run.name == "a" and f"attach to {reporter.run.dir}" in caplog.text


def test_a_new_run_of_the_name_does_not_inherit_reruns():
    for _ in range(2):
        with opened() as reporter:
            steps(reporter, [1], 1.0)
    shutil.rmtree("runs/a")
    opened().done()
    with opened() as reporter:
        assert reporter.run.name == "a"


@pytest.mark.parametrize(
    ("status", "ticks", "expected"),
    [("finished", [4], [2, 2, 2, 1]), ("finished", [3, 4], [2, 2, 1, 1]), ("failed", [1, 2], [1, 1])],
)
def test_going_on_and_trying_again_are_no_rerun(status, ticks, expected):
    reporter = opened()
    steps(reporter, [1, 2, 3], 2)
    reporter.done(status)
    with opened() as reporter:
        steps(reporter, ticks, 1)
    assert (os.listdir("runs"), curve("runs/a")) == (["a"], list(enumerate(expected, 1)))


def test_a_file_of_the_finished_run_stops_no_training(caplog):
    for loss in (2.0, 1.0):
        with opened(["csv"], options={"csv": {"file": "table.csv"}}) as reporter:
            steps(reporter, [1, 2], loss)
    assert curve("runs/a-rerun-1") == [(1, 1.0), (2, 1.0)] and "without the hooks that have options" in caplog.text
    assert [row["loss"] for row in trackers.csv_rows("table.csv")] == ["2.0", "2.0"]


def test_a_summary_writers_rerun_stays_inside_its_log_dir():
    needs("tensorboard")
    for loss in (3.0, 2.0, 1.0):
        with reporting.SummaryWriter("logs/exp") as writer:
            writer.add_text("about", "text")
            for step in range(3):
                writer.add_scalar("loss", loss, step)
    with reporting.SummaryWriter("logs/exp") as writer:
        writer.add_scalar("score", 0.5, 0)
    assert os.listdir("logs") == ["exp"] and writer.reporter.run.dir == Path("logs/exp/runs/exp-rerun-2").absolute()
    curves = sorted(curve(run.dir) for run in read_runs("logs"))
    assert curves == [[(step, loss) for step in range(3)] for loss in (1.0, 2.0, 3.0)]


def test_a_later_evaluation_neither_rewinds_nor_starts_again():
    with opened() as reporter:
        for tick in range(1, 9):
            reporter.step({"loss": 1.0, "bleu": 5, "global_step": tick}, tick)
    for tick in (4, 1, 8, 2):
        with opened() as reporter:
            reporter.step({"fid": tick, "bleu": 6, "global_step": tick}, tick)
    assert os.listdir("runs") == ["a"]
    assert curve("runs/a") == [(tick, 1) for tick in range(1, 9)]


@pytest.mark.parametrize("tick", [0, None])
@pytest.mark.parametrize(("status", "start"), [("finished", 7), ("interrupted", 5)])
def test_a_constant_at_each_start_tells_nothing(status, start, tick):
    for ticks, ending in ((range(1, 7), status), (range(start, 9), "finished")):
        reporter = opened()
        reporter.step({"parameters": 5}, tick)
        steps(reporter, ticks, 1.0)
        reporter.done(ending)
    assert os.listdir("runs") == ["a"]
    assert curve("runs/a") == [(tick, 1) for tick in range(1, 9)]


@pytest.mark.parametrize("by", ["seed", "random_state", "loss"])
def test_episodes_that_end_at_other_steps_start_again_too(by):
    episodes = [(14, 31, 66, 90), (40, 77, 117)]
    for seed, ticks in enumerate(episodes):
        with opened(params={} if by == "loss" else {by: seed}) as reporter:
            for tick in ticks:
                reporter.step({"episodic_return": seed}, tick)
            steps(reporter, [128, 256] * (by == "loss"), 1.0)
    for name, ticks in zip(["a", "a-rerun-1"], episodes, strict=True):
        assert tuple(it.tick for it in read_run(f"runs/{name}").records() if "loss" not in it.metrics) == ticks


def test_a_run_of_evaluations_alone_starts_again():
    for loss in (1, 2):
        with opened() as reporter:
            for epoch in (1, 2):
                reporter.step({"loss": loss}, epoch, "Valid")
    assert (curve("runs/a"), curve("runs/a-rerun-1")) == ([(1, 1), (2, 1)], [(1, 2), (2, 2)])


def test_writers_that_are_left_open_keep_their_own_params():
    needs("tensorboard")
    for lr in (1, 2, 3):
        writer = reporting.SummaryWriter("logs", params={"lr": lr})
        for step in range(3):
            writer.add_scalar("loss", lr, step)
    writer.close()
    assert sorted((run.info["config"]["lr"], curve(run.dir)[0][1]) for run in read_runs("logs")) == [
        (1, 1),
        (2, 2),
        (3, 3),
    ]


def test_a_failed_extension_leaves_the_finished_training_safe():
    for ticks, loss, status in ((range(1, 9), 1, None), ([9], 1, "failed"), ([9], 1, "failed"), ([1, 2], 2, None)):
        steps(reporter := opened(), ticks, loss)
        reporter.done(status)
    assert (curve("runs/a"), curve("runs/a-rerun-1")) == ([(tick, 1) for tick in range(1, 10)], [(1, 2), (2, 2)])
    assert read_run("runs/a").status == "failed"


def test_a_second_stage_that_is_restarted_goes_on_in_the_finished_run():
    stages = ("pretrain", range(1, 6), None), ("finetune", range(6, 9), "failed"), ("finetune", range(6, 11), None)
    for stage, ticks, status in stages:
        reporter = opened()
        for tick in ticks:
            reporter.step({f"{stage}/loss": 1.0}, tick)
        reporter.done(status)
    assert os.listdir("runs") == ["a"]
    assert [record.tick for record in read_run("runs/a").records()] == list(range(1, 11))
