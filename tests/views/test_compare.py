import csv
import io
import json
import math
import re
import statistics
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from click.testing import CliRunner

from reporting import Reporter
from reporting.analysis.grouping import group_by_params
from reporting.cli import main
from support.terminal import Terminal


def train(name, valid, test=(), fails=False, loss=1.0, **params):
    with suppress(MemoryError), Reporter(name=name, params={**params, "save_to": f"/scratch/{name}"}) as reporter:
        reporter.step({"loss": loss})
        for epoch, acc in enumerate(valid, 1):
            reporter.step({"acc": acc}, epoch, "Valid")
            for value in test[epoch - 1 : epoch]:
                reporter.step({"acc": value}, epoch, "Test")
        if fails:
            raise MemoryError


def answer(*words):
    result = CliRunner().invoke(main, [*words, "--format", "json"], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout), result.stderr


@pytest.fixture
def sweep():
    train("a1", [0.9, 0.5], [0.7, 0.1], opt={"lr": 0.1}, seed=1, size=8)
    train("a2", [0.6, 0.8], [0.2, 0.6], opt={"lr": 0.1}, seed=2, size=8)
    train("a3", [1.0], [1.0], fails=True, opt={"lr": 0.1}, seed=3, size=8)
    train("b1", [0.7, 0.7], [0.3, 0.4], opt={"lr": 1e-05}, seed=1, size=8)
    train("b2", [0.1, 0.1], [0.1, 0.1], loss=math.nan, opt={"lr": 1e-05}, seed=2, size=8)
    train("b3", [], opt={"lr": 1e-05}, seed=3, size=8)


def test_groups_have_the_mean_and_sample_deviation_of_the_runs_that_count(sweep):
    (first, second), said = answer("compare", "-m", "Valid/acc", "--over", "seed")
    assert first == {
        "params": {"opt.lr": 1e-05},
        "n": 1,
        "metrics": {"Valid/acc": {"mean": 0.7, "std": None, "n": 1}},
        "runs": ["b1"],
        "left_out": {"b2": "NaN", "b3": "without Valid/acc"},
    }
    assert second["metrics"]["Valid/acc"] == pytest.approx({"mean": 0.65, "std": statistics.stdev([0.5, 0.8]), "n": 2})
    assert second["left_out"] == {"a3": "failed"}
    assert "Left out 3 of 6 runs" in said and "from run to run: save_to" in said
    groups, said = answer("compare", "-m", "Valid/acc", "--unfinished")
    assert groups[0]["n"] == 3 and "include 1 unfinished run." in said


def test_pick_best_reports_the_test_at_the_best_validation(sweep):
    groups, _ = answer("compare", "-m", "acc", "-m", "loss", "--pick", "best")
    means = [{name: score["mean"] for name, score in group["metrics"].items()} for group in groups]
    assert means[0] == pytest.approx({"Valid/acc": 0.85, "Test/acc": 0.65, "Train/loss": 1})
    assert means[1] == {"Valid/acc": 0.7, "Test/acc": 0.3, "Train/loss": 1}
    worst, _ = answer("compare", "-m", "acc", "--pick", "best", "--goal", "min")
    assert worst[0]["metrics"]["Test/acc"]["mean"] == pytest.approx(0.15)


def test_a_single_test_is_taken_with_a_remark_and_one_of_other_epochs_is_not():
    train("once", [0.1, 0.9], [0.5], lr=1)
    train("early", [0.1, 0.2, 0.8], [0.5, 0.6], lr=2)
    (once, early), said = answer("compare", "-m", "Valid/acc", "-m", "Test/acc", "--pick", "best")
    assert once["metrics"]["Test/acc"]["mean"] == 0.5 and "reported only once" in said
    assert "Test/acc" not in early["metrics"]


@pytest.mark.parametrize(
    ("runs", "groups", "aside"),
    [
        ([{"lr": 0.1 / n, "seed": n} for n in range(1, 7)], 6, []),  # a random search
        ([{"lr": 0.1 / n, "bs": n % 3, "seed": n % 2} for n in range(1, 7)], 6, []),
        ([{"model_name": name, "seed": n} for n, name in enumerate(["bert", "gpt"])], 2, []),
        ([{"optimizer": name, "seed": 1} for name in ["adam", "sgd", "lion"]], 3, []),
        ([{"seed": n, "t": 1.7e9 + n + 0.5, "nonce": f"x{n}"} for n in range(3)], 1, ["t", "nonce"]),
        ([{"lr": n % 2, "seed": n // 2, "job_id": 70 + n} for n in range(4)], 2, ["job_id"]),
        ([{"x": x} for x in (1, 1.0, True, "1", None)] + [{}], 5, []),
    ],
)
def test_labels_of_runs_are_set_aside_and_settings_never(runs, groups, aside):
    grouping = group_by_params(runs)
    assert (len(grouping.members), grouping.set_aside) == (groups, aside)


def test_the_table_fits_a_narrow_terminal_and_breaks_no_number(sweep):
    command = [sys.executable, "-m", "reporting", "compare", "-m", "acc", "-m", "loss"]
    with Terminal(command, columns=44, rows=60) as terminal:
        assert terminal.finish() == 0
        assert re.search(r"2 +0.1 +2 +0.6500 ± 0.2121\n", terminal.text)
        assert re.search(r"2 +0.3500 ± 0.3536", terminal.text) and "1 failed" in terminal.text


def test_text_stays_text_in_every_format(command):
    for n, text in enumerate(["=cmd()", "\x1b[2J|<b>"]):
        train(f"r{n}", [0.5], **{"k\x9b": text})
    for name in ("compare", "runs"):
        for form in ("table", "csv", "json", "markdown"):
            assert command(name, "--format", form).replace("\n", "").isprintable()
        assert r"\|\<b\>" in command(name, "--format", "markdown")
    command("compare", "-o", "c.csv")
    assert next(csv.DictReader(io.StringIO(Path("c.csv").read_text())))["params.k\\x9b"] == "'=cmd()"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("compare --over sed", "Did you mean 'seed'?"),
        ("compare -m Valid/ac", "Did you mean 'Valid/acc'?"),
        ("compare --where lr", "is not a condition"),
        ("compare --where lr<fast", "'fast' is not a number"),
        ("compare --where lr>5", "None of the 6 runs has lr>5"),
        ("compare -o c.xyz", "--format"),
        ("runs --sort sizes", "Did you mean 'size'?"),
        ("runs nowhere://bucket/x", "nowhere://bucket/x"),
    ],
)
def test_mistakes_are_named(command, sweep, words, message):
    assert message in command(*words.split(), status=1)


@pytest.mark.parametrize(
    ("words", "names"),
    [
        ("--sort Valid/acc", "a3 a2 b1 a1 b2 b3"),
        ("--sort Valid/acc --reverse", "b2 a1 b1 a2 a3 b3"),
        ("--sort best.Valid/acc --where status=finished", "a1 a2 b1 b2 b3"),
        ("--sort seed --where lr<0.01 --where seed!=2", "b1 b3"),
        ("--where Train/loss=nan", "b2"),
        ("--where name=a* --where Valid/acc>=0.8", "a2 a3"),
        ("--where lr=7", ""),
    ],
)
def test_runs_are_chosen_and_ordered(sweep, words, names):
    assert [row["name"] for row in answer("runs", *words.split())[0]] == names.split()


def test_runs_shows_the_hyperparameters_that_differ(command, sweep):
    assert command("runs").split("\n")[0].split()[5:8] == ["opt.lr", "seed", "Valid/acc"]
