"""The hook interface: what counts as one of its methods, and what is refused before training."""

import pytest

from reporting import Hook, Reporter, ReportingError, ReportingHook, read_run
from reporting.testing import RecordingHook
from support import eventually

METHODS = [
    "connect", "step", "steps", "note", "update_params", "rewind", "progress", "flush", "heartbeat", "last_seq", "done",
]  # fmt: skip


@pytest.mark.parametrize("method", METHODS)
def test_every_signature_is_checked_before_training(method):
    members = {"step": lambda self, metrics: None, method: lambda self, a, b, c, d, e: None}
    with pytest.raises(ReportingError, match=rf"{method} of the hook 'bad' can't be called .* Make it {method}\("):
        Reporter([type("Bad", (Hook,), members)])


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


@pytest.mark.parametrize("connect", [lambda self: pytest.fail("called"), lambda self, host, port: None])
@pytest.mark.parametrize("base", [RecordingHook, ReportingHook])
def test_an_older_hooks_own_connect_is_left_alone(base, connect, caplog):
    reporter = Reporter([type("Old", (base,), {"connect": connect})])
    reporter.step({})
    assert reporter.done() and not caplog.messages


def test_a_hook_that_only_samples_needs_no_base_class():
    with Reporter([type("Sampler", (), {"sample_system": lambda self: {"watts": 3.0}})]) as reporter:
        samples = eventually(read_run(reporter.run.dir).system)
    assert samples[0].metrics == {"watts": 3.0}


def test_any_hook_may_share_records_but_a_subclass_must_say_so_again():
    class Shares(RecordingHook):
        inline = shares_records = True

    class Derived(Shares):
        pass

    hooks = [Shares(), Shares(), Derived()]
    with Reporter(hooks, options={"log": {"enabled": False}}) as reporter:
        reporter.step({"loss": 1.0})
    (first,), (second,), (third,) = (hook.records for hook in hooks)
    assert first is second and third == first and third is not first
