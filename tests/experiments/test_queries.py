import csv
import io
import math
import sys
from pathlib import Path

import pytest

from support.terminal import Terminal


def test_the_best_comes_first_whichever_way_the_metric_runs(place):
    added = {
        "a": place.add({"loss": math.nan, "acc": math.nan, "gap": 2, "z": 2}, params={"n": 1}),
        "b": place.add({"loss": 2, "acc": 0.9, "gap": 3, "z": 3}, params={"n": 2}, goals={"gap": "min"}),
        "c": place.add({"loss": 1, "acc": 0.1, "gap": 1, "z": 1}, params={"n": 3}),
    }
    names = {each.sha1: name for name, each in added.items()}

    def order(*words):
        return "".join(names[row["sha1"]] for row in place.json("results", "t", "d", *words))

    assert order("--metric", "acc", "--sort", "loss") == "cba"
    assert order("--metric", "acc", "--metric", "loss") == "bca"
    assert order("--sort", "gap") == order("--sort", "z", "--goal", "min") == "cba"
    assert order("--sort", "z", "--goal", "max", "--n", "2") == "bc"
    assert "not ranked" in place.xpctl("results", "t", "d", "--sort", "z").stderr


def test_pick_takes_one_whole_event_of_each_run(sqlite):
    sqlite.add({"loss": 3, "x": 10}, {"loss": 1, "x": 20}, {"loss": 2, "x": 30}, {"other": 0}, phase="Valid")
    sqlite.add({"loss": math.nan, "x": 50}, {"loss": 5, "x": 40}, phase="Valid")

    def x(pick):
        return sqlite.json("results", "t", "d", "--event_type", "Dev", "--pick", pick)[0]["metrics"]["x"]

    assert (x("all")["avg"], x("last")["avg"], x("best")["avg"]) == (20, 35, 30)
    refused = sqlite.xpctl("results", "t", "d", "--event_type", "dev", "--pick", "best", "--sort", "x", status=1)
    assert "--goal min" in refused.stderr


def test_what_is_left_out_is_counted(place):
    sha1 = place.add({"acc": 1.0, "f1": 1.0}).sha1
    place.add({"acc": 0.5})
    place.add({"acc": 0.0}, status="failed")
    place.edit(place.add({"acc": 0.0}), status="running", hostname="elsewhere", heartbeat=1.0)
    place.add({"acc": 0.0}, phase="Valid")
    assert place.json("results", "t", "d")[0]["metrics"]["acc"] == {"avg": 0.75, "std": pytest.approx(0.125**0.5)}
    said = place.xpctl("results", "t", "d").stderr
    assert "2 unfinished runs (1 crashed, 1 failed)" in said
    assert "1 run with no Test event" in said
    assert "Some runs lack f1" in said
    assert place.json("results", "t", "d", "--unfinished")[0]["num_exps"] == 4
    assert [row["status"] for row in place.json("details", "t", sha1)][1:] == [
        "finished",
        "failed",
        "crashed",
        "finished",
    ]
    assert place.json("lbsummary") == [{"task": "t", "user": "u", "dataset": "d", "num_exps": 5, "unfinished": 2}]


def test_a_dataset_matches_exactly_before_it_matches_by_prefix(place):
    place.add({"acc": 1}, params={"dataset": "sst"})
    place.add({"acc": 2}, params={"dataset": "sst2"}, label="only")
    assert [row["dataset"] for row in place.json("results", "t", "sst")] == ["sst"]
    assert [row["dataset"] for row in place.json("results", "t", "ss")] == ["sst", "sst2"]
    assert "has the label" in place.xpctl("results", "t", "sst", "--label", "only", status=1).stderr


def test_odd_numbers_give_honest_figures(sqlite):
    sqlite.add(
        {"inf": math.inf, "huge": 10**400, "wide": 1e308, "small": 1e-5, "same": 0.1, "text": "x", "n": 10**5000}
    )
    sqlite.add({"inf": -math.inf, "huge": 1, "wide": -1e308, "small": 1e-5, "same": 0.1, "text": "y", "n": 1})
    functions = [word for name in ("avg", "std", "max") for word in ("--aggregate_fn", name)]
    metrics = sqlite.json("results", "t", "d", "--sort", "same", *functions)[0]["metrics"]
    assert metrics["inf"] == {"avg": "NaN", "std": "NaN", "max": "Infinity"}
    assert (metrics["huge"]["max"], metrics["n"]["max"]) == (10**400, hex(10**5000))
    assert (metrics["wide"]["std"], metrics["same"]["std"], metrics["text"]["avg"]) == (
        pytest.approx(2**0.5 * 1e308),
        0,
        None,
    )
    assert "1e-05" in sqlite.xpctl("results", "t", "d", "--sort", "same", *functions).stdout


