import json
import random
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import closing
from pathlib import Path

import pytest

from reporting import Reporter, ReportingError, read_run
from reporting.experiments import ExperimentWriter
from reporting.testing import check_hook
from support import cli, eventually, mead_file, run, script


def expected_events(run_dir):
    kept, with_epochs = [], set()
    for record in read_run(run_dir).records():
        names = {(record.phase, record.phase != "Train" and name) for name in record.metrics}
        if record.tick_type == "EPOCH" or (record.tick_type == "STEP" and names - with_epochs):
            kept = [each for each in kept if (each.phase, each.tick_type, record.phase) != ("Train", "STEP", "Train")]
            kept.append(record)
            with_epochs |= names if record.tick_type == "EPOCH" else set()
    return [(record.phase, record.tick_type, record.tick, record.metrics) for record in kept]


def test_it_needs_no_set_up_and_loads_no_pymongo(xpctl):
    Path.home().joinpath("xpctlcred.json").write_text("this file is not read")
    job = """
        import sys
        from reporting import Reporter
        with Reporter(["xpctl"]) as reporter:
            reporter.step({"acc": 0.5}, 0, "Test")
        print("pymongo" in sys.modules)
    """
    assert (done := run(script(job))).stdout == "False\n", done.stderr
    assert Path.home().joinpath(".xpctl", "xpctl.db").is_file()
    shown = xpctl("results", "default", "default")
    assert "0.500000" in shown.stdout
    assert "xpctlcred.json, pass it as --config" in shown.stderr


def test_the_variable_moves_the_database(monkeypatch, xpctl, place):
    monkeypatch.setenv("XPCTL_DB", place.name)
    with Reporter(["xpctl"], task="t") as reporter:
        reporter.step({"acc": 0.5}, 0, "Test")
    assert place.stored(reporter).status == "finished"
    assert "0.500000" in xpctl("results", "t", "default").stdout


def test_it_stores_the_facts_every_epoch_and_the_steps_of_other_phases(place):
    for folder in ("objects", "refs"):
        Path(".git", folder).mkdir(parents=True)
    Path(".git/HEAD").write_text("c" * 40 + "\n")
    config = {"task": "t", "dataset": "d", "backend": "pytorch", "api_key": "hunter22"}
    with place.reporter({"user": "007"}, config=config, goals={"x": "min"}) as reporter:
        reporter.note(parameters=10)
        for n in (1, 2):
            reporter.step({"loss": n}, 10 * n)
            reporter.step({"kl": n}, n, "Rollout")
            assert reporter.flush()
            reporter.step({"loss": -n}, n, "Train", "EPOCH")
        reporter.step({"path": "m.onnx"}, 0, "Export")
    assert place.events(reporter) == [
        ("Rollout", "STEP", 1, {"kl": 1}),
        ("Train", "EPOCH", 1, {"loss": -1}),
        ("Rollout", "STEP", 2, {"kl": 2}),
        ("Train", "EPOCH", 2, {"loss": -2}),
    ]
    stored = place.stored(reporter)
    assert (stored.dataset, stored.username, stored.label) == ("d", "007", "t-pytorch-default")
    assert (stored.status, stored.git_commit, stored.hostname) == ("finished", "c" * 40, reporter.run.info["host"])
    assert (stored.notes, stored.goals, stored.config) == (
        {"parameters": 10},
        {"x": "min"},
        config | {"api_key": "***"},
    )


def test_the_sha1_vectors_match(sqlite):
    for vector in json.loads(mead_file("sha1-vectors.json").read_text()):
        with sqlite.reporter(config=None, params=vector["config"], base_dir=".") as reporter:
            pass
        assert sqlite.stored(reporter).sha1 == vector["sha1"], vector["name"]


@pytest.mark.parametrize(("error", "status"), [(ValueError, "failed"), (KeyboardInterrupt, "interrupted")])
def test_a_run_that_fails_is_there_and_marked(place, error, status):
    with pytest.raises(error), place.reporter() as reporter:
        reporter.step({"acc": 0.5}, 1, "Valid")
        raise error
    assert (place.stored(reporter).status, len(place.events(reporter))) == (status, 1)


def test_a_killed_run_reads_as_crashed_and_a_replay_completes_it(place):
    job = f"""
        import sys
        from reporting import Reporter
        reporter = Reporter(["xpctl"], task="t", name="r", options={{"xpctl": {place.options!r}}})
        reporter.step({{"acc": 0.5}}, 1, "Valid")
        sys.stdin.read()
    """
    with subprocess.Popen(script(job), stdin=subprocess.PIPE) as process:
        try:
            (live,) = eventually(lambda: [each for each in place.experiments() if place.events_of(each.eid)])
            assert place.shown("t", live.eid, "status") == ("running",)
            assert "Stop it first" in place.xpctl("delete", "t", live.eid, status=1).stderr
        finally:
            process.send_signal(signal.SIGKILL)
    assert place.json("experiment", "t", live.eid, "--event_type", "dev")[0]["status"] == "crashed"
    place.xpctl("delete", "t", live.eid)
    assert (replay := cli("replay", "runs/r")).returncode == 0, replay.stderr
    assert (place.experiments()[0].status, len(place.events_of(live.eid))) == ("crashed", 1)


