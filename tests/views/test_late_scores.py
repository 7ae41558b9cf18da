"""A score belongs to its checkpoint, however late and in whatever order it comes."""

import json
from itertools import permutations

import pytest

from reporting import Reporter, Summary, attach, read_run
from support import cli

BLEU = {100: 20.0, 200: 31.0, 300: 25.0}


def scored(name="a", order=BLEU, phase="Valid", every=1):
    with Reporter(name=name, params={"seed": name}) as reporter:
        for epoch, acc in enumerate([0.6, 0.9, 0.7], 1):
            for step in range(100 * epoch - 99, 100 * epoch + 1):
                if step % every == 0:
                    reporter.step({"loss": 1 / step, "tokens": 10 * step}, step)
            reporter.step({"acc": acc}, epoch, "Valid")
    with attach(name) as scorer:
        for step in order:
            scorer.step({"bleu": BLEU[step]}, step, phase, "STEP")


def means(*words):
    result = cli("compare", "--format", "json", *words)
    assert result.returncode == 0, result.stderr
    (group,) = json.loads(result.stdout)
    return [metric["mean"] for metric in group["metrics"].values()]


@pytest.mark.parametrize("phase", ["Valid", "Train"])
def test_the_last_score_is_that_of_the_last_checkpoint(phase):
    for number, order in enumerate(permutations(BLEU)):
        scored(str(number), order, phase)
        stored, one_by_one = read_run(f"runs/{number}"), Summary()
        for record in stored.records():
            one_by_one.add([record])
        for summary in (stored.summary(), one_by_one):
            bleu = summary.named()[f"{phase}/bleu"]
            assert (bleu.last, bleu.last_tick, summary.streams[phase, "STEP"].tick) == (25, 300, 300)
    assert means("-m", "bleu") == [25]


def test_training_that_counts_anew_ends_with_its_newest_value():
    with Reporter() as reporter:
        for step, loss in [(1, 4), (2, 3), (1, 2)]:
            reporter.step({"loss": loss}, step)
    assert read_run(reporter.run.dir).summary().named()["Train/loss"].last == 2


@pytest.mark.parametrize("every", [1, 30])
def test_a_score_is_paired_with_the_epoch_of_its_checkpoint(every):
    scored(order=[300, 100, 200], every=every)
    assert means("-m", "bleu", "-m", "acc", "--pick", "best") == [31, 0.9]
    assert means("-m", "acc", "-m", "bleu", "--pick", "best") == [0.9, 31]
    assert means("-m", "bleu", "-m", "acc", "--at", "100") == [20, 0.6]
    assert means("-m", "acc", "-m", "bleu", "--at", "1") == [0.6, 20]
    assert means("-m", "bleu", "--x", "tokens", "--at", "2500") == [31]


def test_the_console_shows_a_late_score_as_it_was_given(capsys):
    with Reporter(["console"]) as reporter:
        reporter.step({"bleu": 25.5}, 300, "Valid", "STEP")
        reporter.step({"bleu": 11.5}, 100, "Valid", "STEP")
    assert any("step 100" in line and "11.5" in line for line in capsys.readouterr().out.splitlines())


def test_a_note_can_stand_for_a_metric():
    scored()
    assert cli("note", "a", "test_acc=0.85").returncode == 0
    assert means("-m", "test_acc") == [0.85]
    assert means("-m", "acc", "-m", "test_acc", "--pick", "best") == [0.9, 0.85]
    assert "0.85" in cli("runs", "--column", "test_acc", "--where", "test_acc>0.8").stdout


def test_a_run_in_another_base_dir_is_pointed_to():
    Reporter(base_dir="out", name="job").done()
    for word in ("job", "out/job"):
        assert "Did you mean out/runs/job?" in cli("show", word).stderr


def test_a_value_that_is_reported_again_counts_once_among_the_last():
    with Reporter() as reporter:
        for epoch, acc in [(1, 0.5), (2, 1.0), (2, 1.0)]:
            reporter.step({"acc": acc}, epoch, "Valid")
    assert means("-m", "acc", "--last", "2") == [0.75]
