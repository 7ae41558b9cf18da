"""The console on a real pty."""

import re
import signal
import sys
import textwrap
from pathlib import Path

import pytest

from support import script
from support.terminal import Terminal

PRELUDE = """
import logging, math, os, sys, time
logging.basicConfig(level="INFO", format="%(message)s")  # its handler holds the stream from before the reporter
from reporting import Reporter
pause = sys.stdin.readline
with Reporter.from_args(hooks=["console"], name="r", goals={"gap": "min"}) as reporter:
"""
HALF_AN_EPOCH = """
with reporter.epoch(3, total=4, epochs=10) as epoch:
    epoch.set({"lr": 1e-05})
    epoch.update({"loss": 1.0}, samples=1, tokens=10)
    time.sleep(0.26)
    epoch.update({"loss": 0.5}, samples=3, tokens=30)
    pause()
"""


def job(body, *flags, **same):
    return Terminal([*script(PRELUDE + textwrap.indent(textwrap.dedent(body), "    ")), *flags], **same)


@pytest.mark.parametrize("columns", [40, 60, 140])
def test_the_bar_says_it_all_and_fits(columns):
    with job(HALF_AN_EPOCH, columns=columns) as terminal:
        text = terminal.wait_for("2/4").text
        assert re.fullmatch(r"── Epoch 3/10 ─+ runs/r", terminal.lines[0])
        assert re.search(r"since \d\d:\d\d:\d\d", text) or columns < 140
        for part in (r"━+─+", r"ETA \d+ s", r"[\d.]+ m?s/step", r"[\d.]+ samples/s", r"[\d.]+ tokens/s"):
            assert re.search(part, text)
        assert "loss 0.5 (mean 0.625)" in text and "lr 1e-05" in text
        assert max(map(len, terminal.lines)) < columns
        assert terminal.finish() == 0
        assert "━" not in terminal.text and "ETA" not in terminal.text
        assert re.search(r"^  loss +0.625$", terminal.text, re.MULTILINE)


def test_an_unknown_total_counts_up():
    with job(HALF_AN_EPOCH.replace("total=4, ", "")) as terminal:
        assert re.search(r"━[━─]*  2  for \d+ s", terminal.wait_for("loss 0.5").text)


def test_the_bar_follows_a_resize():
    with job(HALF_AN_EPOCH + "    time.sleep(0.26); epoch.update({'loss': 0.25}); pause()", columns=140) as terminal:
        terminal.wait_for("2/4").resize(50, 60)
        terminal.release()
        assert "tokens/s" in terminal.wait_for("3/4").text
        assert terminal.text.count("Train  ━") == 1


def test_prints_and_logging_go_above_the_bar_whole():
    body = """
    with reporter.meter(total=40) as meter:
        for n in range(40):
            meter.update({"loss": 0.5})
            time.sleep(0.01)
            print("printed", n)
            logging.info("logged %d\\nand more", n)
        pause()
    """
    with job(body, rows=140) as terminal:
        terminal.wait_for("logged 39")
        expected = [line for n in range(40) for line in (f"printed {n}", f"logged {n}", "and more")]
        assert terminal.wait_for("━").lines[1:121] == expected
        assert terminal.text.count("Train  ━") == 1


def test_at_the_foot_of_the_screen_nothing_is_lost_or_left_behind():
    body = """
    for n in range(30):
        reporter.step({"loss": 0.5})
        print("line", n, flush=True)
        time.sleep(0.01)
    pause()
    """
    with job(body, rows=10) as terminal:
        lines = terminal.wait_for("step 30").lines
        printed = [line for line in lines if line.startswith("line")]
        assert printed == lines[:-2] == [f"line {n}" for n in range(30 - len(printed), 30)]
        assert len(printed) == 7


def test_unfinished_lines_and_writes_from_c_or_a_fork_survive():
    body = """
    def step():
        time.sleep(0.26)
        reporter.step({"loss": 0.5})
    step()
    print("loading", end="", flush=True); step()
    print(" done"); step()
    print("50%", end="\\r", flush=True); step()
    print(); step()
    os.write(1, b"from C\\n"); step()
    if not os.fork():
        print("from a fork\\nin two lines", flush=True)
        os._exit(0)
    os.wait(); step()
    print("no newline", end="")
    reporter.note(n=1)
    """
    with job(body, PYTHONWARNINGS="ignore") as terminal:
        assert terminal.finish() == 0
        expected = ["loading done", "50%", "from C", "from a fork", "in two lines", "no newline", "Note  n 1"]
        assert terminal.lines[1:8] == expected


def test_the_last_of_a_burst_of_plain_steps_shows_while_the_program_is_busy():
    with job("for n in range(1, 5): reporter.step({'loss': float(n), 'seen': n})\npause()") as terminal:
        assert "loss 4 (mean 2.5)  seen 4" in terminal.wait_for("step 4").text


def test_it_redraws_about_ten_times_a_second_at_most():
    body = """
    start = time.monotonic()
    for n in range(30000):
        reporter.step({"loss": 0.5})
    for n in range(300):
        with reporter.meter() as meter:
            meter.update({"loss": 0.5})
    open("seconds", "w").write(str(time.monotonic() - start))
    """
    with job(body) as terminal:
        assert terminal.finish() == 0
        assert 1 <= terminal.raw.count(b"\x1b7") <= 11 * float(Path("seconds").read_text()) + 2


