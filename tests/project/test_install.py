"""Installed outside the checkout, the project works the same."""

import os
import shutil
import sys
import zipfile
from contextlib import closing
from pathlib import Path

import pytest

from support import ROOT, json_lines, run, script
from support.dashboard import Dashboard

BUILT_IN = [path.stem.removeprefix("reporting_") for path in ROOT.glob("hooks/reporting_*")]
REAL_HOME = str(Path.home())


def succeed(*command, **options):
    result = run(command, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result


def pip(python, *words):
    succeed(python, "-m", "pip", *words, env={**os.environ, "HOME": REAL_HOME})  # where pip's own settings are


def repository():
    """A repository with the checkout's files as they are now."""
    for name in ("reporting", "hooks", "settings"):
        shutil.copytree(ROOT / name, f"copy/{name}", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, "copy")
    for words in ("init -q", "add .", "-c user.name=t -c user.email=t@example.com commit -qm all"):
        succeed("git", "-C", "copy", *words.split())
    return Path("copy").absolute()


def wheel():
    pip(sys.executable, "wheel", "--no-deps", "-w", "dist", repository())
    (path,) = Path("dist").iterdir()
    names = zipfile.ZipFile(path).namelist()
    assert "reporting/py.typed" in names
    tops = {name.split("/")[0].removesuffix(".py") for name in names if ".dist-info" not in name}
    assert tops == {"reporting", "reporting_mead_train.pth", *(f"reporting_{name}" for name in BUILT_IN)}
    assert "reporting/dashboard/static/main.js" in names
    return path.absolute().as_uri()


@pytest.mark.parametrize("source", [wheel, lambda: f"git+file://localhost{repository()}"], ids=["wheel", "git"])
def test_an_installed_copy_and_an_installed_plugin(source, monkeypatch):
    url = source()
    succeed(sys.executable, "-m", "venv", "env")
    pip("env/bin/python", "install", url, ROOT / "examples/plugin")
    monkeypatch.delenv("PYTHONPATH", raising=False)

    listed = succeed("env/bin/reporting", "hooks").stdout
    assert all(f"{name} (built in)" in listed for name in BUILT_IN)
    assert "alarm (entry point: nan_alarm)" in listed

    _, job = script("import reporting\nreporting.Reporter.from_args(name='a').step({'loss': float('inf')}, 1, 'Test')")
    result = run(["env/bin/python", job, "--reporting", "tensorboard"])
    assert "pip install '.[tensorboard]'" in result.stderr.splitlines()[-1]
    result = succeed("env/bin/python", job, "--reporting", "console", "alarm", "xpctl", "csv")
    assert "loss is inf at Test EPOCH 1" in result.stderr
    assert json_lines("runs/a/reporting.log")[0]["loss"] == "Infinity"
    assert "finished" in succeed("env/bin/reporting", "runs").stdout
    assert "default" in succeed("env/bin/xpctl", "lbsummary").stdout
    assert (Path.home() / ".xpctl").is_dir()

    assert "pip install '.[ui]'" in run(["env/bin/reporting", "ui", "--no-browser"]).stderr
    pip("env/bin/python", "install", f"reporting-hooks[ui] @ {url}")
    with closing(Dashboard(python="env/bin/python")) as dashboard:
        assert dashboard.runs()["a"]["status"] == "finished"
        assert b"<script" in dashboard.request().content


def test_on_windows_the_import_says_what_it_needs():
    result = run(script("import sys; sys.platform = 'win32'; import reporting"))
    assert result.stderr.splitlines()[-1].startswith("ImportError: reporting-hooks needs a POSIX system")
    assert "WSL" in result.stderr.splitlines()[-1]
