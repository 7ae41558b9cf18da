"""What `show` says of how a job went."""

import re
import subprocess
from pathlib import Path

import pytest

from reporting import Reporter, read_run
from support import eventually, run, script


def test_a_failed_run_shows_its_traceback_masked_and_as_text(command):
    with pytest.raises(ValueError, match="refused"), Reporter(name="r", config={"password": "hunter2"}):
        raise ValueError("refused hunter2 [red]\x1b[2J")
    page = command("show", "r", "--all")
    assert "Traceback (most recent call last)" in page and "ValueError: refused *** [red]\\x1b[2J" in page
    assert "hunter2" not in page and "\x1b" not in page


def test_a_crashed_run_shows_its_last_sign_of_life_and_memory(command):
    code = """
        import os, reporting
        reporter = reporting.Reporter(["system"], name="r", timeout=60)
        reporter.step({"loss": 1.0}), reporter.flush(), os.kill(os.getpid(), 9)
    """
    run(script(code))
    rss = read_run("runs/r").system()[-1].metrics["rss_mb"]
    page = command("show", "r", "--all")
    assert re.search(r"last seen +\d{4}-.* ago", page) and f"the job had {rss:,.0f} MB" in page
    assert re.search(rf"rss_mb +{rss:,.1f}", page) and "rss_mb" not in command("show", "r", "--all", "-m", "loss")


def test_resumes_goodput_and_the_latest_alerts(command):
    for start, scale in ((0, 1), (1200, 1), (1200, 1.12)):
        with Reporter(name="r", resume=True) as reporter:
            reporter.rewind(start)
            for tick in range(start + 1, 1211):
                reporter.step({"loss": scale}, tick)
            for number in range(4):
                reporter.alert(f"[b]{scale} {number}", "info")
    page = command("show", "r", "--all")
    assert re.search(r"goodput +[\d.]+% of .*s: .*s to redone steps, .*s to waiting", page)
    assert page.count("resumed from tick 1200 after") == 2 and "the same in 10 redone records" in page
    assert "differs from tick 1201 by 12% (Train/loss 1.12, was 1)" in page
    assert "2 earlier, and then:" in page and "info  [b]1.12 3" in page


def test_a_stall_keeps_the_stacks_and_takes_no_signal(command):
    code = """
        import signal, sys, reporting
        handlers = lambda: [signal.getsignal(number) for number in signal.valid_signals()]
        before = handlers()
        def wait_for_a_batch():
            sys.stdin.read()
        with reporting.Reporter(name="r") as reporter:
            reporter.step({"loss": 1.0})
            print(flush=True), wait_for_a_batch()
            assert handlers() == before
    """
    with subprocess.Popen(script(code), stdin=subprocess.PIPE, stdout=subprocess.PIPE) as job:
        job.stdout.readline()
        eventually(lambda: "has stalled" in command("watch", "--stalled", "0.1", "--once"))
        eventually(Path("runs/r/stacks.txt").exists)
        assert re.search(r"The run stalled at (?s:.*)in wait_for_a_batch", command("show", "r", "--all"))
    page = command("show", "r", "--all")
    assert job.returncode == 0 and "stacks.txt" in page and "wait_for_a_batch" not in page


def test_the_page_starts_short_with_a_line_for_each_attempt(command):
    code = """
        import os, sys, reporting
        with reporting.Reporter(name="r", resume=True, params={f"key{n}": n for n in range(100)}) as reporter:
            reporter.step({"loss": 0.5, **{f"norm/{n}": float(n) for n in range(100)}})
            reporter.step({"acc": 0.75}, phase="Valid"), reporter.flush()
            exec(sys.argv[1])
    """
    for ending in ("raise MemoryError('out of memory\\nsecond line')", "os.kill(os.getpid(), 9)", "pass"):
        run([*script(code), ending])
    page = command("show", "r")
    assert len(page.splitlines()) < 25 and "key7" not in page and "norm/99" not in page and "--all" in page
    assert re.search(r"attempt 1 +failed .* ticks 1 to 1 +MemoryError: out of memory\n", page)
    assert re.search(r"attempt 2 +crashed .* killed.*\nattempt 3 +finished", page) and re.search("acc +0.75", page)
    assert "key7=7" in command("show", "r", "--all")
