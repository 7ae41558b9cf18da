import math
import random
from fractions import Fraction

import numpy as np
import pytest

from reporting import Reporter, read_run


@pytest.mark.parametrize("seed", range(10))
def test_every_mean_is_the_weighted_mean_of_its_batches(reporter, reported, seed):
    chance = random.Random(seed)
    every, batches = chance.randint(1, 7), []
    with reporter.epoch(1, every=every) as epoch:
        for _ in range(chance.randint(1, 40)):
            metrics = {key: chance.choice([chance.random(), chance.randint(0, 9)]) for key in chance.sample("abc", 2)}
            samples, weight = chance.randint(1, 64), chance.choice([None, chance.uniform(0.5, 9)])
            batches.append((metrics, Fraction(weight or samples)))
            epoch.update(metrics, samples=samples, weight=weight)

    def check(metrics, batches):
        for key in "abc":
            having = [(Fraction(values[key]), weight) for values, weight in batches if key in values]
            mean = sum(v * w for v, w in having) / sum(w for _, w in having) if having else None
            assert metrics.get(key) == (mean if mean is None else pytest.approx(float(mean), rel=1e-13))

    steps = reported()
    assert list(steps) == sorted({*range(every, len(batches) + 1, every), len(batches)})
    for start, tick in zip([0, *steps], steps, strict=False):
        check(steps[tick], batches[start:tick])
    check(reported("Train", "EPOCH")[1], batches)
    check(epoch.metrics, batches)


def test_a_constant_stays_exactly_itself(reporter, reported):
    with reporter.epoch(1, every=3) as epoch:
        for _ in range(7):
            epoch.update({"lr": 0.1}, samples=3)
    assert {step["lr"] for step in reported().values()} == {0.1} == {epoch.metrics["lr"]}


def test_set_values_are_not_averaged_and_stay(reporter, reported):
    with reporter.epoch(1, every=2) as epoch:
        for lr in (0.4, 0.2, None, None):
            if lr:
                epoch.set({"lr": lr})
            epoch.update({"loss": 1.0})
        epoch.set({"f1": 0.7})
    assert [step["lr"] for step in reported().values()] == [0.2, 0.2]
    assert reported("Train", "EPOCH")[1].items() >= {"lr": 0.2, "f1": 0.7}.items()


def test_a_value_set_after_a_meters_last_step_is_reported(reporter):
    seen = []
    with Reporter([lambda metrics, tick: seen.append((metrics, tick))]) as reporter, reporter.meter() as meter:
        meter.update({"loss": 1.0})
        meter.set({"f1": 0.7})
    assert seen[-1] == ({"f1": 0.7}, 1)


def test_nan_shows_in_its_window_and_its_epoch(reporter, reported):
    with reporter.epoch(1, every=2, perplexity=True) as epoch:
        for loss in (1.0, math.nan, 1.0, 3.0):
            epoch.update({"loss": loss})
    assert math.isnan(reported()[2]["loss"])
    assert math.isnan(reported()[2]["perplexity"])
    assert reported()[4]["loss"] == 2.0
    assert math.isnan(reported("Train", "EPOCH")[1]["loss"])


def test_perplexity_is_exp_of_the_mean_and_never_overflows(reporter, reported):
    with reporter.meter(every=2, perplexity="nll") as meter:
        for nll, tokens in ((1.0, 30), (5.0, 10), (900.0, 1), (900.0, 1)):
            meter.update({"nll": nll}, weight=tokens)
    assert [step["perplexity"] for step in reported().values()] == [math.exp(2.0), math.inf]


def test_perplexity_without_a_loss_says_what_to_do(reporter, caplog):
    with reporter.meter(perplexity=True) as meter:
        meter.update({"nll": 1.0})
    assert "perplexity" not in meter.metrics
    assert caplog.text.count("perplexity='nll'") == 1


def test_lists_nested_names_booleans_and_text(reporter):
    with reporter.meter("Valid") as meter:
        meter.update({"by": {"class": [1, 0.0]}, "hit": True, "last": "a"}, samples=3)
        meter.update({"by": {"class": [0, 1.0]}, "hit": False, "last": "b"})
    assert meter.metrics == {"by/class": [0.75, 0.25], "hit": 0.75, "last": "b"}


def test_names_that_collide_are_kept_apart_in_every_batch(reporter):
    with reporter.meter("Valid") as meter:
        for _ in range(3):
            meter.update({"a/b": 1.0, "a": {"b": 5.0}})
    assert meter.metrics == {"a/b": 1.0, "a/b_": 5.0}