def test_from_another_host_a_stale_heartbeat_means_crashed(place):
    place.edit(stored := place.add(), status="running", hostname="elsewhere")
    assert place.shown("t", stored.eid, "status") == ("running",)
    place.edit(stored, heartbeat=time.time() - 61)
    assert place.shown("t", stored.eid, "status") == ("crashed",)


def test_each_write_renews_the_heartbeat(place):
    with Reporter(task="t") as reporter:
        reporter.step({"acc": 1}, 1, "Valid")
    with closing(ExperimentWriter(reporter.run, **place.options)) as writer:
        writer.add(list(read_run(reporter.run.dir).records()))
        place.edit(place.stored(reporter), hostname="elsewhere", heartbeat=1.0)
        assert place.shown("t", reporter.run.id, "status") == ("crashed",)
        writer.write()
    assert place.shown("t", reporter.run.id, "status") == ("running",)


def test_nothing_is_written_when_another_hook_cannot_start(place):
    class Broken:
        def __init__(self):
            raise ValueError

        def step(self, metrics): ...

    with pytest.raises(ReportingError):
        Reporter(["xpctl", Broken], options={"xpctl": place.options})
    assert place.experiments() == []
    assert not Path("store").exists()


def test_resume_and_lost_cursors_leave_one_experiment_and_keep_a_changed_label(place):
    with place.reporter({"label": "first"}, name="r") as reporter:
        reporter.note(a=1)
        reporter.step({"acc": 1}, 1, "Valid")
    place.xpctl("updatelabel", "t", reporter.run.id, "edited")
    shutil.rmtree("runs/r/cursors")
    with place.reporter({"label": "first"}, name="r", resume=True) as reporter:
        reporter.note(b=2)
        reporter.step({"acc": 2}, 2, "Valid")
        assert reporter.flush()
        assert place.stored(reporter).status == "running"
    (only,) = place.experiments()
    assert ([tick for _, _, tick, _ in place.events(reporter)], only.label, only.status) == (
        [1, 2],
        "edited",
        "finished",
    )
    assert place.stored(reporter).notes == {"a": 1, "b": 2}
    place.reporter({"label": "second"}, name="r", resume=True).done()
    assert place.stored(reporter).label == "second"


def test_an_experiment_that_vanishes_midway_is_written_again(place):
    with place.reporter() as reporter:
        reporter.note(a=1)
        reporter.step({"acc": 1}, 1, "Valid")
        assert reporter.flush()
        place.remove(reporter.run.id)
        reporter.step({"acc": 2}, 2, "Valid")
    assert (place.events(reporter), place.stored(reporter).notes) == (expected_events(reporter.run.dir), {"a": 1})


@pytest.mark.parametrize("second", range(1, 6))
def test_a_second_rewind_supersedes_the_step_that_the_first_went_back_for(place, second):
    with place.reporter() as reporter:
        for tick in range(1, 8):
            reporter.step({"loss": 1.0}, tick)
            if tick in (1, 5, 7):
                reporter.step({"reward": tick}, tick, "Rollout")
            assert reporter.flush()
        reporter.rewind(6)
        reporter.rewind(second)
    assert place.events(reporter) == expected_events(reporter.run.dir)


def test_many_short_rewinds_leave_the_last_step(place):
    with place.reporter() as reporter:
        for tick in range(1, 31):
            for ahead in (0, 1):
                reporter.step({"loss": 1.0}, tick + ahead)
                assert reporter.flush()
            reporter.rewind(tick)
            assert reporter.flush()
    assert place.events(reporter) == expected_events(reporter.run.dir)


@pytest.mark.parametrize("seed", range(6))
def test_any_mix_of_steps_rewinds_and_resumes_matches_the_journal(place, seed):
    chance, tick = random.Random(seed), 0
    for _ in range(3):
        with place.reporter({"inline": seed % 2 == 0}, name="r", resume=True) as reporter:
            for _ in range(40):
                roll = chance.random()
                if roll < 0.6:
                    tick += 1
                    reporter.step({"loss": chance.random()}, tick)
                elif roll < 0.75:
                    reporter.step({chance.choice("ab"): chance.random()}, tick, "Rollout")
                elif roll < 0.83:
                    reporter.step({"acc": chance.random()}, tick, chance.choice(["Train", "Valid"]), "EPOCH")
                elif roll < 0.9:
                    tick = chance.randint(0, tick)
                    reporter.rewind(tick)
                else:
                    assert reporter.flush()
                    assert place.events(reporter) == expected_events(reporter.run.dir)
        assert place.events(reporter) == expected_events(reporter.run.dir)


