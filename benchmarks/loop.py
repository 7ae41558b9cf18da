"""What reporting does to a training loop, and what the loop does to the hooks."""

import os
import subprocess
import sys
import time
from contextlib import ExitStack
from functools import partial
from statistics import median, quantiles

from .harness import HOOKS, figure, measure, sample_steps, table
from .trackers import Floor

STEP_SECONDS = 0.005
BLOCK = 200  # steps
CALLS = {"floor": "the floor, and no reporter", "step": "`step`", "epoch.update": "`epoch.update`, `every=1`"}

# Runs beside the job: how much older than now is the newest line of the log?
WATCHER = """
import os, re, sys, time
worst, fd = 0, os.open(sys.argv[1], os.O_RDONLY)
end = time.time() + float(sys.argv[2])
newest = time.time()
while time.time() < end:
    sent = re.findall(rb'"sent": ([0-9.]+)[,}]', os.pread(fd, 2000, max(0, os.fstat(fd).st_size - 2000)))
    newest = float(sent[-1]) if sent else newest
    worst = max(worst, time.time() - newest)
    time.sleep(0.01)
print(worst)
"""


def main(rounds):
    blocks = {(work, call): [] for work in ("pure Python", "torch") for call in CALLS}
    for _ in range(rounds):
        for key, ratios in blocks.items():
            ratios += measure(slowdowns, *key, terminal=True)
    rows = []
    for (work, call), ratios in blocks.items():
        low, middle, high = (100 * (ratio - 1) for ratio in quantiles(ratios, n=4))
        rows.append([work, CALLS[call], f"{middle:.2f}%", f"{low:.2f} to {high:.2f}%"])
    table(
        "Slowdown of a loop of 5 ms steps, console on",
        ["work", "each step calls", "slowdown, median", "quartiles"],
        rows,
    )

    rows = []
    for seconds in (0.005, 0.001, 0.0001, 0):
        worst = [measure(worst_lag, seconds) for _ in range(rounds)]
        rows.append([f"{figure(1000 * seconds)} ms" if seconds else "none", median(worst), max(worst)])
    table("Lag of the log in a pure-Python loop", ["work a step", "worst lag in 5 s, median", "worst of all"], rows)


def calibrated(unit, seconds):
    """A function that repeats `unit` for about `seconds`."""
    began, count = time.perf_counter(), 0
    while time.perf_counter() < began + 0.5:
        unit()
        count += 1
    repeats = round(count * seconds / 0.5)

    def work():
        for _ in range(repeats):
            unit()

    return work


def python_unit():
    total = 0
    for n in range(200):
        total += n * n


def torch_unit():
    import torch

    model = torch.nn.Sequential(torch.nn.Linear(128, 256), torch.nn.ReLU(), torch.nn.Linear(256, 10))
    optimizer, batch = torch.optim.SGD(model.parameters(), 1e-6), torch.randn(64, 128)

    def unit():
        optimizer.zero_grad()
        model(batch).square().mean().backward()
        optimizer.step()

    unit()
    return unit


def slowdowns(kind, call):
    """For blocks of a second: the wall time, over the processor time that the loop's thread spent on its own work.

    That is 1 for a loop that is never held up, whatever the machine's speed does meanwhile, which can be far more
    than the effect sought. It is set against the same ratio with no reporter, before and after.
    """
    from reporting import Reporter

    work = calibrated(python_unit if kind == "pure Python" else torch_unit(), STEP_SECONDS)
    samples = sample_steps()

    def block(report=lambda metrics: None):
        began, working = time.perf_counter(), 0.0
        for n in range(BLOCK):
            before = time.thread_time()
            work()
            working += time.thread_time() - before
            report(samples[n])
        return (time.perf_counter() - began) / working

    bare = [block(), block()]
    with ExitStack() as stack:
        if call == "floor":
            report = partial(Floor().open()[0], tick=1)
        else:
            reporter = stack.enter_context(Reporter([*HOOKS, "console"]))
            report = reporter.step if call == "step" else stack.enter_context(reporter.epoch(1, total=10**6)).update
        reported = [block(report) for _ in range(6)]
    bare += [block(), block()]
    return [ratio / median(bare) for ratio in reported]


def worst_lag(seconds):
    from reporting import Reporter

    work, (metrics,) = calibrated(python_unit, seconds), sample_steps(9, 1)
    with Reporter(HOOKS) as reporter:
        command = [sys.executable, "-c", WATCHER, os.fspath(reporter.run.dir / "reporting.log"), "5"]
        watcher = subprocess.Popen(command, stdout=subprocess.PIPE)
        end = time.time() + 5.5
        while (now := time.time()) < end:
            metrics["sent"] = now
            reporter.step(metrics)
            work()
    return float(watcher.communicate()[0])
