"""What a report costs with `reduce=True` as ranks grow, under torchrun and gloo on loopback.

python -m benchmarks.ranks [--ranks 1 2 4 8] [--reports 400]

Each rank makes a report of 10 floats after every 5 ms of sleep. Rounds with and without `reduce` alternate.
"""

import argparse
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from reporting import Reporter, read_run

ROUNDS = 3
STEP_SECONDS = 0.005


def one_round(distributed, reports: int, reduce: bool) -> dict[str, float]:
    """This rank's figures, in seconds."""
    rank, size = distributed.get_rank(), distributed.get_world_size()
    metrics = {f"metric_{n}": float(rank) for n in range(10)}
    calls, made = [], []
    with Reporter(reduce=reduce) as reporter:
        distributed.barrier()
        cpu = time.process_time()
        with reporter.meter() as meter:
            for _ in range(reports):
                time.sleep(STEP_SECONDS)
                made.append(time.time())
                start = time.perf_counter()
                meter.update(metrics, samples=32)
                calls.append(time.perf_counter() - start)
        reporter.flush()
        figures = {"call": median(calls), "cpu": (time.process_time() - cpu) / reports}
    if rank == 0:
        records = list(read_run(reporter.run.dir).records())
        if [record.metrics["metric_0"] for record in records] != [(size - 1) / 2 if reduce else 0] * reports:
            raise SystemExit("The reports that were read back are not the exact means.")
        figures["delay"] = median(record.time - then for record, then in zip(records, made, strict=True))
    return figures


def work(reports: int) -> None:
    import torch.distributed as distributed

    distributed.init_process_group("gloo")
    rounds = [[one_round(distributed, reports, reduce) for reduce in (False, True)] for _ in range(ROUNDS)]
    medians = [{key: median(one[key] for one in kind) for key in kind[0]} for kind in zip(*rounds, strict=True)]
    Path(f"{distributed.get_rank()}.json").write_text(json.dumps(medians))
    distributed.destroy_process_group()


def launch(size: int, reports: int) -> list[list[dict[str, float]]]:
    """For each rank, its figures without and with `reduce`."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    env = {**os.environ, "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo", "OMP_NUM_THREADS": "1"}
    command = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={size}", "--master-addr=127.0.0.1"]
    command += [f"--master-port={port}", os.path.abspath(__file__), "--worker", f"--reports={reports}"]
    with tempfile.TemporaryDirectory() as folder:
        result = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, check=False)
        if result.returncode:
            raise SystemExit(result.stderr)
        return [json.loads(Path(folder, f"{rank}.json").read_text()) for rank in range(size)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--ranks", type=int, nargs="+", default=[1, 2, 4, 8])
    parser.add_argument("--reports", type=int, default=400)
    parser.add_argument("--worker", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.worker:
        return work(args.reports)
    print(f"Medians of {ROUNDS} rounds of {args.reports} reports, on {os.cpu_count()} cores.")
    print("In brackets: without reduce. CPU is that of all of a process's threads, over the whole loop.\n")
    print("| ranks | µs in `update`, rank 0 | last rank | µs of CPU a report, rank 0 | last rank | ms to the journal |")
    print("|---|---|---|---|---|---|")
    for size in args.ranks:
        ranks = launch(size, args.reports)
        cells = [
            f"{ranks[rank][1][key] * 1e6:.0f} ({ranks[rank][0][key] * 1e6:.0f})"
            for key in ("call", "cpu")
            for rank in (0, -1)
        ]
        print(f"| {size} | {' | '.join(cells)} | {ranks[0][1]['delay'] * 1e3:.1f} |", flush=True)
    return None


if __name__ == "__main__":
    main()
