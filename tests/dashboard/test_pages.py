"""The pages as a reader meets them in Chromium. A test that takes `page` runs on the server's and on a report's."""

import csv
import json
import math
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs

import numpy as np
import PIL.Image
import pytest

from reporting import Audio, Histogram, Hook, Image, Reporter, Table, Video
from support import eventually, script

LOSS = '[data-card="Train/STEP/loss"]'
PLOT = f"{LOSS} .plot"
ENTER, LEFT = "\ue007", "\ue012"
MARKUP = "</script><img src=x onerror=alert(1)><a href='x'>&amp;{{7*7}}<!--"


@pytest.fixture
def sweep(train):
    for lr, ends in {0.1: [0.3, 0.1, 0.2], 0.02: [0.4, 0.6], 10: [0.8, 0.7]}.items():
        for seed, end in enumerate(ends):
            train(f"{lr}-{seed}", [2.0, 1.0, end], lr=lr, seed=seed, optimizer="adam" if lr < 1 else "sgd")
    train("dead", [0.01, 0.01], "failed", lr=0.1, seed=8, optimizer="adam")


def view(browser):
    return {name: values[-1] for name, values in parse_qs(browser.evaluate("location.hash")[1:]).items()}


def tip_at(browser, across, down, plot=PLOT):
    """The heading of the tooltip there, and the name and value of the point that it is about."""
    browser.pointer(plot, across, down).perform()
    return browser.texts(f"{plot} :is(.tip header, .pointed span, .pointed b)")


def names(browser):
    return [row[1] for row in browser.rows("runs")]


def test_a_spike_shows_at_its_step_through_zoom_smoothing_and_a_log_scale(page, train):
    train("calm", [1.0] * 20_000, seed=1)
    train("spiky", [50.0 if tick == 7777 else 1.0 for tick in range(1, 20_001)], seed=2)
    browser = page("page=curves&grouped=1", "compare")
    assert tip_at(browser, 0.43, 0.12) == ["step 7,777", "spiky", "50"]
    browser.pointer(PLOT, 0.3, 0.5).click_and_hold().move_by_offset(100, 5).release().perform()
    zoom = view(browser.drawn())["x:Train/STEP/loss"]
    browser.choose("[name=smoothing]", "0.9")
    browser.click(f"{LOSS} .log")
    browser.driver.refresh()
    assert view(browser.drawn())["x:Train/STEP/loss"] == zoom and browser.find(f"{LOSS} .log[aria-pressed=true]")
    assert tip_at(browser, 0.5, 0.1) == ["step 7,777", "spiky", "50"]
    browser.pointer(PLOT, 0.5, 0.5).double_click().perform()
    assert "x:Train/STEP/loss" not in view(browser.drawn())
    assert tip_at(browser, 0.43, 0.1) == ["step 7,777", "spiky", "50"]


def test_the_ranking_is_the_commands_and_each_run_has_a_dot(page, sweep, command):
    browser = page("page=compare", "compare")
    groups = json.loads(command("compare", "--format", "json"))
    rows = browser.rows("ranking")
    assert [float(row[4].split()[0]) for row in rows] == pytest.approx(
        [it["metrics"]["Train/loss"]["mean"] for it in groups]
    )
    assert rows[0] == ["1", "0.1", "adam", "3", "0.2000 ± 0.1000", "1 failed"]
    browser.click("th button", "lr")
    assert [row[1] for row in browser.rows("ranking")] == ["0.02", "0.1", "10"]
    assert tip_at(browser, 0.99, 0.85) == ["step 3", "0.1-1", "0.1"]
    dots = '.plot[aria-label^="optimizer"]'
    assert tip_at(browser, 0.75, 0.1, dots) == ["optimizer sgd", "10-0", "0.8"]
    assert "0.02" in browser.texts(".differences")[0]
    browser.pointer(dots, 0.75, 0.1).click().perform()
    assert browser.drawn().texts("h1") == ["10-0"]


def test_the_overview_is_searched_filtered_and_sorted_and_runs_keep_their_colours(browser, serve, sweep):
    def colour():
        return browser.evaluate("document.querySelector('[title=\"10-1\"] .swatch').style.background")

    browser.open(serve().url)
    before = colour()
    assert names(browser)[0] == "dead" and browser.texts("tr.attention .run") == ["dead"]
    browser.type("body", "/")
    browser.driver.switch_to.active_element.send_keys(f"lr>0.05{ENTER}")
    eventually(lambda: len(names(browser)) == 6)
    browser.click("th button", "Train/loss")
    assert names(browser) == ["dead", "0.1-1", "0.1-2", "0.1-0", "10-1", "10-0"]
    browser.type("[name=search]", "10-")
    browser.click("summary", "Columns")
    browser.click(".sheet label", "best.Train/loss")
    browser.driver.refresh()
    assert [row[-1] for row in browser.drawn().rows("runs")] == ["0.7", "0.8"] and colour() == before
    browser.type("[name=search]", f"nothing=1{ENTER}")
    assert "No run has" in eventually(lambda: browser.texts(".banner .notice"))[0]
    assert browser.errors() == []


