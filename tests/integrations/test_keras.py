import copy
import os
from pathlib import Path

import pytest

import support
from reporting import ReportingError, read_run
from support import eventually

support.needs("keras", "torch")
import keras  # noqa: E402
import numpy as np  # noqa: E402

from reporting.integrations.keras import ReportingCallback  # noqa: E402

RUN = "runs/run"
X = np.random.default_rng(0).normal(size=(38, 3)).astype("float32")
Y = X.sum(1, keepdims=True)


def model_for(accumulation=None, **compiling):
    keras.utils.set_random_seed(0)
    model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(1)])
    model.compile(
        keras.optimizers.SGD(0.05, gradient_accumulation_steps=accumulation), "mse", metrics=["mae"], **compiling
    )
    return model


def fit(model, *callbacks, **arguments):
    """8 batches an epoch, the last one short."""
    data = {"x": X[:30], "y": Y[:30], "validation_data": (X[30:], Y[30:]), "batch_size": 4, "shuffle": False}
    return model.fit(**data, callbacks=list(callbacks), verbose=0, **{"epochs": 2, **arguments}).history


def test_the_records_hold_keras_own_numbers(curve):
    model, callback = model_for(), ReportingCallback(name="run")
    history = fit(model, callback)
    tested = model.evaluate(X, Y, callbacks=[callback], verbose=0, return_dict=True)
    losses = [loss for _, loss in curve(RUN, "Train", "STEP")]
    assert np.average(np.reshape(losses, (2, 8)), 1, [4] * 7 + [2]) == pytest.approx(history["loss"], rel=1e-5)
    for key in ("loss", "mae"):
        assert curve(RUN, "Train", "EPOCH", key) == list(enumerate(history[key], 1))
        assert curve(RUN, "Valid", "EPOCH", key) == list(enumerate(history[f"val_{key}"], 1))
        assert curve(RUN, "Test", "EPOCH", key) == [(2, tested[key])]
    assert all(len(curve(RUN, phase, "EPOCH", "epoch_time")) == 2 for phase in ("Train", "Valid"))
    run = read_run(RUN)
    assert run.notes == {"trainable_parameters": 4, "total_parameters": 4}
    assert run.info["config"]["optimizer"]["learning_rate"] == pytest.approx(0.05)


@pytest.mark.parametrize(
    ("building", "every", "ticks"),
    [
        ({}, 5, [5, 8, 13, 16]),
        ({"accumulation": 3}, 1, [1, 2, 3, 4, 5]),
        ({"steps_per_execution": 3}, 1, [3, 6, 8, 11, 14, 16]),
    ],
)
def test_ticks_count_the_optimizers_updates(curve, building, every, ticks):
    fit(model := model_for(**building), ReportingCallback(name="run", every=every))
    assert [tick for tick, _ in curve(RUN, "Train", "STEP")] == ticks
    assert int(model.optimizer.iterations) == ticks[-1]


@pytest.mark.parametrize("backend", ["torch", "jax"])
def test_a_step_has_the_means_of_its_own_batches(stream, backend):
    """The model says 0 throughout. The batches have 2, 2, 2 and 1 samples, with the targets 1, 1, 3 and 2."""
    support.needs(backend)
    job = support.script("""
        import keras, numpy as np
        from reporting.integrations.keras import ReportingCallback

        x, y = np.ones((7, 1)), np.repeat([1.0, 1, 3, 2], 2)[:7, None]
        for name, every, others in (("async", 1, []), ("sync", 1, [lambda batch, logs: None]), ("pairs", 2, [])):
            model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1, kernel_initializer="zeros")])
            model.compile(keras.optimizers.SGD(0.0), "mse", metrics=["mae", keras.metrics.RootMeanSquaredError()])
            callbacks = [keras.callbacks.LambdaCallback(on_train_batch_end=other) for other in others]
            callbacks.append(ReportingCallback(name=name, every=every))
            model.fit(x, y, 2, 2, 0, callbacks, shuffle=False, validation_data=(x, y), validation_freq=2)
    """)
    result = support.run(job, env={**os.environ, "KERAS_BACKEND": backend})
    assert result.returncode == 0, result.stderr
    each, pairs = [(1, 1), (1, 1), (9, 3), (4, 2)], [(1, 1), (22 / 3, 8 / 3)]
    for name, expected in (("async", each), ("sync", each), ("pairs", pairs)):
        steps = [metrics for _, metrics in stream(f"runs/{name}", "Train", "STEP")]
        assert steps == [pytest.approx({"loss": loss, "mae": mae}, rel=1e-5) for loss, mae in expected * 2]


