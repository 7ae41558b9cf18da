"""The ranks are started by hand here, since torchrun ends them all when one dies."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import support
from reporting import read_run

support.needs("torch")
JOB = Path(__file__).with_name("ranks_job.py")


@pytest.fixture
def start(free_port, gloo_env):
    processes = []

    def start(size, *job):
        group = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free_port()), "WORLD_SIZE": str(size)}
        for rank in range(size):
            env = {**os.environ, **gloo_env, **group, "RANK": str(rank)}
            processes.append(subprocess.Popen([sys.executable, *job], env=env, stderr=subprocess.PIPE, text=True))
        return processes

    yield start
    for process in processes:
        process.kill()
        process.communicate()


def said_by(process):
    _, said = process.communicate(timeout=120)
    assert process.returncode == 0, said
    return said


def test_rank_0_goes_on_without_a_dead_rank_and_says_so(start):
    ranks = start(3, JOB, "stop", "2", "SIGKILL")
    assert said_by(ranks[0]).count("rank 2 sent nothing for a Train report, so it covers 2 of 3 ranks") == 1
    said_by(ranks[1])
    found = [(r.metrics["loss"], r.ranks_covered) for r in read_run("runs/stop").records()]
    assert found == [(86 / 6, None)] * 2 + [(23 / 3, 2)] * 4


@pytest.mark.parametrize("how", ["SIGKILL", "SIGSTOP"])
def test_a_rank_outlives_rank_0_and_its_store(start, how):
    said_by(start(2, JOB, "stop", "0", how)[1])
    assert json.loads(Path("stop-1.json").read_text()) == {"loss": 11, "only_1": 1, "ranks_covered": 1}


@pytest.mark.parametrize("how", ["SIGKILL", "SIGSTOP"])
def test_rank_0_outlives_a_store_in_another_process(start, how):
    _, job = support.script(f"""
        import os, signal, time
        import torch.distributed as dist
        from reporting import Reporter

        rank = int(os.environ["RANK"])
        store = dist.TCPStore("127.0.0.1", int(os.environ["MASTER_PORT"]), 2, is_master=rank == 1)
        dist.init_process_group("gloo", store=store, rank=rank, world_size=2)
        reporter = Reporter(name="run", reduce=True, timeout=2)
        dist.barrier()
        with reporter.meter() as meter:
            meter.update({{"loss": float(rank)}})
        assert meter.metrics == {{"loss": 0.5}}
        dist.barrier()
        if rank == 1:
            os.kill(os.getpid(), signal.{how})
        time.sleep(0.2)
        with reporter.meter() as meter:
            for _ in range(500):
                meter.update({{"loss": 7.0}})
    """)
    assert "covers 1 of 2 ranks" in said_by(start(2, job)[0])
    run = read_run("runs/run")
    found = [(record.metrics["loss"], record.ranks_covered) for record in run.records()]
    assert (found, run.status) == ([(0.5, None)] + [(7, 1)] * 500, "finished")


def test_a_store_that_froze_before_the_first_meter_holds_up_nothing(start):
    _, job = support.script("""
        import os, signal, time
        import torch.distributed as dist
        from reporting import Reporter

        rank = int(os.environ["RANK"])
        store = dist.TCPStore("127.0.0.1", int(os.environ["MASTER_PORT"]), 2, is_master=rank == 1)
        dist.init_process_group("gloo", store=store, rank=rank, world_size=2)
        dist.barrier()
        if rank == 1:
            os.kill(os.getpid(), signal.SIGSTOP)
        time.sleep(0.2)
        with Reporter(name="run", reduce=True, timeout=1) as reporter, reporter.meter() as meter:
            meter.update({"loss": 7.0})
    """)
    said_by(start(2, job)[0])
    assert [record.ranks_covered for record in read_run("runs/run").records()] == [1]


def test_a_file_store_serves_too_and_ranks_need_not_call_done(start):
    _, job = support.script("""
        import os
        import torch.distributed as dist
        from reporting import Reporter

        rank = int(os.environ["RANK"])
        dist.init_process_group("gloo", init_method=f"file://{os.getcwd()}/store", rank=rank, world_size=2)
        with Reporter(name="run", reduce=True).epoch(1) as epoch:
            epoch.update({"loss": float(rank)})
        dist.destroy_process_group()
    """)
    assert not any("reporting:" in said_by(process) for process in start(2, job))
    assert [record.metrics["loss"] for record in read_run("runs/run").records()] == [0.5, 0.5]


def test_after_an_elastic_restart_nothing_of_the_old_workers_counts():
    """The agent's store lives on. Each rank in turn is the one that comes late."""
    job = support.script("""
        import multiprocessing, socket, time
        import torch.distributed as dist
        import torch.testing._internal.distributed.fake_pg
        from reporting import Reporter

        def work(rank, loss, late):
            dist.init_process_group("fake", store=dist.TCPStore("127.0.0.1", port), rank=rank, world_size=2)
            with Reporter(name="run", resume=True) as reporter:
                reporter.rewind(0)
                started.wait()
                time.sleep(0.3 * (rank == late))
                with reporter.meter() as meter:
                    meter.update({"loss": loss + rank})
                assert meter.metrics == {"loss": loss + 0.5}

        listener, fork = socket.create_server(("127.0.0.1", 0)), multiprocessing.get_context("fork")
        port, started = listener.getsockname()[1], fork.Barrier(2)
        agent = dist.TCPStore("127.0.0.1", port, None, True, wait_for_workers=False, master_listen_fd=listener.detach())
        for loss, late in ((100.0, None), (1.0, 0), (5.0, 1)):
            ranks = [fork.Process(target=work, args=(rank, loss, late)) for rank in range(2)]
            for process in ranks:
                process.start()
            for process in ranks:
                process.join()
                assert process.exitcode == 0
    """)
    result = support.run(job)
    assert result.returncode == 0, result.stderr
    assert [record.metrics["loss"] for record in read_run("runs/run").records()] == [5.5]
