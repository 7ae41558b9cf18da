"""The real mead-train as mead's manual has it: no flag that names this package."""

import json
import os
import shutil
import sys
import zipfile
from pathlib import Path

import pytest

import support
from reporting import read_run
from support.mongo import Mongod
from support.servers import Visdom

MEAD = support.SERVICES / "mead"
EXAMPLE = support.ROOT / "examples" / "mead"

COUNTER = """
ticks = []
def step(metrics, tick, phase): ticks.append([phase, tick])
def done(): print("the last is " + str(ticks[-1]))
"""
NAMED_BY_CONSTANT = """
from {package} import ReportingHook, register_reporting
NAME = "{name}"

@register_reporting(name=NAME)
class Hook(ReportingHook):
    def done(self): print(NAME + " is done")
"""


def write(path, content):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(content if isinstance(content, str) else json.dumps(content))


@pytest.fixture
def site_packages():
    """Of a venv that sees mead and this checkout, and has the file that installing this package puts there."""
    if not (MEAD / ".installed").exists():
        support.missing("mead")
    assert support.run([MEAD / "bin/python", "-m", "venv", "--without-pip", "env"]).returncode == 0
    (folder,) = Path("env").glob("lib/*/site-packages")
    paths = [EXAMPLE, support.ROOT, support.ROOT / "hooks", *MEAD.glob("lib/*/site-packages")]
    write(folder / "_paths.pth", "\n".join(map(str, paths)))
    shutil.copy(support.ROOT / "reporting/integrations/mead_train.pth", folder)
    return folder


@pytest.fixture
def mead_train(site_packages):
    assert support.run([sys.executable, EXAMPLE / "make_data.py"]).returncode == 0
    write("config/datasets.json", Path("out/weather/datasets.json").read_text())

    def mead_train(*flags, status=0, program=(MEAD / "bin/mead-train",), **config):
        write("sst2.json", {**json.loads((EXAMPLE / "config.json").read_text()), **config})
        command = ["env/bin/python", *program, "--config", "sst2.json", *flags]
        result = support.run(command, env={**os.environ, "TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD": "1"})
        assert result.returncode == status, result.stderr
        return result.stdout + result.stderr

    return mead_train


@pytest.fixture
def server(tmp_path_factory):
    server = Visdom("0.2.4", tmp_path_factory.mktemp("visdom"))
    yield server.start()
    server.close()


def test_the_settings_of_meads_manual_fill_mongodb_and_visdom(mead_train, server, site_packages, tmp_path_factory):
    (site_packages / "mead_train.pth").unlink()  # the settings' `module` is enough
    with Mongod(tmp_path_factory.mktemp("mongod")) as mongod, mongod.client() as client:
        write("cred.json", {"dbhost": "127.0.0.1", "dbport": mongod.port})
        hooks = {
            "visdom": {"name": "test", "server": server.url},
            "xpctl": {"cred": "cred.json", "save_model": True, "module": "reporting_xpctl"},
        }
        write("config/mead-settings.json", {"datacache": "cache", "reporting_hooks": hooks})
        said = mead_train("--visdom:name", "main", reporting=["visdom", "xpctl"])
        (stored,) = client.reporting_db.classify.find()

    assert "reporting: " not in said and "DEBUG:pymongo" not in said
    (their_log,) = Path().glob("reporting-*.log")
    lines = support.json_lines(their_log)
    for phase, count in (("Train", 3), ("Valid", 3), ("Test", 1)):
        logged = [(line["tick"], line["acc"]) for line in lines if line["phase"] == phase]
        assert len(logged) == count
        assert [(event["tick"], event["acc"]) for event in stored[f"{phase.lower()}_events"]] == logged
        assert list(server.curves("main")[f"({phase} - EPOCH) acc"].values()) == [logged]
    assert (stored["status"], stored["dataset"]) == ("finished", "weather")
    assert any(name.endswith(".pyt") for name in zipfile.ZipFile(stored["checkpoint"]).namelist())
    assert not list(Path.home().rglob("*.db"))


def test_a_users_own_hooks_and_the_settings_beside_the_config(mead_train):
    write("reporting_counter.py", COUNTER)
    write("ours.py", NAMED_BY_CONSTANT.format(package="reporting", name="one"))
    write("theirs.py", NAMED_BY_CONSTANT.format(package="baseline.reporting", name="two"))
    write("mead-settings.json", {"reporting_hooks": {"xpctl": {"db": "team.db"}}})
    write("config/mead-settings.json", {"reporting_hooks": {"counter": {"module": "reporting_counter"}}})
    said = mead_train(reporting=["counter", "one", "two", "xpctl"], modules=["ours.py", "theirs.py"])
    for text in ("the last is ['Test', 0]", "one is done", "two is done"):
        assert text in said, said
    assert "those in mead's config/mead-settings.json are not used" in said
    assert "classify" in support.run([Path(sys.executable).with_name("xpctl"), "--db", "team.db", "lbsummary"]).stdout


@pytest.mark.parametrize(("flags", "winner"), [([], "variable"), (["--settings", "flag.json"], "flag")])
def test_the_order_of_settings(mead_train, monkeypatch, flags, winner):
    for name in ("mead-settings", "variable", "flag"):
        write(f"{name}.json", {"reporting_hooks": {"log": {"file": f"{name}.jsonl"}}})
    monkeypatch.setenv("REPORTING_SETTINGS", "variable.json")
    mead_train(*flags, reporting=["csv"], loader={"reader_type": "absent"}, status=1)
    (folder,) = Path("out/mead/runs").iterdir()
    run = read_run(folder)
    assert (Path(run.info["hooks"]["log"]["file"]).stem, run.status) == (winner, "failed")


def test_settings_that_mead_would_go_on_without_stop_the_job(mead_train):
    write("team.json", '{"reporting_hooks": {"xpctl": ')
    assert "ReportingError: team.json" in mead_train("--settings", "team.json", reporting=["xpctl"], status=1)


def test_meads_own_line_trains_and_draws(mead_train, server):
    write("mead-settings.json", {"reporting_hooks": {"visdom": {"server": server.url}}})
    said = mead_train("--reporting", "visdom", "console")
    (folder,) = Path("out/mead/runs").iterdir()
    run = read_run(folder)
    valid = [(record.tick, record.metrics["acc"]) for record in run.records() if record.phase == "Valid"]
    assert (run.status, len(valid), folder.name in said) == ("finished", 3, True)
    assert list(server.curves("main")["(Valid - EPOCH) acc"].values()) == [valid]


def test_a_job_that_names_no_hook_gets_a_run_too(mead_train):
    mead_train(program=["-m", "mead.trainer"], reporting=None)
    (folder,) = Path("out/mead/runs").iterdir()
    (their_log,) = Path().glob("reporting-*.log")
    ours = [line for line in support.json_lines(folder / "reporting.log") if line["tick_type"] == "EPOCH"]
    assert ours == support.json_lines(their_log)


def test_a_variable_leaves_the_job_to_mead(mead_train, monkeypatch):
    monkeypatch.setenv("REPORTING_MEAD", "0")
    assert "EPOCH [0] [Test]" in mead_train(reporting=["console"])
    assert not Path("out/mead/runs").exists()
