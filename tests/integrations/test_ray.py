"""Real Ray. One session plays all scenes, in namespaces of its own: it reaches no network, and leaves no process."""

import fcntl
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

import support
from reporting import read_run, read_runs

support.needs("ray", "torch", "moto", "s3fs")
pytestmark = pytest.mark.timeout(1200)

SCENES = ("torch_job", "plain_job", "sweep", "in_a_bucket", "mistakes")
ALONE = ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
ALONE += ["sh", "-c", 'ip link set lo up && "$@"', "sh"]
VARIABLES = {
    "RAY_USAGE_STATS_ENABLED": "0", "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.2", "RAY_DEDUP_LOGS": "0",
    "RAY_TRAIN_WORKER_GROUP_START_TIMEOUT_S": "300", "RAY_memory_monitor_refresh_ms": "0",
    "GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test",
}  # fmt: skip


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    if not shutil.which("unshare") or support.run([*ALONE, "true"]).returncode:
        support.missing("a way to make a network namespace (unshare and ip)")
    base = tmp_path_factory.getbasetemp()
    folder = (
        base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    ) / "ray"  # pytest's workers share the session
    folder.mkdir(exist_ok=True)
    with open(folder / "output", "a+") as output:
        fcntl.flock(output, fcntl.LOCK_EX)
        if not (folder / "status").exists():
            play_scenes(folder, output)
    said = (folder / "output").read_text(errors="replace")
    assert (folder / "status").read_text() == "0", said[-8000:]
    return SimpleNamespace(folder=folder, storage=folder / "storage", said=said)


def play_scenes(folder, output):
    command = [*ALONE, sys.executable, Path(__file__).with_name("ray_jobs.py"), *SCENES]
    env = {"PATH": os.environ["PATH"], "HOME": str(folder), **VARIABLES}
    result = subprocess.run(command, cwd=folder, env=env, stdout=output, stderr=output, timeout=1100, check=False)
    (folder / "status").write_text(str(result.returncode))


def curve(run, name, phase="Train", tick_type="STEP"):
    return [(r.tick, r.metrics[name]) for r in run.records() if (r.phase, r.tick_type) == (phase, tick_type)]


def test_a_job_goes_on_from_its_checkpoint_with_all_ranks(session):
    run = read_run(session.storage / "torch_job/runs/torch_job")
    assert (session.folder / "rank-0-killed").exists()
    assert curve(run, "loss") == [(step + 1, 10 * (step // 3) + 0.5) for step in range(12)]
    assert curve(run, "loss", tick_type="EPOCH") == [(n, 10 * n + 0.5) for n in range(4)]
    assert (run.status, run.info["config"]) == ("finished", {"lr": 0.1})


def test_the_callback_follows_a_job_through_a_restart(session):
    run = read_run(session.storage / "torch_job/runs/callback")
    assert curve(run, "acc", "Valid") == [(n + 1, n / 10) for n in range(4)]
    assert (run.status, run.info["config"], len(read_runs(session.storage / "torch_job"))) == (
        "finished",
        {"lr": 0.1},
        2,
    )


def test_a_failed_job_keeps_its_error(session):
    runs = read_runs(session.storage / "plain_job")
    assert [(run.status, "no room" in run.info["error"]["message"]) for run in runs] == [("failed", True)] * 2


def test_ranks_come_from_ray_without_torch(session):
    assert len(read_runs(session.folder / "by-hand")) == 1
    assert [record.ranks_covered for record in read_run(session.storage / "plain_job/runs/plain_job").records()] == [1]


def test_a_pickled_reporter_reports_to_the_drivers_run(session):
    assert [loss for _, loss in curve(read_run(session.folder / "runs/driver"), "loss")] == [1, 1]


def test_each_trial_has_one_run_with_one_curve_and_its_true_status(session):
    fates = {
        "short": ("finished", 2), "whole": ("finished", 4), "stopped": ("interrupted", 1),
        "restarts": ("finished", 3), "fails": ("failed", 0),
    }  # fmt: skip
    assert (session.folder / "trial-raised").exists()
    for folder, tick_type, first in (("sweep", "EPOCH", 0), ("sweep/callback", "STEP", 1)):
        runs = read_runs(session.storage / folder)
        assert [run.info["config"]["fate"] for run in runs] == list(fates)
        for run, (status, epochs) in zip(runs, fates.values(), strict=True):
            expected = [(first + n, run.info["config"]["skill"] + n / 100) for n in range(epochs)]
            assert (run.status, curve(run, "acc", "Valid", tick_type)) == (status, expected)
        assert runs[-1].info["error"]["type"] == "MemoryError"


def test_a_sweep_is_ready_for_compare(session):
    groups = json.loads(support.cli("compare", session.storage / "sweep", "--format", "json").stdout)
    assert [group["params"]["skill"] for group in groups if group["n"]] == [0.7, 0.6, 0.5]


def test_a_url_as_storage_path_gets_the_run(session):
    run = json.loads((session.folder / "in-a-bucket.json").read_text())
    assert run == [{"status": "finished", "ticks": [0, 1, 2]}]


def test_mistakes_get_clear_errors(session):
    outside, wrong_name, reducing = json.loads((session.folder / "mistakes.json").read_text())
    assert "inside the function" in outside
    assert "Did you mean 'hooks'" in wrong_name
    assert "get_reporter(reduce=True)" in reducing
