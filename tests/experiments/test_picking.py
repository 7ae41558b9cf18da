import json
import math
import random
from contextlib import closing
from pathlib import Path

import pytest

from reporting import Reporter, read_run
from reporting.experiments import ExperimentWriter
from support import cli


def test_a_run_without_the_deciding_metric_has_no_best_event(xpctl):
    for metric in ("acc", "error"):
        with Reporter(["xpctl"], config={"reports": metric}) as reporter:
            for value in (0.5, 0.25):
                reporter.step({metric: value}, phase="Valid")
    words = "results default default --event_type valid --pick best --sort acc --output out.json"
    result = xpctl(*words.split())
    assert "No 'acc' to pick the best by in 1 run" in result.stderr
    with open("out.json") as file:
        best, other = (json.dumps(row["metrics"]) for row in json.load(file))
    assert "0.5" in best and "0." not in other


def test_a_writer_stores_what_it_is_given_without_being_asked_where_it_stands(sqlite):
    with Reporter() as reporter:
        reporter.step({"acc": 0.9}, 1, "Test")
    with closing(ExperimentWriter(reporter.run, db=Path(sqlite.name))) as writer:
        writer.add(list(read_run(reporter.run.dir).records()))
        writer.finish("finished", True)
    assert sqlite.events(reporter) == [("Test", "EPOCH", 1, {"acc": 0.9})]


def test_xpctl_and_the_runs_summary_agree_on_the_best_value(xpctl):
    with Reporter(["xpctl"]) as reporter:
        for value in (0.5, float("-inf"), 0.25, float("nan"), 0.75):
            reporter.step({"loss": value}, phase="Valid")
    result = xpctl("results", "default", "default", "--event_type=valid", "--pick=best", "--format=json")
    best = json.loads(result.stdout)[0]["metrics"]["loss"]["avg"]
    assert best == read_run(reporter.run.dir).summary().named()["Valid/loss"].best == 0.25


@pytest.mark.parametrize("tick_type", ["STEP", "EPOCH"])
@pytest.mark.parametrize("pick", ["last", "best"])
def test_results_are_those_of_compare(place, tick_type, pick):
    chance = random.Random(0)
    for seed, length in enumerate([3, 5, 4, 4]):
        with place.reporter(params={"seed": seed}) as reporter:
            for tick in range(1, length + 1):
                reporter.step({"loss": 1 / tick}, tick)
                reporter.step({"acc": chance.random() if seed else math.nan}, tick, "Valid", tick_type)
                reporter.step({"f1": chance.random()}, tick, "Valid", tick_type)
                reporter.flush()
            reporter.step({"auc": chance.random()}, length, "Valid", tick_type)
    (ours,) = place.json(
        "results", "t", "d", "--event_type", "valid", "--ignore", "seed", "--pick", pick, "--sort", "acc"
    )
    (theirs,) = json.loads(
        cli(
            "compare", "-m", "Valid/acc", "-m", "Valid/f1", "-m", "Valid/auc", "--pick", pick, "--format", "json"
        ).stdout
    )
    for name in ("acc", "f1", "auc"):
        expected = theirs["metrics"][f"Valid/{name}"]
        assert (ours["metrics"][name], ours["num_exps"]) == ({"avg": expected["mean"], "std": expected["std"]}, 3)
    assert (
        "latest Train STEP"
        in place.xpctl("results", "t", "d", "--event_type", "train", "--pick", "best", status=1).stderr
    )


def test_the_latest_step_has_all_that_was_reported_at_its_tick(sqlite):
    with sqlite.reporter() as reporter:
        for tick, name in [(1, "old"), (2, "loss"), (2, "lr")]:
            reporter.step({name: 0.5}, tick)
            reporter.flush()
    assert sqlite.events(reporter) == [("Train", "STEP", 2, {"loss": 0.5, "lr": 0.5})]


@pytest.mark.parametrize("pick", ["last", "best"])
@pytest.mark.parametrize(("phase", "tick_type"), [("Train", "STEP"), ("Train", "EPOCH"), ("Valid", "EPOCH")])
def test_a_run_whose_loss_ends_as_nan_in_any_phase_is_left_out_as_by_compare(place, phase, tick_type, pick):
    for seed, losses in enumerate([(1, 0.5), (math.nan, 0.5), (1, math.nan)]):
        with place.reporter(params={"seed": seed}) as reporter:
            reporter.step({"lr": 0.1}, 1, "Train", "EPOCH")
            for tick, loss in enumerate(losses, 2):
                reporter.step({"loss": loss}, tick, phase, tick_type)
                reporter.flush()
            reporter.step({"acc": 0.25 * (seed + 1)}, 0, "Test")
    (ours,) = place.json("results", "t", "d", "--ignore", "seed", "--pick", pick)
    (theirs,) = json.loads(cli("compare", "-m", "Test/acc", "--pick", pick, "--format", "json").stdout)
    assert (ours["num_exps"], ours["metrics"]["acc"]["avg"], theirs["metrics"]["Test/acc"]["mean"]) == (2, 0.375, 0.375)


def test_a_repeated_seed_and_a_run_of_another_tick_type_count_as_in_compare(sqlite):
    for seed, acc, tick_type in [(1, 0.125, "EPOCH"), (2, 0.25, "EPOCH"), (1, 0.5, "EPOCH"), (3, 1.0, "STEP")]:
        with sqlite.reporter(params={"seed": seed}) as reporter:
            reporter.step({"acc": acc}, 1, "Valid", tick_type)
    (ours,) = sqlite.json("results", "t", "d", "--ignore", "seed", "--event_type", "valid")
    (theirs,) = json.loads(cli("compare", "-m", "Valid/acc", "--format", "json").stdout)
    assert ours["metrics"]["acc"]["avg"] == theirs["metrics"]["Valid/acc"]["mean"] == 0.375


def test_a_metric_by_steps_goes_on_beside_another_by_epochs(place):
    with place.reporter() as reporter:
        for tick in (1, 2, 3):
            reporter.step({"bleu": tick}, 100 * tick, "Valid", "STEP")
            reporter.step({"acc": tick / 4}, tick, "Valid")
    (row,) = place.json("results", "t", "d", "--event_type", "valid")
    assert {name: figures["avg"] for name, figures in row["metrics"].items()} == {"bleu": 3, "acc": 0.75}


def test_the_last_score_is_that_of_the_last_checkpoint(sqlite):
    with sqlite.reporter() as reporter:
        reporter.step({"loss": 1.0}, 300)
        for tick in (100, 300, 200):
            reporter.step({"acc": tick / 400}, tick, "Valid", "STEP")
    (ours,) = sqlite.json("results", "t", "d", "--event_type", "valid")
    (theirs,) = json.loads(cli("compare", "-m", "Valid/acc", "--format", "json").stdout)
    assert ours["metrics"]["acc"]["avg"] == theirs["metrics"]["Valid/acc"]["mean"] == 0.75
