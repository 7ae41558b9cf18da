import re
import sys
from pathlib import Path

import pytest

from support import cli, run, script


def test_hooks_lists_what_is_available_from_where_with_which_options():
    script('"""Counts sheep."""\ndef init(size: int, token="t-12345"): pass\ndef step(m): pass', "reporting_mine.py")
    script("import no_such_package", "reporting_broken.py")
    result = cli("hooks")
    assert result.returncode == 0
    assert re.search(r'visdom \(built in\)\n.*\n  --visdom:name +text +default "main"', result.stdout)
    assert f"mine (the working directory: {Path.cwd()}/reporting_mine.py)\n  Counts sheep." in result.stdout
    assert re.search(r'--mine:size +a whole number +required\n  --mine:token +text +default "\*\*\*"', result.stdout)
    assert "Not usable: The hook 'broken'" in result.stdout


def test_settings_shows_each_value_and_where_it_came_from():
    Path("s.yml").write_text("reporting_hooks:\n  visdom: {name: team, username: ada, password: hush-hush}")
    result = cli("settings", "--settings", "s.yml", "--lr", "1", "--reporting", "visdom", "--visdom:name", "007")
    rows = [re.split(r"\s{2,}", line.strip()) for line in result.stdout.splitlines()]
    assert [row[0] for row in rows if len(row) == 1] == ["log (built in)", "visdom (built in)"]
    for row in (
        ["name", '"007"', "the command line"],
        ["password", '"***"', "s.yml"],
        ["max_points", "2000", "default"],
    ):
        assert row in rows
    assert not Path("runs").exists()

    result = cli("settings", "--log:fle", "x")
    assert result.returncode == 1 and result.stderr.startswith("Error: The hook 'log' has no option 'fle'")


def test_new_writes_a_plugin_whose_test_passes():
    assert cli("new", "My-Hook").returncode == 0
    result = run([sys.executable, "-m", "pytest", "-q", "test_reporting_my_hook.py"])
    assert "1 passed" in result.stdout, result.stdout
    assert "already exists" in cli("new", "my_hook").stderr


@pytest.mark.parametrize("name", ["../up", "log", "2fast", "a b"])
def test_new_refuses_a_name_that_would_not_work(name):
    assert cli("new", name).returncode == 1
    assert not list(Path().iterdir())
