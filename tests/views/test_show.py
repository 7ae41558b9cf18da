import math
import re
import signal
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from reporting import Reporter
from support import needs
from support.terminal import Terminal

SHOW = [sys.executable, "-m", "reporting", "show"]
BRAILLE = "[\u2801-\u28ff]"


def test_facts_values_and_curves(command, trained):
    trained(config={"train": {"eta": 0.00012345678}, "api_key": "hunter2"})
    page = command("show", "r", "--all")
    assert page == command("show", "runs/r", "--all")
    assert re.match(r"r  finished  .*  19 records", page)
    assert "trainable_parameters 1,234,567" in page and "train.eta=0.00012345678" in page and "hunter2" not in page
    assert re.search(r"Valid to epoch 3 *\n  loss +0.375 +0.25  epoch 2", page)
    assert "loss by epoch  * Train  o Valid" in page and re.search(BRAILLE, page)
    assert "lr by" not in page and "1e-05 ┤" in command("show", "r", "-m", "lr")


def test_curves_can_have_any_rising_metric_as_their_axis(command):
    with Reporter(name="r") as reporter:
        for step in range(1, 7):
            reporter.step({"loss": 1 / step, "tokens": 4096 * step})
            if step % 3 == 0:
                reporter.step({"acc": step / 10}, step // 3, "Valid")
    page = command("show", "r", "--x", "tokens")
    assert "acc by tokens" in page and "12,288" in page and "tokens by" not in page
    assert "acc by step" in command("show", "r", "--x", "step")
    assert "loss by seconds of training" in command("show", "r", "--x", "time")
    assert "In r, loss does not" in command("show", "r", "--x", "loss", status=1)


def test_several_runs_are_overlaid_with_the_settings_that_differ(command, trained):
    trained("a", config={"model": {"size": 8, "kind": "cnn"}})
    trained("b", 2.0, config={"model": {"size": "8", "kind": "cnn"}, "extra": True})
    page = command("show", "a", "b")
    assert re.search(r'model.size +8 +"8"', page) and re.search(r"extra +\(not set\) +true", page)
    assert "cnn" not in page
    assert re.search(r"loss +#1 +0.375 +0.25  epoch 2 *\n +#2 +0.75 +0.5  epoch 2", page)
    assert "Valid loss by epoch  * #1  o #2" in page


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["frist"], "Did you mean 'first'?"),
        (["runs"], "is not a run"),
        (["first", "-m", "los"], "Did you mean 'loss'?"),
        (["first", "-o", "a.gif"], ".html, .png, .svg or .pdf"),
        (["first", "-o", "no/a.png"], "no folder no"),
    ],
)
def test_mistakes_are_named(command, trained, words, message):
    trained("first")
    assert message in command("show", *words, status=1)


def test_odd_values_and_names(command):
    with Reporter(name="[red]r") as reporter:
        for value in (1e308, math.nan, -1e308, math.inf, 0.0):
            reporter.step({"[/]\x1b[2J": value, "near": 1 + 1e-9 * (value == 0), "big": 10**400, "text": "[b]x"})
    page = command("show", "[red]r", "--all")
    assert "\x1b" not in page and page.startswith("[red]r") and r"[/]\x1b[2J by step" in page and "[b]x" in page
    assert "2 NaN or inf, from step 2" in page and "-1e+308 ┤" in page and "1.000000001 ┤" in page


def test_the_axis_of_a_nearly_flat_curve_has_only_the_digits_that_it_needs(command):
    with Reporter(name="r") as reporter:
        for value in (1.609406093672295, 1.6093932566657647):
            reporter.step({"norm": value})
    page = command("show", "r", "-m", "norm")
    assert "1.609406 ┤" in page and "1.609393 ┤" in page


def test_a_run_with_no_records(command):
    Reporter(name="r").done()
    assert "No values yet" in command("show", "r")


def test_a_long_curve_keeps_its_spike_and_best(command):
    with Reporter(name="r", options={"log": {"enabled": False}}) as reporter:
        for n in range(1, 30_001):
            reporter.step({"loss": {12_345: 99.0, 23_456: 0.5}.get(n, 1 + n % 7 / 10)})
    for _ in ("from the journal", "from the cache"):
        page = command("show", "r", "-m", "loss")
        assert "99 ┤" in page and re.search(r"0.5  step 23,456", page)


@pytest.mark.parametrize(("columns", "encoding"), [(60, "utf-8"), (140, "utf-8"), (60, "ascii")])
def test_it_fits_a_terminal(trained, columns, encoding):
    trained()
    with Terminal([*SHOW, "r", "--all"], columns=columns, rows=120, PYTHONIOENCODING=encoding) as terminal:
        assert terminal.finish() == 0
        side_by_side = any("loss by epoch" in line and "acc by epoch" in line for line in terminal.lines)
        assert side_by_side == (columns == 140)
        assert terminal.raw.isascii() or len(re.findall("┌─+┐", terminal.text)) == 3
        assert terminal.raw.isascii() == (encoding == "ascii")


def test_follow_keeps_up_through_a_rewind_and_ends_with_the_run():
    with Reporter(name="r") as reporter, Terminal([*SHOW, "r", "--follow"]) as terminal:
        for loss in (0.75, 0.5, 0.125):
            reporter.step({"loss": loss})
        assert re.search(r"loss +0.125 +0.125", terminal.wait_for("3 records").text)
        reporter.rewind(2)
        assert "0.125" not in terminal.wait_for("2 records").text
        reporter.step({"loss": 0.25})
        reporter.done()
        assert terminal.finish() == 0
        assert "running" not in terminal.text and re.search(r"loss +0.25 +0.25  step 3", terminal.text)


def test_ctrl_c_ends_following_with_the_whole_page():
    with Reporter(name="r"), Terminal([*SHOW, "r", "-f", "--all"]) as terminal:
        terminal.wait_for("running").process.send_signal(signal.SIGINT)
        assert terminal.finish() == 0 and "folder" in terminal.text


def test_pictures(command):
    needs("matplotlib")
    with Reporter(name="r") as reporter:
        for value in (1.0, math.nan, 0.5):
            reporter.step({r"<b>$\bad$": value})
    command("show", "r", "--output", "a.png")
    command("show", "r", "--output", "a.svg")
    assert Path("a.png").read_bytes().startswith(b"\x89PNG")
    assert ElementTree.parse("a.svg").getroot().tag.endswith("svg")
    assert "1 NaN or inf" in Path("a.svg").read_text()
