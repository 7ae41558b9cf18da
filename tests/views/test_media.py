import csv
import io
import json
import math
from pathlib import Path

import numpy as np
import pytest

from reporting import Histogram, Image, Reporter
from support import cli


@pytest.fixture(autouse=True)
def _run_with_media():
    with Reporter(name="a") as reporter:
        for tick in range(1, 301):
            reporter.step({"loss": 1 / tick, "grads": Histogram([tick, tick, math.nan] if tick > 1 else [1])}, tick)
        reporter.rewind(200)
        reporter.step({"samples": Image(np.eye(5), caption="[red]a\x1b[31m")}, 3, "Valid")


def test_show_lists_media_and_draws_a_histograms_course():
    page = cli("show", "a", "--all").stdout
    lines = [" ".join(line.split()) for line in page.splitlines()]
    assert "Valid/samples image 1 epoch 3, 5x5, [red]a\\x1b[31m" in lines
    assert any(line.startswith("Train/grads histogram 200 step 200, 2 values") for line in lines)
    rows = [line for line in page.splitlines() if "█" in line]
    assert len(rows) == 8 and [row.split()[0] for row in (rows[0], rows[-1])] == ["1", "200"]
    places = [row.index("█") for row in rows]
    assert places == sorted(places) and places[-1] - places[0] == 47
    assert rows[-1].rstrip().endswith("1 NaN")


def test_a_pattern_chooses_media_and_a_lost_file_is_said():
    for path in Path("runs/a/media").glob("*.json"):
        path.unlink()
    result = cli("show", "a", "-m", "Train/grads")
    assert result.returncode == 0 and "It can't be drawn" in result.stdout
    assert "samples" not in result.stdout and "No values" not in result.stdout


def test_export_gives_the_paths():
    last = list(csv.DictReader(io.StringIO(cli("export", "a").stdout)))[-1]
    assert (last["loss"], Path(last["samples"]).read_bytes()[1:4]) == ("", b"PNG")
    first = json.loads(cli("export", "a", "--format", "jsonl").stdout.splitlines()[0])
    assert (first["loss"], json.loads(Path(first["grads"]).read_text())["counts"]) == (1, [1])
