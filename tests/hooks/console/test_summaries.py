"""What is said after an epoch, an evaluation and a run."""

import math
import re
import time
from dataclasses import replace

import pytest

from reporting import Progress, Reporter
from reporting_console import ConsoleHook


def test_changes_and_the_best_so_far(console, said):
    with console() as reporter:
        for n, loss in enumerate([0.5, 0.25, 0.75, math.nan, -math.inf, 0.25, 0.25], 1):
            reporter.step({"loss": loss}, n, "Valid")
    lines = said()
    assert [line.split("  ")[1] for line in lines if line.startswith("Valid epoch")] == [
        "loss 0.5 ★ best",
        "loss 0.25 (-0.25) ★ best",
        "loss 0.75 (+0.5) [best 0.25 at epoch 2]",
        "loss NaN [best 0.25 at epoch 2]",
        "loss -inf [best 0.25 at epoch 2]",
        "loss 0.25 [best 0.25 at epoch 2]",
        "loss 0.25 (same) [best 0.25 at epoch 2]",
    ]
    assert lines[-1].split() == ["Valid", "loss", "0.25", "0.25", "epoch", "2"]


def test_plain_steps_end_with_their_last_and_best(console, said):
    with console() as reporter:
        for n in range(1, 1001):
            reporter.step({"loss": math.nan if n == 300 else abs(n - 400) / 100, "lr": 1e-05, "top": [0.5, 1]})
    assert [re.split("  +", line) for line in said()[-3:]] == [
        ["Train", "loss", "6", "0", "step 400"],
        ["Train", "lr", "1e-05"],
        ["Train", "top", "[0.5, 1]"],
    ]


def test_the_last_table_is_short_and_keeps_what_has_a_goal(console, said):
    with console() as reporter:
        reporter.step({**{f"m{n}": n for n in range(99)}, "loss": 0.5})
    lines = said()
    assert lines[-2].split()[:2] == ["Train", "loss"] and lines[-1].startswith("and 80 more")


def test_a_meter_that_makes_no_record_has_summaries_too(console, said):
    with console() as reporter:
        for acc in (0.5, 0.25):
            with reporter.meter("Valid", total=2) as meter:
                meter.update({"acc": acc}, samples=3)
                meter.update({"acc": 0.0}, samples=1)
    assert any(line.endswith("acc 0.1875 (-0.1875) [best 0.375 at pass 1]") for line in said())


def test_reporting_a_meters_means_repeats_none_of_them(console, said):
    with console() as reporter:
        with reporter.meter("Valid") as meter:
            meter.update({"acc": 0.5})
        reporter.step({**meter.metrics, "f1": 0.25}, 1, "Valid")
    text = "\n".join(said())
    assert text.count("acc 0.5 ★") == text.count("f1 0.25 ★") == len(re.findall(r"Valid +acc", text)) == 1


def test_evaluations_as_step_records_are_summed_up_but_not_in_a_flood(console, said):
    with console() as reporter:
        for n in range(1, 2001):
            reporter.step({"loss": 1 / n}, 100 * n, "Valid", "STEP")
    lines = said()
    assert "Valid step 200  loss 0.5 (-0.5) ★ best" in lines and len(lines) < 50
    assert lines[-1].split() == ["Valid", "loss", "0.0005", "0.0005", "step", "200,000"]


def test_a_trainers_last_batch_is_not_taken_for_its_evaluation(said):
    start = Progress("start", "Valid", None, None, 0, 4, time.time(), 0.0, {}, {}, {})
    hooks = []

    class Console(ConsoleHook):
        def __init__(self, run):
            super().__init__(run)
            hooks.append(self)

    with Reporter([Console], strict=True) as reporter:
        hooks[0].progress(start)
        reporter.step({"loss": 0.125}, 4, "Valid", "BATCH")
        hooks[0].progress(replace(start, stage="end", count=4, elapsed=2.0, latest={"loss": 0.125}, completed=True))
        reporter.step({"loss": 0.5}, 100, "Valid", "STEP")
    lines = said()
    (summary,) = [line for line in lines if "★" in line]
    assert re.fullmatch(r"Valid step 100 from \S+  4/4 in 2 s  500 ms/step  loss 0.5 ★ best", summary)
    assert lines[-1].split()[:3] == ["Valid", "loss", "0.5"]


def test_an_unfinished_pass_is_not_judged(console, said):
    with pytest.raises(ZeroDivisionError), console() as reporter, reporter.epoch(1, "Valid", total=9) as epoch:
        epoch.update({"loss": 0.5})
        raise ZeroDivisionError
    *_, stopped, end = said()
    assert "1/9 stopped after" in stopped and stopped.endswith("mean loss 0.5")
    assert end.startswith("Failed after")


def test_tests_and_exports_have_no_epoch_heading(console, said):
    with console() as reporter:
        reporter.step({"acc": 0.5}, 0, "Test")
        reporter.step({"path": "models/1.zip"}, 1, "Export")
    assert said()[:3] == ["Run  runs/r", "Test  acc 0.5 ★ best", "Export  path models/1.zip"]


def test_a_metric_that_changes_its_type_breaks_nothing(console, said):
    with console({"interval": 1e-9}) as reporter:
        for value in (0.5, "text", None, [1.0], True, 10**400, 0.25):
            reporter.step({"loss": value})
            reporter.step({"loss": value}, phase="Valid")
    assert said()[-1].split() == ["Valid", "loss", "0.25", "0.25", "epoch", "7"]
