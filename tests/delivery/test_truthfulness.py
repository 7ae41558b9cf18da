"""What delivery says is so, whatever the hooks, the cursors and the wall clock do."""

import json
import random
import shutil
import time
from pathlib import Path

import pytest

from reporting import Reporter, ReportingHook, read_run
from reporting.testing import RecordingHook
from support import eventually, json_lines, trackers
from support.watching import watch_reads


def fail(self, _):
    raise ValueError("a bug")


@pytest.mark.parametrize(
    ("method", "missed"), [("steps", "1 record"), ("note", "a note or rewind"), ("rewind", "a note or rewind")]
)
def test_flush_and_done_are_false_if_a_hook_raised_on_anything(method, missed, caplog):
    reporter = Reporter([type("Broken", (ReportingHook,), {method: fail})])
    reporter.note(size=1)
    reporter.step({}, 1)
    reporter.step({}, 2)
    reporter.flush()
    reporter.rewind(1)
    assert (reporter.flush(), reporter.done()) == (False, False)
    assert f"broken missed {missed} (ValueError: a bug)" in caplog.messages[-1]


def test_flush_counts_what_an_earlier_process_skipped_but_not_what_is_superseded():
    class Picky:
        def step(self, metrics, tick):
            assert tick != 2

    with Reporter([Picky], name="a") as reporter:
        reporter.step({}, 1)
        reporter.step({}, 2)
    reporter = Reporter([Picky], name="a", resume=True)
    assert not reporter.flush()
    reporter.rewind(1)
    assert reporter.flush() and reporter.done()


def test_under_strict_no_message_says_that_training_goes_on(caplog):
    errors = [ValueError(), ConnectionError()]

    def flaky(metrics, tick):
        raise errors.pop()

    with pytest.raises(ValueError), Reporter([flaky], strict=True) as reporter:
        reporter.step({})
    assert "is unreachable" in caplog.text and "raised ValueError" in caplog.text
    assert "goes on" not in caplog.text


def test_what_a_hook_does_to_run_info_stays_its_own():
    seen = []

    class Meddler(ReportingHook):
        def __init__(self, run):
            run.info["config"].clear()
            run.info["mine"] = object()

    class Witness(ReportingHook):
        def __init__(self, run):
            self.run = run

        def done(self):
            seen.append(self.run.info)

    with Reporter([Meddler, Witness], config={"dataset": "d"}, name="a") as reporter:
        pass
    assert seen == [reporter.run.info] == [read_run("runs/a").info]
    assert (seen[0]["status"], seen[0]["config"]) == ("finished", {"dataset": "d"})


def test_an_inline_hook_is_served_after_the_wall_clock_is_set_back(monkeypatch):
    class Paced(RecordingHook):
        inline, wake_every = True, 0.01

    with Reporter([hook := Paced()]) as reporter:
        now = time.time()
        monkeypatch.setattr(time, "time", lambda: now + 3600)
        reporter.step({})
        monkeypatch.undo()
        eventually(lambda: reporter.step({}) or len(hook.records) > 2)


WRONG = [{"seq": "2"}, {"seq": -1}, {"seq": 2.5}, {"seq": 2**63}, {"notes": None}, {"skipped": 3}, {"skipped": [[2]]}]


@pytest.mark.parametrize(
    "content",
    [None, "", '{"format": 1, "se', "\0" * 4096, "[]", *(json.dumps({"seq": 2, **wrong}) for wrong in WRONG)],
    ids=range(12),
)
def test_a_damaged_cursor_costs_repeats_and_never_records(content):
    with Reporter([RecordingHook()], name="a") as reporter:
        reporter.step({"loss": 1})
        reporter.step({"loss": 2})
    for path in Path("runs/a/cursors").glob("*.json"):
        path.unlink() if content is None else path.write_text(content)
    reporter = Reporter([hook := RecordingHook()], name="a", resume=True)
    reporter.step({"loss": 3})
    assert reporter.done()
    assert [record.seq for record in hook.records] == [1, 2, 3]
    assert [line["loss"] for line in json_lines("runs/a/reporting.log")] == [1, 2, 3]


def test_a_cursor_ahead_of_the_journal_hides_nothing_new():
    with Reporter([RecordingHook()], name="a") as reporter:
        reporter.step({"loss": 1})
    Path("runs/a/cursors/recordinghook.json").write_text('{"format": 1, "seq": 50, "notes": 7}')
    reporter = Reporter([hook := RecordingHook()], name="a", resume=True)
    reporter.note(size=1)
    reporter.step({"loss": 2})
    assert reporter.done()
    assert (hook.notes, [record.metrics for record in hook.records]) == ([{"size": 1}], [{"loss": 2}])
    assert [line["loss"] for line in json_lines("runs/a/reporting.log")] == [1, 2]


@pytest.mark.parametrize("waits", [False, True])
def test_rewinds_to_one_checkpoint_do_not_read_the_journal_over_and_over(waits, monkeypatch):
    lengths = watch_reads(monkeypatch)
    with Reporter() as reporter:
        reporter.step({"loss": 1}, 1)
        for _ in range(40):
            for tick in range(2, 1002):
                reporter.step({"loss": 9}, tick)
            assert not waits or reporter.flush()
            reporter.rewind(1)
        reporter.step({"loss": 2}, 2)
    assert [line["loss"] for line in json_lines(reporter.run.dir / "reporting.log")] == [1, 2]
    size = (reporter.run.dir / "journal.jsonl").stat().st_size
    assert sum(lengths) < 15 * size  # from the checkpoint each time, it would be over 20 times that


def test_built_in_hooks_read_a_backlog_of_under_a_megabyte_once_among_them(monkeypatch):
    with Reporter(name="a", options={"log": {"enabled": False}}) as reporter:
        for _ in range(700):
            reporter.step({"x" * 900: 1.0})  # a line of about a kilobyte
    lengths, bytes_read = watch_reads(monkeypatch), []
    for hooks in ([], ["csv"]):
        shutil.copytree("runs/a", f"runs/{len(hooks)}")
        lengths.clear()
        options = {hook: {"inline": True} for hook in ["log", *hooks]}  # so that one reads after the other
        assert Reporter(hooks, name=str(len(hooks)), resume=True, options=options).done()
        bytes_read.append(sum(lengths))
    assert len(json_lines("runs/1/reporting.log")) == len(trackers.csv_rows("runs/1/metrics.csv")) == 700
    assert bytes_read[1] - bytes_read[0] < 350_000


@pytest.mark.parametrize("seed", range(8))
def test_a_hook_that_drops_more_than_a_rewind_asks_for_ends_with_the_records_that_stand(seed):
    chance, held, tick = random.Random(seed), [], 0

    class Coarse:
        def steps(self, records):
            held.extend(record.seq for record in records)

        def last_seq(self):
            return held[-1] if held else 0

        def rewind(self, rewind):
            held[:] = [seq for seq in held if seq < rewind.first - rewind.first % 10]

    for _ in range(3):
        with Reporter([Coarse], name="a", resume=True) as reporter:
            for _ in range(15):
                for _ in range(chance.choice([0, 0, 5, 20, 1200 * (seed == 0)])):
                    reporter.step({"loss": 1.0}, tick := tick + 1)
                reporter.rewind(tick := max(0, tick - chance.choice([0, 1, 7, 1100 * (seed == 0)])))
                assert chance.random() < 0.5 or reporter.flush()
        standing = list(read_run("runs/a").records())
        assert held == [record.seq for record in standing]
        assert [line["tick"] for line in json_lines("runs/a/reporting.log")] == [record.tick for record in standing]
