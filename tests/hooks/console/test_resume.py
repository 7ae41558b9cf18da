"""The best so far and the change since the last stay true across rewinds and resumes."""

import random
import re
from pathlib import Path

import pytest

from reporting import Reporter, read_run
from reporting_console import ledger
from support import json_lines, run, script


def evaluate(reporter, *losses):
    for loss in losses:
        reporter.step({"loss": 1.0})
        reporter.step({"loss": loss}, phase="Valid")


def summaries(lines):
    return [line.split("  ")[1] for line in lines if line.startswith("Valid epoch")]


def test_a_rewind_takes_back_the_best(console, said):
    with console() as reporter:
        evaluate(reporter, 0.5, 0.75, 0.125)
        reporter.rewind(2)
        assert said()[-1] == "Rewound to step 2"
        evaluate(reporter, 0.25)
    assert summaries(said()) == ["loss 0.25 (-0.5) ★ best"]


def test_a_resume_remembers_and_repeats_nothing(console, said):
    with console() as reporter:
        evaluate(reporter, 0.25, float("nan"), 0.5)
    said()
    with console(resume=True) as reporter:
        evaluate(reporter, 0.75)
    lines = said()
    assert lines[0] == "Resumed  runs/r"
    assert summaries(lines) == ["loss 0.75 (+0.25) [best 0.25 at epoch 1]"]
    assert json_lines("runs/r/console.jsonl")


def test_a_resume_after_a_kill(console, said):
    code = """
    import os, reporting
    reporter = reporting.Reporter(["console"], name="r")
    for n in range(1, 2501):
        reporter.step({"loss": abs(n - 2400) / 100})
    os.kill(os.getpid(), 9)
    """
    run(script(code))
    with console(resume=True) as reporter:
        reporter.step({"loss": 5.0})
    assert said()[-1].split() == ["Train", "loss", "5", "0", "step", "2,400"]


@pytest.mark.parametrize("damage", [b"", b'{"format": 1, "seq"', b"[]\n\xff\n"])
def test_a_damaged_file_is_made_anew(console, said, damage):
    with console() as reporter:
        evaluate(reporter, 0.25)
    Path("runs/r/console.jsonl").write_bytes(damage)
    with console(resume=True) as reporter:
        evaluate(reporter, 0.5)
    assert summaries(said())[-1] == "loss 0.5 (+0.25) [best 0.25 at epoch 1]"


def test_after_a_long_stretch_unseen_nothing_is_called_best(console, said, monkeypatch):
    monkeypatch.setattr(ledger, "_LONGEST_CATCH_UP", 1000)
    with console() as reporter:
        evaluate(reporter, 0.5)
    with Reporter(name="r", resume=True) as reporter:
        evaluate(reporter, *[0.125] * 20)
    said()
    for loss in (0.25, 0.375):
        with console(resume=True) as reporter:
            evaluate(reporter, loss)
    lines = said()
    assert summaries(lines) == ["loss 0.25", "loss 0.375 (+0.125)"]
    assert not any("best" in line for line in lines)


def test_a_rewind_into_a_long_stretch_unseen_reads_none_of_it(console, said, monkeypatch):
    monkeypatch.setattr(ledger, "_LONGEST_CATCH_UP", 1000)
    monkeypatch.setattr(ledger, "_WIDEST_GAP", 10)
    with Reporter(name="r") as reporter:
        evaluate(reporter, *[0.125] * 20)
    with console(resume=True) as reporter:
        reporter.rewind(15)
        evaluate(reporter, 0.5)
    assert summaries(said()) == ["loss 0.5"]


@pytest.mark.parametrize("seed", range(12))
def test_the_last_table_agrees_with_the_journal(console, said, monkeypatch, seed):
    monkeypatch.setattr(ledger, "_SAVE_EVERY", 7)
    dice, tick = random.Random(seed), 0
    for seen in (dice.random() < 0.6, dice.random() < 0.6, True):
        options = {"inline": dice.random() < 0.7, "interval": dice.choice([1e-9, 30])}
        with console(options, resume=True) if seen else Reporter(name="r", resume=True) as reporter:
            for _ in range(dice.randrange(1, 8)):
                if dice.random() < 0.4:
                    reporter.rewind(tick := dice.randint(0, tick))
                for _ in range(dice.randrange(1, 20)):
                    reporter.step({"loss": dice.randrange(1000) / 1000}, tick := tick + 1)
                    if dice.random() < 0.1:
                        reporter.step({"loss": dice.randrange(1000) / 1000}, phase="Valid")
    lines = said()
    table = {row[0]: row[2:] for row in (re.split("  +", line) for line in lines[-2:]) if row[0] in ("Train", "Valid")}
    for phase in {record.phase for record in read_run("runs/r").records()}:
        records = [record for record in read_run("runs/r").records() if record.phase == phase]
        best = min(records, key=lambda record: record.metrics["loss"])
        values = [f"{record.metrics['loss']:g}" for record in (records[-1], best)]
        assert table[phase] == [*values, f"{best.tick_type.lower()} {best.tick}"]
