import json
from contextlib import closing
from pathlib import Path

from click.testing import CliRunner

from reporting import Reporter, read_run
from reporting.cli.xpctl import main
from reporting.experiments import ExperimentWriter


def test_a_run_without_the_deciding_metric_has_no_best_event():
    for metric in ("acc", "error"):
        with Reporter(["xpctl"], config={"reports": metric}) as reporter:
            for value in (0.5, 0.25):
                reporter.step({metric: value}, phase="Valid")
    words = "results default default --event_type valid --pick best --sort acc --output out.json"
    result = CliRunner().invoke(main, words.split())
    assert "No 'acc' to pick the best by in 1 run" in result.stderr
    with open("out.json") as file:
        best, other = (json.dumps(row["metrics"]) for row in json.load(file))
    assert "0.5" in best and "0." not in other


def test_a_writer_stores_what_it_is_given_without_being_asked_where_it_stands(sqlite):
    with Reporter() as reporter:
        reporter.step({"acc": 0.9}, 1, "Test")
    with closing(ExperimentWriter(reporter.run, db=Path(sqlite.name))) as writer:
        writer.add(list(read_run(reporter.run.dir).records()))
        writer.finish("finished", True)
    assert sqlite.events(reporter) == [("Test", "EPOCH", 1, {"acc": 0.9})]


def test_xpctl_and_the_runs_summary_agree_on_the_best_value():
    with Reporter(["xpctl"]) as reporter:
        for value in (0.5, float("-inf"), 0.25, float("nan"), 0.75):
            reporter.step({"loss": value}, phase="Valid")
    result = CliRunner().invoke(main, "results default default --event_type valid --pick best --format json")
    best = json.loads(result.stdout)[0]["metrics"]["loss"]["avg"]
    assert best == read_run(reporter.run.dir).summary().named()["Valid/loss"].best == 0.25
