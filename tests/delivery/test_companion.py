"""A hook in the companion process is the same hook to the program."""

import os
import signal
import sys
from pathlib import Path

import pytest

from reporting import Hook, Reporter, ReportingError, read_run
from reporting.testing import RecordingHook
from support import eventually, json_lines, needs, run, script
from support.companions import PROBE, calls, is_running, probe_pids


@pytest.fixture(autouse=True)
def probe():
    script(PROBE, "reporting_probe.py")


def test_it_gets_everything_in_another_process_which_is_gone_at_the_end(caplog, capsys):
    reporter = Reporter(["probe"], options={"probe": {"password": "hunter2hunter2"}})
    (pid,) = probe_pids()
    assert pid != os.getpid()
    assert "hunter2" not in run(["ps", "-ww", "-o", "args=", "-p", pid]).stdout
    for _ in range(3):
        reporter.step({})
    reporter.note(size=1)
    assert reporter.flush() and len(calls("step")) == 3
    reporter.rewind(2)
    with reporter.meter():
        pass
    assert reporter.done("interrupted") and not is_running(pid)
    assert [call for call in calls() if call[0] != "progress"] == [
        ["init", "hunter2hunter2"], ["step", 1], ["step", 2], ["step", 3], ["rewind", 3],
        ["done", "interrupted", True, "interrupted"],
    ]  # fmt: skip
    assert calls("progress") == [["progress", "start"], ["progress", "end"]]
    assert [(said.name, said.message) for said in caplog.records] == [
        ("reporting", "reporting: a word from the hook with ***")
    ]
    assert capsys.readouterr().out == "noted {'size': 1}\n"
    assert not any(b"hunter2" in path.read_bytes() for path in reporter.run.dir.rglob("*") if path.is_file())


@pytest.mark.parametrize(("fault", "words"), [("fails-to-start", "ValueError: no good"), ("dies-at-start", "status 3")])
def test_a_set_up_error_raises_before_training(fault, words):
    Path(fault).touch()
    with pytest.raises(ReportingError, match=f"The hook 'probe' can't start: .*{words}"):
        Reporter(["probe"], name="a")
    assert not any(map(is_running, probe_pids())) and not Path("runs/a").exists()


def test_strict_raises_the_hooks_own_exception():
    with Reporter(["probe"], strict=True) as reporter, pytest.raises(KeyError, match="7"):
        reporter.step({"bad": 1}, 7)
        reporter.flush()


def test_the_timeout_ends_a_hook_that_hangs_and_the_others_are_whole(caplog):
    reporter = Reporter(["probe"], options={"log": {"own_process": True}}, timeout=1)
    reporter.step({})
    eventually(reporter.flush)
    reporter.step({"hang": 1})
    reporter.note()
    eventually(lambda: len(json_lines(reporter.run.dir / "reporting.log")) == 2)
    assert not reporter.flush() and not reporter.done()
    assert "probe missed 1 record (out of time)" in caplog.messages[-1]
    assert not is_running(*probe_pids())


def test_a_companion_that_dies_is_started_again(caplog):
    with Reporter(["probe"]) as reporter:
        for tick, how in enumerate([signal.SIGKILL, signal.SIGTERM], 1):
            reporter.step({}, tick)
            assert reporter.flush()
            os.kill(pid := probe_pids()[-1], how)
            eventually(lambda: not is_running(pid))
        reporter.step({}, 3)
    assert (len(probe_pids()), calls("step")) == (3, [["step", 1], ["step", 2], ["step", 3]])
    assert calls("done") == [["done", "finished", True, "finished"]]
    assert [message for message in caplog.messages if "a word" not in message] == [
        "reporting: the companion process of probe has died (signal 9), and is started again."
    ]
    assert len(caplog.messages) == 2


@pytest.mark.parametrize("executable", ["/no/such/python", "false"])
def test_hooks_run_on_threads_if_it_cannot_start(executable, monkeypatch, caplog):
    monkeypatch.setattr(sys, "executable", executable)
    reporter = Reporter(["probe"])
    reporter.step({})
    assert reporter.flush() and reporter.done()
    assert (probe_pids(), calls("step"), len(calls("done"))) == ([os.getpid()], [["step", 1]], 1)
    assert ["will run on threads" in message for message in caplog.messages] == [True, False]


