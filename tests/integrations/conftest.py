import os

import pytest

from reporting import read_run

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
def _end_open_runs():
    """An adapter leaves its run open for later evaluations."""
    from reporting._os import lifecycle

    yield
    for handler in list(lifecycle.open_runs.values()):
        handler.end(None)
