"""A number that leaves ranks out is marked in every view, and is the best in none."""

import json
import re
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

import support
from reporting import Record, Reporter, Summary, read_run, read_runs
from reporting.alerts import Detector, Rule
from support.commands import reporting_command, xpctl_command

PARTIAL = {"acc": 0.99, "loss": 0.01, "ranks_covered": 3}
EPOCHS = {
    "recovered": [{"acc": 0.5, "loss": 2.0}, PARTIAL, {"acc": 0.6, "loss": 1.0}],
    "cut-short": [{"acc": 0.4, "loss": 3.0}, PARTIAL],
    "whole": [{"acc": 0.7, "loss": 0.5}],
}


def train(name, hooks=()):
    config = {"task": "t", "dataset": "d", "lr": list(EPOCHS).index(name)}
    with Reporter(hooks, name=name, config=config, options={"xpctl": {"db": "x.db"}}) as reporter:
        for epoch, metrics in enumerate(EPOCHS[name], 1):
            reporter.step(metrics, epoch, "Valid")


@pytest.fixture
def sweep():
    for name in EPOCHS:
        train(name, ["xpctl"])


def answer(*words, command=reporting_command):
    result = CliRunner().invoke(command, words, env={"COLUMNS": "200"})
    assert result.exit_code == 0, result.output
    return result


def xpctl(*words):
    result = answer("--db", "x.db", *words, "--event_type", "valid", "--format", "json", command=xpctl_command)
    return json.loads(result.stdout), result.stderr


@given(st.lists(st.tuples(st.integers(0, 9), st.booleans()), min_size=1), st.integers(1, 5))
def test_the_summary_is_the_same_however_the_records_are_batched(values, batch):
    records = [
        Record({"acc": value}, n, "Valid", "EPOCH", 0.0, n, ranks_covered=2 if partial else None)
        for n, (value, partial) in enumerate(values, 1)
    ]
    summary = Summary()
    for start in range(0, len(records), batch):
        summary.add(records[start : start + batch])
    (acc,) = summary
    assert acc.best == max((value for value, partial in values if not partial), default=None)
    assert (acc.last, acc.ranks_covered) == (values[-1][0], 2 if values[-1][1] else None)
    assert (acc.count, acc.partial) == (len(values), sum(partial for _, partial in values))
    assert acc.previous == (values[-2][0] if len(values) > 1 and not values[-2][1] else None)


def test_the_console_marks_it_and_gives_it_no_star(capsys):
    train("cut-short", ["console"])
    said = capsys.readouterr()
    lines = [line for line in (said.out + said.err).splitlines() if re.search(r"acc +0\.99", line)]
    assert len(lines) >= 2  # the epoch's table, and the closing one
    assert all("0.99 (only 3 ranks)" in line and "★" not in line for line in lines)
    assert re.search(r"\(only 3 ranks\) +0\.4 +epoch 1", lines[-1])


def test_show_marks_the_last_value_and_the_curve(sweep):
    assert re.search(r"acc +0\.99 \(only 3 ranks\) +0\.4 +epoch 1", answer("show", "runs/cut-short").stdout)
    recovered = answer("show", "runs/recovered").stdout
    assert re.search(r"acc +0\.6 +0\.6 +epoch 3", recovered)
    assert "ranks are missing in 1 of 3 values" in recovered
    assert "0.99 (only 3 ranks)" in read_run("runs/cut-short")._repr_html_()


def test_runs_marks_it_and_sorts_it_last(sweep):
    _, *lines = answer("runs", "--sort", "Valid/acc").stdout.splitlines()
    assert [(line.split()[0], "(only 3 ranks)" in line) for line in lines] == [
        ("whole", False), ("recovered", False), ("cut-short", True)
    ]  # fmt: skip
    rows = json.loads(answer("runs", "--sort", "best.Valid/acc", "--format", "json").stdout)
    assert [(row["best.Valid/acc"], row.get("ranks_covered.Valid/acc")) for row in rows] == [
        (0.7, None), (0.6, None), (0.4, 3)
    ]  # fmt: skip


def test_compare_keeps_it_out_of_every_mean(sweep):
    def compared(*words):
        result = answer("compare", "-m", "Valid/acc", "--by", "lr", "--format", "json", *words)
        assert "leave ranks out" in result.stderr
        return json.loads(result.stdout)

    groups = compared()
    assert [group["runs"] for group in groups] == [["whole"], ["recovered"], []]
    assert groups[-1]["left_out"] == {"cut-short": "with ranks missing"}
    best = [[score["mean"] for score in group["metrics"].values()] for group in compared("--pick=best", "-m", "loss")]
    assert best == [[0.7, 0.5], [0.6, 1.0], [0.4, 3.0]]


def test_a_history_has_the_mark_beside_the_value(sweep):
    support.needs("pandas")
    frame = read_runs("runs/recovered").history("Valid/acc")
    assert (list(frame["acc"]), list(frame["ranks_covered"].fillna(0))) == ([0.5, 0.99, 0.6], [0, 3, 0])


def test_xpctl_lists_it_with_its_mark_and_ranks_without_it(sweep):
    rows, said = xpctl("results", "t", "d", "--metric", "acc", "--pick", "best")
    assert [row["metrics"]["acc"]["avg"] for row in rows] == [0.7, 0.6, 0.4]
    assert "Ranks are missing in 2 events" in said
    rows, _ = xpctl("results", "t", "d", "--metric", "acc", "--pick", "last")
    assert [(row["num_exps"], row["metrics"]["acc"]["avg"]) for row in rows] == [(1, 0.7), (1, 0.6), (0, None)]
    events, _ = xpctl("experiment", "t", read_run("runs/recovered").info["id"], "--metric", "acc", "--sort", "acc")
    assert [list(event["metrics"].values()) for event in events] == [[0.6, None], [0.5, None], [0.99, 3]]


def test_a_dashboard_has_it_in_a_curve_of_its_own():
    support.needs("tensorboard")
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    train("recovered", ["tensorboard"])
    board = EventAccumulator("runs/recovered").Reload()
    steps = {name: [point.step for point in board.Scalars(f"Valid/EPOCH/{name}")] for name in ("acc", "acc_some_ranks")}
    assert steps == {"acc": [1, 3], "acc_some_ranks": [2]}


def test_an_html_report_marks_it(sweep):
    support.needs("numpy", "PIL")
    answer("show", "runs/cut-short", "-o", "run.html")
    page = Path("run.html").read_text()
    assert "0.99 (only 3 ranks)" in page
    assert "Ranks are missing in 1 value of cut-short" in page
    answer("compare", "-m", "Valid/acc", "--by", "lr", "-o", "sweep.html")
    assert "1 with ranks missing" in Path("sweep.html").read_text()


def test_an_alert_marks_it():
    train("cut-short")
    messages = []
    run = read_run("runs/cut-short")
    Detector(run, [Rule("Valid/acc>0.9")], messages.append).take_records(list(run.records()))
    (message,) = messages
    assert "epoch 2 (only 3 ranks)" in message.text
    assert "epoch 2 (only 3 ranks): acc 0.99" in message.details
