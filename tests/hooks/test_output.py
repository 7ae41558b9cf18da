"""`--reporting output` keeps what a job prints, and changes nothing of what is shown."""

import os
import pty
import signal
import subprocess
import textwrap
from contextlib import suppress

import pytest

from reporting import read_run
from support import cli, run, script

START = """
import ctypes, os, signal, subprocess, sys, time, reporting
reporter = reporting.Reporter.from_args(["--reporting", "output", *sys.argv[1:]], name="a", resume=True)
"""


def job(code):
    return script(START + textwrap.dedent(code))


def output(attempt=-1):
    return read_run("runs/a").attempts()[attempt].output


def test_each_attempt_keeps_both_streams_of_python_c_and_children():
    code = """
        print("from Python"); ctypes.CDLL(None).puts(b"from C"); subprocess.run(["echo", "from a child"])
        print("attempt", reporter.run.attempt.number, "is über", file=sys.stderr)
        reporter.done()
        print("afterwards")
    """
    for number in (1, 2):
        result = run(job(code))
        assert result.stdout == "from Python\nfrom C\nfrom a child\nafterwards\n"
        assert result.stderr == f"attempt {number} is über\n"
    assert cli("replay", "runs/a", "--again").returncode == 0
    for number in (1, 2):
        lines = sorted(output(number - 1).splitlines())
        assert lines == [f"attempt {number} is über", "from C", "from Python", "from a child"]


def test_without_the_hook_there_is_none():
    run(script("import reporting; reporting.Reporter(name='a'); print(1)"))
    assert output() is None


@pytest.mark.parametrize(
    ("ending", "code"),
    [
        ("os.kill(os.getpid(), signal.SIGKILL)", -signal.SIGKILL),
        ("ctypes.string_at(0)", -signal.SIGSEGV),
        ("os.kill(os.getpid(), signal.SIGTERM); time.sleep(60)", -signal.SIGTERM),
    ],
)
def test_the_last_lines_before_a_death_are_there(ending, code, monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    result = run(job(f"print('last'); ctypes.CDLL(None).puts(b'of C'); print('half', end='', flush=True); {ending}"))
    assert (result.returncode, result.stdout, output()) == (code, "last\nof C\nhalf", "last\nof C\nhalf\n")


def test_secrets_are_masked_in_what_is_kept(monkeypatch):
    monkeypatch.setenv("MY_TOKEN", token := "q8Zr41xWv07LmPa3")
    code = """
        reporter.update_params({"password": "swordfish"})
        print("swordfish", os.environ["MY_TOKEN"], "mongodb://me:hunter2@db")
    """
    assert run(job(code)).stdout == f"swordfish {token} mongodb://me:hunter2@db\n"
    assert output() == "*** *** mongodb://me:***@db\n"


@pytest.mark.parametrize(
    ("frame", "kept"),
    [
        ("\r\x1b[32m{n}%\x1b[0m", "3%\n"),
        ("\b\b\b\r{n}/3", "3/3\n"),
        ("\router {n}\n\rinner {n}\x1b[A", "outer 3\ninner 3\n"),
        ("{up}one {n}\ntwo {n}", "one 3\ntwo 3\n"),
    ],
)
def test_a_bars_redraws_are_kept_once(frame, kept):
    code = f"""
        print("begun", flush=True)
        while not reporter.run.attempt.output:
            time.sleep(0.02)
        for n in range(4):
            print({frame!r}.format(n=n, up="\\r\\x1b[2K\\x1b[1A\\x1b[2K" * bool(n)), end="", flush=True)
            time.sleep(0.02)
    """
    run(job(code))
    assert output() == "begun\n" + kept


def test_past_the_limit_the_start_and_the_end_are_kept():
    result = run([*job("for n in range(20000): print('line', n)"), "--output:megabytes", "0.01"])
    lines = output().splitlines()
    assert len(result.stdout.splitlines()) == 20000 and len(output()) <= 10000
    assert (lines[0], lines[-1], lines.count("[lines are left out here]")) == ("line 0", "line 19999", 1)


def test_a_terminal_stays_a_terminal_and_a_debugger_works():
    code = """
        print("\\x1b[31mred\\x1b[0m", sys.stdout.isatty(), sys.stderr.isatty())
        breakpoint()
        print("went on")
    """
    ours, theirs = pty.openpty()
    with subprocess.Popen(job(code), stdin=theirs, stdout=theirs, stderr=theirs) as process:
        os.close(theirs)
        shown = b""
        while b"(Pdb)" not in shown:
            shown += os.read(ours, 4096)
        os.write(ours, b"p 6 * 7\nc\n")
        with suppress(OSError):
            while data := os.read(ours, 4096):
                shown += data
    os.close(ours)
    assert process.returncode == 0 and b"\x1b[31mred\x1b[0m True True\r\n" in shown and b"42\r\n" in shown
    assert output().startswith("red True True\n") and output().endswith("went on\n")


def test_a_job_outlives_its_relay():
    code = """
        import psutil
        (relay,) = [child for child in psutil.Process().children() if ".relay" in child.cmdline()[-1]]
        relay.kill()
        for n in range(20000): print("line", n)
    """
    pytest.importorskip("psutil")
    result = run(job(code))
    assert (result.returncode, len(result.stdout.splitlines())) == (0, 20000)
    assert read_run("runs/a").status == "finished"
