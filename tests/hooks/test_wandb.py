import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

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


def test_a_resumed_copy_sends_its_own_run_whole():
    with Reporter(["wandb"], name="a", timeout=120) as reporter:
        reporter.step({"loss": 0.5}, 1)
    shutil.copytree("runs/a", "runs/b", ignore=shutil.ignore_patterns("wandb"))
    with Reporter(["wandb"], name="b", resume=True, timeout=120) as copy:
        copy.step({"loss": 0.25}, 2)
    assert wandb_losses(copy.run) == [(1, 0.5), (2, 0.25)]


def offline_runs(folder):
    """The ids of the offline runs under a folder."""
    return sorted(path.stem.removeprefix("run-") for path in Path(folder).glob("wandb/offline-run-*/*.wandb"))


@pytest.mark.parametrize("before", ["", "wandb.setup()"], ids=["imported", "set up"])
def test_the_programs_own_run_and_ours_do_not_meet(before):
    code = f"""
        import reporting, wandb
        {before}
        with reporting.Reporter(["wandb"], name="a", timeout=120) as reporter:
            reporter.step({{"loss": 0.5}}, 1)
            reporter.flush()
            own = wandb.init(project="mine", reinit="finish_previous")
            wandb.log({{"x": 1}})
            assert own.project == "mine"
            wandb.finish()
            reporter.step({{"loss": 0.25}}, 2)
    """
    result = run(script(code))
    assert result.returncode == 0, result.stderr
    stored = read_run("runs/a")
    assert wandb_losses(stored) == [(1, 0.5), (2, 0.25)]
    assert len(offline_runs(".")) == 1 and offline_runs("runs/a") == [stored.info["id"]]


@pytest.mark.parametrize("opening", ["", "import wandb; own = wandb.init()"], ids=["alone", "beside the program's run"])
def test_in_a_sweep_the_trials_one_run_gets_the_metrics(opening, monkeypatch, tmp_path):
    for variable, value in {"SWEEP_ID": "sweep1", "RUN_ID": "trial1", "DIR": tmp_path}.items():
        monkeypatch.setenv(f"WANDB_{variable}", str(value))
    code = f"""
        import reporting
        {opening}
        with reporting.Reporter(["wandb"], name="a", timeout=120) as reporter:
            reporter.step({{"loss": 0.5}}, 7)
        {opening and "own.log({'x': 1}); own.finish()"}
    """
    result = run(script(code))
    assert result.returncode == 0, result.stderr
    assert (offline_runs("."), offline_runs("runs/a")) == (["trial1"], [])
    assert wandb_losses(SimpleNamespace(dir=tmp_path)) == [(7, 0.5)]


def test_the_mode_follows_wandbs_own_settings_and_login(monkeypatch, closed_port):
    monkeypatch.delenv("WANDB_MODE")
    monkeypatch.setenv("WANDB_BASE_URL", closed_port.url)
    mode = script("""
        import wandb
        from reporting_wandb.setup import choose_mode
        print(choose_mode(wandb.setup().settings, None, None, print))
    """)
    settings = Path.home() / ".config/wandb/settings"
    settings.parent.mkdir(parents=True)
    settings.write_text(f"[default]\napi_key = {'a' * 40}\n")
    assert run(mode).stdout == "online\n"
    assert run([sys.executable, "-m", "wandb", "offline"]).returncode == 0
    assert run(mode).stdout == "offline\n"
