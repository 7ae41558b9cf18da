import subprocess

import pytest

from reporting import Reporter, ReportingError, read_run
from support import cli, needs, run, script
from support.trackers import wandb_history, wandb_losses, wandb_records

needs("wandb")


def test_without_a_key_it_logs_offline_and_never_prompts(monkeypatch):
    monkeypatch.delenv("WANDB_MODE")
    code = """
        import reporting
        reporter = reporting.Reporter.from_args(name="a", config={"eta": 0.1}, timeout=120)
        reporter.step({"loss": 0.5}, 100)
        reporter.step({"acc": 0.75}, 1, "Valid")
        reporter.step({"loss": 0.25}, 200)
    """
    result = run([*script(code), "--reporting", "wandb", "--token", "tok-98765"], stdin=subprocess.DEVNULL)
    assert result.returncode == 0
    assert "logs offline" in result.stderr and "missed" not in result.stderr
    stored = read_run("runs/a")
    assert wandb_losses(stored) == [(100, 0.5), (200, 0.25)]
    assert wandb_history(stored)[1].items() >= {"Valid/EPOCH/acc": 0.75, "tick/Valid/EPOCH": 1}.items()
    defined = [record["metric"] for record in wandb_records(stored) if record["type"] == "metric"]
    axes = {metric.get("glob_name"): metric.get("step_metric") for metric in defined}
    assert axes["Valid/EPOCH/*"] == "tick/Valid/EPOCH"
    assert not any(b"tok-98765" in path.read_bytes() for path in stored.dir.rglob("*") if path.is_file())


def test_online_without_a_key_is_a_set_up_mistake():
    with pytest.raises(ReportingError, match="needs an API key"):
        Reporter(["wandb"], options={"wandb": {"mode": "online"}})


def test_replay_keeps_the_original_times():
    with Reporter(name="a") as reporter:
        reporter.step({"loss": 0.5}, 7)
    for _ in range(2):
        assert cli("replay", "runs/a", "--reporting", "wandb").returncode == 0
    (row,) = wandb_history(reporter.run)
    assert (row["tick/Train/STEP"], row["_timestamp"]) == (7, next(read_run("runs/a").records()).time)
