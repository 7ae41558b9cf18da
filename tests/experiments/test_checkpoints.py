import os
import shutil
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from reporting import Reporter
from reporting.experiments import archive_checkpoint
from support import cli


def contents(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name).decode() for name in archive.namelist()}


def write(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(name)


def test_a_folder_is_archived_whole_once_and_recorded(place):
    write("model/weights.pt", "model/sub/.vocab", "elsewhere.bin")
    Path("model/linked.bin").symlink_to("../elsewhere.bin")
    Path("model/sub/loop").symlink_to("..")
    options = {"save_model": True, "checkpoint": "model", "checkpoint_store": "model/store"}
    for _ in range(2):
        with place.reporter(options, name="r", resume=True) as reporter:
            pass
    stored = place.stored(reporter)
    assert stored.checkpoint == os.path.abspath(f"model/store/{stored.sha1}/1.zip")
    assert os.listdir(f"model/store/{stored.sha1}") == ["1.zip"]
    expected = {"weights.pt": "model/weights.pt", "sub/.vocab": "model/sub/.vocab", "linked.bin": "elsewhere.bin"}
    assert contents(stored.checkpoint) == expected


def test_meads_zip_is_found_and_kept_as_it_is(sqlite):
    with sqlite.reporter({"save_model": True}, config={"basedir": "out"}) as reporter:
        with zipfile.ZipFile(f"out-{os.getpid()}.zip", "w") as archive:
            archive.writestr("m", "weights")
        reporter.step({"acc": 1}, 0, "Test")
    assert Path(sqlite.stored(reporter).checkpoint).read_bytes() == Path(f"out-{os.getpid()}.zip").read_bytes()


def test_a_base_name_takes_its_own_files_only(sqlite):
    write("m/tagger-1.pyt", "m/tagger-1-vocab.json", "m/tagger-12.pyt")
    path = sqlite.xpctl("putmodel", "t", sqlite.add().eid, "m/tagger-1").stdout.strip()
    assert contents(path).keys() == {"tagger-1.pyt", "tagger-1-vocab.json"}


def test_jobs_side_by_side_each_get_a_number():
    names = [f"m{n}" for n in range(16)]
    write(*names)
    runs = []
    for _ in names:
        with Reporter() as reporter:
            runs.append(reporter.run)
    with ThreadPoolExecutor(16) as pool:
        paths = list(pool.map(lambda run, name: archive_checkpoint(run, Path(name), "store"), runs, names))
    assert sorted(os.listdir(Path("store", runs[0].info["sha1"]))) == sorted(f"{n}.zip" for n in range(1, 17))
    assert [contents(path) for path in paths] == [{name: name} for name in names]


def test_the_timeout_does_not_cut_the_archive_off(sqlite, monkeypatch):
    write("model.pt")
    add_file = zipfile.ZipFile.write
    monkeypatch.setattr(zipfile.ZipFile, "write", lambda *arguments: (time.sleep(1.5), add_file(*arguments)))
    reporter = sqlite.reporter({"save_model": True, "checkpoint": "model.pt"}, timeout=1)
    assert reporter.done()
    assert contents(sqlite.stored(reporter).checkpoint) == {"model.pt": "model.pt"}


@pytest.mark.parametrize("options", [{"checkpoint": "none"}, {"checkpoint": "torn.zip"}, {"checkpoint_store": "m"}])
def test_a_failure_costs_no_metrics_and_leaves_no_file(sqlite, caplog, options):
    write("torn.zip", "m")
    with sqlite.reporter({"save_model": True, "checkpoint": "m", "checkpoint_store": "s", **options}) as reporter:
        reporter.step({"acc": 1}, 0, "Test")
    stored = sqlite.stored(reporter)
    assert (stored.status, stored.checkpoint, len(sqlite.events(reporter))) == ("finished", None, 1)
    assert f"xpctl putmodel t {reporter.run.id}" in caplog.text
    assert not list(Path("s").glob("*/*"))


def test_a_stored_sha1_cannot_lead_out_of_the_store(sqlite):
    write("m")
    sqlite.edit(stored := sqlite.add(), sha1="../out")
    assert "can't name a folder" in sqlite.xpctl("putmodel", "t", stored.eid, "m", "--cstore", "store", status=1).stderr


def test_putmodel_getmodelloc_and_delete(place):
    write("m")
    stored = place.add()
    eid = stored.eid
    assert "has no model" in place.xpctl("getmodelloc", "t", eid, status=1).stderr
    path = place.xpctl("putmodel", "t", eid[:8], "m", "--cstore", "models").stdout.strip()
    assert place.xpctl("getmodelloc", "t", eid).stdout.strip() == path == os.path.abspath(f"models/{stored.sha1}/1.zip")
    place.edit(sharing := place.add(), checkpoint=path)
    assert "has it too" in place.xpctl("delete", "t", eid).stderr
    place.xpctl("delete", "t", sharing.eid, "--keep-model")
    assert Path(path).exists()
    place.edit(last := place.add(), checkpoint=path)
    place.xpctl("delete", "t", last.eid)
    assert (Path(path).exists(), place.experiments()) == (False, [])


@pytest.mark.parametrize(
    "location",
    [
        "{}/thesis.tex",
        "{}/mine/SHA1/1.zip",
        "{}/store/SHA1/../../thesis.tex",
        "{}/store/SHA1/2.zip",
        "box:{}/store/SHA1/1.zip",
    ],
)
def test_delete_removes_nothing_outside_a_checkpoint_store(sqlite, tmp_path, location):
    stored = sqlite.add()
    sha1 = stored.sha1
    write("thesis.tex", f"mine/{sha1}/1.zip")
    sqlite.xpctl("putmodel", "t", stored.eid, "thesis.tex", "--cstore", "store")
    Path(f"store/{sha1}/2.zip").symlink_to(tmp_path / "thesis.tex")
    sqlite.edit(stored, checkpoint=location.replace("SHA1", sha1).format(tmp_path))
    assert "stays" in sqlite.xpctl("delete", "t", stored.eid, "--cstore", "store").stderr
    assert all(Path(name).exists() for name in ("thesis.tex", f"mine/{sha1}/1.zip", f"store/{sha1}/1.zip"))


@pytest.mark.parametrize("deleted_from", [0, 1])
@pytest.mark.parametrize("way", ["copy", "replay"])
def test_delete_leaves_the_model_that_another_database_has(place, xpctl, way, deleted_from):
    write("m")
    with place.reporter({"save_model": True, "checkpoint": "m"}) as reporter:
        reporter.step({"acc": 1}, 0, "Test")
    if way == "copy":
        xpctl("copy", place.name, "team.db")
    else:
        assert not cli(
            "replay", reporter.run.dir, "--reporting", "xpctl", "--xpctl:db", "team.db", "--xpctl:cred", ""
        ).returncode
    commands = [place.xpctl, lambda *words: xpctl("--db", "team.db", *words)]
    commands[deleted_from]("delete", "t", reporter.run.id)
    assert Path(commands[1 - deleted_from]("getmodelloc", "t", reporter.run.id).stdout.strip()).is_file()


def test_delete_in_a_copy_of_the_file_leaves_the_originals_model(sqlite, xpctl):
    write("m")
    with sqlite.reporter({"save_model": True, "checkpoint": "m"}) as reporter:
        reporter.step({"acc": 1}, 0, "Test")
    shutil.copytree(Path(sqlite.name).parent, "copy")
    assert "stays" in xpctl("--db", "copy", "delete", "t", reporter.run.id).stderr
    assert "Deleted its model" in sqlite.xpctl("delete", "t", reporter.run.id).stdout
