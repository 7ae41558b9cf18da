"""What a companion does when its job is killed. `python -m benchmarks.companion kills` makes 100 random kills."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from reporting import Reporter, read_run
from support import cli, eventually, run, script
from support.companions import PROBE, calls, is_running, kill_job_and_companion, probe_pids

JOB = """
    import os, signal, sys, time, reporting
    reporter = reporting.Reporter(["probe"], name="a", timeout=float(sys.argv[1]))
    if "fork" in sys.argv and (loader := os.fork()) == 0:
        os.close(1), os.close(2), print(os.getpid(), file=open("loader", "w"), flush=True), time.sleep(200), os._exit(0)
    for _ in range(3):
        reporter.step({})
    os.killpg(0, signal.SIGKILL) if "group" in sys.argv else os.kill(os.getpid(), signal.SIGKILL)
"""
STEPS = [["step", 1], ["step", 2], ["step", 3]]


@pytest.fixture(autouse=True)
def probe():
    script(PROBE, "reporting_probe.py")


@pytest.mark.parametrize("how", ["group", "fork"])
def test_it_delivers_the_rest_and_ends_the_hooks_as_crashed(how):
    try:
        assert run([*script(JOB), 30, how], start_new_session=True).returncode == -signal.SIGKILL
        eventually(lambda: not is_running(*probe_pids()))
    finally:
        if how == "fork":
            os.kill(int(eventually(lambda: Path("loader").exists() and Path("loader").read_text())), signal.SIGKILL)
    assert calls()[1:] == [*STEPS, ["done", "crashed", True, "crashed"]]
    assert read_run("runs/a").status == "crashed"


def test_with_an_unreachable_hook_it_holds_no_pipe_and_gives_way_to_a_resume():
    Path("unreachable").touch()
    run([*script(JOB), 30], stdin=subprocess.PIPE)  # which returns once both pipes are closed
    (pid,) = probe_pids()
    assert is_running(pid)
    with Reporter(["probe"], name="a", resume=True) as reporter:
        eventually(lambda: not is_running(pid), seconds=20)  # alone it would stay for 30
        Path("unreachable").unlink()
        reporter.step({})
    assert calls("step") == [*STEPS, ["step", 4]]
    assert calls("done")[-1] == ["done", "finished", True, "finished"]


def test_it_gives_up_on_an_unreachable_hook_and_a_replay_waits_for_that():
    Path("unreachable").touch()
    run([*script(JOB), 5])
    assert cli("replay", "runs/a", "--reporting", "probe", "--timeout", 0.5).returncode == 1
    assert [call[0] for call in calls()] == ["init", "done", "init", "done"]
    assert calls("done")[0] == ["done", "crashed", False, "crashed"]


def test_a_job_that_alone_gets_sigterm_delivers_all_before_it_exits():
    """SLURM signals only the tasks, and kills what is left the moment that they are gone."""
    assert run([*script(JOB.replace("SIGKILL", "SIGTERM")), 30]).returncode in (-signal.SIGTERM, 128 + signal.SIGTERM)
    assert not is_running(*probe_pids())
    assert calls()[1:] == [*STEPS, ["done", "interrupted", True, "interrupted"]]


@pytest.mark.parametrize("seed", range(4))
def test_random_kills_lose_and_double_nothing(seed):
    kill_job_and_companion(seed)
