"""The real mead-train, in its own environment."""

import json
import os
import sys
import textwrap
from pathlib import Path

import pytest

import support
from reporting import read_run

BIN = support.SERVICES / "mead" / "bin"
EXAMPLE = support.ROOT / "examples" / "mead"

# Written against mead alone, as its users' plugins are.
PLUGIN = """
    import json
    from baseline.reporting import EpochReportingHook, register_reporting

    @register_reporting(name="keeper")
    class Keeper(EpochReportingHook):
        def __init__(self, **kwargs):
            super().__init__(**kwargs)
            self.kept = {key: kwargs.get(key) for key in ("task", "colour", "size")} | {"epochs": []}

        def _step(self, metrics, tick, phase, tick_type=None, **kwargs):
            self.kept["epochs"].append([phase, tick, metrics["acc"]])

        def done(self):
            json.dump(self.kept, open("kept.json", "w"))
"""


@pytest.fixture
def environment():
    if not (BIN.parent / ".installed").exists():
        support.missing("mead")
    paths = [Path.cwd(), EXAMPLE, support.ROOT, support.ROOT / "hooks"]
    return {**os.environ, "PYTHONPATH": os.pathsep.join(map(str, paths)), "TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD": "1"}


def test_mead_train_reports_through_our_hooks(environment, stream):
    assert support.run([sys.executable, EXAMPLE / "make_data.py"]).returncode == 0
    Path("addon.py").write_text(textwrap.dedent(PLUGIN))
    settings = {"keeper": {"colour": "red", "size": 1}, "log": {"file": "ours.log"}}
    Path("settings.json").write_text(json.dumps({"reporting_hooks": settings}))
    command = [BIN / "mead-train", "--config", EXAMPLE / "config.json", "--datasets", "out/weather/datasets.json"]
    command += ["--settings", "settings.json", "--modules", "reporting.integrations.mead", "addon"]
    command += ["--reporting", "console", "keeper", "--keeper:size", "1", "--x:train.epochs", "2"]
    result = support.run(command, env=environment)
    assert result.returncode == 0, result.stderr

    (folder,) = Path("out/mead/runs").iterdir()
    run = read_run(folder)
    (their_log,) = Path().glob("reporting-*.log")
    theirs = support.json_lines(their_log)
    assert [(line["phase"], line["tick"]) for line in theirs][-3:] == [("Train", 2), ("Valid", 2), ("Test", 0)]
    assert [line for line in support.json_lines("ours.log") if line["tick_type"] == "EPOCH"] == theirs
    assert [tick for tick, _ in stream(folder, "Train", "STEP")] == [5, 10, 15, 20, 25, 30]
    epochs = [[line["phase"], line["tick"], line["acc"]] for line in theirs]
    kept = json.loads(Path("kept.json").read_text())
    assert kept == {"task": "classify", "colour": "red", "size": 1, "epochs": epochs}
    assert kept["size"] is not True
    assert (run.status, run.info["task"], run.info["config"]["modules"]) == ("finished", "classify", ["addon"])
    assert folder.name in result.stdout + result.stderr  # our console names the run


def test_a_plugin_on_meads_base_classes_runs_under_our_reporter(environment):
    Path("reporting_keeper.py").write_text(textwrap.dedent(PLUGIN))
    _, job = support.script("""
        from reporting import Reporter

        with Reporter.from_args(task="tagger", strict=True) as reporter:
            reporter.step({"acc": 0.25}, 10)
            reporter.step({"acc": 0.5}, 1, "Valid")
    """)
    result = support.run([BIN / "python", job, "--reporting", "keeper", "--keeper:colour", "red"], env=environment)
    assert result.returncode == 0, result.stderr
    kept = json.loads(Path("kept.json").read_text())
    assert kept == {"task": "tagger", "colour": "red", "size": None, "epochs": [["Valid", 1, 0.5]]}
