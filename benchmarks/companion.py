"""What hooks cost the job on its own threads, and in the companion process. `kills [COUNT]` is the kill test alone."""

import os
import socket
import sys
import time
from pathlib import Path
from statistics import mean, median

from .harness import HOOKS, measure, sample_steps, table
from .loop import BLOCK, STEP_SECONDS, Work, block_ratio, python_unit
from .trackers import Logging

HEAVY_HOOKS = ("mlflow", "wandb", "alerts", "system")
KILLS = 100
STEPS = 100_000
PLACES = {"on threads": False, "in the companion": True}


def main(rounds):
    rows = []
    for place, apart in PLACES.items():
        results = [measure(heavy_hooks, apart) for _ in range(rounds)]
        ratios, worst, grown = zip(*results, strict=True)
        slowdown = 100 * (median(ratio for blocks in ratios for ratio in blocks) - 1)
        rows.append([place, f"{slowdown:.2f}%", 1e3 * max(worst), median(grown) / 1e6])
    header = ["", "slowdown, median", "longest step, ms", "growth of the job, MB"]
    table(f"A loop of 5 ms steps with {', '.join(HEAVY_HOOKS)}", header, rows)

    peer = median(measure(mean_call, None) for _ in range(rounds))
    costs = {place: median(measure(mean_call, apart) for _ in range(rounds)) for place, apart in PLACES.items()}
    rows = [[name, cost, cost / peer] for name, cost in {Logging.name: peer, **costs}.items()]
    table(f"A step of 10 floats with log, {', '.join(HOOKS)}", ["", "mean µs in the call", "ratio"], rows)
    print(f"\n{measure(kills, KILLS)}")


def heavy_hooks(apart):
    """Each block's slowdown as `loop` measures it, the longest step in seconds, and the bytes that the job grew by."""
    import psutil

    work, samples, job = Work(python_unit, STEP_SECONDS), sample_steps(count=BLOCK), psutil.Process()
    bare, before = [block_ratio(work, samples) for _ in range(2)], job.memory_info().rss
    from reporting import Reporter

    options = {name: {} if apart else {"own_process": False} for name in HEAVY_HOOKS}
    receiver = socket.create_server(("127.0.0.1", 0))  # nothing in this run raises an alert
    options["alerts"]["to"] = f"json://127.0.0.1:{receiver.getsockname()[1]}"
    options["system"]["every"] = 3  # at the default, a run this short might have no sample while it is timed
    ends = []
    with Reporter(HEAVY_HOOKS, options=options, timeout=120) as reporter:

        def report(metrics):
            reporter.step(metrics)
            ends.append(time.perf_counter())

        reporter.step(samples[0])
        assert reporter.flush()
        reported = [block_ratio(work, samples, report) for _ in range(6)]
        grown = job.memory_info().rss - before
    assert reporter.done()
    bare += [block_ratio(work, samples) for _ in range(2)]
    return [ratio / median(bare) for ratio in reported], max(map(float.__sub__, ends[1:], ends)), grown


def mean_call(apart):
    """The mean µs in `step`; or, with None, in logging + json."""
    from reporting import Reporter

    if apart is None:
        step, close = Logging().open()
    else:
        reporter = Reporter(HOOKS, options={name: {"own_process": apart} for name in ("log", *HOOKS)}, timeout=120)
        step, close = reporter.step, reporter.done
    samples, clock, times = sample_steps(), time.perf_counter, []
    for tick in range(1, STEPS + 1):
        metrics, before = samples[tick & 255], clock()
        step(metrics, tick)
        times.append(clock() - before)
    assert close() is not False
    return 1e6 * mean(times)


def kills(count):
    """The test suite's own trial, with more seeds. It raises where a record is lost or doubled, or a process stays."""
    sys.path.insert(0, os.fspath(Path(__file__).parents[1] / "tests"))
    from support.companions import kill_job_and_companion

    for seed in range(count):
        kill_job_and_companion(seed)
    return f"{count} trials that kill the job, its companion or both: nothing lost or doubled, and no process left."


if __name__ == "__main__":
    if sys.argv[1:2] != ["kills"]:
        sys.exit("Usage: python -m benchmarks.companion kills [COUNT]")
    from benchmarks import companion  # `measure` finds a function by its module's name

    print(measure(companion.kills, int(sys.argv[2]) if sys.argv[2:] else KILLS))
