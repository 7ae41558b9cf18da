"""`reporting ui` in Chromium, beside TensorBoard and trackio on the same data.

The browser is open before the clock starts. A peer's page is opened once its server has all the data, and counts as
drawn with its first three charts; ours with all ten. Most runs are copies of a few, in all three formats.
"""

import argparse
import importlib.util
import json
import math
import os
import random
import shutil
import socket
import statistics
import subprocess
import sys
import time
import urllib.parse
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
from selenium import webdriver
from selenium.common import TimeoutException, WebDriverException
from urllib3.exceptions import HTTPError

from .harness import call, environment, scratch, table

METRICS, DISTINCT = 10, 5
PATIENCE = 60  # seconds, for each tool
QUIET = {"log": {"enabled": False}}
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--window-size=1600,1500",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))

OURS_DRAWN = "document.body.ariaBusy == 'false' && document.querySelectorAll('.plot[data-lines=\"%d\"]').length == %d"
TENSORBOARD_DRAWN = (
    "[...document.querySelectorAll('scalar-card')].filter((card) => card.querySelector('line-chart :is(canvas, path)')"
    " && !card.querySelector('mat-spinner')).length >= 3"
)
TRACKIO_DRAWN = "document.querySelectorAll('.plot-container canvas').length >= 3"
# The milliseconds from a change of the view until the frame that has all its answers is on the screen.
CHANGE = """
const [name, value, done] = arguments;
const view = new URLSearchParams(location.hash.slice(1));
value ? view.set(name, value) : view.delete(name);
const start = performance.now();
location.hash = view;
const next = () => new Promise((resolve) => setTimeout(resolve));
new Promise((resolve) => addEventListener("hashchange", resolve, {once: true})).then(async () => {
  do await next(); while (document.body.ariaBusy == "true");
  requestAnimationFrame(() => setTimeout(() => done(performance.now() - start)));
});
"""
# The sweep's charts in each library that has its script in a Python package, with as many points as our page gets.
# Each has `first`, which makes a chart, and `again`, which gives it other curves. They are the quickest forms found.
LIBRARIES = {
    "plotly": (
        "package_data/plotly.min.js",
        """const traces = (curves) => curves.map(([x, y]) => ({x, y, mode: "lines", line: {width: 1}}));
        const again = (box, curves) => Plotly.react(box, traces(curves), {showlegend: false, margin: {t: 9, b: 36}});
        const first = again;""",
    ),
    "bokeh": (
        "server/static/js/bokeh.min.js server/static/js/bokeh-api.min.js",
        """const colour = (_, run) => `#${(0x100000 + ((run * 0x9e3779) % 0xefffff)).toString(16)}`;
        const data = (curves) => ({xs: curves.map(([x]) => x), ys: curves.map(([, y]) => y), hue: curves.map(colour)});
        const again = async (box, curves) => {
          box.source.data = data(curves);
          await new Promise((resolve) => box.view.repainted.connect(resolve));
        };
        const first = async (box, curves) => {
          const figure = Bokeh.Plotting.figure({width: 400, height: 236});
          box.source = new Bokeh.ColumnDataSource({data: data(curves)});
          figure.multi_line({field: "xs"}, {field: "ys"}, {source: box.source, line_color: {field: "hue"}});
          box.view = await Bokeh.Plotting.show(figure, box);
          await box.view.ready;
        };""",
    ),
}
# The milliseconds from the page's start to ten drawn charts; then the medians for a zoom of one, and a change of all.
IN_A_LIBRARY = """
const [runs, done] = arguments;
const x = Float64Array.from({length: 160}, (_, n) => n);
const curve = (_, run) => [x, x.map((n) => Math.exp(-n / 40) + (run % 5) / 10 + Math.random() / 20)];
const boxes = [...document.querySelectorAll("div.box")];
const frame = () => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
async function timed(draw, some) {
  const curves = some.map(() => Array.from({length: runs}, curve));
  const start = performance.now();
  await Promise.all(some.map((box, n) => draw(box, curves[n])));
  await frame();
  return performance.now() - start;
}
async function median(some) {
  const times = [];
  while (times.length < 3) times.push(await timed(again, some));
  return times.sort((a, b) => a - b)[1];
}
(async () => done([performance.now() + await timed(first, boxes), await median([boxes[0]]), await median(boxes)]))();
"""


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.dashboard", description=__doc__)
    parser.add_argument("--runs", type=int, default=200, help="in the sweep; the overview has ten times as many")
    parser.add_argument("--steps", type=int, default=10_000, help="of each; the long run has a hundred times as many")
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--libraries", action="store_true", help="only measure plotly and Bokeh on the sweep's charts")
    arguments = parser.parse_args()
    if arguments.libraries:
        chart_libraries(arguments.runs)
    else:
        beside_peers(arguments, arguments.runs, arguments.steps)


