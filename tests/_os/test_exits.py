"""However a program ends, its hooks get everything and `done`, and the status is right."""

import json
import os
import time
from pathlib import Path

import pytest

from reporting import Reporter, ReportingError, read_run
from support import json_lines, run, script

PLUGIN = """
    ticks = []
    def step(metrics, tick): ticks.append(tick)
    def done(status): print(ticks, status)
"""


@pytest.mark.parametrize(
    "opening", ["with reporting.Reporter(['p'], name='a') as r:", "if r := reporting.Reporter(['p'], name='a'):"]
)
@pytest.mark.parametrize(
    ("ending", "status", "last_words"),
    [
        ("pass", "finished", ""),
        ("sys.exit(0)", "finished", ""),
        ("raise ValueError('mine')", "failed", "ValueError: mine"),
        ("os.kill(os.getpid(), signal.SIGINT); time.sleep(60)", "interrupted", "KeyboardInterrupt"),
    ],
)
def test_an_ending(opening, ending, status, last_words):
    script(PLUGIN, "reporting_p.py")
    code = f"""
        import os, signal, sys, time, reporting
        {opening}
            r.step({{}}); r.step({{}})
            {ending}
    """
    result = run(script(code))
    assert result.stdout == f"[1, 2] {status}\n"
    assert "".join(result.stderr.splitlines()[-1:]) == last_words
    assert "During handling" not in result.stderr
    assert read_run("runs/a").status == status


def test_an_exit_status_is_a_failure():
    with pytest.raises(SystemExit), Reporter(name="a"):
        raise SystemExit(3)
    assert read_run("runs/a").status == "failed"


def test_a_programs_own_signal_handler_may_report_and_end_the_run():
    code = """
        import os, signal, reporting
        reporter = reporting.Reporter(name="a")
        calls = []
        def handle(*_):
            calls.append(reporter.step({"in_handler": 1}))
            if len(calls) == 200:
                signal.setitimer(signal.ITIMER_REAL, 0)
                print(reporter.done("interrupted"), flush=True)
                os._exit(0)
        signal.signal(signal.SIGALRM, handle)
        signal.setitimer(signal.ITIMER_REAL, 0.001, 0.001)
        while True:
            reporter.step({"loss": 1.0})
    """
    assert run(script(code)).stdout == "True\n"
    records = list(read_run("runs/a").records())
    assert [record.tick for record in records] == [record.seq for record in records] == list(range(1, len(records) + 1))
    assert len(json_lines("runs/a/reporting.log")) == len(records)


@pytest.mark.parametrize("raised", ["sys.exit(3)", "raise TimeoutError('pre-empted')", "raise Exception('pre-empted')"])
def test_what_a_signal_handler_raises_inside_an_inline_hook_is_the_programs(raised):
    code = f"""
        import os, signal, sys, reporting
        def handle(*_):
            {raised}
        signal.signal(signal.SIGTERM, handle)
        class Hook:
            inline, signalled = True, False
            def step(self):
                if not self.signalled:
                    self.signalled = True
                    signal.raise_signal(signal.SIGTERM)
        with reporting.Reporter([Hook], name="a") as reporter:
            reporter.step({{}})
            print("went on")
    """
    result = run(script(code))
    assert (result.stdout, read_run("runs/a").status) == ("", "failed")
    assert "reporting:" not in result.stderr


def test_ctrl_c_at_any_moment_neither_hangs_nor_repeats_a_record():
    code = """
        import gc, random, signal, reporting
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        chance = random.Random(0)
        gc.disable()  # Python drops an interrupt that strikes in a finalizer
        for n in range(50):
            reporter = reporting.Reporter(["csv"], name=str(n), options={"log": {"inline": True}})
            try:
                signal.setitimer(signal.ITIMER_REAL, chance.uniform(0.0001, 0.003))
                while True:
                    reporter.step({"loss": 1.0}, phase="Valid")
            except KeyboardInterrupt:
                assert reporter.done("interrupted")
    """
    result = run(script(code))
    assert result.returncode == 0, result.stderr
    for folder in Path("runs").iterdir():
        assert [line["tick"] for line in json_lines(folder / "reporting.log")] == [
            r.tick for r in read_run(folder).records()
        ]


def as_if_on_another_host(heartbeat_age):
    Reporter(name="a").done()
    info = Path("runs/a/run.json")
    info.write_text(json.dumps({**json.loads(info.read_text()), "host": "elsewhere", "status": "running"}))
    os.utime("runs/a/writer.lock", (time.time() - heartbeat_age,) * 2)


@pytest.mark.parametrize(("age", "status"), [(5, "running"), (61, "crashed")])
def test_from_another_host_the_heartbeat_tells(age, status):
    as_if_on_another_host(age)
    assert read_run("runs/a").status == status


def test_a_job_restarted_on_another_host_takes_over_unless_the_heart_still_beats(monkeypatch):
    as_if_on_another_host(7.5)
    with Reporter(name="a", resume=True) as reporter:
        assert reporter.run.resumed

    os.rename("runs/a", "runs/old")
    as_if_on_another_host(0)
    monkeypatch.setattr(time, "sleep", lambda _: os.utime("runs/a/writer.lock"))
    with pytest.raises(ReportingError, match=r"being written by process .* on elsewhere"):
        Reporter(name="a", resume=True)