def test_a_job_is_watched_as_it_runs_dies_and_resumes(browser, serve):
    job = """
        import sys
        from reporting import Reporter
        with Reporter(["output"], name="job", resume=True) as reporter:
            if reporter.run.resumed:
                reporter.rewind(2)
            for line in sys.stdin:
                print("at step", line, end="", flush=True)
                reporter.step({"loss": 1 / int(line)}, int(line))
    """

    def last_point():
        browser.type(PLOT, f"\ue00c{LEFT}")
        return browser.texts(f"{PLOT} .tip header")

    ui = serve()
    assert browser.open(ui.url).texts("h1") == ["No runs yet"]
    with subprocess.Popen(script(job), stdin=subprocess.PIPE, bufsize=0) as process:
        process.stdin.write(b"1\n2\n3\n")
        eventually(lambda: [row[1:3] for row in browser.rows("runs")] == [["job", "running"]])
        browser.open(f"{ui.url}#page=run&run=job&x:Train/STEP/loss=1.5,6")
        eventually(lambda: browser.find(PLOT) and "at step 3" in "".join(browser.texts(".output")))
        browser.evaluate("getSelection().selectAllChildren(document.querySelector('h1'))")
        process.stdin.write(b"4\n")
        eventually(lambda: "at step 4" in browser.texts(".output")[0])
        assert browser.evaluate("getSelection().toString()") == "job"
        eventually(lambda: last_point() == ["step 4"])
        process.kill()
    eventually(lambda: browser.texts(".title .badge") == ["crashed"])
    subprocess.run(script(job), input=b"3\n4\n5\n", check=True)
    eventually(lambda: browser.texts(".attempt .badge") == ["crashed", "finished"] and last_point() == ["step 5"])
    assert "resumed from tick 2" in browser.texts(".why")[1] and browser.find(".spans .redone")
    assert view(browser)["x:Train/STEP/loss"] == "1.5,6" and browser.errors() == []
    ui.close()
    assert "The server is lost" in eventually(lambda: browser.texts(".banner .notice"))[0]


def test_a_chart_takes_another_metric_and_axis_and_is_saved_whole(browser, serve):
    with Reporter(name="=r") as reporter:
        for tick in range(1, 5001):
            reporter.step({"loss": 1 / tick, "other": -tick, "tokens": 10 * tick}, tick)
    browser.open(f"{serve().url}#page=curves")
    browser.driver.execute_cdp_cmd(
        "Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(Path.cwd())}
    )
    browser.choose("[name=x]", "Train/tokens")
    for selector, text in (
        ("summary", None),
        ("label", "Train/other"),
        ("button", "Save as CSV"),
        ("button", "Save as a"),
    ):
        browser.click(f"{LOSS} {selector}", text)
    eventually(lambda: Path("Train-loss.csv").exists() and Path("Train-loss.png").exists())
    head, *rows = csv.reader(Path("Train-loss.csv").read_text().splitlines())
    assert head == ["run", "metric", "Train/tokens", "value"] and rows[-1] == ["'=r", "Train/other", "50000", "-5000"]
    assert [float(row[3]) for row in rows[:5000]] == [1 / tick for tick in range(1, 5001)]
    assert len(PIL.Image.open("Train-loss.png").getcolors(10**6)) > 20
    browser.type("[name=metrics]", "t*ens")
    assert browser.texts(".chart h3") == ["Train/tokens"]


def test_media_of_each_kind_has_a_slider_and_all_items_of_a_tick(page):
    for name in ("a", "b"):
        with Reporter(name=name) as reporter:
            for tick in (1, 2, 3, 4):
                media = {
                    "audio": Audio(np.zeros(800), sample_rate=8000),
                    "video": Video(np.zeros((2, 8, 8, 3), np.uint8)),
                    "table": Table([[tick, "x" * 1000]], columns=["a", "b"]),
                    "histogram": Histogram(np.arange(10.0)),
                    "text": f"{name} says\n{tick}",
                }
                reporter.step({"loss": 1 / tick, **media}, tick)
                for n in (1, 2):
                    reporter.step(
                        {"image": Image(np.zeros((8 * tick, n), np.uint8), caption=f"{name}{tick}.{n}")}, tick
                    )
            reporter.rewind(3)
    browser, images = page("page=media", "show", "a", "b"), '[data-card="media:Train/STEP/image"]'
    assert browser.texts(".gallery output") == ["step 3"] * 6 and browser.texts(".panel pre") == [
        "b says\n3",
        "a says\n3",
    ]
    assert browser.texts(".gallery td") == ["3", "x" * 1000] * 2 and len(browser.find(".histogram path")) == 2
    eventually(lambda: browser.evaluate("document.querySelector('audio').duration") == pytest.approx(0.1))
    browser.choose(f"{images} input", 0)
    assert browser.texts(f"{images} figcaption p") == ["b1.1", "b1.2", "a1.1", "a1.2"]
    browser.click(f"{images} button")
    eventually(lambda: browser.evaluate("document.querySelector('dialog[open] img')?.naturalHeight") == 8)


