"""Media has the guarantees of numbers, and whatever knows only numbers never meets it."""

import errno
import io
import json
import os
import shutil
import signal
import threading
from pathlib import Path

import numpy as np
import PIL.Image
import pytest

from reporting import Audio, Histogram, Image, Reporter, ReportingError, Table, read_run
from reporting.testing import RecordingHook
from support import ROOT, eventually, json_lines, needs, run, script, trackers


def picture(n=0):
    return (np.add.outer(np.arange(64), np.arange(48)) + n).astype(np.uint8)


def pixels(item):
    return np.asarray(PIL.Image.open(item.path))


def ordinary_png(array):
    PIL.Image.fromarray(array).save(output := io.BytesIO(), "PNG")
    return output.getvalue()


def items(folder, key="image", **options):
    return [record.media[key] for record in read_run(folder).records(**options) if key in record.media]


def test_it_is_on_disk_when_step_returns_and_equal_content_is_stored_once():
    array = picture()
    with Reporter(name="a") as reporter:
        reporter.step({"loss": 0.5, "image": Image(array, caption="first")}, 7)
        array[:] = 0
        (record,) = read_run("runs/a").records()
        assert (record.metrics, record.tick, record.media["image"].caption) == ({"loss": 0.5}, 7, "first")
        assert np.array_equal(pixels(record.media["image"]), picture())
        reporter.step({"image": PIL.Image.fromarray(picture())})
    shutil.move("runs/a", "moved")
    first, second = items("moved")
    assert list(Path("moved/media").absolute().iterdir()) == [first.path] == [second.path]
    assert first.path.read_bytes() == ordinary_png(picture())


def test_bare_values_lists_and_nested_names():
    needs("pandas")
    import pandas
    from matplotlib.figure import Figure

    sound, photo = Audio([0.0, 1.0], sample_rate=8), PIL.Image.fromarray(picture())
    with Reporter(name="a") as reporter:
        reporter.step({"a": {"figure": Figure((1, 1)), "frame": pandas.DataFrame({"x": [1]})}, "b": [photo, photo]})
        reporter.step({"sounds": [sound, sound], "paths": ["a.png"]})
    first, second = read_run("runs/a").records()
    assert {key: item.kind for key, item in first.media.items()} == {
        "a/figure": "image",
        "a/frame": "table",
        "b": "image",
    }
    assert (list(second.media), second.metrics) == (["sounds/0", "sounds/1"], {"paths": ["a.png"]})


def test_bad_input_costs_one_warning_and_no_number(caplog):
    with Reporter(name="a", strict=True) as reporter:
        for tick in (1, 2):
            reporter.step({"loss": 0.5, "bad": Image(picture(tick) - 101.0), "good": Histogram([1])})
        reporter.step({"bad": Image(None)})
        reporter.note(logo=Image(picture()))
    assert [(record.metrics, list(record.media)) for record in read_run("runs/a").records()] == [
        ({"loss": 0.5}, ["good"])
    ] * 2
    bad, logo = caplog.messages
    assert "the image 'bad' is left out: its pixels span -100..10, outside 0..1. Undo the normalization" in bad
    assert "'logo'" in logo and "Report it with step" in logo


def test_a_full_disk_costs_one_warning_and_no_number(caplog, monkeypatch):
    def refuse(draft, name, **folders):
        if str(name).endswith(".png"):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        replace(draft, name, **folders)

    replace = os.replace
    with Reporter(name="a") as reporter:
        with monkeypatch.context() as patch:
            patch.setattr(os, "replace", refuse)
            for tick in (1, 2):
                reporter.step({"loss": 0.5, "image": Image(picture(tick))})
        reporter.step({"loss": 0.5, "image": Image(picture(3))})
    assert [(record.tick, len(record.media)) for record in read_run("runs/a").records()] == [(1, 0), (2, 0), (3, 1)]
    (message,) = caplog.messages
    assert "'image'" in message and "Free some space" in message


def test_plain_numbers_load_no_media_code_and_a_missing_library_is_named():
    code = """
        import sys, reporting
        sys.modules["PIL"] = None
        with reporting.Reporter(name="a") as reporter:
            reporter.step({"loss": 1.0, "text": "a"}, 1, "Valid")
            print([name for name in sys.modules if name.startswith(("numpy", "reporting.media"))])
            reporter.step({"loss": 0.5, "image": reporting.Image([[0.5]]), "table": reporting.Table([[1]])})
    """
    result = run(script(code))
    assert result.stdout == "[]\n"
    assert "the image 'image' is left out" in result.stderr and "pip install '.[media]'" in result.stderr
    assert [list(record.media) for record in read_run("runs/a").records()] == [[], ["table"]]


