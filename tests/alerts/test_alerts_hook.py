"""The `alerts` hook, against a webhook on loopback."""

import logging
import math
import os
import re
from pathlib import Path

import pytest

from reporting import Reporter, ReportingError
from reporting.alerts import Rule
from support import cli, eventually, run, script


def test_each_alert_goes_once_across_resumes_and_says_where_and_how_things_stood(alerting, receiver):
    for _ in range(2):
        with alerting(resume=True, when=["Valid/acc<0.5", "grad_norm >= 1e3"]) as reporter:
            reporter.step({"grad_norm": 1000, "loss": math.nan if reporter.run.resumed else 0.25})
            reporter.step({"acc": 0.49999999}, phase="Valid")
            reporter.step({"loss": math.nan})
    assert receiver.texts == [
        "Train/grad_norm is 1000, at least 1000, at step 1.",
        "Valid/acc is 0.49999999, below 0.5, at epoch 1.",
        "Train/loss is NaN at step 2.",
    ]
    assert (receiver.got[1]["title"], receiver.got[2]["type"]) == ("Warning in r", "failure")
    assert f"Run r on {os.uname().nodename}" in receiver.got[1]["message"]
    assert "Train step 1: loss 0.25, grad_norm 1,000" in receiver.got[1]["message"]


def test_a_nan_is_told_again_after_a_rewind_and_a_kept_score_is_not(alerting, receiver):
    with alerting(when=["acc<0.5"]) as reporter:
        for start in (1, 3):
            for tick in range(start, 6):
                reporter.step({"loss": math.nan if tick > 2 else 1.0}, tick)
            if start == 1:
                reporter.step({"acc": 0.25}, 1, "Valid", "STEP")
            reporter.flush()
            reporter.rewind(2)
    nan = "Train/loss is NaN at step 3."
    assert receiver.texts == [nan, "Valid/acc is 0.25, below 0.5, at step 1.", nan]


def test_trouble_that_comes_back_is_told_and_flickering_is_not(alerting, receiver):
    with alerting(when=["acc<0.5"]) as reporter:
        for tick in range(1, 200):
            reporter.step({"norm": math.inf if tick % 2 or tick > 100 else 1.0}, tick)
        for acc in (0.25, 0.25, 0.75, 0.25):
            reporter.step({"acc": acc}, phase="Valid")
    assert [text.split()[-1] for text in receiver.texts] == ["1.", "3.", "110.", "1.", "4."]


def test_a_rule_that_names_a_phase_means_its_epochs(alerting, receiver, caplog):
    with alerting(when=["Valid/acc<0.5", "Valid/STEP/acc<0.2", "typo>1"]) as reporter:
        reporter.step({"acc": 0.9}, 1, "Valid")
        reporter.step({"acc": 0.0}, 1, "Valid", "BATCH")
        reporter.step({"acc": 0.1}, 5, "Valid", "STEP")
    assert receiver.texts == ["Valid/acc is 0.1, below 0.2, at step 5."]
    assert "matched no metric: typo." in caplog.text


def test_an_uncaught_exception_is_sent_with_its_cause_and_the_url_is_stored_nowhere(receiver):
    code = """
    import reporting
    reporter = reporting.Reporter.from_args(name="r")
    reporter.step({"loss": 0.5})
    reporter.alert("halfway", "info")
    raise MemoryError("CUDA is out of memory")
    """
    result = run([*script(code), "--reporting", "alerts", "--alerts:to", receiver.url + "?:a=b,c"])
    assert receiver.texts == ["halfway", "The run has failed: MemoryError: CUDA is out of memory"], result.stderr
    assert receiver.got[0]["a"] == "b,c"
    stored = b"".join(path.read_bytes() for path in Path("runs").rglob("*") if path.is_file())
    assert b"s3cr3t" not in stored and "s3cr3t" not in result.stderr


def test_a_url_in_the_config_is_masked(receiver):
    with Reporter(config={"reporting": {"alerts": {"to": receiver.url}}}, name="r"):
        pass
    assert "s3cr3t" not in Path("runs/r/run.json").read_text()


def test_a_url_is_secret_under_any_name_and_in_any_text(receiver):
    code = """
    import sys, reporting
    url = sys.argv[2]
    with reporting.Reporter(["alerts"], options={"alerts": {"to": url}}, params={"tell": url}, name="r") as reporter:
        reporter.alert(f"telling {url}")
        reporter.note(told=f"at {url}")
        raise OSError(f"not {url}")
    """
    run([*script(code), "--tell", f"{receiver.url}?:a=b,s3cr3ttail"])
    assert receiver.texts == ["telling ∗∗∗", "The run has failed: OSError: not ∗∗∗"]  # noqa: RUF001
    assert b"s3cr3t" not in b"".join(path.read_bytes() for path in Path("runs").rglob("*") if path.is_file())
    assert "s3cr3t" not in cli("settings", "--reporting", "alerts", "--alerts:to", "file://a,s3cr3t").stdout


