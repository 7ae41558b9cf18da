"""TensorBoard's event files, as the real writers make them."""

import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.histogram.summary_v2 import histogram_pb
from tensorboard.plugins.hparams.summary_v2 import hparams_pb
from tensorboard.plugins.scalar.summary_v2 import scalar_pb
from tensorboard.summary.writer.record_writer import RecordWriter
from tensorboard.util.tensor_util import make_tensor_proto

from reporting import Reporter, read_run
from support import cli, eventually, needs
from support.servers import event_scalars

NOON = 1704110400
REPORTING = [sys.executable, "-m", "reporting"]


def scalar(tag, value, step):
    return Event(wall_time=NOON + step, step=step, summary=Summary(value=[Summary.Value(tag=tag, simple_value=value)]))


def write(folder, events, number=0):
    path = Path(folder, f"events.out.tfevents.{NOON + number}.host")
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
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


def purge(step):
    return Event(wall_time=NOON + 1000, step=step, session_log=SessionLog(status=SessionLog.START))


def later(tag, value, step, by=1000):
    event = scalar(tag, value, step)
    event.wall_time += by
    return event


def points(run):
    return sorted((r.phase, name, r.tick, value) for r in run.records() for name, value in r.metrics.items())


@pytest.mark.parametrize("imported_before", [False, True])
def test_a_purge_drops_what_tensorboard_drops_by_folder_and_step(imported_before, replay):
    write("tb", [scalar("loss", 1, 10), scalar("loss", 1, 20), scalar("acc", 1, 1), scalar("lr", 1, 30)])
    write("tb/val", [scalar("f1", 1, step) for step in (10, 20, 30)])
    if imported_before:
        replay("tb")
    write("tb", [purge(20), later("loss", 2, 20)], 1)
    write("tb/val", [purge(30)], 1)
    train = [("Train", "acc", 1, 1), ("Train", "loss", 10, 1), ("Train", "loss", 20, 2)]
    assert points(replay("tb").runs["tb"]) == [*train, ("Valid", "f1", 10, 1), ("Valid", "f1", 20, 1)]


def test_a_resume_without_a_purge_gives_one_curve_and_a_rerun_another_run(replay):
    write("tb", [scalar("size", 7, 0), *(scalar("loss", 1, step) for step in (1, 2, 3))])
    write("tb", [later("size", 7, 0), later("loss", 2, 2)], 1)
    first = [("Train", "loss", 1, 1), ("Train", "loss", 2, 2), ("Train", "size", 0, 7)]
    assert points(replay("tb").runs["tb"]) == first
    write("tb", [later("loss", 3, 1, by=2000)], 2)
    runs = replay("tb").runs
    assert {name: points(run) for name, run in runs.items()} == {"tb": first, "tb-2": [("Train", "loss", 1, 3)]}


def test_each_source_has_one_run_however_it_is_reached_and_nothing_is_written_into_it(replay):
    write("tb/a", [scalar("loss", 1, 1)])
    replay("tb/a")
    write("tb/a", [scalar("loss", 1, 2)])
    write("tb/b/a", [scalar("loss", 2, 5)])
    files = sorted(Path("tb").rglob("*"))
    for source in ("tb", "tb", "tb/b", Path("tb").absolute()):
        result = replay(source)
        assert (result.code, sorted(result.runs), [row[2] for row in result.rows]) == (0, ["a", "b-a"], [1, 2, 5])
    assert "Up to date: runs/a" in result.said and sorted(Path("tb").rglob("*")) == files
    info = result.runs["a"].info
    assert (info["status"], info["created"], info["ended"], info["argv"]) == ("finished", NOON + 1, NOON + 2, [])
    replay("tb", "--reporting", "csv")
    assert len(Path("runs/a/metrics.csv").read_text().splitlines()) == 3


def test_a_run_of_epochs_alone_is_imported_anew_without_doubles(replay):
    write("tb/validation", [scalar("epoch_loss", 1, step) for step in (0, 1, 2)])
    replay("tb")
    write("tb/validation", [later("epoch_loss", 2, 2)], 1)
    assert points(replay("tb").runs["tb"]) == [("Valid", "loss", *point) for point in [(0, 1), (1, 1), (2, 2)]]


def test_each_call_of_add_hparams_is_one_run_as_they_come(replay):
    write("tb", [])
    for lr in (1, 2, 3):
        write(f"tb/{NOON + lr}.5", [Event(wall_time=NOON, summary=hparams_pb({"lr": lr})), scalar("acc", lr, 0)])
        runs = replay("tb").runs.values()
    assert sorted((run.info["config"]["lr"], points(run)) for run in runs) == [
        (lr, [("Train", "acc", 0, lr)]) for lr in (1, 2, 3)
    ]


