"""A run of 10 million steps against one of a million, and what resuming it costs."""

import os
import resource
import socket
import sys
import time
from functools import partial
from statistics import median

import psutil

from .harness import HOOKS, call, figure, sample_steps, scratch, table

MILLION = 1_000_000
BLOCK = 50_000


def main(rounds):
    rows = []
    for is_down in (False, True):
        with scratch() as folder:
            rows.append(["visdom down" if is_down else "all on", *call(folder, long_run, is_down)])
            if not is_down:
                size = os.path.getsize(folder / "runs/run/journal.jsonl")
                resumes = [call(folder, resume, 11 * MILLION - 1000 * n) for n in range(1, rounds + 1)]
    header = ["hooks", "MB at 1 million", "MB at 10", "µs a step, new run", "after 10 million", "ratio"]
    table("Long runs", header, rows)
    seconds, read = (median(column) for column in zip(*resumes, strict=True))
    print(f"\nResume, rewind by 1,000 steps, one step and `done`: {figure(1000 * seconds)} ms,", end=" ")
    print(f"reading {figure(read / 1e6)} MB in all; the journal has {figure(size / 1e6)} MB.")


def long_run(is_down):
    """The machine's speed drifts over minutes, so the eleventh million takes turns with the first of a new run."""
    from reporting import Reporter

    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        options = {"visdom": {"server": f"127.0.0.1:{closed.getsockname()[1]}"}} if is_down else {}
        begin = partial(Reporter, [*HOOKS, *options], options=options, timeout=5 if is_down else 600)
        old = begin(name="run")
        for _ in range(MILLION // BLOCK):
            block(old)
        early_peak = peak_memory()
        for _ in range(9 * MILLION // BLOCK):
            block(old)
        memory = early_peak, peak_memory()
        young = begin(name="young")
        costs = [(block(young), block(old)) for _ in range(MILLION // BLOCK)]
        assert old.done() != is_down and young.done() != is_down
    return [*memory, *map(median, zip(*costs, strict=True)), median(last / first for first, last in costs)]


def block(reporter):
    """The µs a step, until every hook that is there has them all."""
    samples = sample_steps()
    began = time.perf_counter()
    for n in range(BLOCK):
        reporter.step(samples[n & 255])
    reporter._hooks.wake()
    last = reporter._journal.state.seq
    while any(state.safe_seq < last for name, state in reporter._hooks.states().items() if name != "visdom"):
        time.sleep(0.002)
    return 1e6 * (time.perf_counter() - began) / BLOCK


def peak_memory():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def resume(checkpoint):
    from reporting import Reporter

    Reporter(HOOKS, name="warm", resume=True).done()  # so that imports are not counted
    counters = getattr(psutil.Process(), "io_counters", None)
    read, began = counters().read_chars if counters else 0, time.perf_counter()
    with Reporter(HOOKS, name="run", resume=True) as reporter:
        reporter.rewind(checkpoint)
        reporter.step(sample_steps(count=1)[0])
    return time.perf_counter() - began, counters().read_chars - read if counters else float("nan")
