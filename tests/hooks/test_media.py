"""Media in each dashboard, read back with the dashboard's own reader."""

import base64
import io
import json
import math
from pathlib import Path

import numpy as np
import PIL.Image

from reporting import Audio, Histogram, Image, Reporter, Table, Video, read_run
from support import cli, eventually, needs, trackers

TEXT = "<b>*a*</b> | [b](c)"


def grey(level):
    return Image(np.full((4, 6), level, np.uint8))


def level_of(data):
    return PIL.Image.open(io.BytesIO(data)).convert("L").getpixel((0, 0))


def each_kind():
    return {
        "image": Image(np.full((4, 6), 7, np.uint8), caption=TEXT),
        "histogram": Histogram([1, 2, 2, 5, math.nan], bins=2),
        "audio": Audio([0.0, 0.5], sample_rate=8000, caption=TEXT),
        "video": Video(np.eye(8)[:2, :, None].repeat(8, 2)),
        "table": Table([[TEXT, 0.5]], columns=["a_b", "_c_"]),
    }


def job_with_a_rewind(hooks, **arguments):
    """It leaves the images 1, 2 and 30 at the ticks 1, 2 and 3."""
    with Reporter(hooks, name="a", timeout=120, **arguments) as reporter:
        reporter.step(each_kind(), 1, "Valid")
        for tick in (1, 2, 3, 4):
            reporter.step({"sample": grey(tick)}, tick)
    with Reporter(hooks, name="a", resume=True, timeout=120, **arguments) as reporter:
        reporter.rewind(2)
        reporter.step({"sample": grey(30)}, 3)
    return reporter.run


def tensorboard_events(folder):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    return EventAccumulator(str(folder), size_guidance={"images": 0, "histograms": 0}).Reload()


def test_tensorboard_serves_each_kind_and_text_stays_text(tensorboard):
    run = job_with_a_rewind(["tensorboard"])
    events = tensorboard_events(run.dir)
    samples = events.Images("Train/STEP/sample")
    assert [(event.step, level_of(event.encoded_image_string)) for event in samples] == [(1, 1), (2, 2), (3, 30)]
    moments = events.Histograms("Valid/EPOCH/histogram")[0].histogram_value
    assert (moments.num, moments.sum, round(moments.sum_squares, 9)) == (4, 10, 34)

    def served(route, name):
        return eventually(lambda: tensorboard.get(f"plugin/{route}", run="runs/a", tag=f"Valid/EPOCH/{name}"))[0]

    assert served("images/images", "image")["step"] == served("images/images", "video")["step"] == 1
    assert served("audio/audio", "audio")["step"] == 1
    assert events.Audio("Valid/EPOCH/audio")[0].encoded_audio_string.startswith(b"RIFF")
    assert served("histograms/histograms", "histogram")[2] == [[1, 3, 3], [3, 5, 1]]
    assert "1 NaN" in served("text/text", "histogram/caption")["text"]
    assert "&lt;b&gt;*a*" in served("text/text", "image/caption")["text"]
    table = served("text/text", "table")["text"]
    assert table.count("<td>") == 2 and not any(tag in table for tag in ("<b>", "<em>", "<a"))


def test_a_replay_of_a_moved_run_names_a_lost_file_and_sends_the_rest():
    needs("tensorboard")
    folder = job_with_a_rewind([]).dir.rename("moved")
    list(read_run(folder).records())[1].media["sample"].path.unlink()
    for said in (True, False):
        result = cli("replay", folder, "--reporting", "tensorboard")
        assert (result.returncode, "TensorBoard lacks an item of 'sample'" in result.stderr) == (0, said)
    assert [event.step for event in tensorboard_events(folder).Images("Train/STEP/sample")] == [2, 3]


def test_tensorboard_gets_the_items_of_a_folder_that_is_moved_while_it_is_behind():
    needs("tensorboard")
    with Reporter(["tensorboard"], name="a") as reporter:
        for tick in range(1, 41):
            reporter.step({"sample": grey(tick)}, tick)
            if tick == 20:
                reporter.run.dir.rename("moved")
    assert [event.step for event in tensorboard_events("moved").Images("Train/STEP/sample")] == list(range(1, 41))


