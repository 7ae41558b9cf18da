"""A kill at a random moment loses no step that returned, and a replay leaves each record once in every hook."""

import os
import random
import signal
import subprocess
import time
from pathlib import Path

import pytest
from click.testing import CliRunner

from reporting import read_run
from support import eventually, needs, script, trackers
from support.commands import reporting_command

JOB = """
    import os, sys, time, reporting
    reporter = reporting.Reporter.from_args(name=sys.argv[1], resume=True)
    acknowledged = os.open(sys.argv[1] + ".ack", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    for tick in range(1, 1_000_000):
        reporter.step({"loss": tick / 4}, tick)
        os.write(acknowledged, b".")
        if tick % 25 == 0:
            reporter.step({"acc": tick / 8}, tick // 25, "Valid")  # which wakes the hooks
        time.sleep(0.0002)
"""


def kill_at_random(seed, *flags):
    """Returns the run, once it is replayed, and its losses."""
    chance, name = random.Random(seed), f"seed{seed}"
    acknowledged = Path(f"{name}.ack")
    job = subprocess.Popen([*script(JOB), name, *flags])
    try:
        eventually(lambda: acknowledged.exists() and acknowledged.stat().st_size)
        time.sleep(chance.uniform(0, 0.25))
        job.kill()
        assert job.wait() == -signal.SIGKILL
    finally:
        job.kill()
    run = read_run(f"runs/{name}")
    assert run.status == "crashed"
    losses = [(record.tick, record.metrics["loss"]) for record in run.records() if record.phase == "Train"]
    assert losses == [(tick, tick / 4) for tick in range(1, len(losses) + 1)]
    assert len(losses) - acknowledged.stat().st_size in (0, 1)

    for expected in ("Up to date", "Nothing is left to send"):
        result = CliRunner().invoke(reporting_command, ["replay", str(run.dir)])
        assert result.exit_code == 0, result.output
        assert expected in result.output
    return run, losses


@pytest.mark.parametrize("seed", range(20))
def test_the_local_hooks(seed):
    needs("tensorboard")
    run, losses = kill_at_random(seed, "--reporting", "tensorboard,csv,xpctl", "--xpctl:db", "xpctl.db")
    assert trackers.log_losses(run) == trackers.tensorboard_losses(run) == trackers.csv_losses(run) == losses
    valid = [(record.tick, record.metrics["acc"]) for record in run.records() if record.phase == "Valid"]
    assert trackers.xpctl_accuracies("xpctl.db", run) == valid


def test_visdom(visdom):
    visdom.start()
    flags = ["--reporting", "visdom", "--visdom:server", visdom.url]
    expected = {run.dir.name: losses for run, losses in (kill_at_random(seed, *flags) for seed in range(4))}
    assert visdom.curves()["(Train - STEP) loss"] == expected


def test_mlflow():
    needs("mlflow")
    for seed in range(2):
        run, losses = kill_at_random(seed, "--reporting", "mlflow")
        assert trackers.mlflow_losses(run) == losses
        assert trackers.mlflow_run(run)[1].info.status == "KILLED"


def test_wandb():
    needs("wandb")
    run, losses = kill_at_random(0, "--reporting", "wandb")
    history = {row["_step"]: row for row in trackers.wandb_history(run)}  # wandb keeps one row for each of its steps
    assert [(row["tick/Train/STEP"], row[trackers.LOSS]) for row in history.values() if trackers.LOSS in row] == losses


def test_a_killed_job_reads_crashed_although_its_forked_child_lives():
    code = """
        import os, signal, sys, reporting
        reporter = reporting.Reporter(name="a")
        if os.fork():
            os.kill(os.getpid(), signal.SIGKILL)
        print(os.getpid(), flush=True)
        sys.stdin.read()
    """
    with subprocess.Popen(script(code), stdin=subprocess.PIPE, stdout=subprocess.PIPE) as job:
        child = int(job.stdout.readline())
        job.wait()
        os.kill(child, 0)
        assert read_run("runs/a").status == "crashed"
