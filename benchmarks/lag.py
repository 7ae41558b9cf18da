"""How far the local hooks fall behind a pure-Python loop from its first step on, as another process sees them."""

import json
import os
import sqlite3
import struct
import time
from contextlib import closing, suppress
from pathlib import Path
from statistics import median

from .harness import HOOKS, figure, measure, sample_steps, scratch, start, table
from .loop import Work, python_unit

SECONDS = 5


def main(rounds):
    rows = []
    for seconds in (0.005, 0.001, 0.0001, 0):
        runs = [measure(worst_lags, seconds) for _ in range(rounds)]
        work = f"{figure(1000 * seconds)} ms" if seconds else "none"
        rows.append([work, *map(median, zip(*runs, strict=True)), max(map(max, runs))])
    table(f"Worst lag in {SECONDS} s, in seconds", ["work a step", "log", *HOOKS, "worst of all rounds"], rows)


def worst_lags(seconds):
    """Each step carries the time since the loop began, which even a 32-bit float holds to the microsecond."""
    from reporting import Reporter

    work, (metrics,) = Work(python_unit, seconds), sample_steps(9, 1)
    with Reporter(HOOKS, options={"xpctl": {"db": "xpctl.db"}}) as reporter, scratch() as folder:
        began = time.time()
        watcher = start(folder, watch, str(reporter.run.dir), os.path.abspath("xpctl.db"), began)
        while (now := time.time() - began) < SECONDS + 0.5:
            metrics["sent"] = now
            reporter.step(metrics)
            work()
        watcher.wait()
        return json.loads((folder / "result.json").read_text())


def watch(run, db, began):
    log = Path(run, "reporting.log")
    readers = [
        lambda: json.loads(_tail(log).split(b"\n")[-2])["sent"],
        lambda: struct.unpack_from("<f", _tail(max(Path(run).glob("events.*"))).rsplit(b"/sent\x15", 1)[1])[0],
        lambda: json.loads(_events(db)[-1][0])[-1]["sent"],
    ]
    newest, worst = [0.0] * len(readers), [0.0] * len(readers)
    while time.time() < began + SECONDS:
        for n, read in enumerate(readers):
            with suppress(struct.error, sqlite3.Error, LookupError, ValueError, OSError):  # not yet written whole
                newest[n] = read()
            worst[n] = max(worst[n], time.time() - began - newest[n])
        time.sleep(0.01)
    return worst


def _events(db):
    with closing(sqlite3.connect(f"file:{db}?mode=ro", uri=True)) as database:
        return database.execute("SELECT event FROM events").fetchall()


def _tail(path):
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 2000))
        return file.read(2000)
