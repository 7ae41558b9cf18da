import json
import os
import shutil
from pathlib import Path

import pytest

from reporting import Reporter, ReportingError, read_run
from reporting.testing import RecordingHook
from support import ROOT, json_lines, trackers
from support.watching import watch_reads


def live(folder="runs/a", **arguments):
    return [(record.phase[:2], record.tick_type[0], record.tick) for record in read_run(folder).records(**arguments)]


def resumed(hooks=(), **arguments):
    return Reporter(hooks, name="a", resume=True, **arguments)


def test_each_hook_goes_on_from_where_it_says():
    class Collector(RecordingHook):
        resume_from = "start"

    for ticks in ([1, 2], [3]):
        hooks, new = [RecordingHook(), Collector()], []
        with resumed([*hooks, lambda metrics, tick, new=new: new.append(tick)]) as reporter:
            assert reporter.run.resumed == (ticks == [3])
            for _ in ticks:
                reporter.step({})
    assert [[record.tick for record in hook.records] for hook in hooks] == [[3], [1, 2, 3]]
    assert new == [3]


def test_a_resume_keeps_the_id_mends_a_torn_line_and_warns_of_a_changed_config(caplog):
    with resumed(config={"train": {"eta": 1}}) as first:
        first.step({})
    with open("runs/a/journal.jsonl", "ab") as journal:
        journal.write(b'{"kind":"step","seq":2,"ti')
    assert live() == [("Tr", "S", 1)]
    with resumed(config={"train": {"eta": 2}}) as second:
        second.step({})
    assert (second.run.id, live()) == (first.run.id, [("Tr", "S", 1), ("Tr", "S", 2)])
    assert json_lines("runs/a/journal.jsonl")
    (message,) = caplog.messages
    assert "config has changed" in message and "train.eta" in message


def test_a_failed_resume_leaves_the_run_as_it_was():
    class Broken(RecordingHook):
        def init(self):
            raise ValueError

    resumed().done("interrupted")
    with pytest.raises(ReportingError):
        resumed([Broken()])
    assert read_run("runs/a").status == "interrupted"
    assert resumed().done()


def three_epochs(reporter):
    for n in (1, 2, 3):
        for tick in (10 * n - 5, 10 * n):
            reporter.step({}, tick)
        reporter.step({}, n, "Train", "EPOCH")
        reporter.step({}, n, "Valid")
    reporter.step({}, 0, "Test")


@pytest.mark.parametrize(
    ("checkpoint", "kept"),
    [({"tick": 0}, 0), ({"tick": 10}, 4), ({"tick": 17}, 5), ({"tick": 30}, 13), ({"epoch": 0}, 0), ({"epoch": 2}, 8),
     ({"epoch": 3}, 13), ({"epoch": 9}, 13), ({"tick": 15, "epoch": 1}, 5)],
)  # fmt: skip
def test_what_a_rewind_supersedes_stays_recoverable(checkpoint, kept):
    with resumed() as reporter:
        three_epochs(reporter)
        reporter.done("interrupted")
    everything = live()
    with resumed([hook := RecordingHook()]) as reporter:
        reporter.rewind(**checkpoint)
    assert (live(), live(superseded=True)) == (everything[:kept], everything)
    assert len(json_lines("runs/a/reporting.log")) == kept
    assert [(rewind.first, rewind.last) for rewind in hook.rewinds] == [(kept + 1, 13)] * (kept < 13)


def test_a_smaller_tick_alone_is_no_rewind():
    with resumed() as reporter:
        for tick in (5, 2, None):
            reporter.step({}, tick)
    assert [tick for *_, tick in live()] == [5, 2, 3]


def test_an_evaluation_between_two_reports_is_superseded_by_the_count_of_updates():
    with resumed() as reporter:
        with reporter.meter(every=10) as meter:
            for _ in range(13):
                meter.update({"loss": 1.0})
            reporter.step({"acc": 1.0}, phase="Valid")
        reporter.rewind(12)
        with reporter.meter() as meter:
            meter.update({"loss": 1.0})
    assert live() == [("Tr", "S", 10), ("Tr", "S", 13)]