def test_logs_that_arrive_out_of_order_are_reported_in_order(curve):
    callback = ReportingCallback(name="run")
    callback.set_model(model_for())
    callback.set_params({"steps": 3, "epochs": 1})
    callback.on_train_begin()
    callback.on_epoch_begin(0)
    for batch in range(3):
        callback.on_train_batch_begin(batch)
    for batch in (2, 1, 0):
        callback.on_train_batch_end(batch, {"loss": batch})
    assert curve(RUN, "Train", "STEP") == [(1, 0), (2, 1), (3, 2)]


def test_a_restored_backup_rewinds(curve):
    class Failure(keras.callbacks.Callback):
        def on_train_batch_end(self, batch, logs=None):
            if int(self.model.optimizer.iterations) == 13:
                raise MemoryError

    with pytest.raises(MemoryError):
        fit(model_for(), first := ReportingCallback(name="run"), keras.callbacks.BackupAndRestore("b"), Failure())
    first.reporter.done("failed")
    assert curve(RUN, "Train", "STEP")[-1][0] == 13
    fit(model_for(), ReportingCallback(name="run"), keras.callbacks.BackupAndRestore("b"))
    fit(model_for(), ReportingCallback(name="whole"))
    for key in [("Train", "STEP"), ("Train", "EPOCH"), ("Valid", "EPOCH")]:
        assert curve(RUN, *key) == curve("runs/whole", *key)


def test_fine_tuning_with_a_new_optimizer_goes_on_counting(curve):
    fit(model := model_for(), callback := ReportingCallback(name="run", every=8), epochs=1)
    model.compile("adam", "mse")
    fit(model, callback, initial_epoch=1)
    assert [tick for tick, _ in curve(RUN, "Train", "STEP")] == [8, 16]
    assert [tick for tick, _ in curve(RUN, "Valid", "EPOCH")] == [1, 2]


def test_each_copy_of_a_callback_makes_its_own_run(curve):
    callback = ReportingCallback()
    for _ in range(2):
        fit(model_for(), copy.deepcopy(callback), epochs=1)
    assert [len(curve(run, "Train", "STEP")) for run in Path("runs").iterdir()] == [8, 8]


def test_every_is_checked():
    with pytest.raises(ReportingError, match="whole number of updates"):
        ReportingCallback(every=0)


@pytest.mark.parametrize("make", [lambda shared: copy.deepcopy(shared), lambda _: ReportingCallback(hooks=["csv"])])
def test_trials_leave_no_files_open(make):
    shared, open_files = ReportingCallback(hooks=["csv"]), []
    for _ in range(4):
        fit(model_for(), make(shared), epochs=1)
        open_files.append(len(os.listdir("/dev/fd")))
    # A run's threads hold a file or two for a moment. One that each trial left open would make two more for good.
    eventually(lambda: len(os.listdir("/dev/fd")) < open_files[1] + 2)
    assert [read_run(path).status for path in sorted(Path("runs").iterdir())][:3] == ["finished"] * 3


def test_another_model_gets_another_run_and_the_same_one_goes_on_counting(curve):
    callback = ReportingCallback(every=8)
    for model in (model_for(), model_for()):
        for _ in range(2):
            fit(model, callback, epochs=1)
    for run in (runs := list(Path("runs").iterdir())):
        assert [tick for tick, _ in curve(run, "Train", "STEP") + curve(run, "Valid", "EPOCH")] == [8, 16, 1, 2]
    assert len(runs) == 2


def test_a_fit_that_was_stopped_is_interrupted_until_another_takes_its_place(curve):
    def stop(batch, logs):
        if batch == 3:
            raise KeyboardInterrupt

    first, second = ReportingCallback(name="stopped"), ReportingCallback(name="run")
    for callback in (first, second):
        with pytest.raises(KeyboardInterrupt):
            fit(model_for(), callback, keras.callbacks.LambdaCallback(on_train_batch_begin=stop))
    fit(model_for(), second, epochs=1)
    for callback in (first, second):
        callback.reporter.done()
    assert (read_run("runs/stopped").status, read_run(RUN).status) == ("interrupted", "finished")
    assert [tick for tick, _ in curve(RUN, "Train", "STEP")] == list(range(1, 9))