def test_it_works_under_a_proxys_path(browser, serve):
    with Reporter(name="r") as reporter:
        reporter.step({"loss": 0.5, "image": Image(np.eye(4))})
    ui = serve()

    class Proxy(BaseHTTPRequestHandler):
        def do_GET(self):
            assert self.path.startswith("/user/ada/proxy/")
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            headers = {name: value for name, value in self.headers.items() if name != "Host"}
            response = ui.request(self.command, self.path.removeprefix("/user/ada/proxy"), body, **headers)
            self.send_response_only(response.status)
            for header in response.getheaders():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(response.content)

        do_POST = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        browser.open(f"http://127.0.0.1:{proxy.server_port}/user/ada/proxy{ui.path}#page=run&run=r")
        assert tip_at(browser, 0.5, 0.5) == ["step 1", "r", "0.5"]
        eventually(lambda: browser.evaluate("document.querySelector('.panel img')?.naturalWidth") == 4)
        assert browser.errors() == []
        browser.leave()
        proxy.shutdown()


class Gpu(Hook):
    def sample_system(self):
        return {"gpu0/load_percent": 90.0}


def test_one_run_has_its_failure_alerts_notes_and_system_metrics(page):
    with pytest.raises(MemoryError), Reporter(Gpu(), name="r", params={"prompt": "p" * 1000}) as reporter:
        reporter.step({"loss": 0.5})
        reporter.note(parameters=1234)
        reporter.alert("a" * 1000, "error")
        raise MemoryError("no room")
    browser = page("page=run&run=r", "show", "r")
    assert (
        browser.texts(".notice b") == ["MemoryError: no room"]
        and "raise MemoryError" in browser.texts(".notice pre")[0]
    )
    assert [row[1:] for row in browser.rows("alerts")] == [["error", "a" * 1000]]
    assert {"1,234", "p" * 1000} <= set(browser.texts("dd"))
    assert tip_at(browser, 0.5, 0.5, '[data-card^="System"] .plot')[1:] == ["r", "90"]


def test_text_stays_text_and_extreme_values_break_nothing(page):
    for n in (1, 2):
        params = {MARKUP: f"{n}{MARKUP}", "size": 10**400, "lr": math.nan, "constructor": [n, {"a": "\ud800"}]}
        with Reporter(name=f"<b>{n}", task="<i>t", params=params, tags=["<u>"], on_nan="ignore") as reporter:
            reporter.note(**{MARKUP: MARKUP})
            reporter.alert(MARKUP)
            for tick, value in enumerate([1e308, -1e308, math.inf, 0.0, 10**400, n], 1):
                media = {MARKUP: Table([[MARKUP]], columns=[MARKUP]), "i": Image(np.eye(4), caption=MARKUP)}
                reporter.step({f"{MARKUP}acc": value, "text": MARKUP, **media}, tick, "<s>phase", "<em>UNIT")
    browser = page("", "compare", "-m", "*acc")
    for where in (
        "page=runs",
        "page=media",
        "page=compare",
        "page=run&run=<b>1",
        "page=curves&grouped=1&smoothing=0.9",
    ):
        browser.evaluate("location.hash = arguments[0]", where)
        assert MARKUP in browser.drawn().texts("main")[0] and not browser.find(".banner .notice, main > .notice")
        assert not browser.find("main :is(u, s, em, script, img[src=x], a:not([href^='#'])), h1 b")
    browser.click(".log")
    assert "hides the values at or below 0" in browser.texts("main")[0]
    assert tip_at(browser, 0.99, 0.9, ".plot")[0] == "<em>unit 6"


def test_a_phone_and_paper_have_every_column_and_a_swipe_scrolls(page, train):
    for n in (1, 2):
        train(f"r{n}", [1.0, 0.5 / n], **{f"a_long_name_of_setting_{key}": n * 1000 + key for key in range(9)})
    browser = page("page=compare", "compare")
    fits = "[...document.querySelectorAll('html, .table')].every((each) => each.scrollWidth <= each.clientWidth)"
    browser.resize(380, 700, is_phone=True)
    assert browser.drawn().evaluate(fits) and "0.2500" in browser.find("[data-table=ranking]")[0].text
    browser.evaluate("document.querySelector('.chart').scrollIntoView()")
    top = browser.drawn().evaluate("scrollY")
    for kind, y in (("Start", 300), ("Move", 260), ("Move", 200), ("Move", 150), ("End", None)):
        points = [{"x": 350 - y / 2, "y": y}] if y else []
        browser.driver.execute_cdp_cmd("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})
    eventually(lambda: browser.evaluate("scrollY") > top)
    assert view(browser) == {"page": "compare"}

    browser.resize(800, 300)
    browser.click("[title='Light or dark']")
    state = (
        f"[{fits}, document.documentElement.dataset.theme, document.querySelectorAll('.plot:not([data-lines])').length]"
    )
    browser.evaluate(f"void (print = () => (window.printed = {state}))")
    browser.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": "print"})
    browser.type("body", "\ue009p")
    printed = eventually(lambda: browser.evaluate("window.printed"))
    browser.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": ""})
    assert printed == [True, "light", 0]
    assert browser.drawn().evaluate("document.documentElement.dataset.theme") == "dark"
