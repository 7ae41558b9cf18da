"""What each rank runs under torchrun. The arguments name the scenes, and each scene makes a run of its name."""

import json
import os
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path
from unittest import mock

import torch
import torch.distributed as dist
from torch.distributed.tensor import DTensor, Partial, Replicate, Shard, init_device_mesh

now = 0.0
with mock.patch("time.perf_counter", lambda: now):  # which the meters' code keeps
    from reporting import Histogram, Meter, Reporter  # noqa: F401
    from reporting.integrations.torch import watch

dist.init_process_group("gloo")
RANK, SIZE = dist.get_rank(), dist.get_world_size()


def batch(meter, n):
    """Rank r takes 2**r seconds over n + r samples, whose loss is 10r + n."""
    global now
    now += 2**RANK
    meter.update({"loss": torch.tensor(10.0 * RANK + n), f"only_{RANK}": n}, samples=n + RANK, tokens=100)


def tell(scene, value):
    Path(f"{scene}-{RANK}.json").write_text(json.dumps(value))


def silent(name):
    with Reporter(["console"], name=name, reduce=False) as reporter, reporter.epoch(1) as epoch:
        batch(epoch, 1)


def level(name):
    with Reporter(name=name) as reporter:
        for n in (1, 2):
            with reporter.epoch(n, every=2, perplexity=True) as epoch:
                for step in range(1, 6):
                    epoch.set({"rank": RANK})
                    batch(epoch, step)
        with reporter.meter("Valid") as valid:
            batch(valid, 1)
            valid.update({"nan": float("nan") if RANK else 1.0})
            valid.update({"loss": float("nan")}, weight=0)
        tell(name, [epoch.metrics, valid.metrics["loss"], str(valid.metrics["nan"])])


def shown(name):
    class Watcher:
        inline = True

        def step(self):
            pass

        def progress(self, progress):
            seen.append([progress.means.get("loss"), progress.rates.get("samples_per_sec")])

    seen = []
    with Reporter([Watcher()], name=name, reduce=True) as reporter, reporter.meter() as meter:
        batch(meter, 1)
        batch(meter, 5)
        reporter.flush()
    tell(name, seen[-1:])


def shown_late(name):
    """Rank 0 ends its pass while the others have yet to make their second batch."""

    class Watcher:
        inline = True

        def step(self):
            pass

        def progress(self, progress):
            seen.append([progress.means.get("loss"), progress.ranks_covered])

    seen = []
    with Reporter([Watcher()], name=name, reduce=True) as reporter:
        with reporter.meter() as meter:
            batch(meter, 1)
            reporter.flush()
            if RANK:
                dist.barrier()
            batch(meter, 1)
        if not RANK:
            dist.barrier()
        tell(name, seen[-1:])


def uneven(name):
    """Each rank waits in a collective, after its pass, for the ranks with more batches."""
    with Reporter(name=name) as reporter:
        for n in (1, 2):
            with reporter.epoch(n, every=2) as epoch:
                for step in range(1, 1 + (3 + 2 * RANK if n == 1 else 6 - 2 * RANK)):
                    batch(epoch, step)
            dist.barrier()


def slow(name):
    """Rank 1 takes far longer than `timeout` over its window, but never stands still for that long."""
    with Reporter(name=name, reduce=True, timeout=3) as reporter:
        dist.barrier()
        with reporter.epoch(1, every=100) as epoch:
            for _ in range(20):
                time.sleep(0.25 * (RANK == 1))
                epoch.update({"loss": float(RANK)})
        dist.barrier()


def lagging(name):
    """By the meters' clock, the last rank takes four times as long over each batch."""
    global now
    with Reporter(name=name, reduce=True) as reporter, reporter.meter() as meter:
        for _ in range(50):
            now += 4 if RANK == SIZE - 1 else 1
            meter.update({"loss": 1.0})


def hiccups(name):
    """Each rank in turn is slow for three batches, and rank 0 has far fewer samples."""
    global now
    with Reporter(name=name, reduce=True) as reporter, reporter.meter() as meter:
        for step in range(60):
            now += 10 if step // 3 % SIZE == RANK else 1
            meter.update({"loss": 1.0}, samples=1 + 100 * RANK)


def alone(name):
    """Only rank 0 evaluates."""
    with Reporter(name=name, reduce=True, timeout=3) as reporter:
        for n in (1, 2):
            dist.barrier()
            with reporter.epoch(n) as epoch:
                batch(epoch, 1)
            if RANK == 0:
                with reporter.epoch(n, "Valid") as valid:
                    batch(valid, 1)
                assert valid.metrics["ranks_covered"] == 1
        dist.barrier()