def chart_libraries(runs):
    with scratch() as folder, chromium() as browser:
        rows = [[name, *in_a_library(folder, browser, name, runs)] for name in LIBRARIES]
    headings = ["library", "load and draw, ms", "a zoom, ms", "a change of runs, ms"]
    table(f"{METRICS} charts of {runs} curves, with no server to wait for", headings, rows)


def beside_peers(arguments, runs, steps):
    with scratch() as folder, chromium() as browser:
        call(folder, write_runs, "sweep", runs, steps, not arguments.no_peers)
        first, rows = our_sweep(folder, browser, runs, steps)
        times = [["reporting ui", first, ""]]
        if not arguments.no_peers:
            for name, peer in {"TensorBoard": tensorboard, "trackio": trackio}.items():
                seconds = None
                with suppress(WebDriverException, HTTPError), chromium() as own:  # its page may hang, or crash the tab
                    seconds = peer(folder, own, runs, steps)
                over, seconds = "over " * (seconds is None), seconds or PATIENCE
                times.append([name, f"{over}{seconds:.3g}", f"{over}{seconds / first:.2g}x"])
        title = f"From the command to drawn charts: {runs:,} runs of {steps:,} steps and {METRICS} metrics"
        table(title, ["tool", "seconds", "beside ours"], times)
        call(folder, write_runs, "long", 1, 100 * steps, False)
        call(folder, write_runs, "many", 10 * runs, 100, False)
        rows += our_long_run(folder, browser, 100 * steps) + our_overview(folder, browser, 10 * runs)
    table("The dashboard in use", ["what", "figure", "unit"], rows)


def in_a_library(folder, browser, name, runs):
    files, code = LIBRARIES[name]
    package = Path(importlib.util.find_spec(name).origin).parent
    page = '<meta charset="utf-8">' + "".join(
        f'<script src="{(package / it).as_uri()}"></script>' for it in files.split()
    )
    page += '<div class="box" style="display: inline-block; width: 400px; height: 236px"></div>' * METRICS
    (folder / "page.html").write_text(page)
    browser.set_script_timeout(10 * PATIENCE)
    browser.get((folder / "page.html").as_uri())
    return map(float, browser.execute_async_script(code + IN_A_LIBRARY, runs))


def our_sweep(folder, browser, runs, steps):
    with ours(folder, browser, "sweep", "#page=curves", OURS_DRAWN % (runs, METRICS)) as (server, seconds):
        hides = [browser.execute_async_script(CHANGE, "hide", f"run-{n}") for n in range(min(runs, 5))]
        return seconds, [
            ["A zoom in the sweep", zoom(browser, steps), "ms"],
            ["A change of its runs", float(statistics.median(hides)), "ms"],
            *costs(server, browser, "the sweep"),
        ]


def our_long_run(folder, browser, steps):
    with ours(folder, browser, "long", "#page=curves", OURS_DRAWN % (1, METRICS)) as (server, seconds):
        return [
            [f"One run of {steps:,} steps, from the command to drawn charts", seconds, "s"],
            ["A zoom in it", zoom(browser, steps), "ms"],
            ["The server's peak memory with it", peak_memory(server), "MB"],
        ]


def our_overview(folder, browser, runs):
    listed = f"document.querySelector('.tile b')?.textContent == '{runs:,}' && document.querySelector('tbody tr')"
    with ours(folder, browser, "many", "", listed) as (server, seconds):
        return [[f"The overview of {runs:,} runs, from the command", seconds, "s"], *costs(server, browser, "those")]


def zoom(browser, steps):
    windows = [f"{steps // 100},{steps // 100 + steps // 2**n}" for n in range(1, 6)]
    times = [browser.execute_async_script(CHANGE, "x:Train/STEP/metric_0", window) for window in windows]
    return float(statistics.median(times))


def costs(server, browser, what, seconds=10):
    """With nothing new, once the runs' files have settled."""
    groups = [psutil.Process(server.pid)], psutil.Process(browser.service.process.pid).children(recursive=True)
    time.sleep(3)
    before = list(map(cpu_seconds, groups))
    time.sleep(seconds)
    shares = [100 * (cpu_seconds(group) - start) / seconds for group, start in zip(groups, before, strict=True)]
    return [
        [f"The server's peak memory with {what}", peak_memory(server), "MB"],
        [f"An open page with nothing new, of {what}: the server", shares[0], "% of a core"],
        ["and Chromium", shares[1], "% of a core"],
    ]


def cpu_seconds(processes):
    return sum(sum(process.cpu_times()[:2]) for process in processes if process.is_running())


