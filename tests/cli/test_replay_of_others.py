"""A run from someone else chooses no destination, and one's own stays one command."""

import json
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from reporting import Reporter
from support import cli, script
from support.commands import xpctl_command

PLUGIN = """
def init(server="default", password="none", label="", share=0.0): print(server, password, label, share)
def step(): pass
"""


@pytest.fixture(autouse=True)
def _installed_plugin(monkeypatch, tmp_path):
    Path("site").mkdir()
    script(PLUGIN, "site/reporting_board.py")
    monkeypatch.syspath_prepend(tmp_path / "site")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))


def make_run(resume=False, **options):
    with Reporter(list(options), name="a", options=options, resume=resume) as reporter:
        reporter.step({"loss": 0.5})
    shutil.rmtree("runs/a/cursors")


def become_another_user():
    shutil.rmtree(Path.home() / ".config")


def edit_info(**changes):
    path = Path("runs/a/run.json")
    path.write_text(json.dumps({**json.loads(path.read_text()), **changes}))


def my_settings(**options):
    Path("mead-settings.json").write_text(json.dumps({"reporting_hooks": {"board": options}}))


def replay(*flags, run="runs/a"):
    result = cli("replay", run, *flags)
    return result.returncode, result.stdout.strip(), result.stderr


def test_ones_own_run_is_one_command_after_a_resume_and_a_move():
    make_run(board={"server": "mine", "label": "best *** yet"})
    make_run(resume=True, csv={"file": "out.csv"})
    Path("out.csv").unlink()
    my_settings(password="hush")
    Path("runs/a").rename("moved")
    code, sent, said = replay(run="moved")
    assert (code, sent) == (0, "mine hush best *** yet 0.0"), said


def test_a_run_that_only_logs_makes_no_key():
    make_run()
    assert not (Path.home() / ".config").exists()


@pytest.mark.parametrize("edited", [False, True])
def test_a_login_goes_to_no_server_on_a_runs_word(edited):
    make_run(board={"server": "mine" if edited else "theirs"})
    edit_info(hooks={"board": {"server": "theirs"}}) if edited else become_another_user()
    my_settings(server="mine", password="hush")
    for flags in ([], ["--board:password", "hush"]):
        code, sent, said = replay(*flags)
        assert (code, sent) == (1, "") and "--reporting board --board:server=theirs" in said
    code, sent, said = replay("--reporting", "board")
    assert (code, sent) == (0, "mine hush  0.0") and "--board:server=theirs is not used" in said


@pytest.mark.parametrize("flags", [["--trust"], ["--board:server", "theirs"], []])
def test_a_destination_that_the_reader_has_given_is_used(flags):
    make_run(board={"server": "theirs", "share": 0.0})
    become_another_user()
    if not flags:
        my_settings(server="theirs")
    assert replay(*flags)[:2] == (0, "theirs none  0.0")


def test_only_hooks_that_stay_in_the_run_are_fed_unasked():
    make_run()
    edit_info(hooks={"board": {}, "xpctl": {"label": "x"}, "csv": {}})
    code, sent, said = replay()
    assert (code, sent) == (1, "") and "--reporting board" in said and "--reporting xpctl" in said
    assert Path("runs/a/metrics.csv").exists() and not (Path.home() / ".xpctl").exists()


@pytest.mark.parametrize("named", [False, True])
def test_no_file_outside_the_run_is_touched(named):
    make_run()
    Path("mine").mkdir()
    (notes := Path("mine/notes.txt").absolute()).write_text("mine")
    model = {"save_model": True, "checkpoint": str(notes), "checkpoint_store": "mine"}
    hooks = {"log": {"file": str(notes)}, "csv": {"file": str(notes)}, "tensorboard": {"log_dir": "mine"}}
    edit_info(hooks={**hooks, "xpctl": {"db": "mine/x.db", **model}})
    code, _, said = replay(*["--reporting", *hooks, "xpctl"] * named)
    assert code == (not named) and f"--log:file={notes}" in said
    assert list(Path("mine").iterdir()) == [Path("mine/notes.txt")] and notes.read_text() == "mine"
    assert not list(Path().rglob("*.zip"))


def test_a_runs_name_and_id_lead_nowhere():
    make_run()
    Path("out/in").mkdir(parents=True)
    edit_info(name="../escaped", id="x/../../../../escaped", hooks={"tensorboard": {}, "../escaped": {}})
    replay()
    replay("--reporting", "csv", "log", "--csv:file", "out/in/{name}.csv", "--log:file", "out/in/{name}.log")
    assert all(path.parent.name in ("in", "a") for path in Path().rglob("*escaped*"))


def test_a_run_that_claims_the_id_of_my_experiment_changes_nothing():
    with Reporter(["xpctl"], name="mine") as mine:
        mine.step({"acc": 0.9}, 0, "Test")
    make_run()
    assert replay("--reporting", "xpctl")[0] == replay("--reporting", "xpctl", "--again")[0] == 0
    edit_info(id=mine.run.id, config={"lr": 2}, sha1="0" * 40)
    before = CliRunner().invoke(xpctl_command, "results default default").stdout
    code, _, said = replay("--reporting", "xpctl", "--again")
    assert code == 1 and "from another folder" in said and "--trust" in said
    assert "0.9" in before and CliRunner().invoke(xpctl_command, "results default default").stdout == before
    assert replay("--reporting", "xpctl", "--again", "--trust")[0] == 0
