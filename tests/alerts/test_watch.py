"""`reporting watch`."""

import json
import math
import os
import subprocess
import sys
import time
from pathlib import Path

from reporting import Reporter
from support import cli, eventually, run, script


def test_it_tells_of_a_crash_and_a_failure_and_never_twice(receiver):
    run(script("import os, reporting\nreporting.Reporter(name='killed').step({'loss': 0.5})\nos.kill(os.getpid(), 9)"))
    Reporter(name="failed").done(error=ValueError("no data"))
    Reporter(name="fine").done()
    before = sorted(Path("runs").rglob("*"))
    for _ in range(2):
        assert cli("watch", ".", "--to", receiver.url, "--once").returncode == 0
    assert [message["title"] for message in receiver.got] == ["Error in failed", "Error in killed"]
    assert "ValueError: no data" in receiver.texts[0] and "Train step 1: loss 0.5" in receiver.got[1]["message"]
    assert sorted(Path("runs").rglob("*")) == before


def test_it_tells_of_each_attempt_that_failed_between_two_checks(receiver):
    for attempt in (1, 2, 3):
        reporter = Reporter(name="r", resume=True)
        reporter.step({"loss": 1.0})
        if attempt == 3:
            cli("watch", "--to", receiver.url, "--once")
        reporter.done(error=OSError(f"try {attempt}"))
    cli("watch", "--to", receiver.url, "--once")
    assert receiver.texts == [
        "Attempt 1 has failed: OSError: try 1",
        "Attempt 2 has failed: OSError: try 2",
        "The run has failed: OSError: try 3",
    ]


def test_a_run_that_has_not_come_back_is_missing_once(receiver):
    for name in ("gone", "back"):
        with Reporter(name=name) as reporter:
            reporter.step({"loss": 1.0})
            reporter.done("interrupted")
    with Reporter(name="back", resume=True):
        for seconds in ("3600", "0.01", "0.01"):
            cli("watch", "--to", receiver.url, "--once", "--missing", seconds)
            assert [message["title"] for message in receiver.got] == ["Error in gone"] * (seconds != "3600")
    assert "has not come back" in receiver.texts[0]


def test_rules_work_over_a_past_run_and_a_new_rule_repeats_nothing(receiver):
    with Reporter(name="r") as reporter:
        reporter.step({"acc": 0.125}, 1, "Valid", "STEP")
        reporter.step({"acc": 0.25, "gap": math.inf}, 1, "Valid")
        reporter.step({"acc": 0.75}, 2, "Valid")
        reporter.alert("a\x1bb", "info")
    assert cli("watch", "runs/r", "--when", "Valid/acc<0.5", "--once").stdout.splitlines() == [
        "r: error: Valid/gap is inf at epoch 1.",
        "r: warning: Valid/acc is 0.25, below 0.5, at epoch 1.",
        r"r: info: a\x1bb",
    ]
    cli("watch", "--to", receiver.url, "--once")
    cli("watch", "--to", receiver.url, "--once", "--when", "acc>0.5")
    assert len(receiver.got) == 3 and receiver.texts[2] == "Valid/acc is 0.75, above 0.5, at epoch 2."


def test_it_follows_live_runs_and_tells_of_a_stall(receiver):
    command = [sys.executable, "-m", "reporting", "watch", "--to", receiver.url, "--stalled", "0.2", "--every", "0.1"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as watcher:
        try:
            with Reporter(name="r") as reporter:
                reporter.step({"loss": 0.5})
                eventually(lambda: any("loss 0.5" in message["message"] for message in receiver.got))
                assert "has stalled" in receiver.texts[-1]
                assert "Another `reporting watch`" in cli("watch", "--to", receiver.url, "--once").stderr
                reporter.alert("late")
                eventually(lambda: "late" in receiver.texts)
        finally:
            watcher.kill()


def test_what_could_not_be_sent_is_kept_and_many_runs_make_one_message(receiver):
    for n in range(15):
        Reporter(name=f"r{n}").done("failed")
    receiver.status = 500
    result = cli("watch", "--to", receiver.url, "--once")
    assert result.returncode and "kept for the next time" in result.stderr and "s3cr3t" not in result.stderr
    receiver.status = 200
    assert cli("watch", "--to", receiver.url, "--once").returncode == 0
    assert [message["title"] for message in receiver.got] == ["15 alerts in 15 runs"]


def test_a_bad_rule_url_or_folder_is_one_clear_error():
    for words in (["--when", "acc"], ["--to", "nosuch://s3cr3t"], ["nowhere"]):
        result = cli("watch", "--once", *words)
        assert result.returncode and "Traceback" not in result.stderr and "s3cr3t" not in result.stderr


def test_a_rule_that_names_no_metric_is_warned_of_once(receiver):
    with Reporter(name="r") as reporter:
        reporter.step({"acc": 0.9}, 1, "Valid")
    words = ["watch", "--once", "--to", receiver.url, "--when", "Valid/acc<0.5", "--when", "Valid/ac<0.5"]
    assert "no metric so far matches Valid/ac." in cli(*words).stderr and cli(*words).stderr == ""


def test_a_node_that_died_is_told_once_its_heartbeat_is_old(receiver):
    run(script("import os, reporting\nreporting.Reporter(name='r').step({'loss': 0.5})\nos.kill(os.getpid(), 9)"))
    info = Path("runs/r/run.json")
    info.write_text(json.dumps({**json.loads(info.read_text()), "host": "node12"}))
    for age, expected in ((-3600, 0), (3600, 1), (3600, 1)):
        os.utime("runs/r/writer.lock", (0, time.time() - age))
        assert cli("watch", "--once", "--to", receiver.url).returncode == 0 and len(receiver.got) == expected
    assert "has crashed" in receiver.texts[0] and "on node12" in receiver.got[0]["message"]
