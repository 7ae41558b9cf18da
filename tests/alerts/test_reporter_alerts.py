"""`on_nan` and `reporter.alert`."""

import math

import pytest

from reporting import Reporter, ReportingError, read_run
from support import cli


def test_the_first_non_finite_value_of_a_metric_gets_one_warning(caplog):
    with Reporter() as reporter:
        for loss in (1.0, math.nan, math.inf):
            reporter.step({"loss": loss, "text": "nan", "huge": 1e308, "huger": 1e308})
        reporter.step({"loss": [0.5, -math.inf], "acc": math.nan}, 7, "Valid")
    assert [record.message.partition(" To stop")[0] for record in caplog.records] == [
        "reporting: Train/loss is NaN at step 2.",
        "reporting: Valid/loss is -inf at epoch 7. Also not finite: acc.",
    ]


def test_ignore_is_silent_and_any_other_word_is_refused(caplog):
    with Reporter(on_nan="ignore") as reporter:
        reporter.step({"loss": math.nan})
    assert not caplog.records
    with pytest.raises(ReportingError, match="on_nan"):
        Reporter(on_nan="stop")


@pytest.mark.parametrize("every", [None, 1, 2])
def test_raise_stops_the_job_once_the_record_is_stored(every):
    stop = pytest.raises(ReportingError, match="Train/loss is NaN at step 4")
    with stop, Reporter(name="r", on_nan="raise") as reporter, reporter.meter(every=every or 1) as meter:
        for n in range(1, 9):
            (meter.update if every else reporter.step)({"loss": math.nan if n == 4 else 1.0})
    run = read_run("runs/r")
    assert [record.tick for record in run.records()] == ([2, 4] if every == 2 else [1, 2, 3, 4])
    assert run.status == "failed" and "NaN" in run.info["error"]["message"]


def test_raise_hides_no_exception_of_the_programs(caplog):
    with pytest.raises(KeyError), Reporter(on_nan="raise") as reporter, reporter.meter(every=9) as meter:
        meter.update({"loss": math.nan})
        raise KeyError


def test_alerts_are_kept_shown_and_given_to_hooks_in_order_across_a_resume(capsys, caplog):
    got = []

    class Listener:
        def step(self, metrics):
            got.append(metrics)

        def note(self, facts):
            got.append(facts)

        def alert(self, alert):
            got.append((alert.level, alert.text))

    with Reporter([Listener, "console"], name="r") as reporter:
        reporter.step({"n": 1})
        reporter.alert("disk\x1b[2J low, password=hunter2abc")
        reporter.done("interrupted")
    with Reporter([Listener], name="r", resume=True) as reporter:
        reporter.rewind(0)
        reporter.note(a=1)
        reporter.alert(ValueError("bad batch"), "ERROR")
        reporter.alert("odd", "fatal")
    alerts = [("warning", "disk\x1b[2J low, password=***"), ("error", "bad batch"), ("warning", "odd")]
    assert got == [{"n": 1}, alerts[0], {"a": 1}, *alerts[1:]]
    assert [(alert.level, alert.text) for alert in read_run("runs/r").alerts()] == alerts
    assert r"Warning  disk\x1b[2J low" in capsys.readouterr().out and "'fatal' is taken as warning" in caplog.text
    assert cli("show", "runs/r").returncode == 0 and not read_run("runs/r").damage
