"""How long `xpctl results` takes, against a bare query for the same test events plus the command's start-up.

The bare query is a warm connection of the store's own driver that fetches and decodes each sha1 and its test events.
Start-up is `xpctl results` on a database of one experiment. Rounds are interleaved, and the figures are medians.
"""

import argparse
import json
import os
import random
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from reporting._values.config import config_sha1
from reporting.experiments.locate import open_named
from reporting.experiments.model import Event, Experiment

METRICS = ("acc", "avg_loss", "macro_f1", "mean_precision", "mean_recall", "r_k", "weighted_f1", "auc", "mcc", "ppl")
SEEDS = 5
EPOCHS = 50


def fill(name: str, task: str, count: int) -> None:
    chance = random.Random(0)

    def event(seq: int, phase: str, tick: int) -> Event:
        return Event(seq, phase, "EPOCH", tick, {metric: chance.random() for metric in METRICS})

    epochs = [event(n + 1, ("Train", "Valid")[n % 2], n // 2 + 1) for n in range(2 * EPOCHS)]
    with closing(open_named(name)) as store:
        for n in range(count):
            config = {"dataset": "d", "train": {"epochs": EPOCHS, "eta": n // SEEDS}}
            facts = (task, f"{n:024x}", config_sha1(config), "d", "label", "user", "host", "2025-01-01T00:00:00")
            store.put(Experiment(*facts, config=config, events=[*epochs, event(2 * EPOCHS + 1, "Test", 0)]))


@contextmanager
def sqlite_store(folder: Path, count: int) -> Iterator[tuple[list[str], list[str], Callable[[], int]]]:
    """The words for the query and for start-up, and the bare query."""
    large, small = str(folder / "large.db"), str(folder / "small.db")
    fill(large, "t", count)
    fill(small, "t", 1)
    query = (
        "SELECT sha1, event FROM experiments JOIN events ON experiment = id "
        "WHERE task = 't' AND dataset = 'd' AND phase = 'Test'"
    )
    with closing(sqlite3.connect(large)) as connection:
        yield (
            ["--db", large, "results", "t", "d"],
            ["--db", small, "results", "t", "d"],
            lambda: len([(sha1, json.loads(event)) for sha1, event in connection.execute(query)]),
        )


@contextmanager
def mongo_store(folder: Path, count: int) -> Iterator[tuple[list[str], list[str], Callable[[], int]]]:
    sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
    from support.mongo import Mongod

    with Mongod(folder) as server, server.client() as client:
        fill(server.uri, "t", count)
        fill(server.uri, "small", 1)
        yield (
            ["--config", server.uri, "results", "t", "d"],
            ["--config", server.uri, "results", "small", "d"],
            lambda: len(list(client.reporting_db.t.find({"dataset": "d"}, ["sha1", "test_events"]))),
        )


def xpctl(words: list[str]) -> int:
    """How many rows it printed."""
    done = subprocess.run([Path(sys.executable).with_name("xpctl"), *words], capture_output=True, check=True)
    return done.stdout.count(b"\n") - 1


def measure(query: list[str], start_up: list[str], bare: Callable[[], int], count: int, rounds: int) -> list[float]:
    configs = -(-count // SEEDS)
    jobs = [
        (bare, count),
        (lambda: xpctl(start_up), 1),
        (lambda: xpctl(query), configs),
        (lambda: xpctl([*query, "--metric", "acc"]), configs),
    ]
    times: list[list[float]] = [[] for _ in jobs]
    for _ in range(rounds + 1):
        for (job, expected), taken in zip(jobs, times, strict=True):
            start = time.perf_counter()
            rows = job()
            taken.append(time.perf_counter() - start)
            if rows != expected:
                raise SystemExit(f"expected {expected} rows, and got {rows}")
    return [statistics.median(taken[1:]) for taken in times]


def main() -> None:
    stores = {"sqlite": sqlite_store, "mongo": mongo_store}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--experiments", type=int, default=10_000)
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--stores", nargs="+", choices=stores, default=list(stores))
    options = parser.parse_args()
    print(f"{options.experiments:,} experiments of {EPOCHS} epochs, {len(METRICS)} metrics, {SEEDS} runs a config\n")
    print("| store | bare query | start-up | `results` | ratio | with one `--metric` | ratio |")
    print("|---|---:|---:|---:|---:|---:|---:|")
    for name in options.stores:
        with tempfile.TemporaryDirectory() as folder, stores[name](Path(folder), options.experiments) as parts:
            # Start-up as an installed command has it: from cached bytecode, which the first, unused round writes.
            os.environ.update(PYTHONDONTWRITEBYTECODE="", PYTHONPYCACHEPREFIX=f"{folder}/bytecode")
            bare, start_up, *results = measure(*parts, options.experiments, options.rounds)
        cells = [f"{taken * 1000:.0f} ms | {taken / (bare + start_up):.2f}" for taken in results]
        print(f"| {name} | {bare * 1000:.0f} ms | {start_up * 1000:.0f} ms | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
