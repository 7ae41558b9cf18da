import functools
import os

import pytest

from reporting import Reporter, read_run

os.environ.setdefault("KERAS_BACKEND", "torch")
os.environ.setdefault("HF_HUB_OFFLINE", "1")


@pytest.fixture
def stream():
    """The ticks and metrics of one stream of a run, in order."""

    def stream(run, phase, tick_type):
        return [(r.tick, r.metrics) for r in read_run(run).records() if (r.phase, r.tick_type) == (phase, tick_type)]

    return stream


@pytest.fixture
def curve(stream):
    """The ticks and values of one metric."""

    def curve(run, phase, tick_type, key="loss"):
        return [(tick, metrics[key]) for tick, metrics in stream(run, phase, tick_type) if key in metrics]

    return curve


@pytest.fixture(autouse=True)
def _end_open_runs(monkeypatch):
    """An adapter leaves its run open for later evaluations."""
    made, make = [], Reporter.__init__

    @functools.wraps(make)
    def remembered(reporter, *arguments, **keywords):
        make(reporter, *arguments, **keywords)
        made.append(reporter)

    monkeypatch.setattr(Reporter, "__init__", remembered)
    yield
    for reporter in made:
        reporter.done()
