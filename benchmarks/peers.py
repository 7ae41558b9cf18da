"""The cost of a step of 10 floats in each tracker, and the steps that a SIGKILL loses."""

import os
import signal
import subprocess
import time
from statistics import mean, median

import psutil

from .harness import call, figure, sample_steps, scratch, start, table
from .trackers import LAST, TRACKERS


def main(rounds):
    costs = {name: [] for name in TRACKERS}
    lost = {name: [] for name in TRACKERS}
    for _ in range(rounds):
        for name in TRACKERS:
            with scratch() as folder:
                costs[name].append(call(folder, time_steps, name))
                assert call(folder, count_stored, name) == TRACKERS[name].steps, f"{name} lost points"
    for _ in range(2):
        for name in TRACKERS:
            lost[name].append(kill(name))
    medians = {name: [median(column) for column in zip(*runs, strict=True)] for name, runs in costs.items()}
    table(
        "A step of 10 floats",
        ["", "steps", "median µs in the call", "mean µs in the call", "µs until on disk", "lost on SIGKILL"],
        [
            [cls.name, f"{cls.steps:,}", *medians[name], ", ".join(map(str, lost[name]))]
            for name, cls in TRACKERS.items()
        ],
    )
    ours = medians["Ours"]
    print(f"\nIn the call: {figure(medians['Logging'][0] / ours[0])}x faster than logging + json,", end=" ")
    print(f"{figure(ours[0] / medians['Floor'][0])}x the floor. Until on disk:", end=" ")
    print(", ".join(f"{figure(medians[name][2] / ours[2])}x {name}" for name in ("SummaryWriter", "Trackio", "Wandb")))


def time_steps(name):
    tracker, samples, clock = TRACKERS[name](), sample_steps(), time.perf_counter
    step, close = tracker.open()
    times = []
    began = clock()
    for tick in range(1, tracker.steps + 1):
        metrics = samples[tick & 255]
        before = clock()
        step(metrics, tick)
        times.append(clock() - before)
    close()
    return [1e6 * median(times), 1e6 * mean(times), 1e6 * (clock() - began) / tracker.steps]


def count_stored(name):
    values, samples = TRACKERS[name]().read(), sample_steps()
    assert all(abs(value - samples[tick & 255][LAST]) < 1e-6 for tick, value in enumerate(values, 1))
    return len(values)


def kill(name):
    """SIGKILL the job and its helpers, as a scheduler does, 1.5 s into logging at up to 1 kHz."""
    with scratch() as folder:
        job = start(folder, log_forever, name, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        acknowledged = folder / "acknowledged"
        while job.poll() is None and not (acknowledged.exists() and acknowledged.stat().st_size):
            time.sleep(0.01)
        time.sleep(1.5)
        for process in [psutil.Process(job.pid), *psutil.Process(job.pid).children(recursive=True)]:
            process.send_signal(signal.SIGKILL)
        job.wait()
        return max(0, acknowledged.stat().st_size - call(folder, count_stored, name))


def log_forever(name):
    step, _ = TRACKERS[name]().open()
    samples, acknowledged = sample_steps(), os.open("acknowledged", os.O_WRONLY | os.O_CREAT)
    for tick in range(1, 60_000):
        step(samples[tick & 255], tick)
        os.write(acknowledged, b".")
        time.sleep(0.001)