def peak_memory(server):
    with suppress(OSError):
        return int(Path(f"/proc/{server.pid}/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024
    return psutil.Process(server.pid).memory_info().rss / 2**20


@contextmanager
def ours(folder, browser, place, view, drawn):
    start = time.perf_counter()
    with serving(
        folder, browser, [sys.executable, "-m", "reporting", "ui", place, "--port=0", "--no-browser"]
    ) as server:
        browser.get(server.stdout.readline().decode().strip() + view)
        seconds = until(lambda: browser.execute_script(f"return !!({drawn})"), start)
        assert seconds, f"The dashboard did not draw {place}."
        yield server, seconds


def tensorboard(folder, browser, runs, steps):
    port, start = free_port(), time.perf_counter()
    url, loading = f"http://127.0.0.1:{port}", [f"run-{n}" for n in range(runs)]

    def has_all():
        while loading:
            query = urllib.parse.urlencode({"run": loading[-1], "tag": f"train/metric_{METRICS - 1}"})
            if json.load(DIRECT.open(f"{url}/data/plugin/scalars/scalars?{query}"))[-1][1] < steps:
                return False
            loading[:] = loading[-21::-20][::-1]  # asking for every run would slow it
        return True

    command = [sys.executable, "-m", "tensorboard.main", "--logdir=events", "--host=127.0.0.1", f"--port={port}"]
    with serving(folder, browser, command):
        return until(has_all, start, 0.25) and drawn_at(browser, f"{url}/#timeseries", TENSORBOARD_DRAWN, start)


def trackio(folder, browser, runs, steps):
    fill = (
        "import json, sys; from trackio.sqlite_storage import SQLiteStorage\n"
        f"rows = json.load(sys.stdin); steps = list(range(1, {steps} + 1))\n"
        f"for n in range({runs}): SQLiteStorage.bulk_log('bench', f'run-{{n}}', rows[n % len(rows)], steps)"
    )
    rows = json.dumps([list(curves(seed, steps)) for seed in range(DISTINCT)]).encode()
    subprocess.run([sys.executable, "-c", fill], input=rows, env=environment(folder), cwd=folder, check=True)
    port, start = free_port(), time.perf_counter()
    url = f"http://127.0.0.1:{port}/?project=bench"
    show = f"import trackio; trackio.show('bench', open_browser=False, share=False, server_port={port})"
    with serving(folder, browser, [sys.executable, "-c", show]):
        return until(lambda: DIRECT.open(url), start) and drawn_at(browser, url, TRACKIO_DRAWN, start)


def drawn_at(browser, url, drawn, start):
    browser.get(url)
    return until(lambda: browser.execute_script(f"return {drawn}"), start, 0.1)


def until(condition, start, pause=0.03):
    """The seconds from `start` until it holds; None if that takes too long."""
    while time.perf_counter() < start + PATIENCE:
        with suppress(OSError, LookupError, TimeoutException):
            if condition():
                return time.perf_counter() - start
        time.sleep(pause)
    return None


@contextmanager
def serving(folder, browser, command):
    """In a tab of its own, since a page that is still at work would slow the next."""
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, cwd=folder, env=environment(folder), **streams) as server:
        used = browser.current_window_handle
        try:
            yield server
        finally:
            for process in (*psutil.Process(server.pid).children(recursive=True), server):
                process.kill()
            browser.switch_to.new_window("tab")
            browser.execute_cdp_cmd("Target.closeTarget", {"targetId": used})


@contextmanager
def chromium():
    options = webdriver.ChromeOptions()
    options.binary_location, options.page_load_strategy = shutil.which("chromium"), "eager"
    for flag in FLAGS + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as browser:
        yield browser


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def curves(seed, steps):
    chance = random.Random(seed)
    for step in range(steps):
        trend = math.exp(-4 * step / steps) + seed / 10
        yield {f"metric_{n}": trend + chance.random() / 20 for n in range(METRICS)}


def write_runs(place, runs, steps, with_events):
    from reporting import Reporter

    for n in range(runs):
        name, original = f"run-{n}", f"run-{n % DISTINCT}"
        if name != original:
            for folder in [f"{place}/runs"] + ["events"] * with_events:
                shutil.copytree(Path(folder, original), Path(folder, name), copy_function=os.link)
            continue
        with Reporter(name=name, base_dir=place, params={"lr": 0.001 * (1 + n)}, options=QUIET) as reporter:
            for step, metrics in enumerate(curves(n, steps), 1):
                reporter.step(metrics, step)
        if with_events:
            write_events(Path("events", name), n, steps)


def write_events(folder, seed, steps):
    """One event a step, which TensorBoard reads faster than one a value."""
    from tensorboard.compat.proto.event_pb2 import Event
    from tensorboard.summary.writer.record_writer import RecordWriter

    folder.mkdir(parents=True)
    writer = RecordWriter((folder / "events.out.tfevents.1.bench").open("wb"))
    for step, metrics in enumerate(curves(seed, steps), 1):
        values = [{"tag": f"train/{name}", "simple_value": value} for name, value in metrics.items()]
        writer.write(Event(wall_time=time.time(), step=step, summary={"value": values}).SerializeToString())
    writer.close()


if __name__ == "__main__":
    from benchmarks import dashboard  # under this name, the harness's processes find the functions

    dashboard.main()
