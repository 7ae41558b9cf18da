import time

import pytest

from reporting import Meter, Reporter, read_run  # noqa: F401 (Meter loads the code that `clock` patches)
from support.watching import replace_imported


class Clock:
    def __init__(self):
        self.now = 0.0

    def __call__(self):
        return self.now


@pytest.fixture
def clock(monkeypatch):
    """A meter's time passes only when a test adds to `clock.now`."""
    replace_imported(monkeypatch, time.perf_counter, clock := Clock())
    return clock


@pytest.fixture
def reporter():
    with Reporter(name="run") as reporter:
        yield reporter


@pytest.fixture
def reported():
    """The metrics of one stream of the run named `run`, by tick."""

    def reported(phase="Train", tick_type="STEP"):
        records = [r for r in read_run("runs/run").records() if (r.phase, r.tick_type) == (phase, tick_type)]
        assert len({record.tick for record in records}) == len(records)
        return {record.tick: record.marked_metrics() for record in records}

    return reported
