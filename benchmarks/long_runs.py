"""A run of 10 million steps against its own first million, and what resuming it costs."""

import os
import resource
import socket
import sys
import time
from statistics import median

import orjson
import psutil

from .harness import HOOKS, call, figure, sample_steps, scratch, table

MILLION = 1_000_000
BLOCK = 50_000


def main(rounds):
    rows = []
    for away in (False, True):
        with scratch() as folder:
            first, last = call(folder, long_run, away)
            rows += [
                ["visdom away" if away else "all on", steps, *figures]
                for steps, figures in (("1", first), ("10", last))
            ]
            if not away:
                size = os.path.getsize(folder / "runs/run/journal.jsonl")
                resumes = [call(folder, resume, 10 * MILLION - 1000 * n) for n in range(1, rounds + 1)]
    header = ["hooks", "million steps", "peak memory, MB", "µs a step, hooks included", "times the floor beside it"]
    table("Long runs", header, rows)
    seconds, read = (median(column) for column in zip(*resumes, strict=True))
    print(f"\nResume, rewind by 1,000 steps, one step and `done`: {figure(1000 * seconds)} ms,", end=" ")
    print(f"reading {figure(read / 1e6)} MB in all; the journal has {figure(size / 1e6)} MB.")


def long_run(away):
    """The machine's speed drifts over minutes, so each block is also set against a floor timed right after it."""
    from reporting import Reporter

    samples, blocks, results = sample_steps(), [], []
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        options = {"visdom": {"server": f"127.0.0.1:{closed.getsockname()[1]}"}} if away else {}
        reporter = Reporter([*HOOKS, *options], options=options, name="run", timeout=5 if away else 600)
        present = [worker for worker in reporter._session.dispatcher.workers if worker.follower.name != "visdom"]
        for start in range(0, 10 * MILLION, BLOCK):
            began = time.perf_counter()
            for tick in range(start + 1, start + BLOCK + 1):
                reporter.step(samples[tick & 255], tick)
            for worker in present:
                worker.request()
            assert all(worker.served(600) for worker in present)
            blocks.append((1e6 * (time.perf_counter() - began) / BLOCK, floor(samples)))
            if tick in (MILLION, 10 * MILLION):
                recent = blocks[-MILLION // BLOCK :]
                peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
                results.append([peak, median(cost for cost, _ in recent), median(cost / base for cost, base in recent)])
        assert reporter.done() != away
    return results


def floor(samples):
    with open("floor.jsonl", "wb", buffering=0) as file:
        began = time.perf_counter()
        for metrics in samples * 40:
            file.write(orjson.dumps(metrics))
        return 1e6 * (time.perf_counter() - began) / (40 * len(samples))


def resume(checkpoint):
    from reporting import Reporter

    Reporter(HOOKS, name="warm", resume=True).done()  # so that imports are not counted
    counters = getattr(psutil.Process(), "io_counters", None)
    read, began = counters().read_chars if counters else 0, time.perf_counter()
    with Reporter(HOOKS, name="run", resume=True) as reporter:
        reporter.rewind(checkpoint)
        reporter.step(sample_steps(count=1)[0])
    return time.perf_counter() - began, counters().read_chars - read if counters else float("nan")
