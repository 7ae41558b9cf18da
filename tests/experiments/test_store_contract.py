"""What every store does."""

import math
from dataclasses import replace

import pytest

from reporting.experiments.model import Event
from reporting.experiments.store import ExperimentFilter, WriteConflict

ODD = {
    "a.b": 1.0, "a\N{FULLWIDTH FULL STOP}b": 2.0, "$set": 3.0, "": 4.0, "nul\0": 5.0, "tick": 6, "phase": 7, "_id": 8,
    "损失 '\"; --": -0.0, "nan": math.nan, "inf": -math.inf, "big": 2**63, "bigger": -(10**400), "flag": True,
    "text": "$acc", "none": None, "list": [1, math.nan, "x"], "tiny": 5e-324,
}  # fmt: skip


def change(experiment, expected, events, seq=None):
    """The arguments of `apply`."""
    fields = {"status": "running", "heartbeat": 12.5, "progress": {"p": [1]}, "notes": {"n.1": "$x"}}
    return replace(experiment, **fields, events=events, seq=events[-1].seq if seq is None else seq), expected


def test_an_empty_store_has_nothing(place):
    assert place.store.tasks() == []
    assert place.store.find("t", ExperimentFilter(), "Test") == []
    assert place.store.get("t", "0" * 24) is None
    assert place.store.events("t", "0" * 24) == []


def test_an_experiment_comes_back_as_it_went_in(place):
    fields = {"config": {"a.b": {"$c": 2**70}, "z": [1.5]}, "notes": {"n": 2**64}, "goals": {"a.b": "min"}}
    put = place.add({"acc": 0.5}, label="$label\0'", checkpoint="/m.zip", git_commit="abc", heartbeat=1.5, **fields)
    assert replace(place.store.get("t", put.eid), events=place.store.events("t", put.eid)) == put


@pytest.mark.parametrize("phase", ["Test", "my.$phase\0é"])
@pytest.mark.parametrize("whole", [True, False])
def test_odd_names_and_values_survive_exactly(place, phase, whole):
    rows = [{"x": 1}, ODD, {"y": 2.0}, {}]
    experiment = place.add(*rows[: None if whole else 0], phase=phase)
    for n, row in enumerate([] if whole else rows):
        place.store.apply(*change(experiment, n, [Event(n + 1, phase, "EPOCH", n + 1, row)]))
    assert repr([event.metrics for event in place.store.events("t", experiment.eid)]) == repr(rows)
    assert repr([event.metrics for event in place.store.find("t", ExperimentFilter(), phase)[0].events]) == repr(rows)


def test_an_integer_too_long_for_decimal_survives(place):
    experiment = place.add({"n": 10**5000})
    assert place.store.events("t", experiment.eid)[0].metrics == {"n": 10**5000}


def test_find_matches_as_asked_and_gives_the_oldest_first(place):
    first = place.add({"x": 1}, eid="ff" + "0" * 22, dataset="a.c", sha1="ab" * 20)
    second = place.add({"x": 2}, eid="00" + "f" * 22, dataset="abc%", label="other")
    place.add({"x": 3}, task="u")

    def found(**where):
        return [each.eid for each in place.store.find("t", ExperimentFilter(**where))]

    assert place.store.tasks() == ["t", "u"]
    assert found() == found(dataset_prefix="a") == [first.eid, second.eid]
    assert found(eid="ff0") == found(sha1="abab") == found(dataset_prefix="a.") == found(dataset="a.c") == [first.eid]
    assert found(label="other") == [second.eid]
    assert found(dataset="a") == found(dataset_prefix="A") == found(dataset_prefix="%") == found(eid="zz") == []


def test_a_change_adds_events_that_displace_their_phases_step(place):
    experiment = place.add()
    steps = [Event(1, "Train", "STEP", 1, {"a": 1}), Event(2, "Other", "STEP", 1, {"b": 1})]
    place.store.apply(*change(experiment, 0, steps))
    epochs = [Event(5, "Train", "EPOCH", 1, {"c": 1}), Event(6, "Train", "EPOCH", 2, {"c": 2})]
    place.store.apply(*change(experiment, 2, epochs))
    assert place.store.events("t", experiment.eid) == [steps[1], *epochs]
    stored = place.store.get("t", experiment.eid)
    assert (stored.seq, stored.status, stored.heartbeat) == (6, "running", 12.5)
    assert (stored.progress, stored.notes) == ({"p": [1]}, {"n.1": "$x"})


def test_a_change_can_take_events_back(place):
    experiment = place.add({"x": 1}, {"x": 2}, {"x": 3})
    place.store.apply(*change(experiment, 3, [], seq=1))
    assert place.store.events("t", experiment.eid) == experiment.events[:1]


def test_a_repeated_change_is_refused_whole(place):
    experiment = place.add({"x": 1})
    once = change(experiment, 1, [Event(2, "Test", "EPOCH", 2, {"x": 2})])
    place.store.apply(*once)
    with pytest.raises(WriteConflict):
        place.store.apply(*once)
    assert [event.seq for event in place.store.events("t", experiment.eid)] == [1, 2]


def test_put_replaces_update_sets_and_delete_removes(place):
    other, old = place.add({"x": 0}), place.add({"x": 1}, {"x": 2})
    new = place.add({"x": 3}, eid=old.eid)
    place.store.update("t", new.eid, label="new", config={"k": 1})
    assert place.store.events("t", new.eid) == new.events
    assert (place.store.get("t", new.eid).label, place.store.get("t", new.eid).config) == ("new", {"k": 1})
    place.store.delete("t", new.eid)
    assert [each.eid for each in place.store.find("t", ExperimentFilter())] == [other.eid]
    with pytest.raises(WriteConflict):
        place.store.apply(*change(new, 1, [], seq=1))
    assert place.store.events("t", place.add().eid) == []