def test_a_hook_that_only_the_program_defines_runs_on_a_thread():
    code = """
        import reporting
        @reporting.register_reporting(name="mine")
        class Mine:
            def step(self, metrics): print(metrics)
        reporting.Reporter(["mine"], options={"mine": {"own_process": True}}).step({"a": 1})
    """
    result = run(script(code))
    assert result.stdout == "{'a': 1}\n" and result.stderr.count("will run on threads") == 1


def test_hooks_move_to_threads_when_the_disk_refuses_the_journal():
    code = """
        import os, resource, signal, reporting
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        reporter = reporting.Reporter(["probe"], options={"log": {"enabled": False}})
        for tick in range(1, 21):
            reporter.step({"x" * 2000: 1.0}, tick)
            if tick == 10:
                reporter.flush()
                resource.setrlimit(resource.RLIMIT_FSIZE, [os.path.getsize(reporter.run.dir / "journal.jsonl")] * 2)
    """
    result = run(script(code))
    assert result.stderr.count("will run on threads of the job, which may slow it: the journal is only in memory") == 1
    assert calls("step") == [["step", tick] for tick in range(1, 21)]
    assert calls("done") == [["done", "finished", True, "finished"]]


def test_a_folder_that_is_deleted_loses_the_hook_nothing():
    with Reporter(["probe"], name="a") as reporter:
        reporter.step({})
        assert reporter.flush()
        run(["rm", "-r", "runs/a"])
        reporter.step({})
        eventually(Path("runs/a/journal.jsonl").exists)
        reporter.step({})
    assert {tick for _, tick in calls("step")} == {1, 2, 3} and len(list(read_run("runs/a").records())) == 3


def test_the_option_beats_the_hooks_default_and_so_does_inline():
    for options in ({"own_process": False}, {"inline": True}):
        assert Reporter(["probe"], options={"probe": options}).done()
    assert probe_pids() == [os.getpid()]


def test_what_cannot_go_there_is_refused_by_name():
    with pytest.raises(ReportingError, match="only a hook that is found by name"):
        Reporter([RecordingHook()], options={"recordinghook": {"own_process": True}})
    with pytest.raises(ReportingError, match="both inline and own_process"):
        Reporter(["probe"], options={"probe": {"own_process": True, "inline": True}})


def test_a_plugin_needs_no_base_class_to_ask_for_it():
    script("import os\nown_process = True\ndef step(metrics): open(str(os.getpid()), 'w')", "reporting_a.py")
    with Reporter(["a"]) as reporter:
        reporter.step({})
    assert [path.name != str(os.getpid()) for path in Path().glob("[0-9]*")] == [True]


def test_a_class_in_hooks_runs_in_the_job_whatever_its_default():
    seen = []

    class Apart(Hook):
        own_process = True

        def step(self, metrics):
            seen.append(metrics)

    with Reporter([Apart]) as reporter:
        reporter.step({"a": 1})
    assert seen == [{"a": 1}]


def test_the_job_imports_neither_mlflow_nor_wandb():
    needs("mlflow", "wandb")
    code = """
        import sys, reporting
        reporter = reporting.Reporter(["mlflow", "wandb"], timeout=200)
        reporter.step({"loss": 1.0})
        print(reporter.done(), {"mlflow", "wandb"} & sys.modules.keys())
    """
    assert run(script(code)).stdout == "True set()\n"


@pytest.mark.skipif(not hasattr(os, "SCHED_BATCH"), reason="only Linux has batch scheduling")
def test_its_threads_wait_their_turn_for_a_core_and_the_job_is_left_as_it_was():
    before = os.sched_getscheduler(0)
    with Reporter(["probe"]):
        (pid,) = probe_pids()
        threads = [int(thread.name) for thread in Path(f"/proc/{pid}/task").iterdir()]
        assert len(threads) > 1 and set(map(os.sched_getscheduler, threads)) == {os.SCHED_BATCH}
        assert os.sched_getscheduler(0) == before
