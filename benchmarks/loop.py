"""How much reporting slows a training loop."""

import resource
import time
from contextlib import ExitStack
from functools import partial
from statistics import median, quantiles

from .harness import HOOKS, measure, sample_steps, table
from .trackers import Floor

STEP_SECONDS = 0.005
BLOCK = 320  # steps, in which each hook wakes twice
CALLS = {"floor": "the floor, and no reporter", "step": "`step`", "epoch.update": "`epoch.update`, `every=1`"}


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


class Work:
    """Repeats `unit` for about `seconds` of processor time."""

    def __init__(self, unit, seconds):
        began, count = time.thread_time(), 0
        while (spent := time.thread_time() - began) < 0.5:
            for _ in range(100):
                unit()
            count += 100
        self._unit, self._seconds, self._repeats = unit, seconds, round(count * seconds / spent)

    def __call__(self):
        unit = self._unit
        for _ in range(self._repeats):
            unit()

    def took(self, seconds):
        """Follow the machine's speed."""
        self._repeats = round(self._repeats * self._seconds / seconds)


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


def switches():
    usage = resource.getrusage(resource.RUSAGE_THREAD)
    return usage.ru_nvcsw + usage.ru_nivcsw


def slowdowns(kind, call):
    """For each block: the time of the loop, over the processor time that its thread spent on its own work.

    That is 1 for a loop that is never held up, whatever the machine's speed does meanwhile, which can be far more
    than the effect sought. It is set against the same ratio with no reporter, before and after. The loop's time is
    wall time, except for work in which the thread was never switched out: only a hypervisor can have held that up.
    """
    from reporting import Reporter

    work = Work(python_unit if kind == "pure Python" else torch_unit(), STEP_SECONDS)
    samples = sample_steps(count=BLOCK)
    block = partial(block_ratio, work, samples)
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


def block_ratio(work, samples, report=lambda metrics: None):
    whole = working = 0.0
    for n in range(BLOCK):
        metrics, switched, began, before = samples[n], switches(), time.perf_counter(), time.thread_time()
        work()
        worked, wall = time.thread_time() - before, time.perf_counter() - began
        working += worked
        whole += worked if switches() == switched else wall
        began = time.perf_counter()
        report(metrics)
        whole += time.perf_counter() - began
    work.took(working / BLOCK)
    return whole / working
