"""Other writers: `attach`, workers, `reporting note` and `reporting tag`."""

import json
import multiprocessing
import os
import pickle
import random
import shutil
import signal
import sys
import tempfile
import threading
from pathlib import Path

import pytest

from reporting import Reporter, ReportingError, Table, attach, read_run
from reporting.testing import RecordingHook
from support import cli, eventually, json_lines, run, script
from support.permissions import OBEY_PERMISSIONS


def scores(folder="runs/a"):
    return [(record.tick, record.metrics["bleu"]) for record in read_run(folder).records() if "bleu" in record.metrics]


def test_a_live_job_takes_everything_in_and_feeds_its_hooks():
    with Reporter([hook := RecordingHook()], name="a") as job:
        job.step({"loss": 1.0})
        job.step({"acc": 0.5}, phase="Valid")
        with attach("a") as other:
            other.step({"bleu": 31.5, "samples": Table([{"text": "hi"}])}, 700, "Valid")
            other.step({"probe": float("nan")})
            other.note(scored=1, token="s3cr3t-s3cr3t")
            other.alert("look", "info")
        eventually(lambda: len(hook.records) == 4)
        job.step({"loss": 0.5})
        job.step({"acc": 0.6}, phase="Valid")
    stored = read_run("runs/a")
    places = [(record.tick, record.extra) for record in stored.records()]
    assert places == [(1, False), (1, False), (700, True), (1, True), (2, False), (2, False)]
    assert hook.records[2].media["samples"].read_cells().rows == [["hi"]]
    assert (stored.notes, [alert.text for alert in stored.alerts()]) == ({"scored": 1, "token": "***"}, ["look"])


@pytest.mark.parametrize("status", ["finished", "failed"])
def test_an_ended_run_keeps_its_status_and_its_hooks_get_the_rest(status):
    Reporter(["csv"], name="a", params={"lr": 0.1}).done(status)
    before = Path("runs/a/run.json").read_bytes()
    with pytest.raises(KeyError), attach("runs/a") as other:
        other.step({"bleu": 31.5}, 10, "Valid", "STEP")
        raise KeyError
    assert cli("note", "a", "why=bad shard", "bleu=31.5", "commit=1234e56").returncode == 0
    stored = read_run("runs/a")
    assert (stored.status, stored.damage, Path("runs/a/run.json").read_bytes()) == (status, [], before)
    assert stored.notes == {"why": "bad shard", "bleu": 31.5, "commit": "1234e56"}
    assert json_lines("runs/a/reporting.log")[0]["bleu"] == 31.5 and "31.5" in Path("runs/a/metrics.csv").read_text()


def test_a_reader_sees_what_a_killed_job_left_in_its_inbox():
    run(
        script("""
        import os, reporting
        job = reporting.Reporter(name="a")
        reporting.attach("a").step({"bleu": 1.0}, 10, "Valid")
        os.kill(os.getpid(), 9)
        """)
    )
    shutil.copytree("runs/a", "runs/b")
    assert (scores(), read_run("runs/a").status) == ([(10, 1.0)], "crashed")
    assert read_run("runs/b").summary().named()["Valid/bleu"].last == 1.0


def test_so_does_one_who_may_not_write_there():
    with tempfile.TemporaryDirectory() as folder:
        with Reporter(base_dir=folder, name="a") as job:
            job.step({"loss": 1.0})
        attach(job.run.dir).step({"bleu": 1.0}, 10, "Valid")
        code = f"""
        import os, reporting
        os.system("chmod -R a+rX-w {folder}")
        {OBEY_PERMISSIONS}
        run = reporting.read_run({str(job.run.dir)!r})
        print(len(list(run.records())), run.summary().named()["Valid/bleu"].last, run.damage)
        """
        result = run(script(code))
        assert (result.stdout, len(list(job.run.dir.glob("inbox/*.json")))) == ("2 1.0 []\n", 1), result.stderr


def test_a_note_shows_at_once_in_a_live_run():
    with Reporter(name="a"), attach("a") as other:
        other.note(seen=True)
        assert read_run("runs/a").notes == {"seen": True}


def test_a_job_on_another_host_is_left_to_take_them_in():
    run(script("import os, reporting\nreporting.Reporter(name='a')\nos.kill(os.getpid(), 9)"))
    info = Path("runs/a/run.json")
    info.write_text(json.dumps({**json.loads(info.read_text()), "host": "node12"}))
    with attach("a") as other:
        other.step({"bleu": 1.0}, 10, "Valid")
    assert scores() == []
    os.utime("runs/a/writer.lock", (0, 0))
    assert scores() == [(10, 1.0)]


