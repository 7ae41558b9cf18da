import csv
import io
import json
import math
import re
import shutil
import statistics
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest
from click.testing import CliRunner

from reporting import Reporter, read_run
from support import missing, run
from support.commands import reporting_command, reporting_without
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
    result = CliRunner().invoke(reporting_command, [*words, "--format", "json"], catch_exceptions=False)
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
        ("compare --x tokns", "no run has 'tokns'"),
        ("compare --x Valid/acc", "In a1, Valid/acc does not"),
        ("compare --last 0", "--last takes a count"),
        ("compare --at nan", "--at takes a number"),
        ("compare --last 2 --pick best", "Give one"),
        ("compare --baseline lr=5", "No run has lr=5"),
        ("compare --baseline size=8", "a condition on opt.lr"),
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


@pytest.mark.parametrize(
    ("condition", "names"),
    [
        ('targets=["q","v"]', "both"),
        ("targets=[q, v]", "both"),
        ("targets!=['q']", "both"),
        ("targets=q", "both one"),
        ("frozen=[True,false]", "both"),
        ("rates=[1e-5,1e-3]", "both"),
        ("rates[0]>1e-5", "one"),
        ("rates.1=0.001", "both one"),
        ("envs.0.id=maze", "one"),
        ('envs=[{"id":"maze"}]', "one"),
        ("lr=0.3", "both one"),
        ("lr>0.3", ""),
    ],
)
def test_lists_can_be_selected_and_looked_into_and_rounding_is_no_difference(condition, names):
    train("both", [1], targets=["q", "v"], frozen=[True, False], rates=[1e-5, 1e-3], envs=[{"id": "pong"}], lr=0.3)
    train("one", [1], targets=["q"], frozen=[True, True], rates=[1e-4, 1e-3], envs=[{"id": "maze"}], lr=0.1 + 0.2)
    assert [row["name"] for row in answer("runs", "--where", condition)[0]] == names.split()


def test_without_a_goal_nothing_is_ranked():
    for width, value in enumerate([5.0, 9.0, 1.0]):
        with Reporter(params={"width": width}) as reporter:
            reporter.step({"overshoot": value}, 1, "Valid")
    groups, said = answer("compare")
    assert [group["params"]["width"] for group in groups] == [0, 1, 2] and "Not ranked" in said and "--goal" in said
    groups, said = answer("compare", "--goal", "min")
    assert [group["params"]["width"] for group in groups] == [2, 0, 1] and "Not ranked" not in said


@pytest.mark.parametrize(("score", "order"), [("charts/episodic_return", [1, 2, 0]), ("charts/tiles", [0, 1, 2])])
def test_agents_are_ranked_by_their_return_and_never_by_a_critics_loss(score, order):
    for lr, level in enumerate([90.0, 480.0, 200.0]):
        with Reporter(params={"lr": lr}) as reporter:
            reporter.step({"losses/value_loss": abs(level - 150), "losses/policy_loss": lr % 2, score: level})
    assert [group["params"]["lr"] for group in answer("compare")[0]] == order


def test_beside_a_return_no_diagnostic_of_training_is_compared_unasked():
    with Reporter() as reporter:
        reporter.step({"rollout/ep_rew_mean": 9.0, "train/loss": 1.0, "train/explained_variance": 0.5})
    assert list(answer("compare")[0][0]["metrics"]) == ["Train/rollout/ep_rew_mean"]


def test_text_is_not_compared(command):
    with Reporter() as reporter:
        reporter.step({"sample": "a cat", "acc": 0.5}, 1, "Valid")
    assert "Only numbers" in command("compare", "-m", "sample", status=1)
    assert list(answer("compare", "-m", "Valid/*")[0][0]["metrics"]) == ["Valid/acc"]


def test_an_epochs_mean_is_never_set_against_a_batch():
    for size, losses in {256: [0.9, 0.2], 16: [0.3, 1.1]}.items():
        with Reporter(params={"size": size}) as reporter:
            for loss in losses:
                reporter.step({"loss": loss})
            if size == 256:
                reporter.step({"loss": 0.55}, 1, "Train", "EPOCH")
    groups, said = answer("compare", "-m", "Train/loss", "--pick", "best")
    assert [group["metrics"]["Train/loss"]["mean"] for group in groups] == [0.2, 0.3] and "by step" in said


