import sys
from pathlib import Path

import pytest

import support
from reporting import ReportingError, read_runs

support.needs("hydra")
from reporting.integrations.hydra import job_reporter  # noqa: E402

EXAMPLE = [sys.executable, support.ROOT / "examples/hydra_app/train.py"]


def test_a_multirun_is_ready_for_compare_and_its_hooks_come_from_the_config():
    sweep = ["--multirun", "optimizer.lr=0.05,0.2", "seed=1,2", "hydra.job.chdir=true", "reporting.console.verbose=0"]
    result = support.run([*EXAMPLE, *sweep])
    assert (result.returncode, result.stderr) == (0, "")
    assert "loss" not in result.stdout
    (folder,) = Path("multirun").glob("*/*")
    runs = read_runs(folder)
    assert len(runs) == 4 and all(run.status == "finished" and (run.dir / "metrics.csv").exists() for run in runs)
    compared = support.cli("compare", folder, "-m", "Valid/loss", "--over", "seed", "--format", "csv").stdout
    assert [line.split(",")[0] for line in compared.splitlines()] == ["params.optimizer.lr", "0.2", "0.05"]


def test_a_single_job_has_its_run_in_its_folder_and_no_secret(monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "t-1234567890123")
    result = support.run([*EXAMPLE, "hydra.run.dir=job", "+login=${oc.env:MY_TOKEN}", "+half=${epochs}"])
    assert result.returncode == 0 and "loss" in result.stdout, result.stderr
    (run,) = read_runs("job")
    assert run.info["config"]["half"] == 5
    assert not any(b"t-1234567890123" in path.read_bytes() for path in run.dir.rglob("*") if path.is_file())


def test_a_job_that_fails_fails_only_its_own_run():
    result = support.run([*EXAMPLE, "--multirun", "epochs=2,many", "+basedir=out", "hydra.job.chdir=true"])
    assert result.returncode == 1
    assert {run.info["config"]["epochs"]: run.status for run in read_runs("out")} == {2: "finished", "many": "failed"}


def test_outside_a_job_it_says_what_to_use():
    with pytest.raises(ReportingError, match=r"Use Reporter\(config"):
        job_reporter({})
