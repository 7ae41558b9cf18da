import re
import sys
from pathlib import Path

import pytest

from reporting import Reporter, read_run
from support import run, script
from support.terminal import Terminal


def test_each_run_has_its_status_duration_and_last_values(command, trained):
    trained("old")
    run(script("import os, reporting; reporting.Reporter(name='killed').step({'loss': 1e-05}, 7); os._exit(1)"))
    with Reporter(name="live"):
        header, old, killed, live = command("runs").splitlines()
    assert header.split()[5:] == ["Valid/acc", "Valid/loss", "Test/acc", "Train/loss"]
    assert re.match(r"old +finished +\d{4}-\d\d-\d\d \d\d:\d\d +[\d.]+ .?s +epoch 3 ", old)
    assert old.split()[-4:-1] == ["0.7500", "0.3750", "0.8750"]
    assert re.fullmatch(r"killed +crashed .* step 7 +1e-05 \(by step\)", killed) and len(killed) == len(header)
    assert live.split()[:2] == ["live", "running"]


def test_the_owner_and_the_time_since_the_last_progress(command, trained, monkeypatch):
    for owner in ("ann", "bo"):
        monkeypatch.setenv("LOGNAME", owner)
        trained(owner)
    with Reporter(name="live") as reporter:
        reporter.step({"loss": 1.0}), reporter.flush()
        assert re.search(r"owner.*\nann +finished +ann ", command("runs")) and "idle" not in command("runs")
        assert re.search(r"idle.*\nlive +running +bo ", command("runs", "-c", "idle", "-c", "owner", "-w", "idle<600"))


def test_a_folder_and_a_metric_can_be_chosen(command, trained):
    trained(base_dir="out")
    assert re.search(r"reached  Train/lr\n.* epoch 3 +1e-05\n$", command("runs", "out", "-m", "l?"))
    assert command("runs", "out") == command("runs", "out/runs") == command("runs", "out/runs/r")
    assert "no runs" in command("runs")
    assert "Cannot list nowhere" in command("runs", "nowhere", status=1)


def test_a_damaged_run_hides_no_other(command, trained):
    trained("good")
    trained("bad")
    Path("runs/bad/run.json").write_text("{")
    output = command("runs")
    assert "damaged" in output and "good  finished" in output


@pytest.mark.parametrize("columns", [60, 140])
def test_it_fits_a_terminal(trained, columns):
    trained(None)
    with Terminal([sys.executable, "-m", "reporting", "runs"], columns=columns) as terminal:
        assert terminal.finish() == 0
        assert re.search(r"\w{4}  finished .*epoch 3 +0.7500", terminal.text) and "Valid/acc" in terminal.text
        assert ("No room for" in terminal.text) == (columns == 60)


def test_a_long_journal_is_not_read_whole(command, trained):
    def bytes_read():
        return int(re.search(r"rchar: (\d+)", Path("/proc/self/io").read_text())[1])

    with Reporter(name="r", options={"log": {"enabled": False}}) as reporter:
        for n in range(100_000):
            reporter.step({"loss": 0.5})
            if n in (10_000, 30_000):
                reporter.step({"acc": n / 100_000}, phase="Valid")
    trained(base_dir="short")
    command("runs", "short")  # the command's imports are reads too
    before = bytes_read()
    assert re.search(r"Valid/acc  Train/loss\n.* 0.3000 +0.5000\n$", command("runs"))
    assert bytes_read() - before < Path("runs/r/journal.jsonl").stat().st_size / 3


def test_a_rewind_right_after_another_keeps_the_last_evaluation():
    with Reporter(name="r") as reporter:
        for steps, loss in ((100, 0.5), (3, 0.25), (100, 0.125)):
            for _ in range(steps):
                reporter.step({})
            reporter.step({"loss": loss}, phase="Valid")
        reporter.rewind(150)
        reporter.rewind(102)
        for _ in range(50):
            reporter.step({})
    assert read_run("runs/r").summary().named()["Valid/loss"].last == 0.5


@pytest.mark.parametrize("key", ["Train/loss", "best.Train/loss"])
@pytest.mark.parametrize(("flags", "order"), [((), "bac"), (("--reverse",), "abc")])
def test_a_batchs_value_is_not_ranked_against_an_epochs(command, key, flags, order):
    for name, loss, tick_type in [("a", 0.5, "EPOCH"), ("b", 0.25, "EPOCH"), ("c", 0.375, "STEP")]:
        with Reporter(name=name) as reporter:
            reporter.step({"loss": loss}, 1, "Train", tick_type)
    _, *rows = command("runs", "--sort", key, *flags).splitlines()
    assert "".join(row[0] for row in rows) == order
    assert ["(by step)" in row for row in rows] == [False, False, True]