def test_text_stays_text_in_every_format(sqlite):
    label = "=1+1|<b>\x1b[2J\n"
    sha1 = sqlite.add({"@损失": -1.5}, label=label).sha1
    words = ("details", "t", sha1, "--output_fields", "label")
    assert sqlite.xpctl(*words).stdout.splitlines()[1].split() == [r"=1+1|<b>\x1b[2J\n", "-1.500000"]
    rows = list(csv.reader(io.StringIO(sqlite.xpctl(*words, "--format", "csv").stdout)))
    assert rows == [["label", "'@损失"], [r"'=1+1|<b>\x1b[2J\n", "-1.5"]]
    assert sqlite.xpctl(*words, "--format", "markdown").stdout.splitlines()[1:] == [
        "| --- | ---: |",
        r"| =1+1\|\<b\>\\x1b\[2J\\n | -1.500000 |",
    ]
    assert sqlite.json(*words) == [{"label": label, "metrics": {"@损失": -1.5}}]


def test_a_table_too_wide_for_the_terminal_goes_on_below(sqlite):
    sqlite.add({"acc": 1, "f1": 3, "loss": 5})
    sha1 = sqlite.add({"acc": 2, "f1": 4, "loss": 6}).sha1
    words = ["--db", sqlite.name, "results", "t", "d", "--aggregate_fn", "min", "--aggregate_fn", "max"]
    with Terminal([str(Path(sys.executable).with_name("xpctl")), *words], columns=72) as terminal:
        assert terminal.finish() == 0
        assert terminal.lines[:4] == [
            "dataset  sha1      num_exps  acc min  acc max  f1 min  f1 max",
            f"d        {sha1[:8]}         2        1        2       3       4",
            "dataset  sha1      num_exps  loss min  loss max",
            f"d        {sha1[:8]}         2         5         6",
        ]


def test_short_ids_are_long_enough_to_use(place):
    eids = ["0" * 20 + "1234", "0" * 20 + "5678"]
    for n, eid in enumerate(eids):
        with place.reporter({"label": "l", "user": f"u{n}"}) as reporter:
            reporter.note(n=n)
            reporter.step({"acc": n}, 1, "Test")
        place.edit(place.stored(reporter), eid=eid, sha1="a" * 40)
    shown = [line.split()[1] for line in place.xpctl("details", "t", "AAAA").stdout.splitlines()[1:]]
    assert shown == [eid[:21] for eid in eids]
    assert place.json("experiment", "t", shown[1], "--output_fields", "notes")[0]["notes"] == {"n": 1}
    assert [row["eid"] for row in place.json("searchlabel", "t", "l", "--user", "u1")] == eids[1:]
    assert "is the start of 2 ids" in place.xpctl("delete", "t", "0000", status=1).stderr


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("results tsk d", "no task 'tsk'"),
        ("results t x", "no dataset 'x'. It has: d."),
        ("results t d --metric ac", "Did you mean 'acc'"),
        ("results t d --sort f1", "metric 'f1'"),
        ("results t d --event_type train", "no Train event"),
        ("results t d --output no/such.csv", "Cannot write"),
        ("details t bbbb", "no experiment with the sha1 bbbb"),
        ("details t SHA1 --user nobody", "They are by u"),
        ("experiment t zzzz", "no experiment with the id zzzz"),
        ("delete t a", "too short"),
        ("searchlabel t x", "with the label 'x'"),
        ("diff t SHA1 zzzz", "no config or experiment zzzz"),
        ("lbsummary --task x", "no task 'x'"),
    ],
)
def test_a_failed_query_says_why_and_exits_1(sqlite, command, message):
    sha1 = sqlite.add({"acc": 1}).sha1
    failed = sqlite.xpctl(*command.replace("SHA1", sha1).split(), status=1)
    assert (failed.stdout, message in failed.stderr) == ("", True), failed.stderr


def test_diff_tells_absent_from_null_and_types_apart(sqlite):
    a = sqlite.add({"acc": 0.5}, task="t", config={"a": None, "b": 1, "l": [{"x": 1}], "m": {"k": 1}, "same": math.nan})
    b = sqlite.add({"f1": 0.5}, task="t", config={"b": True, "l": [{"x": 2}], "m.k": 1, "same": math.nan})
    sides = sqlite.json("diff", "t", a.sha1, b.sha1)
    assert sides["a"]["config"] == {"a": None, "b": 1, "l[0].x": 1, "m.k": 1}
    assert sides["b"]["config"] == {"b": True, "l[0].x": 2, "['m.k']": 1}
    assert sides["b"]["metrics"] == {"f1": {"avg": 0.5, "std": None}}


def test_config2json_prints_and_writes(sqlite):
    sqlite.edit(stored := sqlite.add(), config='{"lr": 0.1, "password": "hunter22"}')  # the hook would mask it
    printed = sqlite.xpctl("config2json", "t", stored.sha1, "--indent", "1").stdout
    assert printed == '{\n "lr": 0.1,\n "password": "***"\n}\n'
    sqlite.xpctl("config2json", "t", stored.sha1, "c.yml")
    assert Path("c.yml").read_text() == "lr: 0.1\npassword: '***'\n"
