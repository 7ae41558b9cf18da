import socket
import sys
from pathlib import Path

import pytest

import support
from reporting import Reporter, ReportingError, read_run, read_runs

support.needs("torch", "accelerate")
import numpy as np  # noqa: E402
from accelerate import Accelerator  # noqa: E402
from accelerate.state import AcceleratorState  # noqa: E402

from reporting.integrations.accelerate import ReportingTracker  # noqa: E402

RUN = "runs/run"


@pytest.fixture(autouse=True)
def _fresh_state():
    AcceleratorState._reset_state(True)
    yield
    AcceleratorState._reset_state(True)


def started(log_with, config=None, **init_kwargs):
    accelerator = Accelerator(cpu=True, log_with=log_with)
    accelerator.init_trackers("project", config, {"reporting": init_kwargs})
    return accelerator


def test_two_launched_processes_make_one_run(curve, monkeypatch, gloo_env):
    """accelerate starts several processes only with --multi_gpu, and then they may use the CPU."""
    monkeypatch.setenv("ACCELERATE_USE_CPU", "true")
    for name, value in gloo_env.items():
        monkeypatch.setenv(name, value)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    launch = [sys.executable, "-m", "accelerate.commands.accelerate_cli", "launch", "--multi_gpu", "--num_processes", 2]
    result = support.run([*launch, "--main_process_port", port, support.ROOT / "examples/accelerate_loop.py"])
    assert result.returncode == 0, result.stderr
    assert "reporting:" not in result.stderr
    (run,) = read_runs("out")
    assert (run.status, run.info["config"]) == ("finished", {"lr": 0.05, "batch_size": 8, "epochs": 3})
    assert [tick for tick, _ in curve(run.dir, "Train", "STEP")] == list(range(1, 31))  # each has half the batches
    losses = curve(run.dir, "Valid", "STEP")
    assert [tick for tick, _ in losses] == [10, 20, 30] and losses[-1][1] < losses[0][1] / 2
    assert [record.tick for record in run.records() if "weights" in record.media] == [10, 20, 30]


def test_by_name_it_gets_the_project_and_its_arguments(stream):
    accelerator = started("reporting", {"lr": 0.1}, name="run", hooks=["csv"])
    accelerator.log({"loss": 0.5, "eval_acc": 0.75}, step=10)
    accelerator.log({"loss": 0.25})
    digits = np.zeros((2, 4, 4, 3), "uint8")
    accelerator.get_tracker("reporting").log_images({"digits": digits}, step=11, dataformats="NHWC")
    accelerator.end_training()
    run = read_run(RUN)
    assert (run.status, run.info["task"], run.info["config"]) == ("finished", "project", {"lr": 0.1})
    assert stream(RUN, "Train", "STEP") == [(10, {"loss": 0.5}), (11, {"loss": 0.25}), (11, {})]
    assert stream(RUN, "Valid", "STEP") == [(10, {"acc": 0.75})]
    assert [record.media["digits"].kind for record in run.records() if record.media] == ["image"]
    assert Path(RUN, "metrics.csv").exists()


@pytest.mark.parametrize(("error", "status"), [(MemoryError, "failed"), (KeyboardInterrupt, "interrupted")])
def test_ending_in_a_finally_block_keeps_the_true_status(error, status):
    accelerator = started(tracker := ReportingTracker(name="run"))
    with pytest.raises(error):
        try:
            raise error
        finally:
            accelerator.end_training()
    tracker.reporter.done()
    assert read_run(RUN).status == status


def test_a_resume_rewinds_training_and_evaluations(curve, caplog):
    for checkpoint, steps in ((0, [1, 2, 3]), (1, [2, 3, 4])):
        accelerator = started(ReportingTracker(name="run", resume=True), {"lr": 0.1})
        accelerator.get_tracker("reporting", unwrap=True).rewind(checkpoint)
        for step in steps:
            accelerator.log({"eval_loss": checkpoint}, step)
        accelerator.end_training()
    assert (curve(RUN, "Valid", "STEP"), caplog.text) == ([(1, 0), (2, 1), (3, 1), (4, 1)], "")


def test_a_tracker_that_is_started_again_makes_another_run():
    tracker = ReportingTracker()
    for lr in (0.1, 0.2):
        started(tracker, {"lr": lr}).end_training()
    assert sorted(run.info["config"]["lr"] for run in read_runs(".")) == [0.1, 0.2]


def test_a_given_reporter_gets_the_config_and_stays_open():
    with Reporter(name="run", params={"seed": 1}) as reporter:
        started(ReportingTracker(reporter), {"lr": 0.1}).end_training()
        assert (read_run(RUN).status, read_run(RUN).info["config"]) == ("running", {"seed": 1, "lr": 0.1})


def test_a_mistake_is_refused_before_training():
    with pytest.raises(ReportingError, match="console"):
        started("reporting", hooks=["consol"])
