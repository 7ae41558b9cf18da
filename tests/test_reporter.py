import argparse
import copy
import dataclasses
import json
import pickle
import sys
from pathlib import Path

import pytest

from reporting import Reporter, ReportingError, read_run
from reporting.testing import RecordingHook
from support import json_lines, mead_file, run, script


def stored(reporter):
    return [(record.phase, record.tick_type, record.tick) for record in read_run(reporter.run.dir).records()]


def test_each_stream_has_its_default_tick_type_and_its_own_ticks():
    with Reporter() as reporter:
        for phase in ("Train", "train", "VALID", "Test", "Export", "Probe"):
            reporter.step({"a": 1}, phase=phase)
        reporter.step({"a": 1}, 120)
        reporter.step({"a": 1})
        reporter.step({"a": 1}, None, "Train", "epoch")
    assert stored(reporter) == [
        ("Train", "STEP", 1),
        ("Train", "STEP", 2),
        ("Valid", "EPOCH", 1),
        ("Test", "EPOCH", 1),
        ("Export", "EXPORT", 1),
        ("Probe", "STEP", 1),
        ("Train", "STEP", 120),
        ("Train", "STEP", 121),
        ("Train", "EPOCH", 1),
    ]


def test_a_step_is_on_disk_when_it_returns_and_its_metrics_are_not_kept():
    with Reporter([hook := RecordingHook()]) as reporter:
        metrics = {"loss": 0.5, "nested": {"a": [1]}}
        reporter.step(metrics)
        assert metrics == {"loss": 0.5, "nested": {"a": [1]}}
        metrics["nested"]["a"].append(2)
        live = read_run(reporter.run.dir)
        assert (live.status, [r.metrics for r in live.records()]) == ("running", [{"loss": 0.5, "nested/a": [1]}])
    assert hook.records == list(live.records())
    assert live.status == "finished"


@pytest.mark.parametrize("value", [0.5, float("nan"), object()])
def test_no_reference_to_the_metrics_outlives_the_call(value):
    with Reporter() as reporter:
        metrics = {"loss": value}
        before = sys.getrefcount(metrics)
        reporter.step(metrics)
        after = sys.getrefcount(metrics)
        assert after == before


def test_a_line_has_nothing_of_the_one_before():
    with Reporter() as reporter:
        with reporter.meter() as meter:
            meter.update({"loss": float("inf")})
            meter.update({"loss": 1.0})
        reporter.step({"a": 2.0})
    lines = [line for line in json_lines(reporter.run.dir / "journal.jsonl") if line["kind"] == "step"]
    assert [(line.get("updates"), "tagged" in line) for line in lines] == [(1, True), (2, False), (None, False)]


@pytest.mark.parametrize("tick", ["3", float("nan"), 2**80, object(), [1, 2]])
def test_a_bad_tick_costs_a_warning_and_not_the_record(tick, caplog):
    with Reporter() as reporter:
        reporter.step({"a": 1}, tick)
        reporter.step({"a": 1}, tick)
    assert [tick for _, _, tick in stored(reporter)] == [1, 2]
    assert len(caplog.messages) == 1


def test_no_call_raises_into_the_loop(caplog):
    cyclic = {}
    cyclic["again"] = cyclic
    with Reporter(timeout=float("inf")) as reporter:
        for metrics in (None, 3, [1.0], "text"):
            reporter.step(metrics)
        reporter.step({"a": 1}, 1, None, None)
        reporter.rewind()
        reporter.note(self=object(), cyclic=cyclic)
    assert stored(reporter) == [("Train", "STEP", 1)]
    assert "must be a mapping" in caplog.text


def test_done_is_idempotent_and_later_calls_warn_once(caplog):
    reporter = Reporter([hook := RecordingHook()])
    assert reporter.done() and reporter.done("failed") and reporter.flush()
    reporter.step({"a": 1})
    reporter.note(a=1)
    assert (hook.statuses, stored(reporter), len(caplog.messages)) == (["finished"], [], 1)


def test_task_and_base_dir_come_from_the_config_and_names_sort_by_time():
    names = []
    for _ in range(3):
        with Reporter(config={"task": "tag", "basedir": "~/out"}) as reporter:
            names.append(reporter.run.name)
    assert reporter.run.dir == Path.home() / "out/runs" / names[-1]
    assert read_run(reporter.run.dir).info["task"] == "tag"
    assert names == sorted(set(names))


