"""Any sequence of steps, rewinds, cuts at any byte and resumes reads back as a simple model says."""

import itertools
import json
import os
import shutil
import tempfile
from pathlib import Path

from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from reporting import Reporter, read_run
from support import json_lines, trackers

TRAIN, SCORE = ("Train", "STEP"), ("Valid", "STEP")
ACTIONS = st.one_of(
    st.tuples(
        st.just("steps"), st.sampled_from([TRAIN, TRAIN, ("Valid", "EPOCH")]), st.integers(0, 9), st.integers(1, 30)
    ),
    st.tuples(st.sampled_from(["score", "rewind"]), st.integers(0, 60)),
    st.tuples(st.sampled_from(["flush", "note", "resume", "lose cursors", "pass a mark"])),
)
UNASKED = st.tuples(st.just("resume from"), st.integers(0, 60))
CUT = st.tuples(st.just("cut"), st.floats(0, 1))


class Model:
    """The records that stand, as a list; and that list as it was at each size of the journal."""

    def __init__(self):
        self.records = []
        self.history = [(0, [])]

    def last(self, stream):
        return next((tick for *of, tick, _ in reversed(self.records) if tuple(of) == stream), 0)

    def rewind(self, tick):
        past = (n for n, record in enumerate(self.records) if record[:2] == TRAIN and record[2] > tick)
        cut = next(past, len(self.records))
        late = [record for record in self.records[cut:] if record[:2] == SCORE and record[2] <= tick]
        self.records = self.records[:cut] + late

    def cut(self, size):
        self.history = [entry for entry in self.history if entry[0] <= size]
        self.records = self.history[-1][1]


class Mirror:
    """A hook that keeps what stands, by seq."""

    def __init__(self):
        self.by_seq = {}

    def steps(self, records):
        self.by_seq.update((r.seq, (r.phase, r.tick_type, r.tick, r.metrics["v"])) for r in records)

    def rewind(self, rewind):
        self.by_seq = {seq: record for seq, record in self.by_seq.items() if not rewind.first <= seq <= rewind.last}


def play(actions, folder, inline=False):
    model, mirror, values = Model(), Mirror(), itertools.count()
    journal = f"{folder}/runs/a/journal.jsonl"

    def start():
        options = {hook: {"inline": inline} for hook in ("log", "csv")}
        return Reporter([mirror, "csv"], options=options, base_dir=folder, name="a", resume=True, strict=True)

    def remember(size_before):
        with open(journal, "rb") as file:  # a copy of run.json may come before the entry's own line, and a mark after
            file.seek(size_before)
            if file.readline().startswith(b'{"kind":"params"'):
                file.readline()
            model.history.append((file.tell(), model.records))

    def step(stream, tick):
        size, value = os.path.getsize(journal), next(values)
        reporter.step({"v": value}, tick, *stream)
        model.records = [*model.records, (*stream, model.last(stream) + 1 if tick is None else tick, value)]
        remember(size)

    reporter = start()
    for kind, *details in actions:
        if kind == "steps":
            stream, jump, count = details
            for n in range(count):
                step(stream, model.last(stream) + jump if jump and not n and stream == TRAIN else None)
        elif kind == "score":
            if (tick := min(*details, model.last(TRAIN))) and all(it[:3] != (*SCORE, tick) for it in model.records):
                step(SCORE, tick)
        elif kind == "rewind":
            if model.last(TRAIN):
                size = os.path.getsize(journal)
                reporter.rewind(*details)
                model.rewind(*details)
                remember(size)
        elif kind == "flush":
            assert reporter.flush()
        elif kind == "note":
            reporter.note(v=next(values))
        elif kind == "pass a mark":  # one is written after each megabyte
            since = Path(journal).read_bytes().rpartition(b'"state":{')[2]
            reporter.note(text="x" * (2**20 - len(since) - 1000))
            reporter.note(text="")
            for _ in range(12):
                step(TRAIN, None)
        else:
            assert reporter.done("interrupted")
            if kind == "cut":
                os.truncate(journal, size := place_in(journal, *details))
                model.cut(size)
            elif kind == "lose cursors":
                shutil.rmtree(f"{folder}/runs/a/cursors")
            reporter = start()
            assert stored(reporter) == model.records
            if kind == "resume from" and details[0] + 1 < model.last(TRAIN):
                model.rewind(*details)
                step(TRAIN, details[0] + 1)
    assert reporter.done()
    assert stored(reporter) == model.records
    assert json_lines(journal)
    return reporter.run, model.records, mirror


def stored(reporter):
    return [(r.phase, r.tick_type, r.tick, r.metrics["v"]) for r in read_run(reporter.run.dir).records()]


def place_in(journal, share):
    """An offset at this `share` of the lines, so that a long line gets no more cuts than a short one."""
    lengths = [*map(len, Path(journal).read_bytes().splitlines(keepends=True)), 0]
    whole, part = divmod(share * (len(lengths) - 1), 1)
    return sum(lengths[: int(whole)]) + int(part * lengths[int(whole)])


@settings(max_examples=60, phases=[Phase.generate])
@given(st.lists(ACTIONS | CUT, max_size=25))
def test_the_journal(actions):
    with tempfile.TemporaryDirectory() as folder:
        run, _, _ = play(actions, folder)
        seqs = [json.loads(line)["seq"] for line in (run.dir / "journal.jsonl").read_bytes().splitlines()]
        assert seqs == sorted(seqs)
        with Reporter(base_dir=folder, name="a", resume=True) as reporter:
            reporter.step({"v": -1})
        assert json_lines(run.dir / "reporting.log")[-1]["v"] == -1  # although a hook may be ahead of a cut journal


@settings(max_examples=50, phases=[Phase.generate])
@given(st.lists(ACTIONS | UNASKED, max_size=25), st.booleans())
def test_the_hooks(actions, inline):
    """An `inline` hook writes each record alone, so the index of its file fills up."""
    with tempfile.TemporaryDirectory() as folder:
        run, records, mirror = play([("steps", TRAIN, 0, 64 * inline), *actions], folder, inline)
        lines = json_lines(run.dir / "reporting.log")
        assert [(line["phase"], line["tick_type"], line["tick"], line["v"]) for line in lines] == records
        assert [int(row["v"]) for row in trackers.csv_rows(run.dir / "metrics.csv")] == [v for *_, v in records]
        assert list(mirror.by_seq.values()) == records


@settings(max_examples=40, phases=[Phase.generate])
@given(st.lists(ACTIONS | CUT, max_size=25), st.integers(0, 59))
def test_a_journal_of_partial_marks(actions, checkpoint):
    with tempfile.TemporaryDirectory() as folder:
        with Reporter(base_dir=folder, name="a") as reporter:
            reporter.note(large="x" * 9000)  # which makes the state large
        play([("steps", TRAIN, 0, 60), ("rewind", checkpoint), *actions], folder)
