"""One hook's trouble stays its own."""

import shlex
import threading
import tracemalloc
from pathlib import Path

import pytest

from reporting import HookUnavailable, Reporter
from reporting.testing import RecordingHook
from support import cli, eventually, json_lines, run, script


def report(hooks, count=6, **arguments):
    reporter = Reporter(hooks, **arguments)
    for tick in range(1, count + 1):
        reporter.step({"loss": float(tick), "list": [tick]}, tick)
    return reporter


def ticks(hook):
    return [record.tick for record in hook.records]


def test_a_hook_that_raises_or_edits_harms_no_other(caplog):
    class Vandal:
        def step(self, metrics, tick):
            metrics["list"].clear()
            metrics.clear()
            if tick % 2:
                raise (ValueError if tick < 5 else SystemExit)("no")

    reporter = report([Vandal(), whole := RecordingHook()])
    assert not reporter.flush() and not reporter.done()
    assert [record.metrics for record in whole.records] == [{"loss": tick, "list": [tick]} for tick in range(1, 7)]
    first, second, last = caplog.messages
    assert "ValueError: no in step" in first and "SystemExit" in second
    assert "vandal missed 3 records" in last


def test_a_failed_batch_is_tried_record_by_record_with_fresh_records():
    class Batches(RecordingHook):
        def steps(self, records):
            losses = [record.metrics.pop("loss") for record in records]
            if 3 in losses:
                raise ValueError
            super().steps(records)

    report([hook := Batches()]).done()
    assert ticks(hook) == [1, 2, 4, 5, 6]


def test_the_last_message_has_the_command_that_sends_what_was_skipped():
    plugin = """
        import os
        def step(metrics, tick):
            if tick in (2, 3, 5) and not os.path.exists("mended"):
                raise ValueError("a bug")
            print(tick)
    """
    Path("lib").mkdir()
    script(plugin, "lib/picky.py")
    job = script("import reporting\nr = reporting.Reporter.from_args()\nfor _ in range(6): r.step({})")
    result = run([*job, "--reporting", "picky", "--picky:module", "lib/picky.py"])
    assert result.stdout.split() == ["1", "4", "6"]
    words, _, command = result.stderr.splitlines()[-1].partition(" To send the rest: reporting ")
    assert "picky missed 3 records (ValueError: a bug)" in words
    assert cli(*shlex.split(command)).returncode == 1
    Path("mended").touch()
    assert [cli(*shlex.split(command)).stdout.split() for _ in range(2)] == [["2", "3", "5"], []]


@pytest.mark.parametrize(("method", "missed"), [("init", "3 records"), ("step", "3 records"), ("done", "no record")])
def test_a_hook_that_hangs_cannot_hold_the_exit(method, missed):
    script(
        f"import threading\ndef step(metrics): pass\ndef {method}(*_): threading.Event().wait()", "reporting_stuck.py"
    )
    code = """
        import reporting
        reporter = reporting.Reporter(["stuck"], name="a", timeout=2)
        for _ in range(3):
            reporter.step({})
    """
    result = run(script(code))
    assert result.returncode == 0
    assert f"stuck missed {missed}" in result.stderr.splitlines()[-1]
    assert len(json_lines("runs/a/reporting.log")) == 3


@pytest.mark.parametrize("inline", [False, True])
@pytest.mark.parametrize("method", ["init", "step", "flush"])
@pytest.mark.parametrize("error", [ConnectionRefusedError, TimeoutError, HookUnavailable])
def test_a_hook_that_is_unreachable_gets_the_same_records_again(error, method, inline, caplog):
    back = threading.Event()

    class Remote:
        def __init__(self):
            self.sent, self.buffer = [], []

        def check(self, name):
            if name == method and not back.is_set():
                self.buffer = []
                raise error("down")

        def init(self):
            self.check("init")

        def step(self, metrics, tick):
            self.check("step")
            self.buffer.append(tick)

        def flush(self):
            self.check("flush")
            self.sent, self.buffer = self.sent + self.buffer, []

    reporter = report([hook := Remote()], options={"remote": {"inline": inline}}, strict=True)
    eventually(lambda: caplog.messages)
    back.set()
    assert reporter.done()
    assert hook.sent == [1, 2, 3, 4, 5, 6]
    assert ["is unreachable" in caplog.messages[0], *caplog.messages[1:]] == [True, "reporting: remote is back."]