def test_a_resume_compresses_what_a_kill_left():
    code = """
        import os, time, numpy, PIL.Image, reporting
        PIL.Image.Image.save = lambda *_: time.sleep(600)  # the kill comes before it is compressed
        reporter = reporting.Reporter(name="a")
        reporter.step({"image": reporting.Image(numpy.add.outer(range(64), range(48)))})
        open("runs/a/media/.0123456789ab.tmp", "w").close()
        os.kill(os.getpid(), 9)
    """
    assert run(script(code)).returncode == -signal.SIGKILL
    (item,) = items("runs/a")
    assert np.array_equal(pixels(item), picture()) and item.path.stat().st_size > picture().size
    assert item.read_bytes() == ordinary_png(picture())
    Reporter(name="a", resume=True).done()
    assert list(item.path.parent.iterdir()) == [item.path]
    assert item.path.read_bytes() == ordinary_png(picture())


def test_a_file_is_whole_while_it_is_compressed(monkeypatch):
    may_finish, save = threading.Event(), PIL.Image.Image.save
    monkeypatch.setattr(PIL.Image.Image, "save", lambda *given: may_finish.wait() and save(*given))
    with Reporter(name="a") as reporter:
        reporter.step({"image": Image(picture())})
        (item,) = items("runs/a")
        with item.path.open("rb") as opened_before:
            may_finish.set()
            eventually(lambda: np.array_equal(pixels(item), picture()) and item.path.stat().st_size < 1000)
            assert np.array_equal(PIL.Image.open(opened_before), picture())


def test_a_file_that_a_power_loss_emptied_is_told_and_written_again():
    with Reporter(name="a") as reporter:
        reporter.step({"image": Image(picture())})
    (item,) = items("runs/a")
    item.path.write_bytes(bytes(100))
    with pytest.raises(ReportingError, match="it is damaged"):
        item.read_bytes()
    with Reporter(name="a", resume=True) as reporter:
        reporter.step({"image": Image(picture())})
    assert np.array_equal(pixels(item), picture())


def test_any_damage_to_a_file_is_told_and_never_shown():
    with Reporter(name="a") as reporter:
        reporter.step({"image": Image(picture()), "table": Table([[1]]), "audio": Audio([0.0, 1.0], sample_rate=8)})
    (record,) = read_run("runs/a").records()
    for item in record.media.values():
        whole = item.read_bytes()
        for place in range(0, len(whole), 3):
            for damaged in (whole[:place], whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :]):
                item.path.write_bytes(damaged)
                with pytest.raises(ReportingError, match="it is damaged"):
                    item.read_bytes()


def test_a_deleted_folder_takes_new_media_and_its_loss_is_told(caplog):
    with Reporter(name="a") as reporter:
        reporter.step({"table": Table([[1]])})
        Path("runs/a/media").rename("elsewhere")
        reporter.step({"table": Table([[2]])})
    assert [item.path.exists() for item in items("runs/a", "table")] == [False, True]
    assert "the media from before that is lost" in caplog.text


def test_a_rewind_drops_media():
    with Reporter(name="a") as reporter:
        for tick in (1, 2, 3):
            reporter.step({"image": Image(picture(tick))}, tick)
        reporter.rewind(1)
        reporter.step({"image": Image(picture(9))})
    assert [pixels(item)[0, 0] for item in items("runs/a")] == [1, 9]
    assert [pixels(item)[0, 0] for item in items("runs/a", superseded=True)] == [1, 2, 3, 9]


