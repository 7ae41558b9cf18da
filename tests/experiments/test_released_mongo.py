"""A MongoDB database as the first release wrote it. Its room in a document was made small, so that `lm` has parts."""

import json
import math

import pytest

from support import ROOT


@pytest.fixture
def released(mongo, database):
    from bson import json_util

    for path in (ROOT / "tests/fixtures/mongo-layout-1").iterdir():
        database[path.stem].insert_many(map(json_util.loads, path.read_text().splitlines()))
    return mongo


def test_layout_1_opens_whole(released, sqlite, xpctl):
    first, second, long = released.experiments()
    assert [(row["task"], row["num_exps"]) for row in released.json("lbsummary")] == [("classify", 2), ("lm", 1)]
    facts = {"label": "baseline", "username": "user1", "hostname": "host1", "status": "finished"}
    facts |= {"config": {"dataset": "trec", "lr": 0.01, "a.b": {"$c": 2**70}}, "notes": {"parameters": 1234}}
    facts |= {"checkpoint": f"/models/{first.sha1}/1.zip"}
    assert released.shown("classify", first.eid, *facts) == tuple(facts.values())
    xpctl("copy", released.name, sqlite.name)
    assert (sqlite.experiments()[0].goals, sqlite.experiments()[0].seq) == ({"gap": "min"}, 7)
    assert repr(sqlite.events_of(first.eid)) == repr(
        [
            ("Train", "EPOCH", 1, {"loss": 0.5, "tokens": 2**70}),
            ("Valid", "EPOCH", 1, {"acc": 0.75}),
            ("Train", "EPOCH", 2, {"loss": math.nan}),
            ("Valid", "EPOCH", 2, {"acc": 0.875, "gap": math.inf}),
            ("Probe", "EPOCH", 2, {"f1": 0.25}),
            ("Test", "EPOCH", 0, {"acc": 0.8, "best.class": "é", "per_class": [0.5, 1]}),
        ]
    )
    assert released.shown("classify", second.eid, "status") == ("interrupted",)
    assert sqlite.events_of(second.eid) == [("Train", "STEP", 2, {"loss": 0.5})]
    assert json.loads(sqlite.experiments()[1].progress)["trails"] == {"Train": [1, 2]}
    valid = [("Valid", "EPOCH", n, {"ppl": 100.0 - n}) for n in range(1, 9)]
    assert sqlite.events_of(long.eid) == [*valid, ("Test", "EPOCH", 0, {"ppl": 90.5})]


def test_layout_1_answers_queries_and_takes_new_experiments(released):
    assert released.json("results", "classify", "trec")[0]["metrics"]["acc"] == {"avg": 0.8, "std": None}
    released.reporter(task="classify").done()
    assert sum(row["num_exps"] for row in released.json("lbsummary", "--task", "classify")) == 3