def test_the_callers_dict_is_neither_changed_nor_kept(reporter):
    with reporter.meter("Valid") as meter:
        for loss in (1, 3):
            meter.update(metrics := {"loss": loss})
            assert metrics == {"loss": loss}
            metrics["loss"] = 100
    assert meter.metrics == {"loss": 2.0}


@pytest.mark.parametrize(
    ("bad", "said"),
    [
        ({"metrics": {"loss": object()}}, "'loss' is left out"),
        ({"metrics": {"loss": 10**400}}, "too large"),
        ({"metrics": {"loss": [1.0, 2.0]}}, "changes its length"),
        ({"metrics": 3.0}, "must be a mapping"),
        *(
            ({"metrics": {"loss": 9.0}, name: value}, "must be numbers from 0")
            for name in ("samples", "tokens", "weight")
            for value in (-1, math.nan, "many", 10**400, object())
        ),
    ],
)
def test_a_bad_batch_warns_once_and_spoils_no_other(reporter, reported, caplog, bad, said):
    with reporter.meter(every=4) as meter:
        meter.update({"loss": 1.0})
        meter.update(**bad)
        meter.update(**bad)
        meter.update({"loss": 3.0})
    assert reported()[4]["loss"] == 2.0
    assert caplog.text.count(said) == 1


def test_bad_counts_of_a_meter_are_ignored_with_a_warning(reporter, reported, caplog):
    with reporter.epoch(1, total="ten", epochs=-1, every=0) as epoch:
        epoch.update({"loss": 1.0})
        epoch.update({"loss": 1.0}, updates=[1, 2])
    assert list(reported()) == [1]
    assert all(f"meter's {name} must" in caplog.text for name in ("total", "epochs", "every", "updates"))


@pytest.mark.parametrize("every", [1, 2, 9])
@pytest.mark.parametrize("masked", [math.nan, math.inf, 7.0])
@pytest.mark.parametrize("place", range(3))
def test_a_batch_of_weight_0_counts_for_nothing(reporter, reported, every, masked, place):
    batches = [(1.0, 10), (3.0, 10)]
    batches.insert(place, (masked, 0))
    with reporter.epoch(1, every=every) as epoch:
        for loss, weight in batches:
            epoch.update({"loss": loss, "each": [loss, 1.0]}, weight=weight)
    assert reported("Train", "EPOCH")[1].items() >= {"loss": 2.0, "each": [2.0, 1.0]}.items()
    assert {step["loss"] for step in reported().values() if "loss" in step} <= {1.0, 2.0, 3.0}


@pytest.mark.parametrize("as_array", [False, True])
@pytest.mark.parametrize(("perplexity", "name"), [(True, "loss"), (True, "avg_loss"), ("nll", "nll")])
def test_perplexity_weighs_its_loss_by_tokens_and_nothing_else(reporter, reported, perplexity, name, as_array):
    with reporter.epoch(1, every=3, perplexity=perplexity) as epoch:
        for loss, acc, tokens in ((1.0, 0.0, 300), (5.0, 1.0, 100), (math.nan, 0.5, 0)):
            epoch.update({name: loss, "acc": acc}, samples=8, tokens=np.array(tokens) if as_array else tokens)
    for metrics in (reported()[3], reported("Train", "EPOCH")[1]):
        assert (metrics[name], metrics["perplexity"], metrics["acc"]) == (2, math.exp(2), 0.5)


def test_a_given_weight_wins_over_tokens(reporter):
    with reporter.meter("Valid", perplexity=True) as valid:
        valid.update({"loss": 1.0}, tokens=300, weight=1)
        valid.update({"loss": 5.0}, tokens=100, weight=1)
    assert valid.metrics["loss"] == 3


@pytest.mark.parametrize(("batches", "mean"), [(2, None), (4, 1.0)])
def test_an_epoch_that_is_resumed_without_a_rewind_has_means_only_if_it_is_whole(batches, mean):
    with pytest.raises(MemoryError), Reporter(name="a") as reporter, reporter.epoch(1, total=4) as epoch:
        epoch.update({"loss": 9.0})
        epoch.update({"loss": 9.0})
        raise MemoryError
    with Reporter(name="a", resume=True) as reporter, reporter.epoch(1, total=4) as epoch:
        for _ in range(batches):
            epoch.update({"loss": 1.0})
    assert list(read_run("runs/a").records())[-1].metrics.get("loss") == mean
