"""Makes the pictures in docs/images anew, from the examples. `make pictures ARGS="console show"` makes only those."""

import copy
import itertools
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from io import BytesIO
from pathlib import Path

import numpy as np
import pyte
from matplotlib.font_manager import FontProperties, findfont
from PIL import Image, ImageDraw, ImageFont
from sklearn.datasets import load_digits
from sklearn.metrics import log_loss
from sklearn.neural_network import MLPClassifier

from reporting import Reporter

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "tests"))

from support import SERVICES, eventually  # noqa: E402
from support.browser import Browser  # noqa: E402
from support.dashboard import Dashboard  # noqa: E402
from support.servers import TensorBoard, Visdom  # noqa: E402
from support.terminal import Terminal  # noqa: E402

DIGITS = ["examples/digits.py", "--config", "settings/digits.yml"]
ROWS, CELL_WIDTH, CELL_HEIGHT, MARGIN = 100, 15, 30, 30
COLOURS = {
    "brightblack": "#7d8590", "green": "#7ed491", "red": "#f07178", "brown": "#e5c07b", "cyan": "#56b6c2",
    "blue": "#61afef", "magenta": "#c678dd",
}  # fmt: skip

# The example is slowed to the pace of a larger model, and waits for good in its third epoch.
SLOWED = """
import itertools, runpy, sys, time
from sklearn.neural_network import MLPClassifier

fit, batches = MLPClassifier.partial_fit, itertools.count()

def slow_fit(*arguments, **named):
    time.sleep(0.03 if next(batches) < 2 * 40 + 30 else 1000)
    return fit(*arguments, **named)

MLPClassifier.partial_fit = slow_fit
runpy.run_path(sys.argv.pop(1), run_name="__main__")
"""

# What visdom's server downloads at its first start: each npm package, its file, and that file's place in static/.
VISDOM_SCRIPTS = [
    ("plotly.js-dist-min@3.7.0", "plotly.min.js", "js/plotly-plotly.min.js"),
    ("layout-bin-packer@1.4.0", "dist/layout-bin-packer.js", "js/layout_bin_packer.js"),
    ("react-resizable@1.4.6", "css/styles.css", "css/react-resizable-styles.css"),
    ("react-grid-layout@0.16.3", "css/styles.css", "css/react-grid-layout-styles.css"),
]


def python(*words):
    subprocess.run([sys.executable, *words], check=True, stdout=subprocess.DEVNULL)


def train_twice(*flags):
    config = Path("settings/digits.yml")
    python(*DIGITS, *flags)
    config.write_text(config.read_text().replace("eta: 2e-3", "eta: 1e-2"))
    python(*DIGITS, *flags)


def draw(terminal):
    screen = pyte.Screen(terminal.screen.columns, ROWS)
    pyte.ByteStream(screen).feed(terminal.raw.replace(b"\x1b[2m", b"\x1b[90m"))  # pyte has no dim text
    rows = 1 + max(n for n, line in enumerate(screen.display) if line.strip())
    faces = [("DejaVu Sans Mono", "normal"), ("DejaVu Sans Mono", "bold"), ("DejaVu Sans", "normal")]
    plain, bold, braille = (ImageFont.truetype(findfont(FontProperties(family=f, weight=w)), 25) for f, w in faces)
    picture = Image.new("RGB", (screen.columns * CELL_WIDTH + 2 * MARGIN, rows * CELL_HEIGHT + 2 * MARGIN), "#17181d")
    pen = ImageDraw.Draw(picture)
    for row in range(rows):
        for column, cell in screen.buffer[row].items():
            font = braille if "\u2800" <= cell.data <= "\u28ff" else bold if cell.bold else plain
            colour = COLOURS.get(cell.fg, "#d8dee9" if cell.fg == "default" else f"#{cell.fg}")
            pen.text((MARGIN + column * CELL_WIDTH, MARGIN + row * CELL_HEIGHT), cell.data, colour, font)
    return picture


def screenshot(url, ready, height):
    """The top of the page, once two charts that match the selector `ready` are there."""
    with closing(Browser()) as browser:
        browser.resize(1300, height + 60)
        browser.driver.get(url)
        eventually(lambda: len(browser.find(ready)) >= 2)
        time.sleep(5)  # for the other charts, and for animations
        return picture_of(browser, height)