def sha1_of(config):
    with Reporter(config=config, rank=1) as reporter:  # which starts none of the config's hooks
        return reporter.run.info["sha1"]


@dataclasses.dataclass
class Params:
    train: dict
    out: Path


@pytest.mark.parametrize("kind", [dict, argparse.Namespace, Params])
def test_params_are_laid_over_the_config_and_are_part_of_its_hash(kind):
    config = {"train": {"eta": 1, "epochs": 2}}
    with Reporter(config=config, params=kind(train={"eta": 3}, out=Path("o"))) as reporter:
        merged = {"train": {"eta": 3, "epochs": 2}, "out": "o"}
        assert (reporter.config, reporter.run.info["sha1"]) == (merged, sha1_of(merged))
    assert config == {"train": {"eta": 1, "epochs": 2}}


def test_the_sha1_is_xpctls():
    vectors = json.loads(mead_file("sha1-vectors.json").read_text())
    assert [sha1_of(vector["config"]) for vector in vectors] == [vector["sha1"] for vector in vectors]


@pytest.mark.parametrize("name", ["", ".", "..", "../up", "/abs", "a/b", "a\\b", "a\nb", "a\0", "x" * 300, 5])
def test_a_name_cannot_lead_out_of_its_folder(name):
    with pytest.raises(ReportingError, match="can't name a run"):
        Reporter(name=name, base_dir="deep/base")
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"resume": True}, "needs a name"),
        ({"goals": {"wer": "down"}}, "'min' or 'max'"),
        ({"timeout": -1}, "timeout must be"),
        ({"params": 3}, "params must be"),
        ({"config": 3}, "config must be a mapping"),
        ({"rank": "0"}, "rank must be"),
        ({"base_dir": __file__}, "a file is in the way"),
    ],
)
def test_a_bad_argument_is_named(arguments, message):
    with pytest.raises(ReportingError, match=message):
        Reporter(**arguments)


def test_goals_decide_where_names_do_not():
    with Reporter(goals={"drift": "min", "loss": "max"}) as reporter:
        names = ["drift", "dev/drift", "loss", "avg_loss", "dice_loss", "macro_f1", "valAcc", "lr", "loss_scale"]
        assert list(map(reporter.run.goal, names)) == ["min", "min", "max", "min", "min", "max", "max", None, None]


def test_a_copy_is_the_same_reporter_and_a_pickled_one_adds_to_its_run(caplog):
    with Reporter() as reporter:
        assert copy.deepcopy([reporter]) == [reporter]
        with pickle.loads(pickle.dumps(reporter)) as other:
            other.step({"a": 1})
            other.step({"a": 2})
        assert (other.run.id, read_run(other.run.dir).status) == (reporter.run.id, "running")
    assert [record.tick for record in read_run(reporter.run.dir).records()] == [1, 2] and not caplog.messages


def test_the_run_knows_its_git_commit():
    for command in ("init -q", "-c user.name=t -c user.email=t@example.com commit -q --allow-empty -m x"):
        assert run(["git", *command.split()]).returncode == 0
    commit = run(["git", "rev-parse", "HEAD"]).stdout.strip()
    for _ in ("loose", "packed"):
        with Reporter() as reporter:
            assert reporter.run.info["git_commit"] == commit
        run(["git", "pack-refs", "--all"])


def test_start_up_loads_nothing_heavy_and_installs_no_signal_handler():
    code = """
        import signal, sys
        handlers = lambda: [signal.getsignal(number) for number in signal.valid_signals()]
        before = handlers()
        import reporting
        reporting.Reporter().step({"a": 1.0})
        heavy = {"torch", "numpy", "tensorboard", "pymongo", "rich", "click", "yaml", "importlib.metadata"}
        print(heavy & set(sys.modules), handlers() == before)
    """
    assert run(script(code)).stdout == "set() True\n"


@pytest.mark.parametrize(("given", "status"), [(None, "interrupted"), ("finished", "finished"), ("failed", "failed")])
def test_a_run_that_is_cut_short_is_not_finished_unless_the_program_says_so(given, status):
    reporter = Reporter(name="a")
    reporter.is_cut_short = True
    reporter.done(given)
    assert read_run("runs/a").status == status
