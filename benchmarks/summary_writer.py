"""Ten calls of `add_scalar`, on our SummaryWriter and on torch's."""

import time
from statistics import median

from .harness import measure, sample_steps, table

TAGS = [f"{'val' if n > 7 else 'train'}/metric_{n}" for n in range(10)]


def main(rounds):
    runs = [[measure(costs, whose) for whose in ("torch", "ours")] for _ in range(rounds)]
    rows = []
    for place, values in enumerate(("floats", "tensors")):
        theirs, ours = ([median(run[whose][place][n] for run in runs) for n in (0, 1)] for whose in (0, 1))
        rows.append([values, theirs[0], ours[0], theirs[0] / ours[0], theirs[1], ours[1], theirs[1] / ours[1]])
    table(
        "Ten calls of `add_scalar`",
        ["values", "torch, median µs", "ours", "times faster", "torch, µs with `close`", "ours", "times faster"],
        rows,
    )


def costs(whose):
    import torch

    if whose == "ours":
        from reporting import SummaryWriter
    else:
        from torch.utils.tensorboard import SummaryWriter

    results, count = [], 10_000 if whose == "ours" else 1_000
    for convert in (float, torch.tensor):
        samples = [list(zip(TAGS, map(convert, step.values()), strict=True)) for step in sample_steps(10, 16)]
        times = []
        with SummaryWriter(convert.__name__) as writer:
            began = time.perf_counter()
            for step in range(count):
                before = time.perf_counter()
                for tag, value in samples[step & 15]:
                    writer.add_scalar(tag, value, step)
                times.append(time.perf_counter() - before)
        results.append([1e6 * median(times), 1e6 * (time.perf_counter() - began) / count])
    return results
