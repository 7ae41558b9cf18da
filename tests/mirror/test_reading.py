"""The readers and commands, on URLs."""

import gzip
import random
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from reporting import Image, Reporter, ReportingError, attach, read_run, read_runs
from support import cli, eventually
from support.commands import reporting_command
from support.mirrors import change_manifest, losses, mirrored, train


def command(*words):
    result = CliRunner().invoke(reporting_command, list(map(str, words)))
    assert result.exit_code == 0, result.output
    return result.stdout


def sweep(url):
    for lr, seed in ((0.1, 1), (0.1, 2), (0.5, 1)):
        with mirrored(url, name=f"lr{lr}-{seed}", params={"lr": lr, "seed": seed}, tags=f"seed{seed}") as reporter:
            train(reporter, 1, 3)
            reporter.step({"acc": lr + seed / 10}, 1, "Valid")
            reporter.step({"acc": 1.0}, 2, "Valid")
            reporter.rewind(epoch=1)
    return reporter.run.dir.parent


def test_tables_are_the_local_ones_and_fetch_no_journal(bucket, node):
    local = sweep(bucket.url)
    bucket.fs.pipe(f"{bucket.url}/runs/notes/readme.txt", b"no run")
    node("reader")
    for words in (["runs"], ["runs", "--where", "tag=seed1", "--sort", "Valid/acc"], ["compare", "-m", "Valid/acc"]):
        assert command(*words, bucket.url) == command(*words, local)
    runs = read_runs(bucket.url)
    assert runs.to_pandas().drop(columns="dir").equals(read_runs(local).to_pandas().drop(columns="dir"))
    assert list(runs.to_pandas()["dir"]) == [f"{bucket.url}/runs/{name}" for name in ("lr0.1-1", "lr0.1-2", "lr0.5-1")]
    assert [run.summary().named()["Valid/acc"].best for run in runs] == pytest.approx([0.2, 0.3, 0.6])
    places = {"/runs/": 3, "/runs/lr0.1-*": 2, "/r*/lr0.5-1": 1, "/runs/lr0.5-1/": 1}
    assert {place: len(read_runs(bucket.url + place)) for place in places} == places
    assert len(read_runs(runs[0], bucket.url)) == 3 and not runs.unreadable
    assert not [path for _, path in bucket.requests if "journal" in path and _ != "PUT"]

    assert runs.history("loss").equals(read_runs(local).history("loss"))
    assert command("export", f"{bucket.url}/runs/lr0.1-1") == command("export", local / "lr0.1-1")
    assert f"{bucket.url}/runs/lr0.1-1" in command("show", f"{bucket.url}/runs/lr0.1-1", "--all")
    command("compare", bucket.url, "-m", "Valid/acc", "--over", "seed", "-o", "report.html")
    assert "Valid/acc" in Path("report.html").read_text()


def test_a_reader_fetches_each_piece_once_and_media_only_for_records(bucket, node):
    with mirrored(bucket.url) as reporter:
        reporter.step({"loss": 1, "picture": Image(np.zeros((4, 4), np.uint8))})
        reporter.note(size=3)
        reporter.flush()
        run = read_run(f"{bucket.url}/runs/job")
        assert (run.status, run.notes) == ("running", {"size": 3}) and not bucket.fetched("media")
        reporter.step({"loss": 2})
    assert next(run.records()).media["picture"].path.read_bytes().startswith(b"\x89PNG")
    assert losses(run.location) == [1, 2] and run.status == "finished" and run.damage == []
    assert len(bucket.fetched("journal")) == len(set(bucket.fetched("journal"))) and len(bucket.fetched("media")) == 1

    bucket.fs.rm(bucket.url, recursive=True)
    node("b")
    with mirrored(bucket.url) as reporter:  # another run, under the old name
        train(reporter, 5, 9)
    node("a")
    assert losses(run.location) == [5, 6, 7, 8, 9]


def test_show_and_replay_follow_a_live_run_to_its_end(bucket, node):
    url, program = f"{bucket.url}/runs/job", Path(sys.executable).with_name("reporting")
    commands = [["show", url, "--follow"], ["replay", url, "--follow", "--reporting", "csv", "--csv:file", "live.csv"]]
    followers = []
    try:
        with mirrored(bucket.url, every=1) as reporter:
            train(reporter, 1, 2)
            reporter.flush()
            followers = [subprocess.Popen([program, *words], stdout=subprocess.PIPE, text=True) for words in commands]
            eventually(lambda: Path("live.csv").exists() and Path("live.csv").read_text().count("\n") == 3, 120)
            assert followers[0].stdout.readline()
            train(reporter, 3, 3, value=0.125)
        shown = followers[0].communicate(timeout=120)[0]
        assert [follower.wait(120) for follower in followers] == [0, 0]
    finally:
        for follower in followers:
            follower.kill()
    assert "finished" in shown and "0.125" in shown and Path("live.csv").read_text().count("\n") == 4


