"""What `--output` writes as a picture."""

import re
from pathlib import Path
from xml.etree import ElementTree

import PIL.Image
import pytest

from reporting import Reporter
from support import needs, run
from support.commands import reporting_without

needs("matplotlib")


def train(name, points, status=None, **params):
    reporter = Reporter(name=name, params=params, on_nan="ignore")
    for tick, loss in points:
        reporter.step({"loss": loss}, tick)
    reporter.done(status)


def test_a_picture_names_its_groups_and_what_is_left_out(command):
    for n in range(24):
        points = [(tick, (n // 2 + 1 + n % 2 / 10) / tick) for tick in (1, 2, 3)]
        train(f"r{n}", points, "failed" if n == 1 else None, seed=n % 2, name_of_loss=rf"$\bad{n // 2}$")
    for name in ("c.png", "c.svg"):
        assert f"The comparison is in {name}" in command("compare", "-o", name)
    assert PIL.Image.open("c.png").width > 1200
    assert ElementTree.parse("c.svg").getroot().tag.endswith("svg")
    text = Path("c.svg").read_text()
    assert r"$\bad0$ (n=1; left out: 1 failed)" in text and r"$\bad5$ (n=2)" in text
    assert "Only the best 6 of 12 settings are drawn." in text and "bad6" not in text
    command("compare", "--baseline", r"name_of_loss=$\bad9$", "-o", "c.svg")
    assert r"$\bad9$ (n=2)" in Path("c.svg").read_text()


def test_a_picture_of_a_final_score_has_the_other_curves_and_plain_numbers_on_a_log_scale(command):
    for seed in (1, 2):
        with Reporter(params={"seed": seed}) as reporter:
            for loss in (10.0, 0.1, 0.001):
                reporter.step({"loss": loss * seed})
            reporter.step({"acc": 0.5}, 0, "Test")
    assert "so others are drawn" in command("compare", "-m", "Test/acc", "-o", "c.svg")
    texts = re.findall("<!-- (.*) -->", Path("c.svg").read_text())
    assert {"Train/loss", "0.01", "0.1", "10"} <= set(texts) and "$" not in "".join(texts)


@pytest.mark.parametrize(("name", "module", "extra"), [("r.html", "PIL", "report"), ("r.svg", "matplotlib", "plot")])
def test_a_missing_library_is_named_with_its_extra(name, module, extra):
    assert f"'.[{extra}]'" in run([*reporting_without(module), "compare", "-o", name]).stderr


def test_a_mean_has_every_point_of_every_run_and_says_what_it_covers(command):
    train("a", [(0, 0.0), (10, 10.0), (20, 20.0), (30, 30.0)], seed=1)
    train("b", [(0, 2.0), (4, 6.0), (12, 14.0), (12, 514.0), (20, 22.0)], seed=2)
    said = command("compare", "-o", "c.svg")
    assert "thin lines show the rest" in said and "interpolated" in said
    assert "300" in re.findall("<!-- (.*) -->", Path("c.svg").read_text())  # the band reaches that at b's spike


def test_a_figure_for_a_paper_tells_its_lines_apart_without_colour(command):
    for n in range(10):
        train(f"r{n}", [(tick, n + 1 / tick) for tick in range(1, 9)], width=n)
    command("compare", "--smooth", "-o", "c.svg")
    text = Path("c.svg").read_text()
    assert len(set(re.findall("stroke-dasharray: ([^;]*)", text))) == 9 and "Smoothed with the weight 0.9" in text
    command("compare", "--smooth", "0.5", "-o", "c.pdf")
    assert Path("c.pdf").read_bytes().startswith(b"%PDF") and b"Type3" not in Path("c.pdf").read_bytes()