def test_lengths_show_and_at_gives_all_runs_one_budget(command):
    for seed, epochs in enumerate([4, 4, 2]):
        train(f"s{seed}", [n / 10 for n in range(1, epochs + 1)], seed=seed)
    assert re.search(r"epoch\n.* 2 to 4\n(?s:.*)ends at epoch 2", command("compare"))
    (group,), said = answer("compare", "--at", "2")
    assert group["metrics"]["Valid/acc"] == {"mean": 0.2, "std": 0, "n": 3} and "length" not in group
    (group,), said = answer("compare", "--at", "3")
    assert group["left_out"] == {"s2": "ended before epoch 3"} and "shortest run ends at epoch 2" in said


def test_a_final_test_is_in_no_smaller_budget_and_shows_how_long_its_run_trained():
    for seed, steps in enumerate([3, 5]):
        with Reporter(params={"seed": seed}) as reporter:
            for epoch in range(1, steps + 1):
                reporter.step({"loss": 1.0})
                reporter.step({"acc": 0.5}, epoch, "Valid")
            reporter.step({"acc": 0.9}, 0, "Test")
    assert list(answer("compare", "-m", "acc", "--at", "2")[0][0]["metrics"]) == ["Valid/acc"]
    assert answer("compare", "-m", "Test/acc")[0][0]["length"] == {"step": [3, 5]}


def test_time_on_the_axis_is_that_spent_training():
    for loss in (0.5, 0.25):
        time.sleep(0.5 if loss == 0.25 else 0)
        with Reporter(name="r", resume=True) as reporter:
            reporter.step({"loss": loss})
    stored = read_run("runs/r")
    _, last = stored.records()
    budget = last.time - stored.info["created"] - stored.time_spent().waiting
    (group,), _ = answer("compare", "--x", "time", "--at", str(budget - 1e-4))
    assert stored.time_spent().waiting > 0.4
    assert group["metrics"]["Train/loss"]["mean"] == 0.5
    assert "ended before" in answer("compare", "--x", "time", "--at", str(budget + 0.1))[1]


def test_one_seed_has_a_difference_and_no_interval(command, sweep):
    (first, base), said = answer("compare", "-m", "Valid/acc", "--baseline", "lr=0.1")
    assert first["metrics"]["Valid/acc"]["difference"] == pytest.approx(0.05) and "no interval" in said
    assert first["metrics"]["Valid/acc"]["interval"] is base["metrics"]["Valid/acc"]["interval"] is None
    assert re.search(r"\+0.0500 +needs 2 seeds(?s:.*)baseline", command("compare", "--baseline", "lr=0.1"))


def test_the_latex_table_compiles_whatever_the_names_hold(command):
    if not shutil.which("pdflatex") or not shutil.which("pdftotext"):
        missing("pdflatex or pdftotext")
    names = [
        "[1cm]",
        "*",
        r"\input{x}",
        "a&b%c#d",
        "$<x^^M~",
        "}{",
        "--`!`",
        "损失😀",
        "é ñ Ĳ ő αΩς\u0301",
        "x\n\ny",
        "y" * 9000,
    ]
    for n, name in enumerate(names):
        for seed in (1, 2):
            with Reporter(params={"[k_&]": name, "seed": seed}) as reporter:
                reporter.step({"acc@5_%": -n - seed / 10}, 1, "Valid")
    command("compare", "--baseline", "params.[k_&]=}{", "-o", "table.tex")
    assert command("compare", "--format", "latex").startswith("\\begin{tabular}{lrr}\n\\toprule")
    Path("paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs}\pdfpagewidth=300cm\begin{document}\input{table}\end{document}"
    )
    result = run(["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"], errors="replace")
    assert result.returncode == 0, result.stdout
    text = run(["pdftotext", "-layout", "paper.pdf", "-"]).stdout
    assert all(shown in text for shown in ("[1cm]", "\\input{x}", "a&b%c#d", "(U+635F)", "1.1500 ± 0.0707"))


def test_intervals_budgets_and_terminal_curves_need_no_extra():
    for n in range(4):
        train(f"r{n}", [0.1, n * n / 10, 0.2], lr=n // 2, seed=n % 2)
    plain = reporting_without("numpy", "scipy", "pandas")
    result = run([*plain, "compare", "-m", "acc", "--baseline", "lr=0", "--at", "2", "--last", "2"])
    assert "+0.3000" in result.stdout and ", +" in result.stdout, result.stdout + result.stderr
    assert "acc by seconds of training" in run([*plain, "show", "r1", "--x", "time"]).stdout
