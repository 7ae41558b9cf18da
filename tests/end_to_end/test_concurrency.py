import subprocess
import threading
from pathlib import Path

import pytest

from reporting import Reporter, ReportingError, read_run
from reporting.testing import RecordingHook
from support import json_lines, needs, run, script


def test_many_threads_and_two_reporters():
    hooks = [RecordingHook(), RecordingHook()]
    reporters = [Reporter([hooks[0]]), Reporter([hooks[1]], options={"recordinghook": {"inline": True}})]

    def work(thread):
        for n in range(500):
            reporters[thread % 2].step({"thread": thread, "n": n, **({"text": "slow path"} if n % 3 else {})})

    threads = [threading.Thread(target=work, args=[n]) for n in range(8)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    for first, (reporter, hook) in enumerate(zip(reporters, hooks, strict=True)):
        assert reporter.done()
        assert hook.records == list(read_run(reporter.run.dir).records())
        assert [line["tick"] for line in json_lines(reporter.run.dir / "reporting.log")] == list(range(1, 2001))
        for thread in range(first, 8, 2):
            assert [r.metrics["n"] for r in hook.records if r.metrics["thread"] == thread] == list(range(500))


def test_a_child_forked_while_threads_report_adds_its_own_and_leaves_the_run_open():
    code = """
        import os, sys, threading, warnings, reporting
        warnings.simplefilter("ignore", DeprecationWarning)
        with reporting.Reporter(name="a") as reporter:
            thread = threading.Thread(target=lambda: [reporter.step({"by": "parent"}) for _ in range(20_000)])
            thread.start()
            for _ in range(20):
                if not (child := os.fork()):
                    reporter.step({"by": "child"}); reporter.note(a=1)
                    sys.exit(0)
                assert os.waitpid(child, 0)[1] == 0
                assert reporting.read_run("runs/a").status == "running"
            thread.join()
    """
    result = run(script(code))
    assert (result.returncode, result.stderr) == (0, "")
    lines = [line for line in json_lines("runs/a/reporting.log") if "by" in line]
    assert [line["tick"] for line in lines if line["by"] == "parent"] == list(range(1, 20_001))
    assert len(lines) == 20_020


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_dataloader_workers(method):
    needs("torch")
    code = f"""
        import reporting, torch
        reporter = reporting.Reporter()  # a spawned worker runs this line again

        class Data(torch.utils.data.Dataset):
            def __init__(self): self.reporter = reporter
            def __len__(self): return 8
            def __getitem__(self, n):
                self.reporter.step({{"worker": n}})
                return n

        if __name__ == "__main__":
            for batch in torch.utils.data.DataLoader(Data(), 2, num_workers=2, multiprocessing_context="{method}"):
                reporter.step({{"sum": batch.sum()}})
    """
    assert run(script(code)).returncode == 0
    (folder,) = Path("runs").iterdir()
    records = list(read_run(folder).records())
    assert [(it.tick, it.metrics["sum"]) for it in records if not it.extra] == [(1, 1), (2, 5), (3, 9), (4, 13)]
    assert sorted(it.metrics["worker"] for it in records if it.extra) == list(range(8))
    assert read_run(folder).status == "finished"


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_process_may_have_a_run_of_its_own_and_leave_it_open(method):
    code = f"""
        import multiprocessing, reporting
        def trial():
            reporting.Reporter(name="a").step({{}})
        if __name__ == "__main__":
            multiprocessing.get_context("{method}").Process(target=trial).start()
    """
    assert run(script(code)).returncode == 0
    assert (read_run("runs/a").status, len(json_lines("runs/a/reporting.log"))) == ("finished", 1)


def race(count, arguments):
    """Processes that all build their reporter at the same moment, and keep it until the last has tried."""
    code = f"""
        import os, sys, reporting
        print("ready", flush=True)
        sys.stdin.readline()
        try:
            reporter = reporting.Reporter({arguments})
            reporter.step({{"pid": os.getpid()}})
            print("started", flush=True)
        except reporting.ReportingError as error:
            print(error, flush=True)
        sys.stdin.read()
    """
    command = script(code)
    jobs = [subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) for _ in range(count)]
    try:
        assert all(job.stdout.readline() == "ready\n" for job in jobs)
        for job in jobs:
            print(file=job.stdin, flush=True)
        return {job.pid: job.stdout.readline().strip() for job in jobs}
    finally:
        for job in jobs:
            job.communicate()


def test_twenty_runs_at_once_are_distinct():
    outcomes = race(20, "")
    pids = [record.metrics["pid"] for folder in Path("runs").iterdir() for record in read_run(folder).records()]
    assert sorted(pids) == sorted(outcomes)
    assert len(list(Path("runs").iterdir())) == 20


def test_a_name_has_one_writer():
    outcomes = race(4, "name='a', resume=True")
    (winner,) = (pid for pid, said in outcomes.items() if said == "started")
    assert sum(f"is being written by process {winner}" in said for said in outcomes.values()) == 3
    assert [record.metrics for record in read_run("runs/a").records()] == [{"pid": winner}]

    with pytest.raises(ReportingError, match=r"already exists.*resume=True"):
        Reporter(name="a")
    with Reporter(name="a", resume=True), pytest.raises(ReportingError, match="one writer"):
        Reporter(name="a", resume=True)
