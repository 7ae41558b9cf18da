"""What the tests of mirrors share."""

import gzip
import json
import os
import signal
import subprocess
from pathlib import Path

from reporting import Reporter, ReportingError, read_run
from support import script

JOB = """
    import itertools, sys, time
    from reporting import Reporter

    url, value = sys.argv[1], float(sys.argv[2])
    reporter = Reporter(base_dir=url, name="job", resume=True, options={"mirror": {"every": 0.3}})
    for tick in itertools.count(1):
        reporter.step({"loss": value}, tick)
        time.sleep(0.005)
"""


def mirrored(url, hooks=(), *, name="job", every=3600, options=None, **arguments):
    """A reporter whose mirror runs on a thread, and sends only when it is asked to."""
    options = {"mirror": {"own_process": False, "every": every}, **(options or {})}
    return Reporter(hooks, base_dir=url, name=name, options=options, **arguments)


def train(reporter, first, last, value=None):
    for tick in range(first, last + 1):
        reporter.step({"loss": tick if value is None else value}, tick)


def losses(place):
    """Nothing while there is no run."""
    try:
        return [record.metrics["loss"] for record in read_run(place).records()]
    except ReportingError as error:
        assert "There is no run" in str(error)
        return []


def start_job(url, value, **popen):
    """A job that reports `value` until it is killed."""
    return subprocess.Popen([*script(JOB), url, str(value)], **popen)


def family(pid):
    """A process that the test started, and those that it started in turn."""
    children = (child for path in Path(f"/proc/{pid}/task").glob("*/children") for child in path.read_text().split())
    return [pid, *(member for child in children for member in family(int(child)))]


def lose_node(job):
    """The job and its companion end at the same instant."""
    members = family(job.pid)
    for number in (signal.SIGSTOP, signal.SIGKILL):
        for pid in members:
            os.kill(pid, number)
    job.wait()


def change_manifest(bucket, change):
    (name,) = bucket.objects("runs/job/manifests")
    manifest = json.loads(gzip.decompress(bucket.fs.cat(name)))
    change(manifest)
    bucket.fs.pipe(name, gzip.compress(json.dumps(manifest).encode()))