def test_tensorboard_warns_once_of_a_list_that_floods_it_or_vanishes(caplog):
    needs("tensorboard")
    with Reporter(["tensorboard"]) as reporter:
        for extra in (1, 2):
            reporter.step({"long": [0.5] * (300 + extra), "words": ["a"] * extra, "short": [1, None]})
    long, words = caplog.messages
    assert "'long' becomes more than 100 tags" in long and "'words' are left out" in words


def test_visdom_shows_the_latest_of_each_through_rewinds_and_a_restart(visdom):
    def shown():
        return {title.removesuffix(", a"): window for title, window in visdom.windows("main")[0].items()}

    def sample(windows):
        found = [(title, window["content"]["src"]) for title, window in windows.items() if "sample" in title]
        return [(title.split(", ")[1], level_of(base64.b64decode(source.split(",")[1]))) for title, source in found]

    options = {"visdom": {"server": visdom.start().url}}
    job_with_a_rewind(["visdom"], options=options)
    windows = shown()
    assert sample(windows) == [("STEP 3", 30)]
    image, histogram, audio, video, table = (windows[f"(Valid - EPOCH) {name}, EPOCH 1"] for name in each_kind())
    assert (image["type"], image["content"]["caption"]) == ("image", f"EPOCH 1: {TEXT}")
    assert histogram["content"]["data"][0]["y"] == [3, 1]
    assert "<audio" in audio["content"] and "<b>" not in audio["content"]
    assert video["content"]["src"].startswith("data:image/gif")
    if table["type"] == "table":
        assert (table["content"]["rows"], table["editable"]) == ([[TEXT, "0.5"]], False)
    else:
        assert "&lt;b&gt;" in table["content"]

    with Reporter(["visdom"], options=options, name="a", resume=True, timeout=120) as reporter:
        for tick in range(4, 100):
            reporter.step({"sample": grey(tick)}, tick)
        assert reporter.flush()
        reporter.rewind(9)
        assert reporter.flush()
        visdom.kill()
        visdom.start("empty")
        assert eventually(lambda: sample(shown())) == [("STEP 9", 9)]
        reporter.rewind(0)
    assert sample(shown()) == []


def test_mlflow_holds_each_item_once():
    needs("mlflow")
    run = job_with_a_rewind(["mlflow"], base_dir="out")
    client, stored = trackers.mlflow_run(run)
    folder = Path(client.download_artifacts(stored.info.run_id, ""))
    samples = sorted(folder.glob("images/Train~STEP~sample+step+*.png"))
    assert [(path.name.split("+")[2], level_of(path.read_bytes())) for path in samples] == [
        ("1", 1),
        ("2", 2),
        ("3", 30),
        ("4", 4),  # it is superseded, but no later image overwrites it
    ]
    assert len(list(folder.glob("images/*+compressed.webp"))) == 6  # with the image, and the histogram's chart
    assert {path.suffix for kind in ("audio", "video") for path in folder.glob(f"{kind}/*/*")} == {".wav", ".gif"}
    assert stored.data.tags["mlflow.loggedImages"] == "True"
    (listed,) = json.loads(stored.data.tags["mlflow.loggedArtifacts"])
    table = client.load_table(stored.info.experiment_id, listed["path"], [stored.info.run_id])
    assert table.to_dict("records") == [{"a_b": TEXT, "_c_": 0.5}]
    assert folder.is_relative_to(Path("out").absolute())


def test_wandb_gets_its_own_types():
    needs("wandb")
    with Reporter(["wandb"], timeout=120) as reporter:
        reporter.step({**each_kind(), "../../../up": grey(9)}, 1, "Valid")
    (row,) = trackers.wandb_history(reporter.run)
    types = ["image-file", "histogram", "audio-file", "video-file", "table-file"]
    assert [row[f"Valid/EPOCH/{name}._type"] for name in each_kind()] == types
    assert (row["Valid/EPOCH/image.caption"], row["Valid/EPOCH/histogram.values"]) == (TEXT, [3, 1])
    (images,) = reporter.run.dir.glob("wandb/offline-run-*/files/media/images")
    assert sorted(level_of(path.read_bytes()) for path in images.rglob("*.png")) == [7, 9]
