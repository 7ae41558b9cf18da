"""What `--output` writes, without a browser: the lines of a comparison, its pictures, and a page's limits."""

import base64
import json
import math
import re
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import PIL.Image
import pytest

from reporting import Image, Reporter
from support import ROOT, needs, run, script

needs("plotly", "jinja2", "matplotlib")


def train(name, points, status=None, **params):
    reporter = Reporter(name=name, params=params, on_nan="ignore")
    for tick, loss in points:
        reporter.step({"loss": loss}, tick)
    reporter.done(status)


def data_of(path):
    def decoded(value):
        return np.frombuffer(base64.b64decode(value["float64"])).tolist() if "float64" in value else value

    return json.loads(re.search('"application/json">(.*?)</script>', Path(path).read_text())[1], object_hook=decoded)


def test_a_mean_covers_only_what_all_its_runs_do_and_says_when_it_interpolates(command):
    train("a", [(0, 0.0), (10, 10.0), (20, 20.0), (30, 99.0)], seed=1)
    train("b", [(0, 2.0), (4, 6.0), (8, 10.0), (12, 14.0), (20, 22.0)], seed=2)
    command("compare", "-o", "r.html")
    (chart,) = data_of("r.html")["charts"]
    mean = chart["groups"][0]["mean"]
    assert (mean["ticks"], mean["values"]) == ([0, 10, 20], [1, 11, 21])
    assert np.allclose(np.subtract(mean["high"], mean["values"]), math.sqrt(2))
    assert "differ in length" in chart["remarks"][0] and "interpolated" in chart["remarks"][1]


def test_a_value_that_leaves_ranks_out_is_in_no_mean_and_marked_in_its_run(command):
    train("a", [(1, 3.0), (2, 2.0), (3, 1.0)], seed=1)
    with Reporter(name="b", params={"seed": 2}) as reporter:
        for metrics in ({"loss": 3.0}, {"loss": 100.0, "ranks_covered": 3}, {"loss": 1.0}):
            reporter.step(metrics)
    command("compare", "-o", "c.html")
    assert max(data_of("c.html")["charts"][0]["groups"][0]["mean"]["values"]) == 3
    command("show", "b", "-o", "b.html")
    assert data_of("b.html")["charts"][0]["remarks"] == ["Train: ranks are missing in 1 of 3 values."]


def test_a_long_run_is_thinned_and_keeps_its_spike(command):
    train("r", [(tick, 50.0 if tick == 7777 else 1.0) for tick in range(1, 20_001)])
    command("show", "r", "-o", "r.html")
    (chart,) = data_of("r.html")["charts"]
    line = chart["groups"][0]["runs"][0]["line"]
    assert len(line["ticks"]) <= 1000 and max(line["high"]) == 50 and "Thinned" in chart["remarks"][0]


def test_a_page_with_large_images_can_still_be_mailed(command):
    with Reporter(name="r") as reporter:
        for tick in range(1, 21):
            noise = np.random.default_rng(tick).integers(0, 256, (768, 768, 3), np.uint8)
            reporter.step({"noise": Image(noise)}, tick)
    command("show", "r", "-o", "r.html")
    ticks = [frame["tick"] for frame in data_of("r.html")["galleries"][0]["panels"][0]["frames"]]
    assert Path("r.html").stat().st_size < 12e6 and (ticks[0], ticks[-1]) == (1, 20)


@pytest.mark.parametrize("lost", ["media/*", "journal.jsonl", "run.json"])
def test_a_run_that_lost_a_file_still_gets_its_page(command, lost):
    for name in ("whole", "r"):
        with Reporter(name=name, params={"lr": len(name)}) as reporter:
            reporter.step({"loss": 0.5, "image": Image(np.eye(4))})
    for path in Path("runs/r").glob(lost):
        path.unlink()
    for words in (["show", "runs/r"], ["compare"]):
        command(*words, "-o", "r.html")
        main = Path("r.html").read_text().partition("<main>")[2].partition("<script>")[0]
        assert re.search("missing|damaged", main)


def test_a_picture_names_its_groups_and_what_is_left_out(command):
    for n in range(24):
        points = [(tick, (n // 2 + 1 + n % 2 / 10) / tick) for tick in (1, 2, 3)]
        train(f"r{n}", points, "failed" if n == 1 else None, seed=n % 2, name_of_loss=rf"$\bad{n // 2}$")
    for name in ("c.png", "c.svg"):
        assert f"The comparison is in {name}" in command("compare", "-o", name)
    assert PIL.Image.open("c.png").width > 1200
    assert ElementTree.parse("c.svg").getroot().tag.endswith("svg")
    text = Path("c.svg").read_text()
    assert r"$\bad0$ (n=1; left out: 1 failed)" in text and r"$\bad5$ (n=2)" in text and "6 other settings" in text


def test_a_picture_of_a_final_score_has_the_other_curves_and_plain_numbers_on_a_log_scale(command):
    for seed in (1, 2):
        with Reporter(params={"seed": seed}) as reporter:
            for loss in (10.0, 0.1, 0.001):
                reporter.step({"loss": loss * seed})
            reporter.step({"acc": 0.5}, 0, "Test")
    assert "so others are drawn" in command("compare", "-m", "Test/acc", "-o", "c.svg")
    texts = re.findall("<!-- (.*) -->", Path("c.svg").read_text())
    assert {"Train/loss", "0.01", "0.1", "10"} <= set(texts) and "$" not in "".join(texts)


@pytest.mark.parametrize(("name", "module", "extra"), [("r.html", "plotly", "report"), ("r.svg", "matplotlib", "plot")])
def test_a_missing_library_is_named_with_its_extra(name, module, extra):
    code = f"import sys; sys.modules[{module!r}] = None; from reporting.cli import main; main()"
    assert f"'.[{extra}]'" in run([*script(code), "compare", "-o", name]).stderr


def test_the_example_sweep_writes_its_report():
    needs("sklearn")
    result = run([sys.executable, ROOT / "examples/sweep.py", "--epochs", 2])
    assert result.returncode == 0 and "reporting:" not in result.stderr, result.stderr
    data = data_of("out/sweep/report.html")
    assert [group["n"] for group in data["groups"]] == [3] * 6
    assert data["charts"][0]["groups"][0]["mean"]["ticks"] == [1, 2]
    assert [gallery["kind"] for gallery in data["galleries"]] == ["image", "histogram"]
