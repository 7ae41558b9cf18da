"""TensorBoard's event files, as the real writers make them."""

import contextlib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.histogram.summary_v2 import histogram_pb
from tensorboard.plugins.scalar.summary_v2 import scalar_pb
from tensorboard.summary.writer.record_writer import RecordWriter
from tensorboard.util.tensor_util import make_tensor_proto

from reporting import Reporter, ReportingError, read_run
from reporting.importers import read_source
from support import cli, needs

NOON = 1704110400


def scalar(tag, value, step):
    return Event(wall_time=NOON + step, step=step, summary=Summary(value=[Summary.Value(tag=tag, simple_value=value)]))


def write(folder, events, number=0):
    path = Path(folder, f"events.out.tfevents.{NOON + number}.host")
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        for event in events:
            RecordWriter(file).write(event.SerializeToString())
    return path


def imported(source, *flags, name="a"):
    result = cli("replay", source, "--name", "a", *flags)
    assert result.returncode == 0, result.stderr
    return read_run(f"runs/{name}")


def curves(run):
    return [(record.phase, record.tick_type, record.tick, record.metrics) for record in run.records()]


def test_all_that_torchs_writer_wrote_is_one_run():
    needs("torch", "PIL")
    from torch.utils.tensorboard import SummaryWriter

    values = np.array([1.0, 2.0, 2.0, 7.0])
    with SummaryWriter("tb") as writer:
        writer.add_scalar("Loss/train", 0.5, 1, walltime=NOON)
        writer.add_scalar("lr", 0.25, 1, new_style=True)
        writer.add_scalars("acc", {"val": 0.75}, 2, walltime=NOON + 1)
        for step in range(3, 15):  # more than TensorBoard's own reader keeps
            writer.add_image("sample", np.full((3, 2, 4), step, np.uint8), step)
        writer.add_histogram("weights", values, 15)
        writer.add_audio("voice", np.zeros(80), 15, sample_rate=8000)
        writer.add_text("remark", "fine", 15)
        writer.add_pr_curve("pr", np.array([0, 1]), np.array([0.2, 0.8]), 15)
        writer.add_hparams({"batch": 8, "optimizer": "sgd", "amp": True}, {"best": 0.75})
    result = cli("replay", "tb", "--name", "a")
    assert "'pr' is left out" in result.stderr
    run = read_run("runs/a")
    records = list(run.records())
    assert run.info["config"] == {"batch": 8, "optimizer": "sgd", "amp": True}
    assert curves(run)[:2] == [("Train", "STEP", 1, {"Loss": 0.5, "lr": 0.25}), ("Valid", "STEP", 2, {"acc": 0.75})]
    assert [record.time for record in records[:2]] == [NOON, NOON + 1]
    assert [record.tick for record in records if "sample" in record.media] == list(range(3, 15))
    (last,) = [record for record in records if record.tick == 15]
    bins = last.media["weights"].read_bins()
    assert (bins.count, bins.min, bins.max, bins.mean, bins.std) == pytest.approx((4, 1, 7, 3, values.std()))
    assert (last.media["voice"].kind, last.metrics) == ("audio", {"remark": "fine"})


def test_a_folder_of_runs_with_kerass_subfolders():
    for run in ("lr1/seed1", "lr2"):
        for folder, loss in (("train", 0.5), ("validation", 0.75)):
            write(f"tb/{run}/{folder}", [Event(wall_time=NOON, summary=scalar_pb("epoch_loss", loss))])
    expected = [("Train", "EPOCH", 0, {"loss": 0.5}), ("Valid", "EPOCH", 0, {"loss": 0.75})]
    assert curves(imported("tb", name="a-lr1-seed1")) == curves(read_run("runs/a-lr2")) == expected


def test_tensorflows_form_whose_kind_is_on_a_tags_first_event_only():
    needs("PIL")
    import PIL.Image

    PIL.Image.new("RGB", (4, 2)).save("a.png")
    image = Summary.Value(tag="sample", tensor=make_tensor_proto([b"4", b"2", Path("a.png").read_bytes()]))
    first = Summary(value=[image, *histogram_pb("weights", [1.0, 2.0, 4.0], 3).value])
    first.value[0].metadata.plugin_data.plugin_name = "images"
    write("tb", [Event(step=1, summary=first), Event(step=2, summary=Summary(value=[image]))])
    one, two = imported("tb").records()
    bins = one.media["weights"].read_bins()
    assert (bins.edges, bins.counts) == ([1, 2, 3, 4], [1, 1, 1])
    assert one.media["sample"].summary() == two.media["sample"].summary() == "4x2"


def test_what_a_restart_purged_is_superseded():
    write("tb", [scalar("loss", 1, step) for step in (1, 2, 3)])
    write("tb", [Event(step=2, session_log=SessionLog(status=SessionLog.START)), scalar("loss", 2, 2)], 1)
    assert curves(imported("tb")) == [("Train", "STEP", 1, {"loss": 1}), ("Train", "STEP", 2, {"loss": 2})]


def test_our_own_event_files_read_back():
    with Reporter(["tensorboard"], params={"lr": 0.5}, options={"tensorboard": {"log_dir": "tb"}}) as reporter:
        reporter.note(data="v2")
        reporter.step({"val_loss": 0.5, "said": "a *b*"}, 3)
        reporter.step({"acc": 0.25}, 1, "Valid")
    run, original = imported("tb"), read_run(reporter.run.dir)
    assert (list(run.records()), run.notes) == (list(original.records()), original.notes)
    assert run.info["sha1"] == original.info["sha1"]


def test_nothing_is_sampled_and_damage_is_said(caplog):
    path = write("tb", [scalar("loss", 1, step) for step in range(1, 12_001)])
    data = bytearray(path.read_bytes())
    data[20] ^= 1
    path.write_bytes(data[:-1])
    assert [row.tick for row in read_source(path)] == list(range(2, 12_000))
    assert "damaged event at byte 0" in caplog.text and "the rest of it is left out" in caplog.text


@given(st.integers(0, 120), st.binary(min_size=1, max_size=9), st.booleans())
def test_a_damaged_file_gives_true_values_or_a_message(at, written, cut):
    path = write("tb", [scalar("loss", step, step) for step in (1, 2, 3)])
    data = path.read_bytes()
    path.write_bytes(data[:at] + written + (b"" if cut else data[at + len(written) :]))
    with contextlib.suppress(ReportingError):
        assert all(row.metrics == {"loss": row.tick} for row in read_source(path))
