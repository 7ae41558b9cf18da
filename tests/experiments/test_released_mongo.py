"""A MongoDB database as the first release wrote it. Its room in a document was made small, so that `lm` has parts."""

import math

import pytest

from reporting.experiments.store import ExperimentFilter
from support import ROOT


@pytest.fixture
def released(mongo, database):
    from bson import json_util

    for path in (ROOT / "tests/fixtures/mongo-layout-1").iterdir():
        database[path.stem].insert_many(map(json_util.loads, path.read_text().splitlines()))
    return mongo


def events(store, experiment):
    return [(e.phase, e.tick_type, e.tick, e.metrics) for e in store.events(experiment.task, experiment.eid)]


def test_layout_1_opens_whole(released):
    store = released.store
    assert store.tasks() == ["classify", "lm"]
    first, second = store.find("classify", ExperimentFilter())
    whole = store.get("classify", first.eid)
    assert (whole.label, whole.username, whole.hostname, whole.status) == ("baseline", "user1", "host1", "finished")
    assert (whole.config, whole.notes) == ({"dataset": "trec", "lr": 0.01, "a.b": {"$c": 2**70}}, {"parameters": 1234})
    assert (whole.goals, whole.checkpoint, whole.seq) == ({"gap": "min"}, f"/models/{whole.sha1}/1.zip", 7)
    assert repr(events(store, first)) == repr(
        [
            ("Train", "EPOCH", 1, {"loss": 0.5, "tokens": 2**70}),
            ("Valid", "EPOCH", 1, {"acc": 0.75}),
            ("Train", "EPOCH", 2, {"loss": math.nan}),
            ("Valid", "EPOCH", 2, {"acc": 0.875, "gap": math.inf}),
            ("Probe", "EPOCH", 2, {"f1": 0.25}),
            ("Test", "EPOCH", 0, {"acc": 0.8, "best.class": "é", "per_class": [0.5, 1]}),
        ]
    )
    assert (second.status, events(store, second)) == ("interrupted", [("Train", "STEP", 2, {"loss": 0.5})])
    assert store.get("classify", second.eid).progress["trails"] == {"Train": [1, 2]}

    (long,) = store.find("lm", ExperimentFilter())
    valid = [("Valid", "EPOCH", n, {"ppl": 100.0 - n}) for n in range(1, 9)]
    assert events(store, long) == [*valid, ("Test", "EPOCH", 0, {"ppl": 90.5})]


def test_layout_1_answers_queries_and_takes_new_experiments(released):
    assert released.json("results", "classify", "trec")[0]["metrics"]["acc"] == {"avg": 0.8, "std": None}
    released.reporter(task="classify").done()
    assert len(released.store.find("classify", ExperimentFilter())) == 3
