"""Whether rank 0's cost grows faster than the ranks, up to 1,024 simulated ones.

python -m benchmarks.many_ranks [--ranks 16 64 256 1024]

Rank 0 is a Reporter with `reduce=True`. One other process hosts a TCP store and plays all other ranks in turn, each
with the real sender. Real ranks would work side by side, so rank 0 begins each round after the others.
"""

import argparse
import itertools
import multiprocessing
import socket
import tempfile
import time
from statistics import mean, median

import torch.testing._internal.distributed.fake_pg  # noqa: F401
from torch import distributed

from reporting import Reporter, read_run
from reporting._text.messages import Warnings
from reporting._values.means import BatchTotals
from reporting.distributed.sender import Sender
from reporting.distributed.transport import WHOLE_PASS, RankTotals

ROUNDS, REPORTS_A_ROUND = 7, 4
STEP_SECONDS = 0.02
TIMEOUT = 120
PREFIX, PASS_KEY = "reporting/1", "Train\0None/1"


class SimulatedRank(Sender):
    """Visits the store when it is told to. A thousand threads on one machine would only measure its scheduler."""

    def _run(self):
        for key in self._keys():
            self._store.append(key, "")

    def post(self):
        """Returns whether rank 0 has answered this rank."""
        self._thread.join()
        self._visit(self._store)
        return self._is_heard


def metrics_of(rank):
    return {f"metric_{n}": float(rank) for n in range(10)}


def join(store, rank, size):
    """With torch's fake backend, a group of any size needs only its store."""
    distributed.init_process_group("fake", store=store, rank=rank, world_size=size)
    return distributed.distributed_c10d._get_default_store()


def other_ranks(size, pipe):
    listener = socket.create_server(("127.0.0.1", 0))
    port = listener.getsockname()[1]
    server = distributed.TCPStore(
        "127.0.0.1", port, is_master=True, wait_for_workers=False, master_listen_fd=listener.detach()
    )
    pipe.send(port)
    store = join(server, 1, size)
    senders = [
        SimulatedRank(store, PREFIX, rank, TIMEOUT, Warnings(), lambda: {PASS_KEY: 0}) for rank in range(1, size)
    ]
    while (windows := pipe.recv()) is not None:
        for (rank, sender), window in itertools.product(enumerate(senders, 1), windows):
            batches = BatchTotals()
            batches.add(metrics_of(rank), 32, None, 32)
            batches.sum_up()
            totals = RankTotals(batches, rates=batches.rates(1, TIMEOUT), seconds=TIMEOUT)  # so that rank 0 isn't slow
            sender.submit((PASS_KEY, window), totals, lambda result: None)
        while sum(sender.post() for sender in senders) < len(senders):
            time.sleep(0.1)
        pipe.send("posted")


def rank_0(size, pipe, results):
    join(distributed.TCPStore("127.0.0.1", pipe.recv()), 0, size)
    cpus, calls = [], []
    with tempfile.TemporaryDirectory() as folder:
        with Reporter(base_dir=folder, reduce=True, timeout=TIMEOUT) as reporter, reporter.meter() as meter:
            pipe.send([])  # the ranks get to know each other
            pipe.recv()
            for first in range(0, ROUNDS * REPORTS_A_ROUND, REPORTS_A_ROUND):
                pipe.send(range(first, first + REPORTS_A_ROUND))
                cpu = time.process_time()
                pipe.recv()
                for _ in range(REPORTS_A_ROUND):
                    start = time.perf_counter()
                    meter.update(metrics_of(0), samples=32)
                    calls.append(time.perf_counter() - start)
                    time.sleep(STEP_SECONDS)
                reporter.flush(hooks=False)
                cpus.append((time.process_time() - cpu) / REPORTS_A_ROUND)
            pipe.send([WHOLE_PASS])
            pipe.recv()
        means = [(each.metrics["metric_0"], each.ranks_covered) for each in read_run(reporter.run.dir).records()]
    exact = means == [((size - 1) / 2, None)] * ROUNDS * REPORTS_A_ROUND
    results.put((exact, mean(cpus), median(calls), max(calls)))


def measure(size):
    context = multiprocessing.get_context("fork")  # so that torch is imported once
    (ours, theirs), results = context.Pipe(), context.Queue()
    others = context.Process(target=other_ranks, args=(size, theirs), daemon=True)
    first = context.Process(target=rank_0, args=(size, ours, results), daemon=True)
    others.start()
    first.start()
    exact, *figures = results.get(timeout=2 * TIMEOUT)
    first.join()
    others.kill()
    others.join()
    if not exact:
        raise SystemExit(f"With {size} ranks, the reports that were read back are not the exact means.")
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--ranks", type=int, nargs="+", default=[16, 64, 256, 1024])
    print("Rank 0, with reports of 10 floats. The cost is linear if that for each rank does not grow.\n")
    print("| ranks | ms of CPU a report | µs for each rank | µs in `update`, median | longest |")
    print("|---|---|---|---|---|")
    for size in parser.parse_args().ranks:
        cpu, call, longest = measure(size)
        print(
            f"| {size:,} | {cpu * 1e3:.1f} | {cpu / size * 1e6:.0f} | {call * 1e6:.0f} | {longest * 1e6:,.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
