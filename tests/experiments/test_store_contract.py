"""What every database does."""

import math
from contextlib import closing

import pytest

from reporting import HookUnavailable, Reporter, read_run
from reporting.experiments import ExperimentWriter

ODD = {
    "a.b": 1.0, "a\N{FULLWIDTH FULL STOP}b": 2.0, "$set": 3.0, "": 4.0, "nul\0": 5.0, "tick": 6, "phase": 7, "_id": 8,
    "损失 '\"; --": -0.0, "nan": math.nan, "inf": -math.inf, "big": 2**63, "bigger": -(10**400), "flag": True,
    "text": "$acc", "none": None, "list": [1, math.nan, "x"], "tiny": 5e-324,
}  # fmt: skip


def test_an_empty_database_has_nothing(place):
    for words in ("lbsummary", "results t d", f"experiment t {'0' * 24}"):
        assert "There are no experiments" in place.xpctl(*words.split(), status=1).stderr


def test_odd_facts_come_back_as_they_went_in(place):
    config, notes = {"task": "t", "a.b": {"$c": 2**70}, "z": [1.5]}, {"n": 2**64, "n.1": "$x"}
    with place.reporter({"label": "$label\0'"}, config=config, goals={"a.b": "min"}) as reporter:
        reporter.note(**notes)
    assert place.shown("t", reporter.run.id, "label", "config", "notes") == ("$label\0'", config, notes)
    assert place.stored(reporter).goals == {"a.b": "min"}


@pytest.mark.parametrize("phase", ["Test", "my.$phase\0é"])
@pytest.mark.parametrize("whole", [True, False])
def test_odd_names_and_values_survive_exactly(place, xpctl, phase, whole):
    rows = [{"x": 1}, ODD, {"y": 2.0}, {}]
    with Reporter(["xpctl"], task="t", options={"xpctl": {"db": "x.db"} if whole else place.options}) as reporter:
        for tick, row in enumerate(rows, 1):
            reporter.step(row, tick, phase, "EPOCH")
            assert reporter.flush()
    if whole:
        xpctl("copy", "x.db", place.name)
    assert repr([metrics for *_, metrics in place.events(reporter)]) == repr(rows)
    spelled = {"nan": "NaN", "inf": "-Infinity", "list": [1, "NaN", "x"]}
    shown = [row["metrics"] for row in place.json("experiment", "t", reporter.run.id, "--event_type", phase)]
    absent = dict.fromkeys(["x", *ODD, "y"])
    assert repr(shown) == repr([absent | row | (spelled if row is ODD else {}) for row in rows])


def test_an_integer_too_long_for_decimal_survives(place):
    assert place.events_of(place.add({"n": 10**5000}).eid) == [("Test", "EPOCH", 1, {"n": 10**5000})]


def test_queries_match_as_asked_and_give_the_oldest_first(place):
    first, second = "ff" + "0" * 22, "00" + "f" * 22
    place.edit(one := place.add({"x": 1}, params={"dataset": "a.c"}), eid=first)
    place.edit(place.add({"x": 2}, params={"dataset": "abc%"}), eid=second)
    other = place.add({"x": 3}, params={"dataset": "z"}, label="other")
    place.add({"x": 4}, task="u")

    def found(command, key, field="eid"):
        return [row[field] for row in place.json(command, "t", key, *["--output_fields=eid"] * (field == "eid"))]

    assert [row["task"] for row in place.json("lbsummary")] == ["t", "t", "t", "u"]
    assert (found("searchlabel", "l"), found("searchlabel", "other")) == ([first, second], [other.eid])
    assert found("experiment", "ff00") == found("details", one.sha1[:8]) == [first]
    assert found("results", "a", "dataset") == ["a.c", "abc%"]
    assert found("results", "a.", "dataset") == found("results", "a.c", "dataset") == ["a.c"]
    for words in ("results t A", "results t %", "experiment t zzzz"):
        assert "has no" in place.xpctl(*words.split(), status=1).stderr


def test_a_change_that_another_writer_has_made_is_refused_whole(place):
    with Reporter(task="t") as reporter:
        reporter.step({"x": 1}, 1, "Test")
    records = list(read_run(reporter.run.dir).records())
    first, second = (ExperimentWriter(reporter.run, **place.options) for _ in range(2))
    with closing(first), closing(second):
        first.add(records)
        second.add(records)
        first.write()
        with pytest.raises(HookUnavailable, match="changed in the database"):
            second.write()
    assert place.events(reporter) == [("Test", "EPOCH", 1, {"x": 1})]
