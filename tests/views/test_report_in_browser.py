"""The HTML reports as a reader meets them, in real Chromium."""

import itertools
import math
import shutil
import statistics
from pathlib import Path

import numpy as np
import pytest

from reporting import Audio, Histogram, Hook, Image, Reporter, Table, Video, read_run
from support import eventually, needs
from support.browser import Browser

needs("plotly", "jinja2")

ACCS = {
    0.1: [[0.5, 0.6, 0.7], [0.6, 0.7, 0.9], [0.4, 0.8, 0.8]],
    0.02: [[0.2, 0.3, 0.4], [0.2, 0.5, 0.6]],
    10: [[0.1, 0.1, 0.2], [0.1, 0.2, 0.3]],
}
MARKUP = "</script><img src=x onerror=alert(1)><a href='x'>&amp;%{y}{{7*7}}$x$<!--"


@pytest.fixture(scope="module")
def browser():
    browser = Browser()
    yield browser
    browser.close()


@pytest.fixture
def report(browser, command):
    """Opens a command's report, with the runs gone. At the end, the page has made no request and had no error."""

    def open_report(*words):
        command(*words, "-o", "report.html")
        shutil.rmtree("runs")
        browser.open("report.html")
        return browser

    yield open_report
    assert browser.requests() == [Path("report.html").absolute().as_uri()]
    assert browser.errors() == []
    assert not browser.find(".modebar-btn")


def train(name, accs, status=None, **params):
    reporter = Reporter(name=name, params=params, on_nan="ignore")
    for epoch, acc in enumerate(accs, 1):
        reporter.step({"acc": acc}, epoch, "Valid")
    reporter.done(status)


@pytest.fixture
def sweep():
    for lr, runs in ACCS.items():
        for seed, accs in enumerate(runs):
            train(f"{lr}-{seed}", accs, lr=lr, seed=seed, batch=32, output_dir=f"/o/{lr}-{seed}")
    train("dead", [0.99, 0.99], "failed", lr=0.1, seed=8, batch=32, output_dir="/o/dead")
    train("diverged", [0.3, math.nan, math.nan], lr=0.02, seed=9, batch=32, output_dir="/o/diverged")


def heights(page, role, section="#curves"):
    """The values that plotly has drawn in a section's first chart, for each trace of that role, the best first."""
    drawn = "arguments[0].data.filter((each) => each.meta === arguments[1]).map((each) => each.y).reverse()"
    return page.evaluate(drawn, page.find(f"{section} .plot")[0], role)


def test_the_ranking_has_the_numbers_of_the_terminal_and_sorts(report, sweep):
    page = report("compare", "-m", "Valid/acc", "--over", "seed")
    assert page.rows("#ranking") == [
        ["1", "0.1", "3", "0.8000 ± 0.1000", "", "1 failed"],
        ["2", "0.02", "2", "0.5000 ± 0.1414", "", "1 NaN"],
        ["3", "10", "2", "0.2500 ± 0.0707", "", ""],
    ]
    for order in (["0.02", "0.1", "10"], ["10", "0.1", "0.02"]):
        page.click("#ranking th", "lr")
        assert [row[1] for row in page.rows("#ranking")] == order
    assert "7 of 9" in page.find(".tiles")[0].text
    config = {row[0]: row[2] for row in page.rows("#config")}
    assert config == {"lr": "splits groups", "seed": "averaged over", "output_dir": "ignored"}
    assert page.texts("#config dl div") == ["batch32"]


def test_curves_have_means_and_bands_and_follow_their_controls(report, sweep):
    page = report("compare")
    means = [np.mean(runs, axis=0) for runs in ACCS.values()]
    assert np.allclose(heights(page, "main"), means)
    spread = [statistics.stdev(values) for values in zip(*ACCS[0.1], strict=True)]
    assert np.allclose(heights(page, "band")[0][:6], [*(means[0] + spread), *(means[0] - spread)[::-1]])
    assert heights(page, "left out") == [[0.99, 0.99], [0.3, None, None]]
    assert heights(page, "run") == []

    page.click("#single-runs")
    assert sorted(eventually(lambda: heights(page, "run"))) == sorted(run for runs in ACCS.values() for run in runs)
    page.slide("#smoothing", 0.5)
    eventually(lambda: heights(page, "raw"))
    assert heights(page, "main")[0] == pytest.approx([0.5, (0.25 + 0.7) / 1.5, (0.125 + 0.35 + 0.8) / 1.75])
    page.click("#log-scale")
    eventually(lambda: page.evaluate("document.querySelector('.plot')._fullLayout.yaxis.type") == "log")
    page.click("#ranking input")
    eventually(lambda: len(heights(page, "main")) == 2)


def test_hyperparameters_have_a_dot_for_each_run_that_counts(report, sweep):
    page = report("compare", "--pick", "best")
    (plot,) = page.find("#hyperparameters .plot")
    ticks, (dots, crosses) = page.evaluate("[arguments[0].layout.xaxis.ticktext, arguments[0].data]", plot)
    drawn = sorted((float(ticks[round(x)]), y) for x, y in zip(dots["x"], dots["y"], strict=True))
    assert drawn == sorted((lr, max(run)) for lr, runs in ACCS.items() for run in runs)
    assert [text.split("<br>")[0] for text in crosses["text"]] == ["dead", "diverged"]


