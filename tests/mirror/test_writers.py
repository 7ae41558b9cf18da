"""Outages, second writers and copies: the mirror holds one history, and catches up."""

import shutil
import signal
import socket
import subprocess
import sys

import numpy as np
import pytest

from reporting import Image, Reporter, ReportingError, read_run, read_runs
from support import cli, eventually
from support.mirrors import family, lose_node, losses, mirrored, start_job, train
from support.mounts import mounted


def test_an_outage_holds_no_step_up_and_is_caught_up(bucket, node, caplog):
    url = f"{bucket.url}/runs/job"
    with mirrored(bucket.url, every=0.1) as reporter:
        train(reporter, 1, 10)
        assert reporter.flush()
        bucket.is_down = True
        train(reporter, 11, 20)
        reporter.step({"loss": 21, "picture": Image(np.zeros((64, 64), np.uint8))}, 21)
        eventually(lambda: "mirror is unreachable" in caplog.text, 200)
        train(reporter, 22, 30)
        bucket.is_down = False
        eventually(lambda: "mirror is back" in caplog.text)
    assert reporter.done() and losses(url) == list(range(1, 31))
    (picture,) = bucket.objects("runs/job/media")
    assert bucket.fs.size(picture) < 64 * 64


@pytest.fixture
def impatient(monkeypatch):
    """No option shortens the 30 seconds that a request may take."""
    monkeypatch.setattr("reporting.mirror.remote_folder._LONGEST_WAIT", 0.2)