def test_a_replay_asks_for_the_url_and_sends_what_was_left(alerting, receiver):
    receiver.status = 500
    with alerting() as reporter:
        reporter.alert("kept")
    receiver.status = 200
    assert "Add --alerts:to TO" in cli("replay", "runs/r").stderr
    assert cli("replay", "runs/r", "--alerts:to", receiver.url).returncode == 0 and receiver.texts == ["kept"]


def test_the_end_is_sent_only_by_choice(alerting, receiver):
    alerting().done()
    assert not receiver.got
    with alerting(resume=True, end=True) as reporter:
        reporter.step({"loss": 1.0})
    assert receiver.texts == ["The run has finished."]


def test_a_stall_is_sent_once(alerting, receiver):
    with alerting(stalled=0.1) as reporter:
        reporter.step({"loss": 0.5})
        eventually(lambda: any("Train step 1" in message["message"] for message in receiver.got))
        reporter.flush()
    stalls = [message for message in receiver.got if "Train step 1" in message["message"]]
    assert len(stalls) == 1 and "has stalled" in stalls[0]["message"]


def test_a_flood_is_limited_and_counted_and_hides_no_failure(alerting, receiver):
    with pytest.raises(KeyError), alerting() as reporter:
        for n in range(300):
            reporter.alert(f"batch {n} is odd")
        raise KeyError("x")
    counts = [int(found[0]) if (found := re.match(r"\d+", message["title"])) else 1 for message in receiver.got]
    assert len(counts) < 20 and sum(counts) == 301
    assert receiver.texts[-1].startswith("The run has failed: KeyError")


def test_a_destination_that_refuses_gets_it_later_and_the_other_not_twice(alerting, receiver, second_receiver, caplog):
    caplog.set_level(logging.DEBUG, "apprise")
    urls, second_receiver.status = [receiver.url, second_receiver.url], 503
    reporter = alerting(to=urls)
    reporter.alert("look")
    assert not reporter.done()
    assert "URL 2 (json://…)" in caplog.text and "s3cr3t" not in caplog.text
    second_receiver.status = 200
    assert alerting(resume=True, to=urls).done()
    assert receiver.texts == second_receiver.texts == ["look"]


def test_names_and_texts_become_no_markup_or_mention(alerting, receiver):
    with alerting() as reporter:
        reporter.alert("# <!channel> @everyone *b* _i_ `c` ~s~ [x](y) &lt; ||z||\n> quote")
        reporter.step({"<@U1>": math.nan, "val_loss": 1.0}, phase="Train")
    for message in receiver.got:
        assert not re.search(r"[<>@*`~\[\]|]|^#|&lt;|\b_|_\b", message["message"])
    assert "val_loss 1" in receiver.got[1]["message"]


@pytest.mark.parametrize(
    "options",
    [{"to": ["nosuch://s3cr3t"]}, {"to": ["s3cr3t"]}, {"to": []}, {"when": ["acc"]}, {"stalled": 0}],
    ids=str,
)
def test_a_bad_option_stops_before_training_and_shows_no_url(alerting, receiver, options):
    with pytest.raises(ReportingError, match="alerts") as error:
        alerting(**options)
    assert "s3cr3t" not in str(error.value) and not receiver.got


@pytest.mark.parametrize(
    "text", ["", "<1", "a<b", "a=1", "a<nan", "0<a<1", "a<1 or b>2", "a + b>1", "__import__('os').getpid()>0", "a<1;b"]
)
def test_what_is_no_rule_is_refused(text):
    with pytest.raises(ReportingError, match="can't be read"):
        Rule(text)


def test_a_rule_holds_only_for_numbers():
    rule = Rule(" metrics/mAP50(B) != -.5e1 ")
    assert rule.pattern == "metrics/mAP50(B)"
    assert [rule.holds_for(x) for x in (-5, 1, math.inf, math.nan, "1", None, [1])] == [False, True, True] + [False] * 4


def test_a_killed_job_is_told_by_its_companion_with_the_last_values(receiver):
    code = """
    import os, sys, reporting
    reporter = reporting.Reporter.from_args(name="r")
    reporter.step({"loss": 0.5})
    assert "apprise" not in sys.modules
    os.kill(os.getpid(), 9)
    """
    result = run([*script(code), "--reporting", "alerts"], env={**os.environ, "REPORTING_ALERTS_TO": receiver.url})
    assert result.returncode == -9, result.stderr
    (message,) = eventually(lambda: receiver.got)
    assert "has crashed" in message["message"] and "Train step 1: loss 0.5" in message["message"]