def test_resume_and_rewind_read_only_the_journals_end(monkeypatch):
    with resumed(["csv"]) as reporter:
        for tick in range(1, 6001):
            reporter.step({"loss": 0.5}, tick)
            reporter.alert("x" * 8000)  # for a journal of 50 MB
    lengths = watch_reads(monkeypatch)
    with resumed(options={"log": {"enabled": False}}) as reporter:
        reporter.rewind(5900)
        reporter.step({"loss": 0.25})
        assert sum(lengths) < os.path.getsize("runs/a/journal.jsonl") / 4
    assert resumed(["csv"]).done()
    assert (
        trackers.log_losses(reporter.run)[-2:] == trackers.csv_losses(reporter.run)[-2:] == [(5900, 0.5), (5901, 0.25)]
    )
    assert len(trackers.log_losses(reporter.run)) == 5901


@pytest.mark.parametrize("cursor_saved", [True, False])
def test_a_hook_that_is_ahead_of_the_journal_after_a_power_loss_still_gets_what_is_new(cursor_saved):
    with resumed() as reporter:
        for tick in (1, 2, 3):
            reporter.step({"loss": 1.0}, tick)
    journal = Path("runs/a/journal.jsonl")
    journal.write_bytes(b"".join(journal.read_bytes().splitlines(keepends=True)[:-1]))
    if not cursor_saved:
        Path("runs/a/cursors/log.json").unlink()
    with resumed() as reporter:
        reporter.step({"loss": 2.0}, 4)
    assert [tick for tick, _ in trackers.log_losses(reporter.run)] == ([1, 2, 3, 4] if cursor_saved else [1, 2, 4])


def test_a_damaged_line_or_one_of_a_later_kind_costs_no_other(caplog):
    with resumed() as reporter:
        three_epochs(reporter)
    journal = Path("runs/a/journal.jsonl")
    lines = journal.read_bytes().splitlines(keepends=True)
    lines[1:3] = [b"\0" * 40 + lines[1], b'{"kind":"image","seq":1}\n', lines[2][:30] + b"\n"]
    journal.write_bytes(b"".join(lines))
    assert [record.seq for record in read_run("runs/a").records()] == [1, *range(3, 14)]
    assert "damaged lines" in caplog.text


def test_a_later_format_is_refused_untouched():
    resumed().done()
    info = Path("runs/a/run.json")
    info.write_text(later := json.dumps({**json.loads(info.read_text()), "format": 99}))
    for attempt in (lambda: read_run("runs/a"), resumed):
        with pytest.raises(ReportingError, match="Upgrade reporting-hooks"):
            attempt()
    assert info.read_text() == later


def test_a_run_folder_of_format_1_opens_whole_and_goes_on():
    shutil.copytree(ROOT / "tests/fixtures/run-format-1", "runs/a")
    run = read_run("runs/a")
    assert (run.status, run.info["config"], run.notes) == ("interrupted", {"eta": 0.1}, {"parameters": 12})
    assert repr([(record.seq, record.phase, record.tick, record.metrics) for record in run.records()]) == repr(
        [
            (1, "Train", 1, {"loss": 0.25}),
            (2, "Train", 2, {"loss": 0.5}),
            (4, "Train", 3, {"loss": 0.75}),
            (5, "Valid", 1, {"nan": float("nan"), "big": 2**70, "list": [1, float("-inf")], "text": "é", "none": None}),
        ]
    )
    assert len(live(superseded=True)) == 5
    with resumed([hook := RecordingHook(), "csv"]) as reporter:
        reporter.step({"loss": 1.0})
    assert [record.seq for record in hook.records] == [6]
    assert trackers.log_losses(run) == trackers.csv_losses(run) == [(tick, tick / 4) for tick in (1, 2, 3, 4)]


def test_a_rewind_to_the_start_supersedes_a_run_that_reports_only_epochs(caplog):
    with resumed() as reporter:
        reporter.step({"acc": 0.1}, 0, "Valid")
        reporter.step({"loss": 1.0}, 1, "Train", "EPOCH")
        reporter.step({"acc": 0.5}, 1, "Valid")
        reporter.rewind(0)
        reporter.step({"loss": 2.0}, None, "Train", "EPOCH")
    assert live() == [("Va", "E", 0), ("Tr", "E", 1)]
    assert not caplog.messages