def test_a_hook_that_is_unreachable_at_every_third_record_still_gets_them_all():
    class Flaky(RecordingHook):
        calls = 0

        def steps(self, records):
            for record in records:
                self.calls += 1
                if self.calls % 3 == 0:
                    raise ConnectionResetError
                self.records.append(record)

    assert report([hook := Flaky()], count=12).done()
    assert set(ticks(hook)) == set(range(1, 13))


class Buffers(RecordingHook):
    """Keeps its buffer through an outage, which strikes at the first flush that has the eighth record."""

    inline, wake_every = True, 60.0  # so that one pass meets both the records and the rewind
    struck = False

    def flush(self):
        if 8 in ticks(self) and not self.struck:
            self.struck = True
            raise ConnectionResetError


def test_an_outage_right_at_a_rewind_does_not_lose_the_notice():
    with report([hook := Buffers()], count=8) as reporter:
        reporter.rewind(5)
    assert [(rewind.first, rewind.last) for rewind in hook.rewinds] == [(6, 8)]


def test_a_hook_that_a_kill_left_ahead_of_its_cursor_hears_of_the_rewind():
    report([RecordingHook()], name="a").done()
    Path("runs/a/cursors/recordinghook.json").write_text('{"format": 1, "seq": 2}')
    with Reporter(name="a", resume=True) as reporter:
        reporter.rewind(4)
    assert Reporter([hook := RecordingHook()], name="a", resume=True).done()
    assert (ticks(hook), [(rewind.first, rewind.last) for rewind in hook.rewinds]) == ([3, 4], [(5, 6)])


def test_a_skipped_record_counts_as_sent_only_once_it_is_flushed():
    plugin = """
        import os
        buffer, outages = [], [ConnectionError] * os.path.exists("mended")
        def step(metrics, tick):
            assert tick != 2 or os.path.exists("mended")
            buffer.append(tick)
        def flush():
            ticks, buffer[:] = buffer[:], []
            if outages:
                raise outages.pop()
            print(*ticks)
    """
    script(plugin, "reporting_z.py")
    job = script("import reporting\nr = reporting.Reporter(['z'], name='a')\nfor _ in range(3): r.step({})")
    assert run(job).stdout.split() == ["1", "3"]
    Path("mended").touch()
    assert cli("replay", "a", "--reporting", "z").stdout.split() == ["2"]


def test_memory_stays_flat_while_a_hook_is_unreachable(closed_port):
    options = {"visdom": {"server": closed_port.url}, "log": {"enabled": False}}
    reporter = Reporter(["visdom"], options=options, timeout=0.2)
    tracemalloc.start()
    try:
        for tick in range(100_000):
            reporter.step({"loss": 0.5}, tick)
        assert not reporter.flush()
        assert tracemalloc.get_traced_memory()[1] < 2_000_000  # the journal has 13 MB
    finally:
        tracemalloc.stop()
        reporter.done()


def test_what_one_built_in_hook_has_read_is_not_kept_for_another_that_is_unreachable(closed_port):
    options = {"visdom": {"server": closed_port.url}, "log": {"inline": True}}
    with Reporter(["visdom"], options=options, timeout=0.2) as reporter:
        tracemalloc.start()
        try:
            for _ in range(200):
                reporter.step({"x" * 30_000: 1.0})
            assert tracemalloc.get_traced_memory()[0] < 3_000_000  # the journal has 6 MB
        finally:
            tracemalloc.stop()
    assert len(json_lines(reporter.run.dir / "reporting.log")) == 200


def test_strict_raises_a_hooks_error_at_the_next_call_but_never_over_the_programs():
    past_the_step = threading.Event()

    def fails(metrics, tick):
        assert tick == 1 or past_the_step.wait()
        raise KeyError(tick)

    with pytest.raises(ZeroDivisionError), Reporter([fails], strict=True) as reporter:
        with pytest.raises(KeyError, match="1"):
            reporter.step({}, 1)
            reporter.flush()
        reporter.step({}, 2)
        past_the_step.set()
        raise ZeroDivisionError
    assert len(json_lines(reporter.run.dir / "reporting.log")) == 2


def test_a_hook_may_outlast_the_timeout_in_done_if_it_says_so():
    class Archiver(RecordingHook):
        wait_for_done = True

        def done(self, status):
            threading.Event().wait(2.5)
            super().done(status)

    assert report([hook := Archiver()], timeout=2).done()
    assert hook.statuses == ["finished"]
