import errno
import json
import math
import mmap
import os
from pathlib import Path

import pytest

from reporting import Reporter, ReportingError
from support import cli, json_lines, mead_file, run, script


def ticks(path):
    return [line["tick"] for line in json_lines(path)]


def report(name, ticks, rewind=None, **options):
    with Reporter(name=name, resume=True, options={"log": options}) as reporter:
        if rewind is not None:
            reporter.rewind(rewind)
        for tick in ticks:
            reporter.step({"by": name}, tick)


def test_it_writes_meads_log_byte_for_byte():
    original = mead_file("reporting-8290.log")
    with Reporter() as reporter:
        for line in json_lines(original):
            reporter.step(line, line.pop("tick"), line.pop("phase"), line.pop("tick_type"))
    assert (reporter.run.dir / "reporting.log").read_bytes() == original.read_bytes()


@pytest.mark.parametrize(
    ("metrics", "written"),
    [
        ({}, {}),
        ({"a": 0.5, "b": 'x",\n    "y": {'}, None),
        ({"list": [1, 2.5], "none": None, "big": 2**70, "é": True}, None),
        ({"a": math.nan, "b": [math.inf, -math.inf]}, {"a": "NaN", "b": ["Infinity", "-Infinity"]}),
        ({"n": 16**5000}, {"n": "0x1" + "0" * 5000}),
        ({"tick": 9, "phase": 8, "metric/tick": 7}, {"metric/metric/tick": 9, "metric/phase": 8, "metric/tick": 7}),
    ],
)
def test_a_line_is_strict_json_with_meads_fields_first(metrics, written):
    with Reporter() as reporter:
        reporter.step(metrics, 3)
        reporter.step(metrics, 3)
    line = {"tick_type": "STEP", "tick": 3, "phase": "Train", **(metrics if written is None else written)}
    assert (reporter.run.dir / "reporting.log").read_text() == 2 * (json.dumps(line, ensure_ascii=False) + "\n")


def test_file_epochs_only_and_notes():
    options = {"log": {"file": "~/logs/{name}-{pid}.log", "epochs_only": True, "notes": True}}
    with Reporter(name="a", options=options) as reporter:
        reporter.note(size=3)
        reporter.step({"loss": 1.0})
        reporter.step({"loss": 2.0}, phase="Valid")
    assert json_lines(Path.home() / f"logs/a-{os.getpid()}.log") == [
        {"tick_type": "NOTE", "tick": 0, "phase": "Run", "size": 3},
        {"tick_type": "EPOCH", "tick": 1, "phase": "Valid", "loss": 2.0},
    ]


def test_notes_outlive_a_rewind_once_each():
    with Reporter(options={"log": {"notes": True}}) as reporter:
        for tick in range(1, 5):
            reporter.note(n=tick)
            reporter.step({}, tick)
            reporter.flush()
        reporter.rewind(2)
    lines = json_lines(reporter.run.dir / "reporting.log")
    assert [line.get("n") or -line["tick"] for line in lines] == [1, -1, 2, -2, 3, 4]


def test_a_shared_file_keeps_what_others_wrote(caplog):
    Path("all.log").write_text('{"tick": 0}')
    report("a", [1, 2, 3], file="all.log")
    report("a", [4], rewind=1, file="all.log")
    assert ticks("all.log") == [0, 1, 4]
    assert not caplog.messages

    report("b", [50], file="all.log")
    report("a", [2], rewind=1, file="all.log")
    assert ticks("all.log") == [0, 1, 4, 50, 2]
    assert "keeps superseded records" in caplog.text


def in_one_write(name, ticks, **options):
    """The log gets these records as one backlog. Were it on, its thread could wake between any two of them."""
    report(name, ticks, enabled=False)
    report(name, [], **options)


def cut_off(path, count):
    os.truncate(path, os.path.getsize(path) - count)


@pytest.mark.parametrize("options", [{}, {"file": "runs/a/reporting.log"}])
@pytest.mark.parametrize("cut", [1, 30, 70])
def test_a_write_that_a_kill_tore_is_mended(options, cut):
    report("a", [1], **options)
    in_one_write("a", [2, 3], **options)
    cut_off("runs/a/reporting.log", cut)
    report("a", [4], **options)
    assert ticks("runs/a/reporting.log") == [1, 2, 3, 4]


def test_a_shared_file_is_mended_when_a_kill_tore_it_between_two_lines():
    line = len('{"tick_type": "STEP", "tick": 1, "phase": "Train", "by": "a"}\n')
    Path("all.log").write_text('{"tick": 0}'.ljust(mmap.PAGESIZE - line - 1) + "\n")
    in_one_write("a", [1, 2], file="all.log")
    os.truncate("all.log", mmap.PAGESIZE)
    assert ticks("all.log") == [0, 1]
    report("a", [3], file="all.log")
    assert ticks("all.log") == [0, 1, 2, 3]


def test_lines_that_another_run_wrote_after_a_torn_write_are_kept():
    in_one_write("a", [1, 2, 3, 4], file="all.log")
    cut_off("all.log", 150)
    report("b", [50], file="all.log")
    before = Path("all.log").read_text()
    assert before.endswith('"tick": 50, "phase": "Train", "by": "b"}\n')
    report("a", [5], file="all.log")
    after = Path("all.log").read_text()
    assert after.startswith(before)
    assert [json.loads(line)["tick"] for line in after.removeprefix(before).splitlines()] == [1, 2, 3, 4, 5]


@pytest.mark.parametrize(
    ("options", "left"), [({}, []), ({"file": "runs/a/reporting.log"}, ['{"tick_type": "STEP", "tick": 1'])]
)
def test_writes_that_a_power_loss_took_come_again(options, left):
    report("a", [1], **options)
    report("a", [2], **options)
    log = Path("runs/a/reporting.log")
    os.truncate(log, 31)
    report("a", [3], **options)
    *rest, one, two, three = log.read_text().splitlines()
    assert rest == left
    assert [json.loads(line)["tick"] for line in (one, two, three)] == [1, 2, 3]


def test_a_folder_is_no_log_file():
    Path("taken").mkdir()
    with pytest.raises(ReportingError, match="taken can't be used"):
        Reporter(options={"log": {"file": "taken"}})


def test_it_can_write_to_standard_output():
    result = run([*script("import reporting; reporting.Reporter.from_args().step({'a': 1})"), "--log:file=/dev/stdout"])
    assert result.stdout == '{"tick_type": "STEP", "tick": 1, "phase": "Train", "a": 1}\n'


def test_a_sync_that_fails_is_a_failed_write_which_a_replay_mends(monkeypatch, caplog):
    def over_quota(fd, sync=os.fsync):
        if os.path.samestat(os.fstat(fd), os.stat("runs/a/reporting.log")):
            os.ftruncate(fd, 0)
            raise OSError(errno.EDQUOT, os.strerror(errno.EDQUOT))
        sync(fd)

    reporter = Reporter(name="a")
    reporter.step({"loss": 0.5})
    monkeypatch.setattr(os, "fsync", over_quota)
    assert not reporter.done() and "quota exceeded" in caplog.messages[-1]
    assert cli("replay", "a").returncode == 0
    assert [line["loss"] for line in json_lines("runs/a/reporting.log")] == [0.5]
