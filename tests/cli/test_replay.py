import json
import math
import os
import pty
import subprocess
import sys
from pathlib import Path

import pytest

from reporting import Reporter, read_run
from support import cli, eventually, json_lines, mead_file, needs, script, trackers

REPORTING = Path(sys.executable).with_name("reporting")
PRINTER = "def step(metrics, tick): print(tick, flush=True)\ndef done(status): print(status)"


def finished_run(hooks=(), **arguments):
    with Reporter(hooks, name="a", **arguments) as reporter:
        for tick in (1, 2, 3):
            reporter.step({"loss": tick / 4}, tick)
        reporter.rewind(2)
    return reporter.run


def test_a_dashboard_chosen_afterwards_gets_the_original_times():
    needs("tensorboard")
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    run = finished_run()
    for _ in range(2):
        assert cli("replay", "runs/a", "--reporting", "tensorboard").returncode == 0
    events = EventAccumulator(str(run.dir)).Reload().Scalars(trackers.LOSS)
    assert [(e.step, e.wall_time) for e in events] == [(r.tick, r.time) for r in read_run(run.dir).records()]
    assert len(events) == 2


def test_a_plugin_gets_a_run_once_for_each_set_of_options_unless_asked_again():
    script("def init(to=0): pass\n" + PRINTER, "reporting_p.py")
    finished_run()
    flags = [[], [], ["--p:to", "2"], ["--p:to", "2"], ["--again"]]
    whole = ["1", "2", "finished"]
    got = [cli("replay", "a", "--reporting", "p", *more).stdout.split() for more in flags]
    assert got == [whole, ["finished"], whole, ["finished"], whole]


def test_a_runs_files_get_no_code_imported():
    run = finished_run()
    for name in ("reporting_near.py", "runs/a/reporting_inside.py", "far.py"):
        script("open('imported', 'w')\n" + PRINTER, name)
    info = json.loads((run.dir / "run.json").read_text())
    info["hooks"] = {"near": {}, "inside": {}, "log": {"module": "far.py"}}
    info["config"] = {"modules": ["far.py"], "reporting": ["near"]}
    (run.dir / "run.json").write_text(json.dumps(info))
    (run.dir / "cursors/log.json").unlink()
    result = cli("replay", "runs/a")
    assert result.returncode == 1 and "add --reporting near" in result.stderr
    assert not Path("imported").exists()


def test_an_installed_plugin_is_one_of_the_runs_own_and_its_secret_is_asked_for(monkeypatch, tmp_path):
    Path("site").mkdir()
    script("def init(token='none'): print(token)\n" + PRINTER, "site/reporting_vault.py")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    code = """
        import os, reporting
        reporting.Reporter(["vault"], name="a", options={"vault": {"token": "t-1234"}}).step({})
        os._exit(1)
    """
    subprocess.run(script(code), check=False)
    result = cli("replay", "runs/a")
    assert (result.returncode, result.stdout) == (1, "")
    assert "--vault:token TOKEN" in result.stderr
    assert cli("replay", "runs/a", "--vault:token", "t-1234").stdout.split() in (
        ["t-1234", "1", "crashed"],
        ["t-1234", "crashed"],  # the job's own hook may have had the record
    )


def test_follow_keeps_up_with_a_live_run_and_ends_with_it():
    script(PRINTER, "reporting_p.py")
    with Reporter(name="a") as reporter:
        assert "still being written" in cli("replay", "runs/a").stderr
        command = [REPORTING, "replay", "runs/a", "--follow", "--reporting", "p"]
        follower = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        for tick in (1, 2):
            reporter.step({})
            assert follower.stdout.readline() == f"{tick}\n"
        reporter.step({})
        reporter.done("failed")
    assert (follower.communicate()[0], follower.returncode) == ("3\nfailed\n", 0)


def test_follow_stands_in_for_a_hook_that_the_job_cannot_reach(visdom, closed_port):
    visdom.start()
    with Reporter(["visdom"], name="a", options={"visdom": {"server": closed_port.url}}, timeout=1) as reporter:
        follower = subprocess.Popen([REPORTING, "replay", "runs/a", "--follow", "--visdom:server", visdom.url])
        reporter.step({"loss": 0.5})
        eventually(
            lambda: (
                json.loads(Path("runs/a/visdom.json").read_text())["seq"] if Path("runs/a/visdom.json").exists() else 0
            )
        )
        reporter.step({"loss": 0.25})
    assert follower.wait() == 0
    assert visdom.curves() == {"(Train - STEP) loss": {"a": [(1, 0.5), (2, 0.25)]}}


def test_a_server_that_stays_away_is_a_failure_with_the_command_to_try_again(closed_port):
    finished_run()
    result = cli("replay", "runs/a", "--reporting", "visdom", "--visdom:server", closed_port.url, "--timeout", "0.5")
    assert result.returncode == 1
    assert "visdom missed 2 records" in result.stderr
    assert result.stderr.endswith(f"--reporting visdom --visdom:server={closed_port.url}\n")


def test_a_terminal_shows_a_progress_bar():
    finished_run()
    ours, theirs = pty.openpty()
    subprocess.run(
        [REPORTING, "replay", "runs/a", "--reporting", "csv"],
        stderr=theirs,
        check=True,
        env={**os.environ, "TERM": "xterm"},
    )
    assert b"3/3" in os.read(ours, 1 << 16)


def test_a_mead_log_becomes_a_run():
    log = mead_file("reporting-8290.log")
    result = cli("replay", log, "--name", "old", "--reporting", "csv")
    assert "Reported 7 records as the run runs/old" in result.stderr
    assert Path("runs/old/reporting.log").read_bytes() == log.read_bytes()
    assert len(trackers.csv_rows("runs/old/metrics.csv")) == 7


def test_standard_input_is_reported_as_it_comes():
    script(PRINTER, "reporting_p.py")
    command = [REPORTING, "replay", "-", "--reporting", "p", "--name", "a"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as replay:
        print('starting\n{"phase": "train", "tick": 5, "loss": NaN}', file=replay.stdin, flush=True)
        assert replay.stdout.readline() == "5\n"
        assert replay.communicate()[0] == "finished\n"
    assert math.isnan(next(read_run("runs/a").records()).metrics["loss"])
    assert json_lines("runs/a/reporting.log") == [{"tick_type": "STEP", "tick": 5, "phase": "Train", "loss": "NaN"}]


@pytest.mark.parametrize(
    ("words", "message"),
    [(["nowhere"], "Cannot read nowhere"), (["."], "is not a run"), (["notes.txt"], "holds no records")],
)  # fmt: skip
def test_a_bad_source_is_one_message_and_makes_no_run(words, message):
    Path("notes.txt").write_text("hello\n")
    result = cli("replay", *words)
    assert (result.returncode, len(result.stderr.splitlines())) == (1, 1)
    assert message in result.stderr
    assert not Path("runs").exists()