def test_two_hundred_runs_of_a_random_search(report):
    rates = 10 ** np.random.default_rng(0).uniform(-5, -1, 200)
    for n, lr in enumerate(rates):
        train(f"r{n}", [n / 400, n / 200], lr=float(lr))
    page = report("compare")
    assert heights(page, "main") == [[n / 400, n / 200] for n in range(199, 193, -1)]
    assert len([entry for entry in page.find("#legend button") if entry.is_displayed()]) == 6
    shown = [row[1] for row in page.rows("#ranking")]
    assert len(set(shown)) == 200 and max(map(len, shown)) <= 12
    assert list(map(float, shown)) == pytest.approx(rates[::-1], rel=1e-3)
    assert page.evaluate("document.querySelector('#hyperparameters .plot').layout.xaxis.type") == "log"
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    page.click("#ranking [data-group='7'] input")
    eventually(lambda: [192 / 400, 192 / 200] in heights(page, "main"))
    page.click_point("#hyperparameters .plot", 0)
    eventually(lambda: [0, 0] in heights(page, "main"))
    page.click("#ranking .expander", "Show all 200 rows")
    assert page.evaluate("arguments[0].scrollHeight === arguments[0].clientHeight", page.find("#ranking .card")[0])


def test_media_of_each_kind_and_a_slider_without_superseded_ticks(report):
    with Reporter(name="r") as reporter:
        for tick in (1, 2, 3, 4):
            media = {
                "image": Image(np.zeros((8 * tick, 8), np.uint8), caption=f"caption {tick}"),
                "audio": Audio(np.zeros(800), sample_rate=8000),
                "video": Video(np.zeros((2, 8, 8, 3), np.uint8)),
                "table": Table([[tick, "x"]], columns=["a", "b"]),
                "histogram": Histogram(np.arange(10.0)),
            }
            reporter.step({"loss": 1 / tick, **media}, tick)
        reporter.rewind(3)
    page = report("show", "r")
    assert page.texts(".gallery output") == ["step 3"] * 5
    assert page.rows(".gallery.table") == [["3", "x"]]
    assert page.find(".gallery.histogram path") and page.find(".gallery.video img")
    eventually(lambda: page.evaluate("document.querySelector('audio').duration") == pytest.approx(0.1))
    page.slide(".gallery.image input", 0)
    assert "caption 1" in page.find(".gallery.image")[0].text
    page.click(".gallery.image img")
    eventually(lambda: page.evaluate("document.querySelector('dialog img').naturalHeight") == 8)


class TwoGpus(Hook):
    def __init__(self, load):
        self.load = load

    def sample_system(self):
        return {"gpu0/load_percent": self.load, "gpu1/load_percent": 5.0, "cpu_cores": 8}


def test_one_run_has_its_alerts_goodput_system_curves_and_failure(report):
    with Reporter(TwoGpus(10.0), name="r") as reporter:
        for tick in (1, 2, 3):
            reporter.step({"loss": 1 / tick}, tick)
        reporter.alert("The loss spiked", "error")
    with pytest.raises(MemoryError), Reporter(TwoGpus(90.0), name="r", resume=True) as reporter:
        reporter.rewind(1)
        reporter.step({"loss": 0.75}, 2)
        raise MemoryError("no room")
    goodput = read_run("runs/r").goodput

    page = report("show", "r")
    assert heights(page, "main") == [[1, 0.75]]
    assert [row[1:] for row in page.rows("#alerts")] == [["error", "The loss spiked"]]
    assert float(page.texts("#goodput h3")[0].partition("%")[0]) == pytest.approx(100 * goodput, abs=0.1)
    ((_, resumed, difference),) = page.rows("#goodput")
    assert resumed.startswith("resumed from tick 1") and difference.startswith("differs from tick 2")
    gpu1, gpu0 = heights(page, "main", "#system")
    assert [load for load, _ in itertools.groupby(gpu0)] == [10, None, 90, None] and set(gpu1) == {5, None}
    assert page.texts("#system dl div") == ["cpu_cores8"]
    assert page.texts(".notice summary") == ["MemoryError: no room"]


@pytest.mark.parametrize("words", [["compare", "-m", "*acc"], ["show", "<b>1"], ["show", "<b>1", "<b>2"]])
def test_text_stays_text(report, words):
    for n in (1, 2):
        with Reporter(name=f"<b>{n}", task="<i>t", params={MARKUP: f"{n}{MARKUP}"}, tags=["<u>"]) as reporter:
            reporter.note(**{MARKUP: MARKUP})
            reporter.alert(MARKUP)
            for tick in (1, 2):
                media = {MARKUP: Table([[MARKUP]], columns=[MARKUP]), "i": Image(np.eye(4), caption=MARKUP)}
                reporter.step({f"{MARKUP}acc": tick / n, "text": MARKUP, **media}, tick, "<s>phase", "<em>UNIT")
    page = report(*words)
    page.evaluate("Plotly.Fx.hover(document.querySelector('.plot'), [{curveNumber: 1, pointNumber: 0}])")
    eventually(lambda: "<em>unit 1" in "".join(page.texts(".hovertext")))
    assert not page.find("main :is(u, s, em, script, img:not([src^='data:']), a:not([href^='#'])), h1 :is(b, i)")
    assert page.texts(".gallery td")[0] == MARKUP
    assert f"{MARKUP}acc" in page.texts("#curves h3")[0]
    assert MARKUP in page.texts("#config")[0]
    assert page.texts("#curves .xtitle") == ["<em>unit"]


@pytest.mark.parametrize("words", [["compare"], ["show", "odd"]])
def test_extreme_values_break_nothing(report, words):
    train("odd", [1e308, -1e308, math.inf, 0.0, 10**400, 1e308], seed=1, size=10**400, lr=math.nan)
    train("even", [-1e308, 1e308, 0, 0, 0, -1e308], seed=2, size=10**400, lr=math.nan)
    train("empty", [], seed=1, size=None, lr=[1, {"a": "\ud800"}])
    page = report(*words)
    page.click("#log-scale")
    eventually(lambda: "hides the values at or below 0" in page.find("#curves")[0].text)
