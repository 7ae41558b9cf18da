"""Start-up, `meter.update`, wide steps, and values that need converting."""

import os
import subprocess
import sys
import time
from statistics import median

from .harness import HOOKS, environment, measure, sample_steps, scratch, table

START_UP = "import reporting, os; reporting.Reporter(); os._exit(0)"
HEAVY = ("torch", "numpy", "tensorboard", "pymongo")


def main(rounds):
    bare, ours = (median(column) for column in zip(*(start_up() for _ in range(10 * rounds)), strict=True))
    rows = [[1000 * bare, 1000 * (ours - bare), ", ".join(measure(heavy_modules)) or "none"]]
    table(
        "Start-up",
        ["bare Python, ms", "`import reporting` and `Reporter()`, ms more", f"loaded of {', '.join(HEAVY)}"],
        rows,
    )

    rows = []
    for width in (1, 10):
        runs = [measure(update_costs, width) for _ in range(rounds)]
        rows.append([width, *(median(column) for column in zip(*runs, strict=True))])
    table("An update between reports", ["metrics", "`meter.update`, µs", "tqdm with `set_postfix`, µs"], rows)

    rows = []
    for kind, width in [
        *(("float", n) for n in (10, 100, 1000)),
        *((k, n) for k in ("numpy", "torch") for n in (10, 1000)),
    ]:
        in_call, on_disk = (
            median(c) for c in zip(*(measure(step_costs, kind, width) for _ in range(rounds)), strict=True)
        )
        rows.append([kind, f"{width:,}", in_call, 1000 * in_call / width, on_disk])
    table(
        "Wide steps and tensors", ["values", "metrics", "median µs in `step`", "ns a metric", "µs until on disk"], rows
    )


def start_up():
    times = []
    for code in ("import os; os._exit(0)", START_UP):
        with scratch() as folder:
            began = time.perf_counter()
            subprocess.run([sys.executable, "-c", code], cwd=folder, env=environment(folder), check=True)
            times.append(time.perf_counter() - began)
    return times


def heavy_modules():
    from reporting import Reporter

    Reporter().done()
    return [name for name in HEAVY if name in sys.modules]


def update_costs(width):
    from tqdm import tqdm

    from reporting import Reporter

    samples = sample_steps(width) * 200

    def timed(update):
        began = time.perf_counter()
        for metrics in samples:
            update(metrics)
        return 1e6 * (time.perf_counter() - began) / len(samples)

    with Reporter([*HOOKS, "console"]) as reporter, reporter.meter(every=10**9) as meter:
        ours = timed(lambda metrics: meter.update(metrics, samples=32))
    with open(os.devnull, "w") as nowhere, tqdm(total=len(samples), file=nowhere) as bar:
        return ours, timed(lambda metrics: (bar.set_postfix(metrics, refresh=False), bar.update()))


def step_costs(kind, width):
    from reporting import Reporter

    convert = float
    if kind != "float":
        convert = __import__("numpy").float32 if kind == "numpy" else __import__("torch").tensor
    samples = [{key: convert(value) for key, value in step.items()} for step in sample_steps(width, 16)]
    count, times = 500_000 // width, []
    with Reporter(HOOKS) as reporter:
        began = time.perf_counter()
        for tick in range(count):
            before = time.perf_counter()
            reporter.step(samples[tick & 15], tick)
            times.append(time.perf_counter() - before)
    return 1e6 * median(times), 1e6 * (time.perf_counter() - began) / count
