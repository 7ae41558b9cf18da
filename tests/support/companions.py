"""Jobs with a companion process, and ways to kill either."""

import fcntl
import json
import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

from reporting import read_run
from support import eventually, json_lines, run, script, trackers

PROBE = """
    import json, os, sys, time
    from reporting import Hook

    class Probe(Hook):
        '''Writes each call to calls.jsonl. Files in the working directory make it misbehave.'''

        own_process = True

        def __init__(self, run, password: str = ""):
            self.run = run
            self.say("init", password)
            if os.path.exists("fails-to-start"):
                raise ValueError("no good")
            if os.path.exists("dies-at-start"):
                os._exit(3)
            run.warn(f"a word from the hook with {password}")

        def say(self, *call):
            with open("calls.jsonl", "a") as file:
                file.write(json.dumps([os.getpid(), *call]) + "\\n")

        def step(self, metrics, tick):
            if os.path.exists("unreachable"):
                raise ConnectionError("down")
            if "bad" in metrics:
                raise KeyError(tick)
            if "hang" in metrics:
                time.sleep(600)
            self.say("step", tick)

        def note(self, facts):
            print("noted", facts)

        def progress(self, progress):
            self.say("progress", progress.stage)

        def rewind(self, rewind):
            self.say("rewind", rewind.first)

        def done(self, status, complete):
            self.say("done", status, complete, self.run.info["status"])
"""

STEPPING_JOB = """
    import os, sys, time, reporting
    hooks = ["log", "csv"]
    options = {hook: {"own_process": True} for hook in hooks} | {"system": {"own_process": True, "every": 0.1}}
    reporter = reporting.Reporter([*hooks, "system"], options=options, name=sys.argv[1], resume=True)
    acknowledged = os.open(sys.argv[1] + ".ack", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    for tick in range(1, 1_000_000):
        reporter.step({"loss": tick / 4}, tick)
        os.write(acknowledged, b".")
        if tick % 25 == 0:
            reporter.step({"acc": tick / 8}, tick // 25, "Valid")  # which wakes the hooks
        if os.path.exists(sys.argv[1] + ".stop"):
            sys.exit(not reporter.done())
        time.sleep(0.0002)
"""


def calls(kind=None):
    """What the probe was called with, less the process id; all of it, or one kind."""
    lines = Path("calls.jsonl").read_text().splitlines(keepends=True) if Path("calls.jsonl").exists() else []
    whole = [json.loads(line)[1:] for line in lines if line.endswith("\n")]
    return [call for call in whole if kind in (None, call[0])]


def probe_pids():
    return list(dict.fromkeys(line[0] for line in json_lines("calls.jsonl")))


def children(pid):
    listing = run(["ps", "-A", "-o", "pid=,ppid="]).stdout
    return [child for child, parent in (map(int, line.split()) for line in listing.splitlines()) if parent == pid]


def is_running(pid):
    """A container may have no process that reaps orphans, so a zombie counts as gone."""
    return run(["ps", "-o", "stat=", "-p", pid]).stdout.strip()[:1] not in ("", "Z")


def is_locked(path):
    try:
        with open(path) as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except (BlockingIOError, FileNotFoundError) as error:
        return isinstance(error, BlockingIOError)
    return False


def kill_job_and_companion(seed):
    """Kill the companion, the job or both, at random moments. Then each step must be once in each hook."""
    chance, name = random.Random(seed), f"seed{seed}"
    victims = ["job", "companion", "companion job", "job companion"][seed % 4].split()
    acknowledged, folder = Path(f"{name}.ack"), Path("runs", name)
    job = subprocess.Popen([*script(STEPPING_JOB), name], stderr=subprocess.DEVNULL)
    try:
        eventually(lambda: acknowledged.exists() and acknowledged.stat().st_size)
        seen = children(job.pid)
        for victim in victims:
            time.sleep(chance.uniform(0, 0.3) * chance.choice([0.1, 1]))
            seen += children(job.pid)
            if victim == "job":
                job.send_signal(chance.choice([signal.SIGKILL, signal.SIGTERM]))
            elif is_running(seen[0]):
                os.kill(seen[0], signal.SIGKILL)
        Path(f"{name}.stop").touch()
        assert job.wait() == 0 or "job" in victims
    finally:
        job.kill()
    if len(victims) == 2:
        assert run([sys.executable, "-m", "reporting", "replay", folder]).returncode == 0
    eventually(lambda: not any(map(is_running, seen)) and not is_locked(folder / "companion.lock"))
    ticks = [record.tick for record in read_run(folder).records() if record.phase == "Train"]
    assert ticks == list(range(1, len(ticks) + 1)) and len(ticks) >= acknowledged.stat().st_size
    assert [line["tick"] for line in json_lines(folder / "reporting.log") if line["phase"] == "Train"] == ticks
    assert [int(row["tick"]) for row in trackers.csv_rows(folder / "metrics.csv") if row["phase"] == "Train"] == ticks