def test_hooks_that_know_only_numbers_see_what_they_would_without_media():
    def job(name, media):
        seen = []

        class Keywords:
            def step(self, metrics, tick, *others, **media):
                seen.append(("step", metrics, tick, others, media))

        class Batches:
            def steps(self, records):
                seen.extend(("steps", record.metrics, record.tick) for record in records)

        hooks = [Keywords(), Batches(), "csv", "xpctl", lambda metrics, tick: seen.append(("function", metrics, tick))]
        with Reporter(hooks, name=name, options={"xpctl": {"db": f"{name}.db"}}) as reporter:
            for tick in (1, 2):
                reporter.step({"loss": 0.5, **media}, tick)
                for phase in ("Train", "Valid") if media else ():
                    reporter.step(media, tick, phase)
            assert reporter.done()
        cursors = [json.loads(path.read_text())["seq"] for path in reporter.run.dir.glob("cursors/*.json")]
        assert set(cursors) == {6 if media else 2}
        rows = [{**row, "time": 0} for row in trackers.csv_rows(reporter.run.dir / "metrics.csv")]
        return sorted(seen, key=repr), json_lines(reporter.run.dir / "reporting.log"), rows

    assert job("with", {"image": Image(picture())}) == job("without", {})


def test_a_hook_that_knows_its_place_gets_no_note_twice_for_media_that_it_never_saw():
    class Counts:
        seq, notes = 0, 0

        def steps(self, records):
            self.seq = records[-1].seq

        def note(self, facts):
            self.notes += 1

        def last_seq(self):
            return self.seq

    hook = Counts()
    with Reporter([hook], name="a") as reporter:
        reporter.step({"loss": 0.5})
        reporter.step({"table": Table([[1]])})
        reporter.note(size=1)
    assert Reporter([hook], name="a", resume=True).done()
    assert (hook.seq, hook.notes) == (1, 1)


def test_a_step_that_names_media_gets_it():
    seen = []

    class Gallery:
        def step(self, metrics, media):
            seen.append((metrics, {key: item.kind for key, item in media.items()}))

    recording = RecordingHook()
    with Reporter([Gallery(), recording]) as reporter:
        reporter.step({"loss": 0.5})
        reporter.step({"table": Table([[1]])})
    assert seen == [({"loss": 0.5}, {}), ({}, {"table": "table"})]
    assert [list(record.media) for record in recording.records] == [[], ["table"]]


@pytest.mark.parametrize(
    "trick", ["../../outside/{name}", "{outside}/{name}", "media/../../../outside/{name}", "file", "dir"]
)
def test_no_name_or_link_in_a_run_leads_outside_it(trick, caplog):
    with Reporter(name="a") as reporter:
        reporter.step({"loss": 0.5, "image": Image(picture())})
    (item,) = items("runs/a")
    outside = Path(shutil.copytree("runs/a/media", "outside")).absolute()
    if trick == "file":
        item.path.unlink()
        item.path.symlink_to(outside / item.path.name)
    elif trick == "dir":
        shutil.rmtree("runs/a/media")
        Path("runs/a/media").symlink_to(outside)
    else:
        journal, name = Path("runs/a/journal.jsonl"), trick.format(name=item.path.name, outside=outside)
        journal.write_text(journal.read_text().replace(item.relative_path, name))
    (record,) = read_run("runs/a").records()
    assert (record.metrics, record.media) == ({"loss": 0.5}, {})
    assert caplog.messages
    if trick in ("file", "dir"):
        with pytest.raises(ReportingError, match="can't be read"):
            item.read_bytes()
    with Reporter(name="a", resume=True) as reporter:
        reporter.step({"image": Image(picture(1))})
    assert [path.name for path in outside.iterdir()] == [item.path.name]


def test_a_stored_run_with_media_opens_whole_and_a_run_without_can_take_some():
    shutil.copytree(ROOT / "tests/fixtures/run-format-1-media", "runs/media")
    first, second, third = read_run("runs/media").records()
    assert (first.metrics, first.media["image"].caption) == ({"loss": 0.5}, "a ramp")
    assert pixels(first.media["image"]).tolist() == [[0, 128, 255]]
    assert first.media["histogram"].read_bins().counts == [2, 1]
    assert (second.only_media, second.phase, second.media["table"].read_cells().rows) == (True, "Valid", [[1, "a"]])
    assert {key: item.summary() for key, item in third.media.items()} == {
        "audio": "0.5 s, 8 Hz",
        "video": "2x2, 2 frames",
    }

    name = read_run(ROOT / "tests/fixtures/run-format-1").info["name"]
    before = list(read_run(shutil.copytree(ROOT / "tests/fixtures/run-format-1", f"runs/{name}")).records())
    with Reporter(name=name, resume=True) as reporter:
        reporter.step({"image": Image(picture())})
    *earlier, last = read_run(reporter.run.dir).records()
    assert repr(earlier) == repr(before) and np.array_equal(pixels(last.media["image"]), picture())