def test_watch_tells_of_alerts_and_of_a_node_that_has_gone_silent(bucket, node):
    with mirrored(bucket.url) as reporter:
        reporter.step({"loss": 9.0})
        reporter.alert("look here")
    change_manifest(bucket, lambda found: found.update(alive_at=1e9, info={**found["info"], "status": "running"}))
    told = command("watch", bucket.url, "--once", "--when", "loss>5")
    assert "look here" in told and "loss" in told and "crashed" in told


def test_a_replay_of_a_mirror_writes_nothing_to_the_store(bucket, node):
    with mirrored(bucket.url) as reporter:
        train(reporter, 1, 3)
    before = bucket.objects()
    assert (result := cli("replay", f"{bucket.url}/runs/job", "--again")).returncode == 0, result.stderr
    assert "Up to date: log." in result.stderr and bucket.objects() == before


def test_a_mirror_chooses_no_path_outside_the_runs_folder(bucket, node, tmp_path):
    with mirrored(bucket.url) as reporter:
        train(reporter, 1, 2)
    names = ["../escaped.json", "cursors/../../escaped.json", str(tmp_path / "escaped.json"), "escaped.py", "run.json"]
    change_manifest(bucket, lambda found: found.update(files=dict.fromkeys(names, "x")))
    bucket.fs.pipe({f"{bucket.url}/runs/job/media/{name}": b"x" for name in ("escaped.png", "a/escaped.png")})
    node("b")
    assert losses(f"{bucket.url}/runs/job") == [1, 2] and mirrored(bucket.url, resume=True).done()
    assert not list(tmp_path.rglob("escaped*"))


@pytest.mark.parametrize(
    ("change", "words"),
    [({"format": 99}, "Upgrade"), ({"spans": [["a", -1]]}, "is damaged"), ({"info": {"format": 1}}, "is damaged")],
)
def test_a_manifest_that_cannot_be_read_is_named(bucket, node, change, words):
    mirrored(bucket.url).done()
    change_manifest(bucket, lambda found: found.update(change))
    assert words in next(iter(read_runs(bucket.url).unreadable.values()))
    with pytest.raises(ReportingError, match=words):
        mirrored(bucket.url, resume=True)


def test_wrong_places_and_changes_are_refused(bucket, node):
    with pytest.raises(ReportingError, match=f"There are no runs at {bucket.url}"):
        read_runs(bucket.url)
    with pytest.raises(ReportingError, match="names no bucket"):
        read_runs("s3://")
    with pytest.raises(ReportingError, match="which only its job writes"):
        attach(f"{bucket.url}/runs/job")


def test_a_login_in_a_url_is_used_and_is_stored_and_shown_nowhere(bucket, node, caplog, monkeypatch):
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.delenv(name)
    url = bucket.url.replace("://", "://me:hunter2%2Fsecret@")
    with Reporter(base_dir=url, name="job", params={"out": url}, timeout=120) as reporter:
        train(reporter, 1, 2)
    with pytest.raises(ReportingError, match="There is no run") as missing:
        read_run(f"{url}/runs/other")
    shown = [
        command("runs", url, "--format", "json"),
        command("show", f"{url}/runs/job", "-a"),
        repr(read_runs(url)[0]),
    ]
    objects = bucket.fs.cat(bucket.objects()).items()
    stored = [gzip.decompress(data) if name.endswith(".gz") else data for name, data in objects]
    local = [bytes(path) + path.read_bytes() for path in node("a").rglob("*") if path.is_file()]
    text = "".join([*shown, caplog.text, str(missing.value)])
    assert reporter.done() and stored and local and b"hunter2" not in b"".join([*stored, *local, text.encode()])


def test_an_open_run_follows_growth_and_a_rewind(bucket, node):
    with mirrored(bucket.url) as reporter:
        train(reporter, 1, 3, value=9)
    run = read_run(f"{bucket.url}/runs/job")
    assert list(run.to_pandas()["loss"]) == [9, 9, 9]
    with mirrored(bucket.url, resume=True) as reporter:
        reporter.rewind(1)
        train(reporter, 2, 4, value=1)
        assert reporter.flush() and run.status == "running"
    assert (run.status, len(run.attempts())) == ("finished", 2)
    assert list(run.to_pandas()["loss"]) == [9, 1, 1, 1]