def test_a_nested_evaluation_has_a_bar_below_the_training_one():
    body = """
    with reporter.epoch(1, total=9) as epoch:
        epoch.update({"loss": 0.5})
        with reporter.meter("Valid", total=7) as meter:
            meter.update({"acc": 0.25})
            pause()
        pause()
    """
    with job(body) as terminal:
        bars = [line for line in terminal.wait_for("1/7").lines if "━" in line]
        assert [line.split()[0] for line in bars] == ["Train", "Valid"]
        terminal.release()
        terminal.wait_for("Valid ended").wait_for("1/9")
        assert "acc 0.25" in terminal.text


EVALUATIONS = """
reporter.step({"loss": 0.5, "acc": 0.5, "gap": 2.0, "norm": 1.0, "g": 1.0}, 1, "Valid")
reporter.step({"loss": 0.25, "acc": 0.375, "gap": 5.0, "norm": 8.0, "g": math.nan}, 2, "Valid")
"""


def test_changes_are_green_when_better_red_when_worse_and_plain_when_unknown():
    with job(EVALUATIONS) as terminal:
        terminal.finish()
        colours = [terminal.look_of(change).fg for change in ("▼ 0.25", "▼ 0.125", "▲ 3", "▲ 7")]
        assert colours == ["green", "red", "red", "default"]
        assert terminal.look_of("NaN").reverse


def test_no_color_means_no_styles():
    with job(EVALUATIONS + HALF_AN_EPOCH, NO_COLOR="1") as terminal:
        terminal.wait_for("2/4").finish()
        assert not re.search(rb"\x1b\[[\d;]*m", terminal.raw)


def test_a_dumb_terminal_gets_plain_lines():
    with job(HALF_AN_EPOCH, TERM="dumb") as terminal:
        assert terminal.finish() == 0
        assert b"\x1b" not in terminal.raw and re.search("epoch 3/10  loss +0.625", terminal.text)


@pytest.mark.parametrize("encoding", ["ascii", "latin-1"])
def test_a_stream_that_is_not_utf8_gets_what_it_can_hold(encoding):
    with job(HALF_AN_EPOCH.replace('"loss"', '"損失"'), PYTHONIOENCODING=encoding) as terminal:
        assert re.search(r"#+-+  2/4", terminal.wait_for("2/4").text)
        assert r"\u640d\u5931 0.5" in terminal.text
        assert terminal.finish() == 0 and terminal.raw.isascii()


def test_names_stay_text():
    body = """
    metrics = {"[red]a[/]": 1.5, "\\x1b[2Jb\\n": 2.5, "100%s": 3.5, "損失" * 30: 4.5, ":smile:": "\\x1b]0;title\\a"}
    reporter.step(metrics, 1, "[/b]")
    pause()
    reporter.step(metrics, 1, "[/b]", "EPOCH")
    """
    with job(body, columns=60) as terminal:
        text = terminal.wait_for("title").text
        assert "[red]a[/] 1.5" in text and r"\x1b[2Jb\n 2.5" in text and "100%s 3.5" in text
        assert re.search(r"損.*….*失 4.5 \(mean 4.5\)", text)
        assert terminal.finish() == 0
        assert terminal.text.count("[red]a[/]") >= 2 and terminal.screen.title == ""


def test_a_crowd_of_metrics_is_counted_and_its_nan_is_shown():
    body = "reporter.step({**{f'm{n}': 0.5 for n in range(999)}, 'last': math.nan})\npause()"
    with job(body, columns=60) as terminal:
        text = terminal.wait_for("more").text
        assert "last NaN" in text
        assert text.count("(mean") + int(re.search(r"and (\d+) more", text)[1]) == 1000


CROWD = """
names = [f"grad_norm/layer{n}" for n in range(12)] + [f"f1/class_{n}" for n in range(11)] + ["loss", "acc"]
for n in (1, 2):
    for phase in ("Train", "Valid"):
        with reporter.epoch(n, phase, total=1) as epoch:
            epoch.update(dict.fromkeys(names, 0.1234 * n + (phase == "Valid")), samples=8)
"""


@pytest.mark.parametrize(("columns", "shown"), [(40, 12), (60, 12), (80, 12), (200, 25)])
def test_a_summary_of_25_metrics_is_one_short_table_that_begins_with_loss_and_acc(columns, shown):
    with job(CROWD, columns=columns, rows=80) as terminal:
        assert terminal.finish() == 0
        header, *rows, timings = re.search(r"Epoch 2.*\n((?:  .*\n)+)", terminal.text)[1].splitlines()
        assert max(map(len, terminal.lines)) < columns
    if shown < 25:
        assert rows.pop().startswith(f"  and {25 - shown} more")
    assert [row.split()[0] for row in rows[:2]] == ["loss", "acc"] and "".join(rows).count("0.2468") == shown
    assert {(row.index("0.2468"), row.index("1.247")) for row in rows} == {
        (header.index("Train"), header.index("Valid"))
    }
    assert re.fullmatch(r"  Train \d.* · Valid \d.*", timings)


def test_ctrl_c_leaves_the_values_and_a_clean_traceback():
    with job(HALF_AN_EPOCH) as terminal:
        terminal.wait_for("2/4").process.send_signal(signal.SIGINT)
        terminal.wait_for("KeyboardInterrupt")
        assert "2/4 stopped after" in terminal.text and "Interrupted after" in terminal.text
        assert "Traceback (most recent call last):" in terminal.lines and "━" not in terminal.text


def test_the_streams_are_left_as_they_were():
    code = """
    import sys, reporting
    before = sys.stdout, dict(vars(sys.stdout)), dict(vars(sys.stderr))
    reporting.Reporter(["console"]).done()
    assert before == (sys.stdout, vars(sys.stdout), vars(sys.stderr))
    """
    with Terminal([sys.executable, "-c", textwrap.dedent(code)]) as terminal:
        assert terminal.finish() == 0, terminal.text
