"""What is said after an epoch, an evaluation and a run."""

import math
import re
import time
from dataclasses import replace

import pytest

from reporting import Histogram, Progress


def test_changes_and_the_best_so_far(console, said):
    with console() as reporter:
        for n, loss in enumerate([0.5, 0.25, 0.75, math.nan, -math.inf, 0.25, 0.25], 1):
            reporter.step({"loss": loss}, n, "Valid")
    lines = said()
    assert [line for line in lines if line.startswith("epoch") and "loss" in line] == [
        "epoch 1 loss 0.5",
        "epoch 2 loss 0.25 ▼ 0.25 ★ best",
        "epoch 3 loss 0.75 ▲ 0.5 best 0.25 at epoch 2",
        "epoch 4 loss NaN best 0.25 at epoch 2",
        "epoch 5 loss -inf best 0.25 at epoch 2",
        "epoch 6 loss 0.25 best 0.25 at epoch 2",
        "epoch 7 loss 0.25 best 0.25 at epoch 2",
    ]
    assert lines[-1].split() == ["Valid", "loss", "0.25", "0.25", "epoch", "2"]


def test_plain_steps_end_with_their_last_and_best(console, said):
    with console() as reporter:
        for n in range(1, 1001):
            reporter.step({"loss": math.nan if n == 300 else abs(n - 400) / 100, "lr": 1e-05, "top": [0.5, 1]})
    assert [re.split("  +", line) for line in said(squeeze=False)[-3:]] == [
        ["Train", "loss", "6", "0", "step 400"],
        ["Train", "lr", "1e-05"],
        ["Train", "top", "[0.5, 1]"],
    ]


def test_the_last_table_is_short_and_keeps_what_has_a_goal(console, said):
    with console() as reporter:
        reporter.step({**{f"m{n}": n for n in range(99)}, "loss": 0.5})
    lines = said()
    assert lines[-21].split()[:2] == ["Train", "loss"] and lines[-1].startswith("and 80 more")


def test_a_meter_that_makes_no_record_has_summaries_too(console, said):
    with console() as reporter:
        for acc in (0.5, 0.25):
            with reporter.meter("Valid", total=2) as meter:
                meter.update({"acc": acc}, samples=3)
                meter.update({"acc": 0.0}, samples=1)
    assert "valid acc 0.1875 ▼ 0.1875 best 0.375 at pass 1" in said()


def test_reporting_a_meters_means_repeats_none_of_them(console, said):
    with console() as reporter:
        with reporter.meter("Valid") as meter:
            meter.update({"acc": 0.5})
        reporter.step({**meter.metrics, "f1": 0.25}, 1, "Valid")
    lines = [line for line in said() if "mean" not in line and ("acc" in line or "f1" in line)]
    assert lines == ["epoch 1 acc 0.5", "epoch 1 f1 0.25", "Valid acc 0.5", "Valid f1 0.25"]


def test_evaluations_as_step_records_are_summed_up_but_not_in_a_flood(console, said):
    with console() as reporter:
        for n in range(1, 2001):
            reporter.step({"loss": 1 / n}, 100 * n, "Valid", "STEP")
    lines = said()
    assert "step 200 loss 0.5 ▼ 0.5 ★ best" in lines and len(lines) < 50
    assert lines[-1].split() == ["Valid", "loss", "0.0005", "0.0005", "step", "200,000"]


def test_a_trainers_last_batch_is_not_taken_for_its_evaluation(console, said):
    start = Progress("start", "Valid", None, None, 0, 4, time.time(), 0.0, {}, {}, {})
    with console({"inline": True}) as reporter:
        reporter.show_progress(start)
        reporter.step({"loss": 0.125}, 4, "Valid", "BATCH")
        reporter.show_progress(
            replace(start, stage="end", count=4, elapsed=2.0, latest={"loss": 0.125}, completed=True)
        )
        reporter.step({"loss": 0.5}, 100, "Valid", "STEP")
    lines = said()
    summary = [line for line in lines if line.startswith("step 100")]
    assert summary == ["step 100 Valid", "step 100 loss 0.5", "step 100 Valid 2 s, 500 ms/step, 4 steps"]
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
    assert said()[:5] == ["Run runs/r", "test Test", "test acc 0.5", "export Export", "export path models/1.zip"]


def test_a_metric_that_changes_its_type_breaks_nothing(console, said):
    with console({"interval": 1e-9}) as reporter:
        for value in (0.5, "text", None, [1.0], True, 10**400, 0.25):
            reporter.step({"loss": value})
            reporter.step({"loss": value}, phase="Valid")
    assert said()[-1].split() == ["Valid", "loss", "0.25", "0.25", "epoch", "7"]


@pytest.mark.parametrize("nested", [False, True], ids=["one after the other", "validation within the epoch"])
def test_train_and_valid_stand_side_by_side_as_soon_as_both_are_there(console, said, nested):
    with console() as reporter:
        for n in (1, 2):
            said()
            with reporter.epoch(n, total=1) as epoch:
                epoch.update({"norm": 3.0, "loss": 1 / n})
                if nested:
                    reporter.step({"loss": 10.0 * n, "acc": n / 4}, n, "Valid")
            if not nested:
                reporter.step({"loss": 10.0 * n, "acc": n / 4}, n, "Valid")
        assert said(squeeze=False)[-5:-1] == [
            "epoch 2         Train              Valid",
            "epoch 2  loss   0.5     ▼ 0.5      20      ▲ 10      best 10 at epoch 1",
            "epoch 2  acc                        0.5    ▲ 0.25    ★ best",
            "epoch 2  norm   3",
        ]


def test_an_epoch_that_waits_for_its_validation_is_shown_meanwhile(console, said):
    with console({"interval": 1e-9}) as reporter:
        reporter.step({"loss": 0.5}, 1, "Train", "EPOCH")
        assert said()[-1] == "Train ended loss 0.5"


def test_timings_and_resumed_at_are_no_metrics(console, said):
    with console() as reporter:
        reporter.step({"loss": 0.5, "epoch_time": 2.0, "samples_per_sec": 8.0, "resumed_at": 5}, 1, "Train", "EPOCH")
    lines = said()
    assert "epoch 1 Train 2 s from step 5, 8 samples/s" in lines
    assert not re.search("resumed_at|epoch_time|per_sec", "".join(lines))


def test_metrics_are_chosen_by_name_or_pattern_and_in_that_order(console, said, caplog):
    with console({"metrics": ["valid/g*", "loss", "los"]}) as reporter:
        for phase in ("Train", "Valid"):
            reporter.step({"acc": 0.5, "loss": 1.0, "gap": 2.0}, 1, phase, "EPOCH")
    lines = said()
    assert "epoch 1 gap 2\nepoch 1 loss 1 1" in "\n".join(lines) and "acc" not in "".join(lines)
    assert "matched no metric with: los." in caplog.text


def test_a_note_is_shown_whenever_its_value_is_new(console, said):
    with console() as reporter:
        for stage in ("warm", "warm", "decay", "warm"):
            reporter.note(stage=stage, seed=1)
    assert said()[1:4] == ["Note stage warm seed 1", "Note stage decay", "Note stage warm"]


def test_media_is_named_once_in_one_short_line(console, said):
    with console() as reporter:
        for n in (1, 2):
            reporter.step({f"grads/{layer}": Histogram([0, n]) for layer in range(30)}, n, "Valid")
    assert said()[1:-1] == ["Media grads/0 (histogram), grads/1 (histogram) and 28 more"]