def test_what_cannot_work_gets_a_clear_error(caplog):
    with pytest.raises(ReportingError, match="There is no run 'nowhere'"):
        attach("nowhere")
    with Reporter(name="a") as job:
        copy = pickle.dumps(job)
    assert "is not KEY=VALUE" in cli("note", "a", "bleu").stderr
    shutil.rmtree("runs")
    pickle.loads(copy).step({"loss": 1.0})
    assert "can't find that run" in caplog.text and not Path("runs").exists()


@pytest.mark.parametrize("content", [b"", b"[]", b'{"kind":"step","metrics":3}', b'{"kind":"rewind","first":1}'])
def test_a_damaged_entry_costs_only_itself(content, caplog):
    with Reporter(name="a") as job:
        attach("a").step({"bleu": 1.0}, 1, "Valid")
        Path(f"runs/a/inbox/{1:020}-{0:012}.json").write_bytes(content)
        assert job.flush()
    assert (scores(), read_run("runs/a").damage) == ([(1, 1.0)], []) and "is damaged" in caplog.text


@pytest.mark.parametrize(
    ("method", "passed"),
    [("fork", "None"), ("spawn", "reporter"), ("spawn", "None")],
    ids=["fork", "pickled", "global"],
)
def test_a_workers_reports_are_kept(method, passed):
    Path("job.py").write_text(f"""
import multiprocessing, reporting
reporter = reporting.Reporter()
def score(given, tick):
    (given or reporter).step({{"bleu": tick / 4}}, tick, "Valid")
if __name__ == "__main__":
    with reporter, multiprocessing.get_context({method!r}).Pool(2) as pool:
        pool.starmap(score, [({passed}, tick) for tick in (1, 2, 3)])
""")
    result = run([sys.executable, "job.py"])
    (folder,) = Path("runs").iterdir()
    assert (result.stderr, sorted(scores(folder))) == ("", [(1, 0.25), (2, 0.5), (3, 0.75)])


def test_tags_from_many_commands_are_all_kept_beside_a_releases():
    Reporter(name="a", tags=["own", "old"]).done()
    Path("runs/a/tags.json").write_text('{"old": false, "released": true}')
    commands = [threading.Thread(target=cli, args=("tag", "a", f"t{n}")) for n in range(4)]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, commands))
    assert sorted(read_run("runs/a").tags) == ["own", "released", "t0", "t1", "t2", "t3"]


def _until_killed(work, calls, returned):
    """Do `work`, and die by SIGKILL before or after the `calls`-th use of the file system."""
    left = [calls]

    def count(frame, event, function):
        if event in ("c_call", "c_return") and function.__module__ == "posix" and function.__name__ in _CHANGING:
            left[0] -= 1
            if not left[0]:
                os.kill(os.getpid(), signal.SIGKILL)

    sys.setprofile(count)
    work(returned.append)


_CHANGING = {"write", "replace", "unlink", "fdatasync", "fsync", "ftruncate"}


def _score(first):
    def work(tell):
        with attach("a", timeout=5) as other:
            for value in range(first, first + 4):
                other.step({"bleu": value}, 0, "Valid", "STEP")
                tell(value)
                other.alert(str(value))

    return work


def _train(tell):
    with Reporter(name="a", resume=True) as job:
        job.rewind(1)
        for tick in (2, 3):
            job.step({"loss": 1.0}, tick)
            job.flush()


class _Returned:
    """The values whose calls have returned, in memory that outlasts a kill."""

    def __init__(self):
        self.flags = multiprocessing.RawArray("b", 1000)

    def append(self, value):
        self.flags[value] = 1


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("seed", range(4))
def test_a_kill_of_either_side_at_any_moment_loses_and_doubles_nothing(seed):
    chance, returned, killed = random.Random(seed), _Returned(), 0
    with Reporter(name="a") as job:
        job.step({"loss": 1.0}, 1)
    for turn in range(0, 200, 8):
        works = [_score(turn), chance.choice([_score(turn + 4), _train, _train, lambda tell: scores()])]
        arguments = [(work, chance.randint(1, 60), returned) for work in works]
        children = [multiprocessing.get_context("fork").Process(target=_until_killed, args=each) for each in arguments]
        for child in children:
            child.start()
        for child in children:
            child.join()
            assert child.exitcode in (0, -signal.SIGKILL)
            killed += bool(child.exitcode)
    _train(None)
    values, alerts = [value for _, value in scores()], [alert.text for alert in read_run("runs/a").alerts()]
    assert killed > 10 and len(set(values)) == len(values) and len(set(alerts)) == len(alerts)
    assert set(values) >= {value for value, flag in enumerate(returned.flags) if flag}
    assert [line["bleu"] for line in json_lines("runs/a/reporting.log") if "bleu" in line] == values
    assert [record.tick for record in read_run("runs/a").records() if record.phase == "Train"] == [1, 2, 3]
    assert read_run("runs/a").damage == []
