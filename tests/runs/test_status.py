"""The status that each way of ending gives, and the error that a failed run keeps."""

import asyncio
import gc
import multiprocessing
import subprocess
import sys
from pathlib import Path

import click
import pytest

from reporting import Reporter, read_run
from support import needs, run, script


def ended_by(ending, last_line="main()"):
    """The exit status and the run of a program that leaves its run open."""
    code = f"""import sys, threading, reporting
def main():
    reporting.Reporter(name="a").step({{}})
    {ending}
{last_line}
"""
    return run(script(code)).returncode, read_run("runs/a")


@pytest.mark.parametrize(
    ("ending", "code", "status", "error"),
    [
        ("sys.exit(2)", 2, "failed", ("SystemExit", "2")),
        ("sys.exit(143)", 143, "interrupted", None),
        ("exit(1)", 1, "failed", ("SystemExit", "1")),
        ("sys.exit('no data')", 1, "failed", ("SystemExit", "no data")),
        ("sys.exit('')", 1, "failed", ("SystemExit", "")),
        ("raise KeyError('lr')", 1, "failed", ("KeyError", "'lr'")),
        ("try: sys.exit(1)\n    finally: print()", 1, "failed", ("SystemExit", "1")),
        ("try: 1 / 0\n    except Exception: sys.exit(1)", 1, "failed", ("ZeroDivisionError", "division by zero")),
        ("try: raise KeyboardInterrupt\n    except BaseException: sys.exit(1)", 1, "interrupted", None),
        ("try: sys.exit(1)\n    except SystemExit: pass", 0, "finished", None),
        ("try: sys.exit(1)\n    except SystemExit: sys.exit()", 0, "finished", None),
        ("threading.Thread(target=sys.exit, args=[1]).start()", 0, "finished", None),
    ],
)
def test_a_run_that_is_left_open(ending, code, status, error):
    returned, stored = ended_by(ending)
    kept = stored.info.get("error")
    assert (returned, stored.status, kept and (kept["type"], kept["message"])) == (code, status, error)
    assert not kept or "in main" in kept["traceback"]


@pytest.mark.parametrize(("code", "status"), [(0, "finished"), (3, "failed")])
def test_the_exit_status_that_main_returns(code, status):
    returned, stored = ended_by(f"return {code}", "sys.exit(main())")
    assert (returned, stored.status) == (code, status)


@pytest.mark.parametrize(
    ("ending", "last_line", "status"),
    [
        ("raise SystemExit(1)", "main()", "interrupted"),
        ("return 1", "sys.exit(int(main()))", "failed"),
        ("leave(1)", "from sys import exit as leave; main()", "interrupted"),
        ("return 0", "raise SystemExit(main())", "finished"),
        ("return 2", "raise SystemExit(main())", "failed"),
        ("return 0", "def outer(): sys.exit(main())\nouter()", "finished"),
        ("1 / 0", "try: main()\nexcept Exception: pass", "interrupted"),
        ("1 / 0", "try: main()\nexcept Exception: pass\nsys.exit(0)", "interrupted"),
        ("1 / 0", "threading.Thread(target=main).start()", "interrupted"),
        ("pass", "threading.Thread(target=main).start()", "finished"),
        *[
            (ending, f"import {module} as m\nwith m.{pool}(1) as p: kept = p.submit(main)", status)
            for module, pool in [("concurrent.futures", f"{kind}PoolExecutor") for kind in ("Thread", "Process")]
            for ending, status in [("1 / 0", "interrupted"), ("pass", "finished")]
        ],
    ],
)
def test_finished_needs_evidence(ending, last_line, status):
    assert ended_by(ending, last_line)[1].status == status


@pytest.mark.parametrize(("ending", "status"), [("1 / 0", "failed"), ("sys.exit(3)", "failed"), ("pass", "finished")])
def test_done_as_an_exit_handler(ending, status):
    run(script(f"import atexit, sys, reporting\natexit.register(reporting.Reporter(name='a').done)\n{ending}"))
    assert read_run("runs/a").status == status


def test_a_run_that_goes_on_after_a_caught_exception_finishes():
    code = """
        import reporting
        def set_up():
            global reporter
            reporter = reporting.Reporter(name="a")
            raise LookupError
        try: set_up()
        except LookupError: pass
        reporter.step({})
    """
    assert (run(script(code)).stderr, read_run("runs/a").status) == ("", "finished")


@pytest.mark.parametrize(
    ("error", "status"), [(OSError(), "failed"), (KeyboardInterrupt(), "interrupted"), (SystemExit(0), "finished")]
)
def test_done_while_an_exception_passes(error, status):
    reporter = Reporter(name="a")
    with pytest.raises(type(error)):
        try:
            raise error
        finally:
            reporter.done()
    assert read_run("runs/a").status == status


def test_a_run_inside_an_except_block_can_finish():
    try:
        raise MemoryError
    except MemoryError:
        Reporter(name="a").done()
    assert read_run("runs/a").status == "finished"