def picture_of(browser, height):
    picture = Image.open(BytesIO(browser.driver.get_screenshot_as_png()))
    return picture.convert("RGB").crop((0, 0, browser.evaluate("document.documentElement.clientWidth"), height))


def console():
    with Terminal([sys.executable, "-c", SLOWED, *DIGITS], 90, ROWS) as terminal:
        terminal.wait_for("Epoch 3/").wait_for("━" * 9)
    return draw(terminal)


def show():
    python(*DIGITS)
    (run,) = Path("out/runs").iterdir()
    command = [sys.executable, "-m", "reporting", "show", run, "-m", "*/EPOCH/loss", "-m", "*/EPOCH/acc"]
    with Terminal(command, 120, ROWS) as terminal:
        terminal.finish()
    return draw(terminal)


def dashboard():
    for lr, seed in itertools.product((0.0003, 0.001, 0.004), (1, 2, 3)):
        train_digits(lr, seed, stopped_at=520 * ((lr, seed) == (0.001, 2)), bad_batch=871 * ((lr, seed) == (0.004, 3)))
    view = "page=curves&grouped=1&smoothing=0.9&wide=Train/STEP/loss"
    with closing(Dashboard("out")) as server, closing(Browser()) as browser:
        browser.resize(1300, 916)
        browser.open(f"{server.url}#{view}")
        browser.pointer('[data-card="Train/STEP/loss"] .plot', 0.73, 0.08).perform()
        return picture_of(browser, 916)


def train_digits(lr, seed, stopped_at, bad_batch):
    """A job that is stopped goes back to its checkpoint of step 400. A bad batch has most of its labels wrong."""
    images, labels = load_digits(return_X_y=True)
    images, model = images / 16, MLPClassifier(64, learning_rate_init=lr, random_state=seed)
    for first, last in [(1, stopped_at), (401, 1200)] if stopped_at else [(1, 1200)]:
        reporter = Reporter(name=f"lr{lr}-seed{seed}", base_dir="out", params={"lr": lr, "seed": seed}, resume=True)
        for step in range(first, last + 1):
            batch = np.random.default_rng([seed, step]).integers(1400, size=64)
            targets = np.where(np.arange(64) < 20 * (step == bad_batch), labels[batch][::-1], labels[batch])
            reporter.step({"loss": model.partial_fit(images[batch], targets, classes=range(10)).loss_}, step)
            if step == bad_batch:
                reporter.alert(f"Train/loss spiked to {model.loss_:.3g}")
            if step % 50 == 0:
                chances, truth = model.predict_proba(images[1400:]), labels[1400:]
                reporter.step(
                    {"val_loss": log_loss(truth, chances), "val_acc": np.mean(chances.argmax(1) == truth)}, step
                )
            if step == 400:
                checkpoint = copy.deepcopy(model)
        reporter.done("interrupted" if last == stopped_at else None)
        model = checkpoint


def tensorboard():
    train_twice("--reporting", "tensorboard")
    with closing(TensorBoard("out/runs")) as server:
        return screenshot(f"{server.url}/?tagFilter=Train/STEP/(loss|acc)#timeseries", "scalar-card", 620)


def visdom():
    """The server runs from a copy that has the page's scripts, so it downloads nothing."""
    shutil.copytree(next(SERVICES.glob("visdom-0.3.1/lib/*/site-packages/visdom")), "visdom")
    packages = [package for package, _, _ in VISDOM_SCRIPTS]
    subprocess.run(
        ["npm", "install", "--silent", "--ignore-scripts", "--no-audit", "--prefix=.", *packages], check=True
    )
    for package, source, place in VISDOM_SCRIPTS:
        shutil.copy(Path("node_modules", package.partition("@")[0], source), Path("visdom/static", place))
    with closing(Visdom("0.3.1", Path.cwd()).start()) as server:
        train_twice("--reporting", "visdom", "--visdom:server", server.url)
        return screenshot(server.url, ".scatterlayer", 412)


if __name__ == "__main__":
    makers = {make.__name__: make for make in (console, show, dashboard, tensorboard, visdom)}
    for name in sys.argv[1:] or makers:
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            for each in ("examples", "settings"):  # so that no picture shows where the clone is
                shutil.copytree(ROOT / each, each)
            picture = makers[name]()
            if name != "dashboard":  # its shadows would show bands
                picture = picture.quantize(255, Image.Quantize.FASTOCTREE)
            picture.save(ROOT / f"docs/images/{name}.png", optimize=True)
        print(f"docs/images/{name}.png")
