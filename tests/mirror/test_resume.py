"""A run goes on from its mirror, on a machine that has never seen it."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from reporting import Image, Reporter, ReportingError, read_run
from reporting.testing import RecordingHook
from support import cli, eventually, json_lines, needs
from support.mirrors import change_manifest, lose_node, losses, mirrored, start_job, train
from support.servers import event_scalars
from support.trackers import mlflow_newest


def test_a_fresh_node_goes_on_as_the_same_run_in_every_hook(bucket, node, caplog):
    hooks, options = ["csv", "tensorboard", "xpctl"], {"xpctl": {"db": "shared.db"}, "log": {"file": "shared.log"}}
    with mirrored(bucket.url, [*hooks, RecordingHook()], options=options, tags="first") as first:
        train(first, 1, 5)
        first.note(parameters=7)
        first.step({"loss": 6, "picture": Image(np.full((4, 4), 9, np.uint8))}, 6)
        assert cli("tag", first.run.dir, "kept").returncode == 0
    assert first.done()

    node("b")  # the first node's folder is still there, which must not make a copy of this one
    with mirrored(bucket.url, [*hooks, later := RecordingHook()], options=options, resume=True) as second:
        train(second, 7, 8)
    assert second.done() and second.run.resumed and second.run.id == first.run.id and not caplog.text

    folder, ticks = second.run.dir, list(range(1, 9))
    assert folder != first.run.dir and losses(folder) == losses(f"{bucket.url}/runs/job") == ticks
    assert [record.tick for record in later.records] == [7, 8]
    assert [line["tick"] for line in json_lines("shared.log")] == ticks
    assert [step for step, _ in event_scalars(folder, "Train/STEP/loss")] == ticks
    assert len((folder / "metrics.csv").read_text().splitlines()) == 9
    run = read_run(folder)
    assert (run.tags, run.notes, run.damage) == (["first", "kept"], {"parameters": 7}, [])
    assert list(run.records())[5].media["picture"].path.read_bytes().startswith(b"\x89PNG")


def test_hooks_that_are_ahead_of_the_mirror_go_back_with_it(bucket, node):
    needs("mlflow")
    from mlflow import MlflowClient

    uri = f"sqlite:///{Path('mlflow.db').absolute()}"
    options = {"xpctl": {"db": "shared.db"}, "mlflow": {"tracking_uri": uri, "own_process": False}}
    with mirrored(bucket.url, ["xpctl", "mlflow"], options=options, timeout=200) as first:
        train(first, 1, 3, value=1)
        assert first.flush()
        sent = bucket.fs.cat(bucket.objects())
        train(first, 4, 9, value=1)
    bucket.fs.rm(bucket.url, recursive=True)  # as if the node had been lost before its next upload
    bucket.fs.pipe(sent)
    change_manifest(bucket, lambda found: found.update(alive_at=1e9))

    node("b")
    with mirrored(bucket.url, ["xpctl", "mlflow"], options=options, timeout=200, resume=True) as second:
        second.rewind(3)
        train(second, 4, 5, value=2)
    assert second.done()
    with closing(sqlite3.connect("shared.db")) as database:
        assert database.execute("SELECT count(*) FROM experiments").fetchone() == (1,)
        ((event,),) = database.execute("SELECT event FROM events")  # xpctl keeps the latest STEP
    assert json.loads(event)[-2:] == [5, {"loss": 2}]
    client = MlflowClient(uri)
    (tracked,) = client.search_runs([each.experiment_id for each in client.search_experiments()])
    (key,) = tracked.data.metrics
    newest = mlflow_newest(client, tracked.info.run_id, key)
    assert newest == {1: 1, 2: 1, 3: 1, 4: 2, 5: 2, 6: None, 7: None, 8: None, 9: 2}  # the last is its latest value


def test_a_lost_node_costs_only_what_was_not_sent_and_a_rewind_leaves_one_curve(bucket, node):
    url, job = f"{bucket.url}/runs/job", start_job(bucket.url, 1)
    try:
        eventually(lambda: len(losses(url)) > 100)
    finally:
        lose_node(job)
    sent = len(losses(url))
    shutil.rmtree(node("a"))
    node("b")
    with Reporter(base_dir=bucket.url, name="job", resume=True) as reporter:
        assert len(losses(reporter.run.dir)) >= sent
        reporter.rewind(50)
        train(reporter, 51, 60, value=2)
    assert losses(url) == [1] * 50 + [2] * 10 and read_run(url).status == "finished"


def test_the_companion_of_a_killed_job_sends_the_rest_and_says_so(bucket, node):
    url, job = f"{bucket.url}/runs/job", start_job(bucket.url, 1)
    try:
        eventually(lambda: losses(url))
        assert read_run(url).status == "running"
    finally:
        job.kill()
        job.wait()
    eventually(lambda: read_run(url).status == "crashed")
    (folder,) = node("a").glob("jobs/*/runs/job")
    assert losses(url) == losses(folder)


def test_a_node_that_is_behind_catches_up_and_keeps_its_other_files(bucket, node, caplog):
    for name, first in (("a", 1), ("b", 4), ("a", 7)):
        node(name)
        with mirrored(bucket.url, resume=True) as reporter:
            train(reporter, first, first + 2)
            (reporter.run.dir / f"model-{first}.pt").touch()
    assert losses(f"{bucket.url}/runs/job") == list(range(1, 10)) and not caplog.text
    assert [line["tick"] for line in json_lines(reporter.run.dir / "reporting.log")] == list(range(1, 10))
    assert sorted(path.name for path in reporter.run.dir.glob("*.pt")) == ["model-1.pt", "model-7.pt"]


def test_a_torn_last_line_never_reaches_the_mirror(bucket, node):
    with mirrored(bucket.url) as reporter:
        train(reporter, 1, 3)
    with (reporter.run.dir / "journal.jsonl").open("ab") as journal:
        journal.write(b'{"kind":"step","seq":4,"ti')
    assert cli("replay", reporter.run.dir, "--again").returncode == 0
    with mirrored(bucket.url, resume=True) as reporter:
        train(reporter, 4, 5)
    run = read_run(f"{bucket.url}/runs/job")
    assert (run.dir / "journal.jsonl").read_bytes() == (reporter.run.dir / "journal.jsonl").read_bytes()
    assert losses(run.location) == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("lost", [1, -1])
def test_a_lost_piece_costs_only_its_own_records(bucket, node, caplog, lost):
    with mirrored(bucket.url) as reporter:
        for first in (1, 4, 7):
            reporter.flush()
            train(reporter, first, first + 2)
    pieces = [name for name in bucket.objects("runs/job/journal") if b'"kind":"step"' in bucket.fs.cat(name)]
    gone = bucket.fs.cat(pieces[lost]).count(b'"kind":"step"')
    bucket.fs.rm_file(pieces[lost])
    node("b")
    with mirrored(bucket.url, resume=True) as reporter:
        train(reporter, 10, 10)
    assert reporter.done() and "bytes of its journal" in caplog.text
    kept = losses(f"{bucket.url}/runs/job")
    assert (len(kept), kept[0], kept[-1]) == (10 - gone, 1, 10)


@pytest.mark.parametrize("url", ["file://{}/store", "{}/store", "memory:/{}"])
def test_the_hook_resumes_beside_a_local_base_dir_at_any_url(url, tmp_path):
    pytest.importorskip("fsspec")
    url = url.format(tmp_path)
    for base_dir, first in (("one", 1), ("two", 3)):
        flags = ["--reporting", "mirror", "--mirror:to", url]
        with Reporter.from_args(flags, base_dir=base_dir, name="a [1] é", resume=True) as reporter:
            train(reporter, first, first + 1)
    assert losses("two/runs/a [1] é") == losses(f"{url}/runs/a [1] é") == [1, 2, 3, 4]


def test_an_adapter_keeps_the_url_and_a_path_object_may_hold_it(bucket, node):
    from reporting.adapters import LazyReporter

    arguments = {"base_dir": Path(bucket.url), "name": "job", "options": {"mirror": {"own_process": False}}}
    lazy = LazyReporter("Adapter", None, arguments)
    train(lazy.open(), 1, 2)
    lazy.end()
    assert losses(lazy.dir) == losses(f"{bucket.url}/runs/job") == [1, 2] and not Path("s3:").exists()


def test_storage_options_reach_the_store_and_are_kept_secret(bucket, node, closed_port, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", closed_port.url)
    given = {"endpoint_url": bucket.endpoint, "key": "the-key-id", "secret": "the-secret"}
    for name, tick in (("a", 1), ("b", 2)):
        node(name)
        options = {"mirror": {"storage_options": given, "own_process": False}}
        with mirrored(bucket.url, options=options, resume=True) as reporter:
            train(reporter, tick, tick)
    assert reporter.done() and losses(reporter.run.dir) == [1, 2]
    assert b"the-" not in (reporter.run.dir / "journal.jsonl").read_bytes()


def test_a_name_that_the_store_has_is_refused_without_resume(bucket, node):
    mirrored(bucket.url).done()
    folder = node("b")
    with pytest.raises(ReportingError, match=f"already exists at {bucket.url}/runs/job. Pass resume=True"):
        mirrored(bucket.url)
    assert not folder.exists()
