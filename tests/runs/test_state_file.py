"""A hook's own state, between processes."""

import json
import shutil
from pathlib import Path

import pytest

from reporting import StateFile
from support import ROOT


def test_state_of_any_size_comes_back_in_any_order():
    file = StateFile(Path(), "state/mine.json")
    for state in ({"n": 1}, {"n": [2**70, float("inf")] * 2000}, {"n": "精度"}, {"n": "x" * 5000}):
        file.save(state)
        assert StateFile(Path(), "state/mine.json").load() == {"format": 1, **state}
    StateFile(Path(), "state/mine.json").save({"n": 0})
    assert json.loads(Path("state/mine.json").read_text())["n"] == 0


def test_what_a_release_has_saved_is_read():
    shutil.copy(ROOT / "tests/fixtures/run-format-2/cursors/log.json", "checked.json")
    Path("plain.json").write_text('{"seq": 7, "worst": -Infinity}')
    assert StateFile(Path(), "checked.json").load()["seq"] > 0
    assert StateFile(Path(), "plain.json").load() == {"seq": 7, "worst": -float("inf")}


def test_a_changed_digit_or_a_wrong_shape_is_no_state():
    StateFile(Path(), "a.json").save({"seq": 12345})
    with StateFile(Path(), "a.json").restoring() as saved:
        pytest.fail(saved["seq"]["inner"])
    Path("a.json").write_text(Path("a.json").read_text().replace("12345", "92345"))
    assert StateFile(Path(), "a.json").load() == {}


def test_a_disk_that_refuses_raises_only_where_the_state_must_be_saved():
    StateFile(Path("gone"), "a.json").save({})
    with pytest.raises(FileNotFoundError):
        StateFile(Path("gone"), "a.json", must_save=True).save({})