def test_tags_and_notes_at_a_url_show_at_once_and_reach_the_job_once(bucket, node):
    url = f"{bucket.url}/runs/job"
    with mirrored(bucket.url, tags="old") as reporter:
        train(reporter, 1, 1)
    assert "best" in command("tag", url, "best") and "old" not in command("tag", url, "old", "--remove")
    command("note", url, "bleu=31.5")
    assert (read_run(url).tags, read_run(url).notes, read_run(url).status) == (["best"], {"bleu": 31.5}, "finished")
    assert "job" in command("runs", bucket.url, "--tag", "best")
    node("b")
    with mirrored(bucket.url, resume=True, every=0.1) as reporter:
        eventually(lambda: reporter.flush() and len(bucket.objects("runs/job/manifests")) == 1)
        reporter.note(bleu=32)
    for run in (read_run(url), read_run(reporter.run.dir)):
        assert (run.tags, run.notes) == (["best"], {"bleu": 32})
    mend = cli("tag", reporter.run.dir, "later").stderr.partition("until you send it: reporting ")[2]
    assert cli(*mend.split()).returncode == 0 and read_run(url).tags == ["best", "later"]


def test_rm_at_a_url_deletes_an_ended_run_and_leaves_the_users_files(bucket, node):
    url = f"{bucket.url}/runs/job"
    with mirrored(bucket.url) as reporter:
        reporter.step({"picture": Image([[0.5]])})
        reporter.flush()
        assert "is running" in CliRunner().invoke(reporting_command, ["rm", "-y", url]).output
    bucket.fs.pipe(f"{url}/model.pt", b"weights")
    assert "model.pt" in command("rm", "-y", url)
    assert [Path(name).name for name in bucket.objects()] == ["model.pt"]


def test_old_pieces_are_merged_beside_a_reader_and_under_a_kill(node, monkeypatch):
    pytest.importorskip("fsspec")
    store = Path("store").absolute()
    url, journal = f"{store.as_uri()}/runs/job", store / "runs/job/journal"
    with mirrored(store.as_uri()) as reporter:
        for tick in range(1, 301):
            train(reporter, tick, tick)
            reporter.flush()
            if tick == 40:
                shutil.copytree(store, "before")
                node("reader")
                early = read_run(url)
    assert len(list(journal.iterdir())) < 100 and losses(url) == list(range(1, 301))
    node("late reader")
    # Its pieces are gone by now. `early.dir` would ask the store for news, once a second has passed.
    assert (early.fetcher.folder() / "journal.jsonl").read_text().count('"step"') == 40

    # As after a kill between the merge and the deleting, and before the merged piece was in a manifest.
    shutil.copytree("before/runs/job/journal", journal, dirs_exist_ok=True)
    shutil.copytree(journal, "before/runs/job/journal", dirs_exist_ok=True)
    assert losses(f"{Path('before').absolute().as_uri()}/runs/job") == list(range(1, 41))
    with mirrored(store.as_uri(), resume=True) as reporter:
        train(reporter, 301, 301)
    assert len(list(journal.iterdir())) < 70 and losses(url) == list(range(1, 302))


@pytest.mark.parametrize("bytes_an_upload", [200, 20_000])
def test_a_month_of_uploads_is_read_in_few_requests(bytes_an_upload):
    from reporting.mirror.pieces import Piece, to_merge  # so many real uploads would take many minutes

    chance, pieces, sent = random.Random(0), [], 0
    for _ in range(259_000 // 8):  # an eighth as many, for speed; each further eightfold adds less than one merge
        start = pieces[-1].end if pieces else 0
        pieces.append(Piece("", start, start + int(8 * bytes_an_upload * chance.expovariate(1)) + 1))
        if stretch := to_merge(pieces):
            pieces[stretch] = [merged := Piece("", pieces[stretch][0].start, pieces[stretch][-1].end)]
            sent += merged.size
        assert len(pieces) < 280
    assert sent < 5 * pieces[-1].end


def test_a_url_has_the_attempts_and_the_stacks_of_a_stall(bucket, node):
    url = f"{bucket.url}/runs/job"
    with pytest.raises(ValueError), mirrored(bucket.url, params={"lr": 1}) as reporter:
        train(reporter, 1, 2)
        raise ValueError("diverged")
    node("b")
    with mirrored(bucket.url, params={"lr": 2}, resume=True, every=0.5) as reporter:
        train(reporter, 3, 3)
        (reporter.run.dir / "stacks.request").touch()
        eventually((reporter.run.dir / "stacks.txt").exists)
        eventually(lambda: "has_the_attempts_and_the_stacks" in command("show", url))
    first, second = read_run(url).attempts()
    assert (first.status, first.error["message"], first.config) == ("failed", "diverged", {"lr": 1})
    assert second.error is None and read_run(url).info.keys() == read_run(reporter.run.dir).info.keys() - {"folder"}
    assert (second.status, second.ticks) == ("finished", (3, 3)) and "pytest" in first.packages and second.packages