def late(name):
    """The other ranks open their meter when rank 0 has left its own."""
    with Reporter(name=name) as reporter:
        if RANK:
            dist.barrier()
        with reporter.epoch(1, "Valid") as valid:
            batch(valid, 1)
        if not RANK:
            dist.barrier()
        tell(name, valid.metrics["loss"])


def evaluates_alone(name):
    """Were rank 0 to wait for the others, it would do so for longer than the test lasts."""
    with Reporter(name=name, timeout=1000) as reporter:
        for n in (1, 2):
            with reporter.epoch(n) as epoch:
                batch(epoch, 1)
            if RANK == 0:
                with reporter.epoch(n, "Valid") as valid:
                    batch(valid, 1)
                assert valid.metrics == {"loss": 1, "only_0": 1}
            dist.barrier()


def updates_alone(name):
    with Reporter(name=name, timeout=1000) as reporter:
        for n in (1, 2):
            with reporter.epoch(n) as epoch:
                if RANK == 0:
                    batch(epoch, 1)
                    reporter.flush()
                dist.barrier()


def reports_alone(name):
    """It comes last, since ranks pair their reporters in order."""
    if RANK == 0:
        with Reporter(name=name, timeout=1000) as reporter:
            for n in (1, 2):
                with reporter.epoch(n) as epoch:
                    batch(epoch, 1)
                assert epoch.metrics == {"loss": 1, "only_0": 1}
    dist.barrier()


def spread(name):
    """Only rank 0 hands its tensors over, so a collective would meet the all_reduce."""
    mesh = init_device_mesh("cpu", (SIZE,))
    part, whole = (DTensor.from_local(torch.tensor(1.0), mesh, [place]) for place in (Partial(), Replicate()))
    shard = DTensor.from_local(torch.ones(2), mesh, [Shard(0)])
    values = {"part": part, "shard": shard, "listed": [part], "whole": whole}
    model = torch.nn.Linear(1, 1)
    model.weight = torch.nn.Parameter(shard)
    with Reporter(name=name, reduce=False) as reporter:
        if RANK == 0:
            reporter.step({**values, "histogram": Histogram(shard)}, part)
            with reporter.meter(every=2) as meter:
                meter.update(values)
                meter.update({"part": part})
                meter.update({"lost": 1.0}, samples=part)
            watch(reporter, model).report(9)
        dist.all_reduce(count := torch.tensor(100.0))
        tell(name, count.item())


def failing(name):
    with Reporter(name=name, reduce=True) as reporter:
        with suppress(MemoryError), reporter.epoch(1) as epoch:
            batch(epoch, 1)
            if RANK == 1:
                raise MemoryError
            batch(epoch, 2)
        dist.barrier()


def rewound(name):
    with Reporter(name=name, reduce=True) as reporter, reporter.meter() as meter:
        for step in range(1, 5):
            batch(meter, step)
        reporter.rewind(2)
        batch(meter, 9)


def many(name):
    store, keys = dist.distributed_c10d._get_default_store(), []
    with Reporter(name=name, reduce=True) as reporter:
        for n in range(1, 41):
            with reporter.epoch(n) as epoch:
                for _ in range(1000 if n == 2 else 3):  # megabytes, so that the parts have to take turns
                    epoch.update({"loss": float(RANK), "x" * 4000: 0})
            if n in (1, 40):
                assert "ranks_covered" not in epoch.metrics
                dist.barrier()
                keys.append(sum("reporting/" in key for key in store.list_keys()))
    tell(name, keys)


def stop(name, victim, how):
    """After one whole epoch, a rank dies or freezes. Without a launcher, rank 0 is the store's host."""
    with Reporter(name=name, reduce=True, timeout=2) as reporter:
        for n in (1, 2, 3):
            if n < 3:
                dist.barrier()
            if n == 2 and victim == RANK:
                os.kill(os.getpid(), how)
            with reporter.epoch(n) as epoch:
                batch(epoch, 1)
            tell(name, epoch.metrics)


if __name__ == "__main__":
    if sys.argv[1] == "stop":
        stop("stop", int(sys.argv[2]), getattr(signal, sys.argv[3]))
    else:
        for scene in sys.argv[1:]:
            dist.barrier()
            globals()[scene](scene)
        dist.destroy_process_group()
