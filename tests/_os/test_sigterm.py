"""SIGTERM ends a run as interrupted, with its hooks caught up, and the process still dies of it."""

import signal
import subprocess
import textwrap
from pathlib import Path

import pytest

from reporting import read_run
from support import json_lines, run, script

START = """
import ctypes, multiprocessing, os, signal, sys, threading, time, reporting
def slow(metrics, tick):
    time.sleep(0.02)
    with open("sent.txt", "a") as file:
        print(tick, file=file)
def train(hooks=()):
    reporter = reporting.Reporter(hooks, name="a")
    for _ in range(40):
        reporter.step({"loss": 1.0})
    return reporter
"""


def terminated(code, again=False):
    """The exit status and the output of a job that gets SIGTERM once it has printed a line."""
    with subprocess.Popen(script(START + textwrap.dedent(code)), stdout=subprocess.PIPE, text=True) as job:
        job.stdout.readline()
        job.terminate()
        if again:
            with pytest.raises(subprocess.TimeoutExpired):
                job.wait(0.3)
            job.terminate()
        return job.wait(60), job.stdout.read()


@pytest.mark.parametrize(
    "code",
    [
        "train([slow]); print(flush=True); time.sleep(600)",
        # Locked twice: C code that never returns to Python.
        "train([slow]); print(flush=True); lock = ctypes.create_string_buffer(64)\n"
        "for _ in 'ab': ctypes.CDLL(None).pthread_mutex_lock(lock)",
        "threading.Thread(target=lambda: [train([slow]), print(flush=True), time.sleep(600)]).start()",
    ],
    ids=["asleep", "stuck", "in a thread"],
)
def test_the_hooks_catch_up_and_a_second_signal_loses_nothing(code):
    assert terminated(code, again=True)[0] == -signal.SIGTERM
    assert (read_run("runs/a").status, len(Path("sent.txt").read_text().split())) == ("interrupted", 40)


def test_every_step_that_returned_is_kept_and_the_program_goes_no_further():
    code = """
        with train() as reporter:
            print(flush=True)
            returned = os.open("returned", os.O_WRONLY | os.O_CREAT)
            for tick in range(41, 10**9):
                reporter.step({"loss": 1.0}, tick)
                os.pwrite(returned, b"%12d" % tick, 0)
    """
    assert terminated(code)[0] == -signal.SIGTERM
    stored = read_run("runs/a")
    assert stored.status == "interrupted" and len(list(stored.records())) >= int(Path("returned").read_text() or 0)
    assert len(json_lines("runs/a/reporting.log")) >= 40


def test_a_hook_that_hangs_does_not_keep_the_process_alive():
    code = "train([lambda metrics, tick: time.sleep(600)]); print(flush=True); time.sleep(600)"
    assert (terminated(code)[0], read_run("runs/a").status) == (-signal.SIGTERM, "interrupted")


def test_c_code_that_keeps_the_gil_puts_the_end_off_until_it_returns():
    code = "train(); c = ctypes.PyDLL(None); c.system(b'echo; sleep 1'); time.sleep(600)"
    assert (terminated(code)[0], read_run("runs/a").status) == (-signal.SIGTERM, "interrupted")


def test_a_signal_in_the_middle_of_any_call_is_safe():
    """A handler that reads Python's frames crashes within a few thousand signals."""
    code = """
        class Nested:
            def __call__(self, depth):
                return repr([1.5]) and self(depth - 1) if depth else sum(n for n in range(3))
        def storm(metrics, tick):
            if tick == 40:
                os.system(f"i=0; while [ $((i += 1)) -lt 100000 ] && kill {os.getpid()}; do :; done")
        train([storm])
        while True:
            Nested()(5)
    """
    ended = run(script(START + textwrap.dedent(code)))
    assert (ended.returncode, read_run("runs/a").status) == (-signal.SIGTERM, "interrupted")


def test_a_program_that_ignores_sigterm_for_a_while_or_sets_an_alarm_goes_on():
    code = """
        with train():
            signal.alarm(15); time.sleep(0.3); signal.alarm(0)
            until = time.monotonic() + 1
            while time.monotonic() < until:
                signal.signal(signal.SIGTERM, signal.signal(signal.SIGTERM, signal.SIG_IGN))
    """
    assert (run(script(START + textwrap.dedent(code))).returncode, read_run("runs/a").status) == (0, "finished")


@pytest.mark.parametrize("order", ["{handler}; reporter = train()", "reporter = train(); {handler}"])
def test_the_programs_own_handler_wins(order):
    start = order.format(handler="stop = []; signal.signal(signal.SIGTERM, lambda *_: stop.append(1))")
    code = f"""
        {start}; print(flush=True)
        while not stop: time.sleep(0.01)
        time.sleep(0.3); reporter.step({{}}); reporter.done()
        signal.raise_signal(signal.SIGTERM); print(stop)
    """
    assert (terminated(code), read_run("runs/a").status) == ((0, "[1, 1]\n"), "finished")


def test_a_second_signal_for_that_handler_waits_for_the_hooks():
    code = """
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with train([slow]):
            print(flush=True); time.sleep(600)
    """
    terminated(code, again=True)
    assert (read_run("runs/a").status, len(Path("sent.txt").read_text().split())) == ("interrupted", 40)


def test_a_child_that_is_terminated_dies_alone():
    code = """
        with train():
            for _ in range(20):
                child = multiprocessing.get_context("fork").Process(target=time.sleep, args=[600])
                child.start(); child.terminate(); child.join()
                assert child.exitcode == -signal.SIGTERM
    """
    assert (run(script(START + textwrap.dedent(code))).returncode, read_run("runs/a").status) == (0, "finished")


def test_the_interpreter_is_as_it_was_after_the_import_and_after_the_run():
    code = """
        import builtins, signal, sys, threading
        def state():
            return sys.exit, builtins.exit, type(exit).__call__, signal.getsignal(signal.SIGTERM), sys.excepthook
        before = state()
        import reporting
        assert state() == before
        reporting.Reporter().done()
        for thread in set(threading.enumerate()) - {threading.main_thread()}:
            thread.join()
        assert state() == before
        signal.raise_signal(signal.SIGTERM)
        print("went on", flush=True)
    """
    result = run(script(code))
    assert (result.returncode, result.stdout, result.stderr) == (-signal.SIGTERM, "", "")
