import shutil
import signal
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest

from reporting import Reporter, ReportingError, read_run
from support import cli, eventually, needs, run, script
from support.trackers import wandb_history, wandb_losses, wandb_records
from support.wandb_server import WandbServer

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


def test_the_mode_follows_wandbs_own_settings_and_login(server, monkeypatch, caplog):
    monkeypatch.delenv("WANDB_MODE")
    monkeypatch.delenv("WANDB_API_KEY")
    settings = Path.home() / ".config/wandb/settings"
    settings.parent.mkdir(parents=True)
    settings.write_text(f"[default]\napi_key = {'a' * 40}\n")
    server.refuse = lambda path: 401
    with pytest.raises(ReportingError, match="rejects the API key"):
        one_attempt()
    assert run([sys.executable, "-m", "wandb", "offline"]).returncode == 0
    assert one_attempt(1) and not caplog.messages
    assert wandb_losses(read_run("runs/a")) == [(1, 1.0)]


KILLED_JOB = """
    import os, sys, time, psutil, reporting
    reporter = reporting.Reporter(["wandb"], name="a", resume=True, timeout=120)
    for tick in range(1, 601):
        reporter.step({"loss": 1 / tick, "text": "x" * 40_000 * (tick % 100 == 0)}, tick)
    reporter.flush()
    print(flush=True)
    sys.stdin.read()
    for process in [*psutil.Process().children(recursive=True), psutil.Process()]:
        process.kill()
"""


def kill_job_once(condition):
    with subprocess.Popen(script(KILLED_JOB), stdin=subprocess.PIPE, stdout=subprocess.PIPE) as job:
        job.stdout.readline()
        eventually(condition)


def one_attempt(*ticks, **arguments):
    reporter = Reporter(["wandb"], name="a", resume=True, timeout=120, **arguments)
    for tick in ticks:
        reporter.step({"loss": 1 / tick}, tick)
    return reporter.done()


@pytest.fixture
def server(monkeypatch):
    with closing(WandbServer()) as server:
        for name, value in {"MODE": "online", "BASE_URL": server.url, "API_KEY": "a" * 40}.items():
            monkeypatch.setenv(f"WANDB_{name}", value)
        monkeypatch.setenv("WANDB__FILE_STREAM_TRANSMIT_INTERVAL", "0.2")
        server.ticks = lambda: [row.get("tick/Train/STEP") for row in server.rows]
        yield server


def test_offline_a_resume_after_a_kill_adds_only_what_the_files_lack():
    kill_job_once(lambda: any(path.stat().st_size > 200_000 for path in Path().rglob("*.wandb")))
    assert one_attempt(601)
    assert [tick for tick, _ in wandb_losses(read_run("runs/a"))] == list(range(1, 602))


def test_again_sends_again_and_an_artifacts_name_is_only_text():
    assert one_attempt(1, 2, params={"data": ["wandb-artifact://team/project/digits:v0"]})
    shutil.rmtree("runs/a/wandb")
    assert cli("replay", "a", "--again").returncode == 0
    assert wandb_losses(read_run("runs/a")) == [(1, 1.0), (2, 0.5)]


def test_online_a_resume_sends_no_repeat_and_loses_no_row(server, capfd):
    kill_job_once(lambda: server.rows)
    assert one_attempt() and one_attempt(601)
    assert server.ticks() == list(range(1, 602)) and capfd.readouterr().err.count("WARNING") <= 1


def test_rows_that_wandb_has_given_up_on_are_not_claimed_and_a_replay_sends_them(server, caplog):
    assert one_attempt(1)
    server.refuse = lambda path: 400 if "file_stream" in path else None
    assert not one_attempt(2) and "stopped uploading: failed to upload: 400" in caplog.messages[-1]
    server.refuse = lambda path: None
    assert cli("replay", "a").returncode == 0 and server.ticks() == [1, 2]


def test_a_bad_key_stops_the_set_up_and_a_refusal_later_holds_nobody_up(server, caplog):
    server.refuse = lambda path: 401
    with pytest.raises(ReportingError, match="rejects the API key"):
        one_attempt()
    server.refuse = lambda path: 403
    with Reporter(["wandb"], timeout=1000) as reporter:
        reporter.step({"loss": 0.5})
        assert not reporter.flush() and "wandb can't connect" in caplog.text
        server.refuse = lambda path: None
        eventually(reporter.flush)
    assert server.ticks() == [1]


@pytest.mark.parametrize(("on_ctrl_c", "end"), [("default_int_handler", signal.SIGINT), ("SIG_IGN", signal.SIGTERM)])
def test_the_stop_button_stops_the_job(server, on_ctrl_c, end):
    server.stopped = True
    code = f"""
        import signal, time, reporting
        signal.signal(signal.SIGINT, signal.{on_ctrl_c})
        with reporting.Reporter(["wandb"], name="a", timeout=120) as reporter:
            while True:
                reporter.step({{"loss": 0.5}})
                time.sleep(0.1)
    """
    result = run(script(code))
    assert result.returncode in (-end, 128 + end) and "stopped on wandb's page" in result.stderr
    assert read_run("runs/a").status == "interrupted"
