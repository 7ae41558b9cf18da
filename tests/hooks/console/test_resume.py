"""The best so far and the change since the last stay true across rewinds and resumes."""

import random
from pathlib import Path

import pytest

from reporting import Reporter, Summary, SummaryCache, read_run
from support import run, script

# What the first release kept in a run whose only evaluation had a loss of 0.25.
RELEASED_SCORES = (
    '{"format": 1, "seq": 2, "size": 331, "afresh": false, "sheets": '
    '"[[\\"Valid\\", \\"EPOCH\\", 1, {\\"loss\\": 0.25}, {\\"loss\\": [0.25, 1]}]]"}\n'
)


def evaluate(reporter, *losses):
    for loss in losses:
        reporter.step({"loss": 1.0})
        reporter.step({"loss": loss}, phase="Valid")


def summaries(lines):
    return [line.split(maxsplit=2)[2] for line in lines if line.startswith("epoch") and "loss" in line]


def test_a_rewind_takes_back_the_best(console, said):
    with console() as reporter:
        evaluate(reporter, 0.5, 0.75, 0.125)
        reporter.rewind(2)
        assert said()[-1] == "Rewound to step 2"
        evaluate(reporter, 0.25)
    assert summaries(said()) == ["loss 0.25 ▼ 0.5 ★ best"]


def test_a_resume_remembers_and_repeats_nothing(console, said):
    with console() as reporter:
        evaluate(reporter, 0.25, float("nan"), 0.5)
    said()
    with console(resume=True) as reporter:
        evaluate(reporter, 0.75)
    lines = said()
    assert lines[0] == "Resumed runs/r"
    assert summaries(lines) == ["loss 0.75 ▲ 0.25 best 0.25 at epoch 1"]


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


def test_a_run_of_the_first_release_resumes_with_its_best_values(console, said):
    with Reporter(name="r") as reporter:
        evaluate(reporter, 0.25, 0.125, 0.375)
    Path("runs/r/console.jsonl").write_text(RELEASED_SCORES)
    with console(resume=True) as reporter:
        evaluate(reporter, 0.5)
    assert summaries(said()) == ["loss 0.5 ▲ 0.125 best 0.125 at epoch 2"]
    assert Path("runs/r/console.jsonl").read_text() == RELEASED_SCORES


def test_where_the_past_is_unknown_nothing_is_called_best(console, said, monkeypatch):
    with console() as reporter:
        evaluate(reporter, 0.125, 0.25, 0.5)
        said()
        monkeypatch.setattr(SummaryCache, "load", lambda *_: Summary())  # as when the disk has taken no record
        reporter.rewind(2)
        evaluate(reporter, 0.75, 0.375)
    lines = said()
    assert summaries(lines) == ["loss 0.75", "loss 0.375 ▼ 0.375"] and "best" not in "".join(lines)


def test_a_pass_with_no_record_is_not_called_best_after_a_resume(console, said):
    for losses in ([0.125], [0.5, 0.25]):
        with console(resume=True) as reporter:
            reporter.step({"n": 1})
            for loss in losses:
                with reporter.meter("Valid") as meter:
                    meter.update({"loss": loss})
    lines = said()
    assert "valid loss 0.25 ▼ 0.25" in lines and "best" not in "".join(lines)


def test_a_rewind_after_more_values_than_the_console_keeps_has_the_best_of_them(console, said):
    with console() as reporter:
        reporter.step({"loss": 3000}, 1)
    with console(resume=True) as reporter:  # it keeps values only on top of a history that it has loaded
        for tick in range(2, 2501):
            reporter.step({"loss": 500 + abs(tick - 100), **dict.fromkeys("abcdefghi", 1)}, tick)
        reporter.rewind(2300)
        reporter.step({"loss": 900})
    assert "Train loss 900 500 step 100" in said()


@pytest.mark.parametrize("seed", range(12))
def test_the_last_table_agrees_with_the_journal(console, said, seed):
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
    table = {row[0]: row[2:] for row in (line.split(maxsplit=4) for line in lines[-2:]) if row[0] in ("Train", "Valid")}
    for phase in {record.phase for record in read_run("runs/r").records()}:
        records = [record for record in read_run("runs/r").records() if record.phase == phase]
        best = min(records, key=lambda record: record.metrics["loss"])
        values = [f"{record.metrics['loss']:g}" for record in (records[-1], best)]
        assert table[phase] == ([*values, f"{best.tick_type.lower()} {best.tick}"] if records[1:] else values[:1])
