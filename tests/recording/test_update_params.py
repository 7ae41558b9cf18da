"""`update_params` gives every hook and reader the hyperparameters that were really used."""

import math
import subprocess
import sys
from pathlib import Path

import pytest

from reporting import Hook, Reporter, read_run
from support import cli, eventually, json_lines, needs, script
from support.trackers import mlflow_losses, mlflow_run, wandb_records

GIVEN = {"train": {"lr": 0.1, "batch": 8}, "seed": 1}
UPDATE = {"train": {"lr": 0.03}, "depth": 4}
USED = {"train": {"lr": 0.03, "batch": 8}, "seed": 1, "depth": 4}

PLUGIN = """
    import json

    class ParamsHook:
        def __init__(self, run, config_file):
            self.run, self.config_file = run, config_file
            self.say("init")

        def say(self, *call):
            with open("calls.jsonl", "a") as file:
                print(json.dumps([*call, self.run.info["config"], self.config_file]), file=file)

        def step(self, metrics): ...

        def update_params(self, params):
            self.say("update", params)
"""


def train(hooks=(), **arguments):
    with Reporter(hooks, **{"name": "a", "params": GIVEN, "timeout": 120, **arguments}) as reporter:
        reporter.note(size=12)
        reporter.step({"loss": 0.5})
        assert reporter.flush()
        reporter.update_params(UPDATE)
        reporter.step({"loss": 0.25})
    return reporter


def test_the_run_is_as_if_it_had_been_given_them():
    reporter, direct = train(), Reporter(params=USED)
    direct.done()
    info = read_run("runs/a").info
    assert (info["config"], reporter.config, info["sha1"]) == (USED, USED, direct.run.info["sha1"])
    Path("runs/a/run.json").unlink()
    assert read_run("runs/a").info["config"] == USED


def test_compare_groups_runs_by_them():
    for seed in (1, 2):
        train(name=f"s{seed}", params={"train": {"lr": seed}, "seed": seed})
    result = cli("compare", ".", "-m", "Train/loss", "--over", "seed", "--where", "train.lr=0.03", "--format", "csv")
    assert len(result.stdout.splitlines()) == 2, result.stderr


@pytest.mark.parametrize("driver", [{}, {"inline": True}, {"own_process": True}])
def test_a_plugin_gets_each_change_once_and_without_secrets(driver):
    script(PLUGIN, "reporting_params.py")
    with Reporter(["params"], params=GIVEN, options={"params": driver}, name="a", timeout=120) as reporter:
        for _ in range(2):
            reporter.update_params({**UPDATE, "seed": 1, "api_key": "k-123456"})
            assert reporter.flush()
            used = {**USED, "api_key": "***"}
            assert json_lines("calls.jsonl")[1:] == [["update", {**UPDATE, "api_key": "***"}, used, used]]
    assert not any(b"k-123456" in path.read_bytes() for path in Path("runs").rglob("*") if path.is_file())


def test_a_hook_that_is_unreachable_gets_them_later():
    outages, got = [ConnectionError(), TimeoutError()], []

    class Remote(Hook):
        def step(self): ...

        def update_params(self, params):
            if outages:
                raise outages.pop()
            got.append(params)

    train([Remote])
    assert got == [UPDATE]


def test_a_replay_has_them_from_the_start_and_follows_a_live_run():
    script(PLUGIN, "reporting_params.py")
    with Reporter(name="a", params=GIVEN) as reporter:
        replay = [Path(sys.executable).with_name("reporting"), "replay", "runs/a", "--reporting", "params"]
        follower = subprocess.Popen([*replay, "--follow"])
        eventually(Path("calls.jsonl").exists)
        reporter.update_params(UPDATE)
    assert (follower.wait(), subprocess.call([*replay, "--again"])) == (0, 0)
    assert json_lines("calls.jsonl")[1:] == [["update", UPDATE, USED, USED], ["init", USED, USED]]


@pytest.mark.parametrize("again", [GIVEN, USED, None])
def test_a_resume_keeps_them(again, caplog):
    sha1 = train().run.info["sha1"]
    for _ in range(2):
        Reporter(name="a", resume=True, params=again).done()
        assert (read_run("runs/a").info["config"], read_run("runs/a").info["sha1"]) == (USED, sha1)
    assert caplog.text == ""


def test_a_value_that_a_resume_gives_otherwise_wins(caplog):
    train()
    with Reporter(name="a", resume=True, params={"train": {"lr": 0.5, "batch": 8}, "seed": 1}) as reporter:
        reporter.step({"loss": 1.0})
    assert read_run("runs/a").info["config"] == {**USED, "train": {"lr": 0.5, "batch": 8}}
    assert "last ran (train.lr)" in caplog.text


def test_a_resume_without_a_config_adds_to_the_stored_one():
    train()
    with Reporter(name="a", resume=True) as reporter:
        reporter.update_params({"clip": math.inf})
        reporter.step({"loss": 1.0})
    assert read_run("runs/a").info["config"] == {**USED, "clip": "Infinity"}


def test_what_holds_no_hyperparameters_is_a_warning(caplog):
    with Reporter(name="a", params=GIVEN) as reporter:
        reporter.update_params(0.1)
    assert read_run("runs/a").info["config"] == GIVEN
    assert "params must be a mapping" in caplog.text


def test_the_console_shows_what_has_changed(capsys):
    train(["console"])
    (line,) = [line for line in capsys.readouterr().out.splitlines() if "Changed" in line]
    assert line.split()[-2:] == ["train.lr", "0.03"]


def test_tensorboard():
    needs("tensorboard")
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
    from tensorboard.plugins.hparams.metadata import parse_session_start_info_plugin_data

    (content,) = EventAccumulator(str(train(["tensorboard"]).run.dir)).Reload().PluginTagToContent("hparams").values()
    shown = {name: value.number_value for name, value in parse_session_start_info_plugin_data(content).hparams.items()}
    assert shown == {"train.lr": 0.03, "train.batch": 8, "seed": 1, "depth": 4}


def test_mlflow_gets_a_tag_since_it_cannot_change_a_parameter():
    needs("mlflow")
    run = train(["mlflow"]).run
    _, stored = mlflow_run(run)
    assert stored.data.params == {"train.lr": "0.1", "train.batch": "8", "seed": "1", "depth": "4"}
    assert stored.data.tags["params/train.lr"] == "0.03"
    assert (stored.data.tags["notes/size"], stored.data.tags["reporting.sha1"]) == ("12", run.info["sha1"])
    assert (mlflow_losses(run), stored.info.status) == ([(1, 0.5), (2, 0.25)], "FINISHED")


def test_wandb():
    needs("wandb")
    records = [record["config"] for record in wandb_records(train(["wandb"]).run) if record["type"] == "config"]
    assert records == [{"update": {"train": USED["train"], "depth": 4}}]
