"""Makes console.png: runs the digits example on a terminal, and draws the screen in the middle of an epoch.

python docs/images/console.py
"""

import os
import sys
import tempfile
from pathlib import Path

import pyte
from matplotlib.font_manager import FontProperties, findfont
from PIL import Image, ImageDraw, ImageFont

ROOT = Path(__file__).resolve().parents[2]
COLUMNS, ROWS = 90, 40
CELL_WIDTH, CELL_HEIGHT, MARGIN = 15, 33, 30
COLOURS = {"brightblack": "#7d8590", "green": "#7ed491", "red": "#f07178", "brown": "#e5c07b", "cyan": "#56b6c2"}

# The example is slowed to the pace of a larger model, and waits for good in its fourth epoch.
JOB = """
import itertools, runpy, sys, time
from sklearn.neural_network import MLPClassifier

fit, batches = MLPClassifier.partial_fit, itertools.count()

def slow_fit(*arguments, **named):
    time.sleep(0.03 if next(batches) < 3 * 40 + 30 else 1000)
    return fit(*arguments, **named)

MLPClassifier.partial_fit = slow_fit
runpy.run_path(sys.argv.pop(1), run_name="__main__")
"""


def capture():
    sys.path.insert(0, str(ROOT / "tests"))
    from support.terminal import Terminal

    example = [ROOT / "examples/digits.py", "--config", ROOT / "settings/digits.yml", "--reporting", "console"]
    with Terminal([sys.executable, "-c", JOB, *example], COLUMNS, ROWS) as terminal:
        terminal.wait_for("Epoch 4/").wait_for("━" * 9)
    screen = pyte.Screen(COLUMNS, ROWS)
    pyte.ByteStream(screen).feed(terminal.raw.replace(b"\x1b[2m", b"\x1b[90m"))  # pyte has no dim text
    return screen


def draw(screen):
    rows = 1 + max(n for n, line in enumerate(screen.display) if line.strip())
    paths = [findfont(FontProperties(family="DejaVu Sans Mono", weight=weight)) for weight in ("normal", "bold")]
    fonts = [ImageFont.truetype(path, 25) for path in paths]
    picture = Image.new("RGB", (COLUMNS * CELL_WIDTH + 2 * MARGIN, rows * CELL_HEIGHT + 2 * MARGIN), "#17181d")
    pen = ImageDraw.Draw(picture)
    for row in range(rows):
        for column, cell in screen.buffer[row].items():
            place = (MARGIN + column * CELL_WIDTH, MARGIN + row * CELL_HEIGHT)
            pen.text(place, cell.data, COLOURS.get(cell.fg, "#d8dee9"), fonts[cell.bold])
    return picture


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        draw(capture()).quantize(64).save(ROOT / "docs/images/console.png", optimize=True)
