"""The hook interface: what counts as one of its methods, and what is refused before training."""

import pytest

from reporting import Hook, Reporter, ReportingError, ReportingHook, read_run
from reporting.testing import RecordingHook
from support import eventually, script

METHODS = [
    "connect", "step", "steps", "note", "update_params", "rewind", "progress", "flush", "heartbeat", "last_seq", "done",
    "alert", "system", "sample_system",
]  # fmt: skip


@pytest.mark.parametrize("method", METHODS)
def test_every_signature_is_checked_before_training(method):
    members = {"step": lambda self, metrics: None, method: lambda self, a, b, c, d, e: None}
    with pytest.raises(ReportingError, match=rf"{method} of the hook 'bad' can't be called .* Make it {method}\("):
        Reporter([type("Bad", (), members)])


def test_done_with_an_argument_of_its_own_is_refused():
    class Old(ReportingHook):
        def done(self, result):
            pass

    with pytest.raises(ReportingError, match=r"'result'.*done\(status, complete\)"):
        Reporter([Old])


def test_the_empty_methods_of_the_base_class_make_no_hook():
    with pytest.raises(ReportingError, match="has no step"):
        Reporter([type("Empty", (Hook,), {})])


def test_connect_comes_before_the_first_record_and_after_an_outage():
    calls, outages = [], [ConnectionResetError()]

    class Remote(Hook):
        def connect(self):
            calls.append("connect")

        def step(self, metrics, tick):
            if tick == 2 and outages:
                raise outages.pop()
            calls.append(tick)

    with Reporter([Remote]) as reporter:
        eventually(lambda: calls)
        for _ in range(3):
            reporter.step({})
            assert reporter.flush()
    assert calls == ["connect", 1, "connect", 2, 3]


@pytest.mark.parametrize("base", [object, ReportingHook, Hook])
def test_what_a_hook_defines_is_used_whatever_its_base_class(base):
    calls = []

    class Mine(base):
        def connect(self):
            calls.append("connect")

        def step(self, metrics):
            calls.append("step")

        def alert(self, message):
            calls.append(message.text)

        def update_params(self, changed):
            calls.append(changed)

    with Reporter([Mine]) as reporter:
        reporter.step({})
        reporter.alert("look")
        reporter.flush()
        reporter.update_params({"lr": 1})
    assert calls == ["connect", "step", "look", {"lr": 1}]


@pytest.mark.parametrize("wrong", [{"wake_every": "1"}, {"secret_options": "token"}, {"resume_from": "end"}])
def test_an_attribute_that_cannot_be_used_is_refused(wrong):
    with pytest.raises(ReportingError, match=f"{next(iter(wrong))} of the hook 'bad' must be"):
        Reporter([type("Bad", (RecordingHook,), wrong)])


def test_a_function_that_a_module_has_merely_imported_is_not_the_hooks():
    script("from os import system\nfrom sqlite3 import connect\ndef step(metrics): print(metrics)", "reporting_db.py")
    assert Reporter(["db"]).done()


def test_a_hook_that_only_samples_needs_no_base_class():
    with Reporter([type("Sampler", (), {"sample_system": lambda self: {"watts": 3.0}})]) as reporter:
        samples = eventually(read_run(reporter.run.dir).system)
    assert samples[0].metrics == {"watts": 3.0}


def test_a_hook_that_cannot_drop_records_does_not_get_those_again_that_outlive_a_rewind():
    seen = []
    with Reporter([lambda metrics, tick: seen.append(metrics), dropping := RecordingHook()]) as reporter:
        for tick in (1, 2, 3):
            reporter.step({"loss": tick}, tick)
        reporter.step({"score": 1}, 1, "Valid", "STEP")
        reporter.flush()
        reporter.rewind(1)
        reporter.step({"loss": 9}, 2)
    assert seen == [{"loss": 1}, {"loss": 2}, {"loss": 3}, {"score": 1}, {"loss": 9}]
    assert [record.metrics for record in dropping.records[4:]] == [{"score": 1}, {"loss": 9}]
