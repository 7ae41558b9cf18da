"""A meter that reports every batch must agree with plain arithmetic."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reporting import Reporter, read_run

VALUES = st.floats(-9, 9) | st.integers(-9, 9) | st.floats(-9, 9, width=32).map(np.float32)
METRICS = st.fixed_dictionaries({"a": VALUES, "b": VALUES}) | st.dictionaries(
    st.sampled_from("abc"), VALUES, min_size=1
)


@given(st.lists(st.tuples(METRICS, st.integers(1, 5)), min_size=1, max_size=8))
def test_each_step_is_its_batch_and_the_epoch_their_weighted_mean(batches):
    with Reporter() as reporter, reporter.epoch(1) as epoch:
        epoch.set({"lr": 0.5})
        for metrics, samples in batches:
            epoch.update(metrics, samples=samples, tokens=3 * samples)
    *steps, whole = read_run(reporter.run.dir).records()
    for tick, (step, (metrics, samples)) in enumerate(zip(steps, batches, strict=True), 1):
        rate = step.metrics.pop("updates_per_sec", 0)
        assert step.metrics.pop("samples_per_sec", 0) == pytest.approx(samples * rate)
        assert step.metrics.pop("tokens_per_sec", 0) == pytest.approx(3 * samples * rate)
        assert bool(rate) == (tick > 1)
        assert (step.tick, step.metrics) == (tick, {**metrics, "lr": 0.5})
    for key in {key for metrics, _ in batches for key in metrics}:
        values, weights = zip(*((float(metrics[key]), n) for metrics, n in batches if key in metrics), strict=True)
        assert whole.metrics[key] == pytest.approx(np.average(values, weights=weights), abs=1e-9)


def test_a_nan_that_is_rolled_back_is_not_in_the_epochs_mean():
    with Reporter() as reporter, reporter.epoch(1) as epoch:
        for loss in (1.0, 1.0, math.nan):
            epoch.update({"loss": loss})
        reporter.rewind(2)
        epoch.update({"loss": 1.0})
    assert [(r.tick, r.metrics["loss"]) for r in read_run(reporter.run.dir).records()] == [
        (1, 1),
        (2, 1),
        (3, 1),
        (1, 1),
    ]


@pytest.mark.parametrize(("every", "checkpoint", "mean"), [(1, 3, 3.0), (2, 4, 3.2), (2, 0, 6.0), (2, 3, None)])
def test_after_a_rollback_the_epochs_mean_is_of_all_its_current_batches_or_absent(reported, every, checkpoint, mean):
    with Reporter(name="run") as reporter, reporter.epoch(1, every=every) as epoch:
        for loss in (1.0, 2.0, 3.0, 4.0, 50.0, 50.0):
            epoch.update({"loss": loss})
        reporter.rewind(checkpoint)
        epoch.update({"loss": 6.0})
    metrics = reported("Train", "EPOCH")[1]
    assert (metrics.get("loss"), metrics.get("resumed_at")) == (mean, None if mean else checkpoint)


def test_after_a_rewind_the_first_meter_counts_from_the_checkpoint():
    with Reporter() as reporter:
        reporter.rewind(1000)
        with reporter.meter() as meter:
            meter.update({"loss": 1.0})
    assert [record.tick for record in read_run(reporter.run.dir).records()] == [1001]