def test_a_frozen_store_is_given_up_on(bucket, impatient, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{silent.getsockname()[1]}")
        with pytest.raises(ReportingError, match=f"Cannot reach {bucket.url}.*Timeout"):
            read_runs(bucket.url)


def test_a_replay_elsewhere_mirrors_a_job_that_has_no_network(bucket, node, closed_port):
    options = {"mirror": {"own_process": False, "storage_options": {"endpoint_url": closed_port.url}}}
    reporter = mirrored(bucket.url, name=None, options=options, timeout=0.5)
    url, flags = f"{bucket.url}/runs/{reporter.run.name}", ["--reporting", "mirror", "--mirror:storage_options", "{}"]
    train(reporter, 1, 2)
    with subprocess.Popen(
        [sys.executable, "-m", "reporting", "replay", reporter.run.dir, "--follow", *flags]
    ) as replay:
        try:
            eventually(lambda: losses(url) == [1, 2])
            train(reporter, 3, 3)
        finally:
            reporter.done(error=ValueError("diverged"))
    run = read_run(url)
    assert (replay.returncode, run.status, run.info["error"]["message"]) == (0, "failed", "diverged")
    assert losses(url) == [1, 2, 3]


def test_a_job_starts_and_ends_in_an_outage_and_a_replay_sends_it(bucket, node, caplog):
    bucket.is_down = True
    with mirrored(bucket.url, timeout=0.5) as reporter:
        train(reporter, 1, 3)
    assert not reporter.done() and f"reporting replay {reporter.run.dir}" in caplog.text
    node("b")
    with pytest.raises(ReportingError, match="may be there, and a new run would hide it"):
        mirrored(bucket.url, resume=True, timeout=0.5)
    bucket.is_down = False
    assert (result := cli("replay", reporter.run.dir)).returncode == 0, result.stderr
    assert losses(f"{bucket.url}/runs/job") == [1, 2, 3] and read_run(f"{bucket.url}/runs/job").status == "finished"


def test_a_live_writer_is_not_replaced_and_one_that_froze_is_fenced_off(bucket, node, tmp_path):
    url = f"{bucket.url}/runs/job"
    with open("job.log", "w") as log:
        job = start_job(bucket.url, 1, stderr=log)
    try:
        first = eventually(lambda: losses(url))
        eventually(lambda: losses(url) != first)  # it is past its slow start
        node("b")
        with pytest.raises(ReportingError, match=f"written by process {job.pid}"):
            mirrored(bucket.url, resume=True)

        members = family(job.pid)
        subprocess.run(["kill", "-STOP", *map(str, members)], check=True)
        with mirrored(bucket.url, resume=True) as reporter:
            before = losses(reporter.run.dir)
            train(reporter, len(before) + 1, len(before) + 5, value=2)
            subprocess.run(["kill", f"-{signal.SIGCONT:d}", *map(str, members)], check=True)
            eventually(lambda: "another job has taken over" in (tmp_path / "job.log").read_text())
        assert job.poll() is None and reporter.done()
    finally:
        lose_node(job)
    assert losses(url) == [*before, *[2] * 5] and read_run(url).status == "finished"

    node("a")  # its folder has gone its own way, and is set aside
    with mirrored(bucket.url, resume=True) as reporter:
        train(reporter, len(before) + 6, len(before) + 6, value=3)
    assert losses(url) == losses(reporter.run.dir) == [*before, *[2] * 5, 3]
    assert (reporter.run.dir / "reporting.log").read_text().count("\n") == len(before) + 6
    assert len(list(reporter.run.dir.glob("journal-*.old"))) == 1


def test_two_jobs_that_begin_one_name_unaware_of_each_other_never_mix(bucket, node, caplog):
    reporters = []

    class StartsTheOther:
        """A hook is built after its job has found the name free, and before anything is sent."""

        def __init__(self):
            node("b")
            reporters.append(mirrored(bucket.url))

        def step(self, metrics): ...

    reporters.append(mirrored(bucket.url, [StartsTheOther]))
    for turn in range(3):
        for value, reporter in enumerate(reporters):
            train(reporter, turn + 1, turn + 1, value)
            reporter.flush()
    arrived = [reporter.done() for reporter in reporters]
    assert sorted(arrived) == [False, True] and "This job's records are only in" in caplog.text
    assert losses(f"{bucket.url}/runs/job") == [arrived.index(True)] * 3


def test_no_copy_of_a_run_sets_its_mirror_back(bucket, node):
    options = {"mirror": {"to": bucket.url, "own_process": False}}
    with Reporter("mirror", options=options, name="job") as reporter:
        train(reporter, 1, 2)
        reporter.flush()
        shutil.copytree("runs/job", "elsewhere/runs/job")
        shutil.copytree("runs/job", "runs/twin")
        train(reporter, 3, 4)
    with pytest.raises(ReportingError, match="hold different runs of one name"):
        Reporter("mirror", options=options, base_dir="elsewhere", name="job", resume=True)
    with Reporter("mirror", options=options, name="twin", resume=True) as twin:
        train(twin, 3, 3, value=0)
    shutil.rmtree("runs/job")  # as on another machine, where nothing shows that it is a copy
    result = cli("replay", "elsewhere/runs/job")
    assert result.returncode == 1 and "holds records that this folder lacks" in result.stderr
    assert losses(f"{bucket.url}/runs/job") == [1, 2, 3, 4] and losses(f"{bucket.url}/runs/twin") == [1, 2, 0]


def test_a_mirror_that_was_copied_to_another_name_goes_on_with_a_new_id(bucket, node):
    with mirrored(bucket.url) as first:
        train(first, 1, 2)
    for name in bucket.objects():
        bucket.fs.cp_file(name, name.replace("/job/", "/twin/"))
    with mirrored(bucket.url, name="twin", resume=True) as twin:
        train(twin, 3, 3)
    assert twin.done() and twin.run.id != first.run.id == twin.run.info["copy_of"]["id"]
    assert losses(f"{bucket.url}/runs/twin") == [1, 2, 3]


def test_what_is_deleted_on_either_side_during_the_run_is_written_anew(bucket, node):
    with mirrored(bucket.url) as reporter:
        train(reporter, 1, 2)
        assert reporter.flush()
        bucket.fs.rm(bucket.url, recursive=True)
        train(reporter, 3, 4)
        assert reporter.flush()
        (journal := reporter.run.dir / "journal.jsonl").unlink()
        train(reporter, 5, 6)
        eventually(journal.exists)
    assert reporter.done() and losses(f"{bucket.url}/runs/job") == [1, 2, 3, 4, 5, 6]


def test_the_bytes_sent_grow_linearly(bucket, node):
    marks = []
    with mirrored(bucket.url) as reporter:
        for upload in range(30):
            train(reporter, 1000 * upload + 1, 1000 * upload + 1000, value=0.5)
            assert reporter.flush()
            marks.append(bucket.bytes_sent)
    assert marks[29] - marks[19] < 1.2 * marks[9]
    assert bucket.bytes_sent < 1.2 * (reporter.run.dir / "journal.jsonl").stat().st_size
    assert len(bucket.objects("runs/job/manifests")) == 1


def test_a_mirror_leaves_a_run_that_a_job_wrote_there_alone(caplog, tmp_path):
    pytest.importorskip("fsspec")
    Reporter(base_dir="store", name="job").done()
    before = (tmp_path / "store/runs/job/run.json").read_bytes()
    assert not Reporter("mirror", options={"mirror": {"to": "store", "own_process": False}}, name="job").done()
    assert "holds another run" in caplog.text and (tmp_path / "store/runs/job/run.json").read_bytes() == before


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"base_dir": "nowhere://a"}, "not a URL that fsspec can open .*: nowhere"),
        ({"base_dir": "memory://a", "options": {"mirror": {"to": "memory://b"}}}, "goes to memory://b"),
        ({"base_dir": "memory://a", "options": {"mirror": {"enabled": False}}}, "is switched off"),
        ({"base_dir": "memory://a", "options": {"mirror": {"every": 0}}}, "every must be a number of seconds"),
        ({"hooks": "mirror"}, "needs the option 'to'"),
    ],
)
def test_a_mistake_raises_before_training(arguments, words):
    pytest.importorskip("fsspec")
    with pytest.raises(ReportingError, match=words):
        Reporter(**arguments, name="job")


@pytest.mark.parametrize(
    ("mount", "tool"),
    [
        ("data {} fuse.gcsfuse", "gcsfuse"),
        ("mountpoint-s3 {} fuse", "mountpoint-s3"),
        ("s3fs {} fuse.s3fs", "s3fs"),
        ("host:/home {} fuse.sshfs", None),
        ("rclone {} ext4", None),
    ],
)
def test_a_base_dir_on_a_mounted_bucket_gets_a_warning(mount, tool, tmp_path, caplog):
    with mounted("disk / ext4", mount.format(tmp_path / "out")):
        assert Reporter(base_dir="out/team").done()
    assert (f"a bucket that {tool} has mounted" in caplog.text and "s3://" in caplog.text) if tool else not caplog.text