@settings(max_examples=25)
@given(starts=st.lists(st.tuples(st.integers(1, 9), st.integers(0, 4), st.booleans()), max_size=4))
def test_restarts_show_what_tensorboard_shows_whenever_they_are_imported(starts, replay):
    for folder in ("tb", "runs"):
        shutil.rmtree(folder, ignore_errors=True)
    for number, (first, count, is_imported) in enumerate([(0, 6, True), *starts]):
        events = [later("loss", number, step, 100 * number) for step in range(first, first + count)]
        write("tb", [Event(file_version="brain.Event:2"), purge(first), *events], number)
        if is_imported:
            replay("tb")
    assert [point[2:] for point in points(replay("tb").runs["tb"])] == event_scalars("tb", "loss")


def test_torchs_default_folder_is_ours_too(replay):
    path = write("runs/a", [scalar("loss", 1, 1)])
    for _ in range(2):
        assert list(replay("runs", "--reporting", "tensorboard").runs) == ["a-2"]
    assert list(path.parent.iterdir()) == [path]


def test_following_shows_a_growing_tree_as_running():
    write("tb/a", [scalar("loss", 1, 1)])
    with subprocess.Popen([*REPORTING, "replay", "tb", "--follow"], stderr=subprocess.PIPE, text=True) as follower:
        try:
            eventually(lambda: Path("runs/a/source.json").exists())
            write("tb/a", [scalar("loss", 1, 2)])
            write("tb/b", [scalar("loss", 1, 3)])
            eventually(lambda: Path("runs/b/source.json").exists() and points(read_run("runs/b")))
            assert (read_run("runs/a").status, len(points(read_run("runs/a")))) == ("running", 2)
        finally:
            follower.send_signal(signal.SIGINT)
        assert "Reported 2 records as the run runs/a" in follower.communicate()[1]
    assert follower.returncode == 0


def test_an_import_that_is_killed_doubles_nothing(replay):
    write("tb", [scalar("loss", 1, step) for step in range(12_000)])  # more than TensorBoard's own reader keeps
    journal = Path("runs/tb/journal.jsonl")
    with subprocess.Popen([*REPORTING, "replay", "tb"]) as first:
        while first.poll() is None and not (journal.exists() and journal.stat().st_size > 10_000):
            pass
        first.kill()
    assert [row[2] for row in replay("tb").rows] == list(range(12_000))


def test_our_own_event_files_read_back():
    with Reporter(["tensorboard"], params={"lr": 0.5}, options={"tensorboard": {"log_dir": "tb"}}) as reporter:
        reporter.note(data="v2")
        reporter.step({"val_loss": 0.5, "said": "a *b*"}, 3, "Train")
        reporter.step({"acc": 0.25}, 1, "Valid")
    run, original = imported("tb"), read_run(reporter.run.dir)
    assert (list(run.records()), run.notes) == (list(original.records()), original.notes)
    assert run.info["sha1"] == original.info["sha1"]


def test_damage_is_said_and_a_cut_last_event_waits(replay):
    path = write("tb", [scalar("loss", 1, step) for step in (1, 2, 3)])
    data = path.read_bytes()
    path.write_bytes(data[:-1])
    result = replay("tb")
    assert (result.code, len(result.rows), result.runs["tb"].status) == (0, 2, "interrupted")
    path.write_bytes(data)
    assert [row[2] for row in replay("tb").rows] == [1, 2, 3]
    result = replay(path, text=data[:20] + b"?" + data[21:])
    assert (result.code, len(result.rows)) == (1, 2) and "damaged event at byte 0" in result.said


@settings(max_examples=40)
@given(at=st.integers(0, 120), written=st.binary(min_size=1, max_size=9), cut=st.booleans())
def test_a_damaged_file_gives_true_values_or_a_message(at, written, cut, replay):
    shutil.rmtree("tb", ignore_errors=True)
    path = write("tb", [scalar("loss", step, step) for step in (1, 2, 3)])
    data = path.read_bytes()
    result = replay(path, text=data[:at] + written + (b"" if cut else data[at + len(written) :]))
    assert result.said and all(metrics == {"loss": tick} for *_, tick, metrics in result.rows)


def test_a_later_file_that_only_evaluates_drops_nothing():
    write("logs", [scalar(tag, 1, step) for step in (10, 20, 30) for tag in ("train/loss", "val/acc")])
    write("logs", [scalar("val/acc", 2, 20)], 1)
    assert [record.tick for record in imported("logs").records() if record.phase == "Valid"] == [10, 20, 30, 20]