@pytest.mark.parametrize("name", ["a", None])
@pytest.mark.parametrize("rank_0", ["finishes", "has finished", "is stopped", "is killed", "raises too"])
def test_another_ranks_error_fails_the_run(name, rank_0):
    code = f"""
        import os, sys, reporting
        reporter = reporting.Reporter(name={name!r}, rank=int(sys.argv[1]))
        reporter.step({{"loss": 1.0}})
        print(flush=True)
        if word := input():
            raise OSError(word)
    """
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
    first, other = (subprocess.Popen([*script(code, f"{rank}.py"), rank], **pipes) for rank in "01")
    assert first.stdout.readline() and other.stdout.readline()
    if rank_0 == "has finished":
        first.communicate("\n")
    other.communicate("shard 17\n")
    if rank_0.startswith("is"):
        first.kill() if rank_0 == "is killed" else first.terminate()
        first.wait()
    if rank_0 != "has finished":
        first.communicate("the peer is gone\n" if rank_0 == "raises too" else "\n")
    stored = read_run(*Path("runs").iterdir())
    (attempt,) = stored.attempts()
    assert (stored.status, attempt.status, attempt.error["rank"]) == ("failed", "failed", 1)
    assert "OSError: shard 17" in attempt.error["traceback"]


def test_an_exception_under_hydra():
    needs("hydra")
    returned, stored = ended_by(
        "raise ValueError('broken')", "import hydra\nhydra.main(None, None, None)(lambda _: main())()"
    )
    assert (returned, stored.status, stored.info["error"]["message"]) == (1, "failed", "broken")


@pytest.mark.parametrize("method", ["fork", "spawn"])
@pytest.mark.parametrize(("ending", "status"), [("sys.exit(1)", "failed"), ("1 / 0", "failed"), ("pass", "finished")])
def test_a_run_that_a_worker_leaves_open(method, ending, status):
    context = f"__import__('multiprocessing').get_context({method!r})"
    start = f"if __name__ == '__main__': {context}.Process(target=main).start()"
    assert ended_by(ending, start)[1].status == status


def test_ctrl_c_under_asyncio():
    code = """
        import asyncio, signal, reporting
        async def train():
            with reporting.Reporter(name="a"):
                signal.raise_signal(signal.SIGINT)
                await asyncio.sleep(60)
        asyncio.run(train())
    """
    assert "KeyboardInterrupt" in run(script(code)).stderr
    assert read_run("runs/a").status == "interrupted"


@pytest.mark.parametrize(
    ("error", "status"),
    [
        (asyncio.CancelledError(), "interrupted"),
        (click.Abort(), "interrupted"),
        (click.exceptions.Exit(0), "finished"),
        (click.exceptions.Exit(1), "failed"),
        (type("TrialPruned", (Exception,), {})(), "failed"),  # the name alone is not Optuna's
        (ValueError(), "failed"),
    ],
    ids=repr,
)
def test_with_and_done_agree(error, status):
    with pytest.raises(type(error)), Reporter(name="a"):
        raise error
    Reporter(name="b").done(error=error)
    for stored in map(read_run, ("runs/a", "runs/b")):
        assert (stored.status, "error" in stored.info) == (status, status == "failed")


def test_a_pruned_trial():
    needs("optuna")
    import optuna

    with pytest.raises(optuna.TrialPruned), Reporter(name="a"):
        raise optuna.TrialPruned
    assert read_run("runs/a").status == "interrupted"


@pytest.mark.skipif(sys.version_info < (3, 11), reason="there are no exception groups")
@pytest.mark.parametrize(("other", "status"), [(KeyboardInterrupt(), "interrupted"), (ValueError(), "failed")])
def test_a_group_is_a_stop_if_all_of_it_is(other, status):
    Reporter(name="a").done(error=BaseExceptionGroup("", [KeyboardInterrupt(), other]))  # noqa: F821
    assert read_run("runs/a").status == status


def test_the_error_is_masked_and_bounded_and_hooks_see_it():
    seen = []

    class Hook:
        def __init__(self, run):
            self.info = run.info

        def step(self): ...

        def done(self):
            seen.append(self.info["error"])

    reporter = Reporter([Hook], name="a", params={"password": "swordfish"})
    try:
        raise OSError("swordfish is refused by mongodb://me:hunter2@db \udcff" + " x" * 100_000)
    except OSError:
        reporter.done("failed")
    error = read_run("runs/a").info["error"]
    assert seen == [error]
    assert error["message"].startswith("*** is refused by mongodb://me:***@db")
    assert __file__ in error["traceback"] and len(str(error)) < 40_000
    assert "swordfish" not in str(error) and "hunter2" not in str(error)


def test_a_run_that_trains_again_drops_its_error():
    Reporter(name="a").done(error=ValueError())
    with Reporter(name="a", resume=True) as reporter:
        reporter.step({})
        assert "error" not in read_run("runs/a").info


def _living_after_trials():
    for _ in range(5):
        Reporter(name="trial", resume=True).done()
    gc.collect()
    return sum(type(item).__name__ == "Reporter" and item.run.name == "trial" for item in gc.get_objects())


def test_a_worker_frees_the_reporters_that_are_done():
    worker = multiprocessing.get_context("fork").Process(target=lambda: sys.exit(_living_after_trials()))
    worker.start()
    worker.join()
    assert worker.exitcode == 0
