"""A journal grows in proportion to what is reported, and says so when a run passes a limit."""

import json
import os
import shutil

import pytest

from reporting import Reporter, read_run
from support import ROOT, json_lines, trackers
from support.watching import watch_reads


def with_rewinds(name, count, hooks=()):
    with Reporter(hooks, name=name, timeout=200) as reporter:
        for tick in range(1, count + 1):
            reporter.step({"loss": tick / 4}, tick)
            reporter.note(**{f"note{tick}": tick})
            reporter.step({"loss": 9.0}, tick + 1)
            reporter.step({"acc": 0.0}, tick + 1, f"Phase{tick}")
            reporter.rewind(tick)
    return reporter.run


def test_ten_times_the_rewinds_cost_ten_times_the_bytes_written_and_read(monkeypatch):
    lengths = watch_reads(monkeypatch)
    run = with_rewinds("large", 500, ["csv"])
    assert sum(lengths) < 500 * 250_000
    assert os.path.getsize(run.dir / "journal.jsonl") < 11 * os.path.getsize(
        with_rewinds("small", 50).dir / "journal.jsonl"
    )
    expected = [(tick, tick / 4) for tick in range(1, 501)]
    assert [(record.tick, record.metrics["loss"]) for record in read_run(run.dir).records()] == expected
    assert trackers.log_losses(run) == trackers.csv_losses(run) == expected


def test_a_run_keeps_format_1_until_it_needs_a_partial_mark():
    assert [read_run(with_rewinds(str(count), count).dir).info["format"] for count in (16, 17)] == [1, 2]


def test_a_run_folder_of_format_2_opens_whole_and_goes_on():
    shutil.copytree(ROOT / "tests/fixtures/run-format-2", "runs/a")
    run = read_run("runs/a")
    assert (run.status, run.damage, run.notes) == ("finished", [], {"parameters": 12})
    assert [(record.tick, record.metrics) for record in run.records()] == [(n, {"loss": n / 4}) for n in range(1, 19)]
    with Reporter(name="a", resume=True) as reporter:
        reporter.step({"loss": 19 / 4})
        reporter.step({}, phase="Valid")
    assert trackers.log_losses(run) == [(n, n / 4) for n in range(1, 20)]
    assert (json_lines(run.dir / "reporting.log")[-1]["tick"], read_run("runs/a").info["format"]) == (1, 2)


def test_a_resume_does_not_repeat_a_large_state():
    for n in range(5):
        with Reporter(name="a", resume=True) as reporter:
            reporter.note(**({"text": "x" * 100_000} if n == 0 else {"n": n}))
    assert os.path.getsize("runs/a/journal.jsonl") < 120_000
    run = read_run("runs/a")
    assert (run.info["format"], len(run.notes["text"]), run.notes["n"]) == (1, 100_000, 4)


@pytest.mark.parametrize(
    ("what", "report"),
    [
        ("metrics", lambda reporter: reporter.step({f"m{n}": 1.0 for n in range(10_001)})),
        ("phases", lambda reporter: [reporter.step({}, 1, f"p{n}") for n in range(1005)]),
        ("names of notes", lambda reporter: reporter.note(**{f"n{n}": 1 for n in range(10_001)})),
    ],
)
def test_past_a_limit_there_is_one_warning(what, report, caplog):
    with Reporter() as reporter:
        report(reporter)
        assert reporter.flush()
    (message,) = caplog.messages
    assert f"0 {what}, such as" in message and "All are kept" in message


def test_of_a_record_or_note_that_is_too_large_the_rest_is_kept(caplog):
    values = {"loss": 0.5, "dump": "x " * (4 * 2**20)}
    with Reporter(name="a") as reporter:
        reporter.step(values)
        reporter.note(**values)
    run = read_run("runs/a")
    assert [record.metrics for record in run.records()] == [run.notes] == [{"loss": 0.5}]
    assert "'dump' is left out" in caplog.text


@pytest.mark.parametrize(
    ("ticks", "checkpoint", "warning"),
    [([100, 200], {"tick": 250}, None), ([100, 200], {"tick": 900}, "end at tick 200"), ([], {"tick": 0}, None),
     ([], {"tick": 50}, "has no records"), ([100], {"epoch": 1}, None), ([100], {"epoch": 3}, "end at epoch 1")],
)  # fmt: skip
def test_a_rewind_to_where_the_run_never_was_is_told(ticks, checkpoint, warning, caplog):
    with Reporter() as reporter:
        for n, tick in enumerate(ticks, 1):
            reporter.step({}, tick)
            reporter.step({}, n, "Train", "EPOCH")
        reporter.rewind(**checkpoint)
    assert [warning in message for message in caplog.messages] == [True] * bool(warning)


@pytest.mark.parametrize(("checkpoint", "first"), [(5, 6), (6, 7), (8, 9), (10, None)])
def test_a_rewind_supersedes_what_hooks_got_and_the_journal_lost(checkpoint, first):
    with Reporter(name="a") as reporter:
        for tick in range(1, 11):
            reporter.step({"loss": 1.0}, tick)
    journal = reporter.run.dir / "journal.jsonl"
    journal.write_bytes(b"".join(journal.read_bytes().splitlines(keepends=True)[:7]))
    assert Reporter(name="a", resume=True).done()
    with Reporter(name="a", resume=True) as reporter:
        reporter.rewind(checkpoint)
        reporter.step({"loss": 2.0}, checkpoint + 1)
        assert reporter.done()
    assert [line["first"] for line in map(json.loads, journal.open()) if "first" in line] == [first] * bool(first)
    logged = [tick for tick, _ in trackers.log_losses(reporter.run)]
    assert logged == sorted(set(logged)) and logged[-1] == checkpoint + 1
