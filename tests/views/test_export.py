import csv
import math
import subprocess
import sys
import tracemalloc
from pathlib import Path

import pytest

from reporting import Reporter
from support import json_lines
from support.terminal import Terminal

EXPORT = [sys.executable, "-m", "reporting", "export", "r"]


@pytest.fixture
def awkward():
    with Reporter(name="r") as reporter:
        reporter.step({"loss": -0.1 - 0.2, "tick": 9, "metric/tick": 8})
        reporter.step({"gone": 1})
        reporter.rewind(1)
        reporter.step({"loss": math.nan, "=late": '=cmd("a,b")\n\x1b[2Jé', "top": [1, math.inf]}, 5, "@phase")


def test_csv_has_every_column_and_no_formula(command, awkward):
    command("export", "r", "-o", "r.csv")
    with open("r.csv", encoding="utf-8", newline="") as file:
        first, second = csv.DictReader(file)
    assert list(first)[:5] == ["seq", "time", "phase", "tick_type", "tick"]
    assert list(first)[5:] == ["loss", "metric/tick", "metric/metric/tick", "'=late", "top"]
    assert (first["tick"], first["metric/tick"], float(first["loss"]), first["top"]) == ("1", "9", -0.1 - 0.2, "")
    assert (second["phase"], second["'=late"]) == ("'@phase", '\'=cmd("a,b")\n\x1b[2Jé')
    assert math.isnan(float(second["loss"]))
    assert command("export", "r", "--format", "csv") == Path("r.csv").read_text(encoding="utf-8")


def test_jsonl_is_strict_and_exact(command, awkward):
    command("export", "r", "-o", "r.jsonl")
    first, second = json_lines("r.jsonl")
    assert (first["tick"], first["metric/tick"], first["loss"]) == (1, 9, -0.1 - 0.2)
    assert (second["loss"], second["top"], second["=late"]) == ("NaN", [1, "Infinity"], '=cmd("a,b")\n\x1b[2Jé')


def test_text_stays_text_on_a_terminal(awkward):
    with Terminal(EXPORT) as terminal:
        assert terminal.finish() == 0 and b"\x1b" not in terminal.raw


def test_it_does_not_overwrite_a_runs_own_files(command, awkward):
    assert "would be lost" in command("export", "r", "-o", "runs/r/journal.jsonl", status=1)
    assert "Cannot write" in command("export", "r", "-o", "no/r.csv", status=1)


def test_a_closed_pipe_ends_it_quietly(awkward):
    with subprocess.Popen(EXPORT, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""


def test_memory_does_not_grow_with_the_run(command):
    commands = (["export", "-o", "r.csv"], ["export", "-o", "r.jsonl"], ["show"])
    peaks = []
    for count in (3000, 12_000):
        with Reporter(name=str(count), options={"log": {"enabled": False}}) as reporter:
            for n in range(count):
                reporter.step({"loss": n / 2})
        command("show", "3000")  # so that imports are not counted
        tracemalloc.start()
        try:
            for words in commands:
                command(*words, str(count))
            peaks.append(tracemalloc.get_traced_memory()[1])
        finally:
            tracemalloc.stop()
    assert peaks[1] < 1.5 * peaks[0]
