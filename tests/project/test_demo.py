"""The demo's numbers, read back from each place that people look."""

import json
import sys
from pathlib import Path

import numpy as np

from reporting import read_run
from support import ROOT, eventually, json_lines, needs, run

needs("sklearn")


def demo(*flags):
    result = run([sys.executable, ROOT / "examples/digits.py", "--config", ROOT / "settings/digits.yml", *flags])
    assert (result.returncode, result.stderr.count("reporting:")) == (0, 0), result.stderr
    (folder,) = Path("out/runs").iterdir()
    assert f"The results are in {folder}" in result.stdout
    curves = {}
    for line in json_lines(folder / "reporting.log"):
        tick_type, tick, phase = line.pop("tick_type"), line.pop("tick"), line.pop("phase")
        for key, value in line.items():
            curves.setdefault((phase, tick_type, key), []).append((tick, value))
    return folder, curves


def test_the_log_tensorboard_and_xpctl(tensorboard):
    folder, curves = demo("--reporting", "tensorboard", "xpctl", "--xpctl:db", "xpctl.db")
    ((_, accuracy),) = curves["Test", "EPOCH", "acc"]
    assert accuracy > 0.9
    media = [record.media for record in read_run(folder).records() if record.media][-1]
    assert [item.kind for item in media.values()] == ["table", "image", "histogram"]
    confusion = np.array(media["confusion"].read_cells().rows)[:, 1:]
    assert np.isclose(confusion.trace() / confusion.sum(), curves["Valid", "EPOCH", "acc"][-1][1])
    assert media["misread"].caption.count(" as ") == min(16, confusion.sum() - confusion.trace())
    assert curves["Train", "STEP", "loss"] == [
        (r.tick, r.metrics["loss"]) for r in read_run(folder).records() if r.tick_type == "STEP"
    ]
    eventually(lambda: tensorboard.scalars(str(folder), "Test/EPOCH/acc"))
    for name, points in curves.items():
        shown = tensorboard.scalars(str(folder), "/".join(name))
        assert [(tick, np.float32(value)) for tick, value in shown] == [(t, np.float32(value)) for t, value in points]

    xpctl = [Path(sys.executable).with_name("xpctl"), "--db", "xpctl.db", "details", "classify"]
    (row,) = json.loads(run([*xpctl, read_run(folder).info["sha1"], "--format", "json"]).stdout)
    assert row["metrics"]["acc"] == accuracy


def test_visdom(visdom):
    visdom.start()
    folder, curves = demo("--reporting", "visdom", "--visdom:server", visdom.url, "--visdom:name", "digits")
    expected = {"({} - {}) {}".format(*name): {folder.name: points} for name, points in curves.items()}
    assert visdom.curves("digits") == expected
