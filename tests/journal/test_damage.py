"""One damaged line costs that line, and no bytes make the reader raise."""

import json
import random
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reporting import Reporter, read_run

JOURNAL = Path("runs/a/journal.jsonl")


def lines_of_a_run(count=40, **more):
    with Reporter(name="a") as reporter:
        for tick in range(1, count + 1):
            reporter.step({"loss": tick / 4, **more}, tick)
    return (reporter.run.dir / JOURNAL.name).read_bytes().splitlines(keepends=True)


def with_field(line, field, value):
    return json.dumps({**json.loads(line), field: value}, separators=(",", ":")).encode() + b"\n"


def ticks():
    return [record.tick for record in read_run("runs/a").records()]


@pytest.mark.parametrize("length", [0, 60_000, 115_000], ids=["all lines in one read", "a few", "one"])
def test_a_wrong_value_anywhere_costs_its_line_and_is_told(length):
    lines = lines_of_a_run(4, text="x" * length)
    wrong = [("seq", 900), ("seq", 0), ("seq", -3), ("seq", "1"), ("seq", 2.5), ("seq", None), ("tick", "7"),
             ("tick", None), ("phase", 3), ("tick_type", []), ("time", "now"), ("time", 1e300), ("metrics", [1]),
             ("metrics", {"loss": {"a": 1}}), ("updates", "x"), ("kind", 7), ("kind", "stap")]  # fmt: skip
    for n in range(1, 5):
        for field, value in [*wrong, ("seq", n + 1), ("seq", n - 1)]:
            JOURNAL.write_bytes(b"".join([*lines[:n], with_field(lines[n], field, value), *lines[n + 1 :]]))
            run = read_run("runs/a")
            assert [record.tick for record in run.records()] == [t for t in range(1, 5) if t != n], (n, field, value)
            assert "journal.jsonl has damaged lines." in run.damage


def test_a_damaged_line_end_and_a_hole_cost_no_whole_line():
    lines = lines_of_a_run()
    lines[5] = lines[5][:-1] + b"x"
    lines[20] = lines[20][:30] + bytes(len(lines[20]) - 30)
    JOURNAL.write_bytes(b"".join(lines))
    assert ticks() == [tick for tick in range(1, 41) if tick != 20]


def test_a_line_that_is_gone_is_told(caplog):
    lines = lines_of_a_run()
    JOURNAL.write_bytes(b"".join(lines[:7] + lines[8:]))
    assert len(ticks()) == 39 and "lacks some" in caplog.text
    assert read_run("runs/a").attempts()[0].ticks == (1, 40) and caplog.text.count("lacks some") == 1


def test_a_wrong_seq_misleads_no_seek():
    lines = lines_of_a_run(300)
    for n in range(1, 300):
        JOURNAL.write_bytes(b"".join([*lines[:n], with_field(lines[n], "seq", 1), *lines[n + 1 :]]))
        found = [record.seq for record in read_run("runs/a").records(first=20, last=21)]
        assert found == [seq for seq in (20, 21) if seq != n]


@pytest.mark.parametrize(("right", "wrong"), [(b"[[9,10]]", b"[[1,10]]"), (b'"mark","seq":10', b'"mark","seq":90')])
def test_a_wrong_digit_in_a_mark_hides_no_record(right, wrong):
    lines_of_a_run(10)
    for checkpoint in (8, 8):
        with Reporter(name="a", resume=True) as reporter:
            reporter.rewind(checkpoint)
    before, _, after = JOURNAL.read_bytes().rpartition(right)
    JOURNAL.write_bytes(before + wrong + after)
    with Reporter(name="a", resume=True) as reporter:
        reporter.step({})
    assert [(record.seq, record.tick) for record in read_run("runs/a").records()][-2:] == [(8, 8), (11, 9)]


VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-3, 12)
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["float", "int", "a"]), inner, max_size=2)
    ),
    max_leaves=5,
)
EDITS = st.lists(st.tuples(st.integers(0, 10**6), st.binary(max_size=12) | st.tuples(VALUES)), max_size=6)


@pytest.fixture(scope="module")
def every_kind_of_line():
    with tempfile.TemporaryDirectory() as folder, Reporter(name="a", base_dir=folder, rank=0) as reporter:
        for tick in range(1, 20):
            reporter.step({"loss": [float("nan"), 2**70]}, tick)
            reporter.note(n=tick)
            reporter.step({"loss": 9.0}, tick + 1)
            reporter.rewind(tick)
        return (reporter.run.dir / JOURNAL.name).read_bytes().splitlines(keepends=True)


@given(EDITS)
def test_fuzzing_the_reader(every_kind_of_line, edits):
    lines = list(every_kind_of_line)
    for seed, edit in edits:
        chance = random.Random(seed)
        n = chance.randrange(len(lines))
        if isinstance(edit, bytes):
            at = chance.randrange(len(lines[n]))
            lines[n] = lines[n][:at] + edit + lines[n][at + chance.randrange(8) :] or b"\n"
        else:  # a line of the release, which has no checksum to give it away
            line = json.loads(every_kind_of_line[n])
            line.pop("check", None)
            holder = line.get("state", line.get("changes", line)) if chance.random() < 0.5 else line
            holder[chance.choice(sorted(holder))] = edit[0]
            lines[n] = json.dumps(line, separators=(",", ":")).encode() + b"\n"
    Path("journal.jsonl").write_bytes(b"".join(lines))
    run = read_run(".")
    list(run.records(first=19))
    records = list(run.records(superseded=True))
    assert len(records) >= 38 - 2 * len(edits)
    for record in records:
        assert record.tick + record.seq + record.time == record.tick + record.seq + record.time
        assert isinstance(record.phase + record.tick_type, str) and isinstance(record.numbers(), dict)