@pytest.mark.parametrize("back_to", [1, 2500])
def test_a_rewind_brings_back_the_step_before_it_however_far_that_is(sqlite, back_to):
    with sqlite.reporter() as reporter:
        for tick in range(1, 2600):
            reporter.step({"loss": tick}, tick)
            for _ in range(1500 * (tick == 1)):
                reporter.step({"path": "m"}, 0, "Export")
        assert reporter.flush()
        reporter.rewind(back_to)
    assert sqlite.events(reporter) == [("Train", "STEP", back_to, {"loss": back_to})]


def test_steps_of_a_phase_with_epochs_cause_no_write(sqlite):
    with sqlite.reporter() as reporter:
        reporter.step({"loss": 1}, 1, "Train", "EPOCH")
        assert reporter.flush()
        before = sqlite.stored(reporter)
        reporter.step({"loss": 1})
        assert reporter.flush()
        assert sqlite.stored(reporter) == before
    assert sqlite.stored(reporter).seq == 2


def test_a_resume_reads_on_from_the_stores_seq(sqlite, monkeypatch):
    with sqlite.reporter(name="r") as reporter:
        for _ in range(1000):
            reporter.step({"loss": 1.0})
    seen, add = [], ExperimentWriter.add
    monkeypatch.setattr(ExperimentWriter, "add", lambda self, records: (seen.extend(records), add(self, records)))
    with sqlite.reporter(name="r", resume=True) as reporter:
        reporter.step({"loss": 2.0})
    assert ([record.seq for record in seen], sqlite.events(reporter)) == (
        [1001],
        [("Train", "STEP", 1001, {"loss": 2.0})],
    )


def test_a_finished_run_that_the_store_lacks_records_of_is_incomplete_until_replayed(sqlite):
    with Reporter(config={"task": "t"}, name="r") as reporter:
        reporter.step({"acc": 1}, 0, "Test")
    with closing(ExperimentWriter(reporter.run, db=Path(sqlite.name))) as writer:
        writer.finish("finished", complete=False)
    assert (sqlite.stored(reporter).status, sqlite.events(reporter)) == ("incomplete", [])
    assert cli("replay", "runs/r", "--reporting", "xpctl", "--xpctl:db", sqlite.name).returncode == 0
    assert (sqlite.stored(reporter).status, len(sqlite.events(reporter))) == ("finished", 1)


def test_it_keeps_the_hook_contract(place):
    check_hook("xpctl", place.options)
    assert {each.status for each in place.experiments()} == {"finished", "failed"}


def test_the_installed_command_exits_non_zero_on_a_failed_query():
    done = run([Path(sys.executable).with_name("xpctl"), "results", "t", "d"])
    assert (done.returncode, done.stdout) == (1, "")
    assert "There are no experiments" in done.stderr
    assert not Path.home().joinpath(".xpctl").exists()


def test_a_hook_that_outlives_the_timeout_leaves_what_a_replay_has_sent(sqlite, monkeypatch):
    answers, last_seq = threading.Event(), ExperimentWriter.last_seq
    monkeypatch.setattr(ExperimentWriter, "last_seq", lambda self: answers.wait() and last_seq(self))
    reporter = sqlite.reporter(name="r", timeout=0.5)
    reporter.step({"acc": 1}, 1, "Valid")
    assert not reporter.done()
    eventually(lambda: cli("replay", "runs/r").returncode == 0)
    answers.set()
    eventually(lambda: not any(thread.name == "reporting-xpctl" for thread in threading.enumerate()))
    (only,) = sqlite.experiments()
    assert (sqlite.events(reporter), only.status) == ([("Valid", "EPOCH", 1, {"acc": 1})], "finished")


def test_updated_hyperparameters_reach_the_experiment(place):
    with place.reporter() as reporter:
        reporter.step({"acc": 0.5}, 1, "Valid")
        assert reporter.flush()
        reporter.update_params({"lr": 0.03, "dataset": "other"})
        reporter.step({"acc": 0.75}, 2, "Valid")
    stored, info = place.stored(reporter), read_run(reporter.run.dir).info
    assert (stored.config["lr"], stored.dataset, stored.sha1) == (0.03, "other", info["sha1"])
    assert place.events(reporter) == expected_events(reporter.run.dir)
