"""When hooks wake, and in what batches they get their records."""

import pytest

from reporting import Reporter
from reporting.delivery import drivers
from reporting.testing import RecordingHook
from support import eventually, json_lines
from support.watching import watch_hook


@pytest.fixture(autouse=True)
def no_wake_by_the_clock(monkeypatch):
    """No option turns that off, and it would hide every other reason to wake."""
    monkeypatch.setattr(drivers, "until_next", lambda period: 1e5)


def test_a_backlog_wakes_the_hooks_that_keep_no_pace_of_their_own():
    class Dear(RecordingHook):
        wake_every = 60.0

    with Reporter([usual := RecordingHook(), dear := Dear()]) as reporter:
        assert reporter.flush()
        wide = {f"metric_{n}": n / 7 for n in range(100)}
        for _ in range(400):  # a little over a megabyte
            reporter.step(wide)
        eventually(lambda: len(usual.records) > 300)
        assert not dear.records
    assert len(usual.records) == len(dear.records) == 400


def test_an_inline_hook_does_not_split_the_batches_of_the_others(monkeypatch):
    sizes = []
    watch_hook(monkeypatch, "log", ["steps"], lambda records: sizes.append(len(records)))
    with Reporter(["console"], options={"console": {"verbose": 2}}) as reporter:
        assert reporter.flush()
        for n in range(8):
            reporter.step({"loss": n / 2})
    assert sizes == [8]
    assert [line["loss"] for line in json_lines(reporter.run.dir / "reporting.log")] == [n / 2 for n in range(8)]
