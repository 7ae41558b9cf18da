"""The numbers that the old tool printed for its four experiments, from its own database and from a copy in SQLite."""

import re
import shlex
from pathlib import Path

import pytest

from support import mead_file


@pytest.fixture(params=["mongo", "sqlite"])
def four(request, old_database, sqlite, xpctl):
    if request.param == "mongo":
        return old_database
    xpctl("copy", old_database.name, sqlite.name)
    return sqlite


def printed(*commands):
    for block in mead_file("xpctl-cli-output.txt").read_text().split("$ xpctl ")[1:]:
        command, *lines = block.rstrip().splitlines()
        if command.startswith(commands):
            yield shlex.split(command), [line.split() for line in lines]


def test_results(four):
    blocks = list(printed("results"))
    assert len(blocks) == 7
    for words, (header, aggregates, *rows) in blocks:
        if "--nconfig" in words:  # the old tool ignored it
            assert four.json(*words)[0]["metrics"]["acc"] == {"min": 0.852, "max": 0.852}
            words[words.index("--nconfig") + 1] = "2"
        if "dev" in words:  # it pooled the epochs, so its deviation is of other numbers
            words, aggregates = [*words, "--pick", "all"], ["avg"]
            rows = [row[:-1] for row in rows]
        for ours, (_, dataset, sha1, count, *numbers) in zip(four.json(*words), rows, strict=True):
            assert (ours["dataset"], ours["sha1"], ours["num_exps"]) == (dataset, sha1, int(count))
            assert ours["metrics"].keys() == set(header[3:])
            for figures in ours["metrics"].values():  # its deviation was the population's
                figures["std"] = (figures.get("std") or 0) * (1 - 1 / int(count)) ** 0.5
            figures = [ours["metrics"][metric][name] for metric in header[3:] for name in aggregates[:2]]
            assert figures == pytest.approx(list(map(float, numbers)), abs=1e-6)


def test_details_searchlabel_and_experiment(four):
    blocks = list(printed("details", "searchlabel", "experiment"))
    assert len(blocks) == 4
    for words, (header, *rows) in blocks:
        ours = [(row["username"], row[header[1]], round(row["metrics"]["acc"], 6)) for row in four.json(*words)]
        theirs = [(user, name, float(acc)) for _, user, name, acc in rows]
        assert ours == sorted(theirs, key=lambda row: -row[2])  # `experiment --sort` put the worst first


def test_lbsummary(four):
    expected = [["user1", "SST2", "1", "0"], ["user1", "trec", "2", "0"], ["user2", "trec", "1", "0"]]
    assert [line.split() for line in four.xpctl("lbsummary", "--task", "classify").stdout.splitlines()[1:]] == expected
    assert [row["task"] for row in four.json("lbsummary")] == ["classify"] * 3


def test_the_csv_file_is_the_same(four):
    four.xpctl("results", "classify", "trec", "--metric", "acc", "--output", "acc.csv")
    ours, theirs = (path.read_text().splitlines() for path in (Path("acc.csv"), mead_file("results-trec-acc.csv")))
    assert ours[:2] == theirs[:2]
    assert [line.split(",")[:-1] for line in ours] == [line.split(",")[:-1] for line in theirs]  # but for the std


def test_diff_shows_the_keys_beside_the_metrics(four):
    shown = four.xpctl("diff", "classify", "e77e", "6b2e2ee8", "--metric", "acc").stdout
    assert [re.split(r"\s{2,}", line) for line in shown.splitlines()] == [
        ["kind", "name", "e77eb3fa1d82", "6b2e2ee8bbdd", "change"],
        ["config", "train.eta", "0.01", "0.002"],
        ["runs", "num_exps", "2", "1"],
        ["test", "acc", "0.857000", "0.716000", "-0.141000"],
    ]
