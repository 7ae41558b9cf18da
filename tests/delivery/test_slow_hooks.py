"""At the end, `timeout` counts from a hook's last progress."""

import time

import pytest

from reporting import Reporter
from support import script

SLOW = """
    import time
    waiting = []
    def send(ticks):
        time.sleep(0.04 * len(ticks))
        with open("sent", "a") as file:
            print(*ticks, file=file)
"""
SHAPES = {
    "step": "def step(metrics, tick): send([tick])",
    "steps": "def steps(records): send([record.tick for record in records])",
    "flush": "def step(metrics, tick): waiting.append(tick)\n    def flush(): send(waiting); waiting.clear()",
}


def report(shape, status=None, **options):
    script(f"{SLOW}    {SHAPES[shape]}", f"reporting_slow_{shape}.py")
    reporter = Reporter([f"slow_{shape}"], options={f"slow_{shape}": options}, timeout=2)
    for _ in range(80):
        reporter.step({})
    return reporter.done(status)


@pytest.mark.parametrize(("shape", "options"), [("step", {"own_process": True}), ("steps", {}), ("flush", {})])
def test_a_hook_that_makes_progress_gets_every_record(shape, options, caplog):
    assert report(shape, **options)
    with open("sent") as file:
        assert file.read().split() == [str(tick) for tick in range(1, 81)]
    assert caplog.messages == [f"reporting: still sending to slow_{shape}. Ctrl-C stops waiting."]


def test_an_interrupted_job_does_not_wait_for_it(caplog):
    assert not report("step", "interrupted")
    assert "To send the rest" in caplog.messages[-1]


def test_records_that_are_lost_again_and_again_are_no_progress():
    class NeverStores:
        def step(self, metrics):
            time.sleep(0.001)

        def flush(self):
            raise ConnectionError

    reporter = Reporter([NeverStores], timeout=0.5)
    reporter.step({})
    assert not reporter.done()
