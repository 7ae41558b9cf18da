"""The console in a file or pipe."""

import os
import re
import subprocess
import time
from pathlib import Path

import pytest

from reporting import ReportingError
from support import cli, eventually, run, script


def test_a_log_has_every_summary_and_no_flood(console, said):
    with console() as reporter:
        for n in range(1, 31):
            with reporter.epoch(n, total=100, epochs=30) as epoch:
                for _ in range(100):
                    epoch.update({"loss": 1 / n})
    lines = said()
    assert [line for line in lines if line.startswith("Epoch")] == [f"Epoch {n}/30 runs/r" for n in range(1, 31)]
    assert sum(line.endswith("100 steps") for line in lines) == 30
    assert len(lines) < 4 * 30 + 10


def test_lines_come_at_the_interval_flushed_and_plain_and_a_stall_is_told():
    code = """
    import sys, reporting
    with reporting.Reporter(["console"], options={"console": {"interval": 0.3}}) as reporter:
        reporter.step({"loss": 1.0})
        reporter.step({"loss": 0.5})
        sys.stdin.read()
    """
    log, env = Path("slurm.out"), {**os.environ, "FORCE_COLOR": "1"}
    with log.open("wb") as file, subprocess.Popen(script(code), stdin=subprocess.PIPE, stdout=file, env=env):
        eventually(lambda: "No report for" in log.read_text())
        assert re.search(r"step 2 .* loss 0.5 \(mean 0.75\)\n", log.read_text())
    assert not set(log.read_bytes()) & set(b"\r\x1b")


def test_verbose_2_is_a_line_a_report(console, said):
    with console({"verbose": 2}) as reporter:
        for n in range(3):
            reporter.step({"loss": n / 4, "lr": 1e-05}, 10 * n)
            assert said()[-1] == f"Train step {10 * n} loss {n / 4:g} lr 1e-05"


def test_verbose_0_is_silent_and_loads_no_rich():
    code = """
    import sys, reporting
    with reporting.Reporter.from_args(hooks=["console"]) as reporter, reporter.epoch(1) as epoch:
        reporter.note(n=1)
        epoch.update({"loss": 1.0})
    assert "rich" not in sys.modules
    """
    result = run([*script(code), "--console:verbose", "0"])
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


def test_it_can_write_to_standard_error(console, capsys):
    with console({"stream": "stderr"}) as reporter:
        reporter.note(trainable_parameters=1234567)
    out, err = capsys.readouterr()
    assert not out and "Note  trainable_parameters 1,234,567" in err


@pytest.mark.parametrize("options", [{"verbose": 3}, {"interval": 0}, {"stream": "file"}])
def test_a_bad_option_is_an_error_that_names_it(console, options):
    with pytest.raises(ReportingError, match=next(iter(options))):
        console(options)


@pytest.mark.parametrize("trouble", ["closed pipe", "closed stream", "no stream"])
def test_training_outlives_its_output(trouble):
    code = f"""
    import sys, reporting
    if {trouble!r} == "no stream":
        sys.stdout = None
    with reporting.Reporter(["console"], name="r", strict=True) as reporter:
        if {trouble!r} == "closed stream":
            sys.stdout.close()
        for n in range(5):
            reporter.step({{"loss": 1.0}}, n, "Valid")
    """
    read, write = os.pipe()
    os.close(read)
    result = subprocess.run(script(code), stdout=write, stderr=subprocess.PIPE, check=False)
    os.close(write)
    assert (result.returncode, result.stderr) == (0, b"")
    assert len(Path("runs/r/reporting.log").read_text().splitlines()) == 5


def test_on_a_thread_each_epoch_still_has_one_heading_and_one_summary(console, said):
    with console({"inline": False}) as reporter:
        for n in range(1, 6):
            with reporter.epoch(n, total=1) as epoch:
                epoch.update({"loss": 1 / n})
                time.sleep(0.25 * (n == 3))
    lines = said()
    assert [line.split()[1] for line in lines if line.startswith("Epoch")] == list("12345")
    assert sum("★ best" in line for line in lines) == 4


def test_a_replay_tells_the_whole_run(console, said):
    with console() as reporter:
        reporter.note(samples=8)
        for n, loss in enumerate([0.5, 0.25, 0.75], 1):
            reporter.step({"loss": loss}, n, "Valid")
    live = said(squeeze=False)
    result = cli("replay", "runs/r", "--reporting", "console")
    assert [line[20:] for line in result.stdout.splitlines()] == live


def test_long_text_is_cut_and_a_list_never_within_a_number(console, said):
    with console({"verbose": 2}) as reporter:
        metrics = {"sample": "ab cd\n" * 40_000, "n" * 9999: 1, "list": ["x" * 187, 123456789]}
        reporter.note(**metrics)
        reporter.step(metrics)
        reporter.step(metrics, 1, "Valid")
    lines = said()
    assert max(map(len, lines)) < 700 and "ab cd" in lines[1] and "123" not in "".join(lines)


def test_a_clock_that_is_set_back_hides_no_pass(console, said, monkeypatch):
    real = time.time
    with console() as reporter:
        for n in (1, 2):
            with reporter.epoch(n, total=1) as epoch:
                epoch.update({"loss": 0.5})
                assert f"Epoch {n} runs/r" in said()
            monkeypatch.setattr(time, "time", lambda: real() - 3600)
    assert "Finished runs/r" in said()
