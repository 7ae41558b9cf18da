"""A writer's folder is a run."""

import json
import math
import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from reporting import Reporter, ReportingError, SummaryWriter, read_run, read_runs
from support import cli, eventually, needs, run, script
from support.servers import event_scalars

needs("tensorboard", "numpy")


def points(folder):
    return [(r.phase, name, r.tick, value) for r in read_run(folder).records() for name, value in r.metrics.items()]


def log(writer, tag, steps, value=1.0):
    for step in steps:
        writer.add_scalar(tag, value, step)


def delete(folder):
    """In its first moments a run is still writing files about itself."""
    eventually(lambda: shutil.rmtree(folder, ignore_errors=True) or not os.path.exists(folder))


def test_tags_give_the_phase_and_no_two_share_a_metric():
    names = {
        "Loss/train": ("Train", "Loss"),
        "Loss/test": ("Test", "Loss"),
        "val_acc": ("Valid", "acc"),
        "eval/acc": ("Valid", "eval/acc"),
        "train/lr": ("Train", "lr"),
        "lr": ("Train", "lr_"),
        "max_val": ("Train", "max_val"),
        "f1_train": ("Train", "f1"),
        "f1_val": ("Valid", "f1"),
    }
    for step, tags in ((1, list(names)), (3, list(names)[::-1])):  # a later writer keeps the names, in any order
        with SummaryWriter("out") as writer:
            for tag in tags:
                log(writer, tag, [step, step + 1])
        assert [point[:2] for point in points("out")[-2 * len(tags) :: 2]] == [names[tag] for tag in tags]
    with SummaryWriter("out/validation") as writer:
        writer.add_scalar("loss", 1.0)
        writer.add_scalars("acc", {"train": 0.5, "top5": 0.75}, 3)
    assert points("out/validation") == [
        ("Valid", "loss", 0, 1),
        ("Train", "acc", 3, 0.5),
        ("Valid", "acc/top5", 3, 0.75),
    ]


def test_hooks_show_and_compare_work_on_it():
    got = []
    for lr, acc in ((0.1, 0.75), (0.2, 0.875)):
        with SummaryWriter(f"logs/lr{lr}", hooks=["csv", lambda metrics, tick: got.append((metrics, tick))]) as writer:
            writer.add_scalar("val_acc", acc, 10)
            writer.add_scalar("loss", 1, 10)
            writer.add_hparams({"lr": lr, "api_key": "k-123456"}, {"val_acc": 1, "hparam/loss": 2})
    assert got[:4] == [
        ({name: n}, 10) for name, n in {"acc": 0.75, "loss": 1, "hparam/acc": 1, "hparam/loss": 2}.items()
    ]
    assert "0.875" in Path("logs/lr0.2/metrics.csv").read_text()
    assert "0.875" in cli("show", "logs/lr0.2").stdout
    best, worst = cli("compare", "logs", "-m", "Valid/acc", "--format", "csv").stdout.splitlines()[1:]
    assert "0.875" in best and "0.75" in worst
    assert read_run("logs/lr0.2").info["config"] == {"lr": 0.2, "api_key": "***"}
    assert not any(b"k-123456" in path.read_bytes() for path in Path("logs").rglob("*") if path.is_file())


@pytest.mark.parametrize("one_writer", [True, False])
def test_each_trial_of_add_hparams_is_a_row_of_compare(one_writer):
    with SummaryWriter("logs/search") as writer:
        writer.add_hparams({"depth": 1}, {})
        for n, params in enumerate([{"depth": 1}, {"depth": 1, "wide": 1}, {"depth": 2}], 1):
            if not one_writer:
                writer.close()
                writer = SummaryWriter("logs/search")
            writer.add_hparams(params, {"val_acc": n / 4})
        writer.close()
    for folder in ("logs", "logs/search"):
        groups = json.loads(cli("compare", folder, "-m", "Valid/acc", "--format", "json").stdout)
        rows = [
            (each["params"]["depth"], each["params"].get("wide"), each["metrics"]["Valid/acc"]["mean"])
            for each in groups
        ]
        assert rows == [(2, None, 0.75), (1, 1, 0.5), (1, None, 0.25)]


def test_a_rerun_has_its_own_hyperparameters_and_results_under_the_same_names():
    for lr in (1, 2):
        with SummaryWriter("out") as writer:
            log(writer, "loss", [0, 1], lr)
            writer.add_hparams({"lr": lr}, {"best": lr})
    assert sorted((stored.info["config"]["lr"], points(stored.dir)) for stored in read_runs("out")) == [
        (lr, [("Train", "loss", 0, lr), ("Train", "loss", 1, lr), ("Train", "best", 1, lr)]) for lr in (1, 2)
    ]


def test_a_resume_without_purge_step_keeps_a_tag_that_counts_epochs_apart():
    for epochs, value in (((0, 1, 2), 1), ((2, 3), 2)):
        with SummaryWriter("out") as writer:
            for epoch in epochs:
                writer.add_scalar("lr", value, epoch)
                log(writer, "loss", range(10 * epoch, 10 * epoch + 10), value)
    losses = [point[2:] for point in points("out") if point[1] == "loss"]
    assert losses == [(step, 1 + (step >= 20)) for step in range(40)]


def test_file_writer_is_torchs_and_reaches_the_run():
    from tensorboard.plugins.hparams.summary_v2 import hparams_pb
    from tensorboard.plugins.scalar.summary_v2 import scalar_pb

    with SummaryWriter("out") as writer:
        writer.file_writer.add_summary(hparams_pb({"lr": 0.5, "optimizer": "sgd"}))
        writer.file_writer.add_summary(scalar_pb("val_acc", 0.75), 3)
    assert writer.file_writer is None
    assert (read_run("out").info["config"], points("out")) == (
        {"lr": 0.5, "optimizer": "sgd"},
        [("Valid", "acc", 3, 0.75)],
    )
    with writer:
        log(writer, "loss", [4])
        assert writer.file_writer is not None


@pytest.mark.parametrize(("kind", "lightest"), [("float32", 250), ("int64", 250), ("float64", 50)])
def test_pixels_in_0_to_255_are_not_all_white(kind, lightest):
    import numpy as np
    import PIL.Image

    with SummaryWriter("out") as writer:
        writer.add_image("sample", np.array([[10, lightest]], kind), dataformats="HW")
    (record,) = read_run("out").records()
    assert PIL.Image.open(record.media["sample"].path).convert("L").getextrema() == (10, lightest)


def test_a_secret_in_text_reaches_no_file():
    with SummaryWriter("out") as writer:
        writer.add_text("args", "--db postgres://me:hunter2-9x@db/runs")
    assert not any(b"hunter2" in path.read_bytes() for path in Path("out").rglob("*") if path.is_file())


def test_the_real_wandb_syncs_it():
    needs("wandb")
    code = """
        import reporting, wandb
        run = wandb.init(mode="offline", sync_tensorboard=True, settings={"silent": True})
        with reporting.SummaryWriter("logs") as writer:
            writer.add_scalar("held_out_error", 0.5, 1)
        run.finish()
    """
    assert run(script(code)).returncode == 0
    (stored,) = Path("wandb").glob("offline-run-*/*.wandb")
    assert b"held_out_error" in stored.read_bytes()


def test_media_text_and_times_reach_the_run():
    import numpy as np

    with SummaryWriter("out") as writer:
        writer.add_image("val/samples", np.ones((3, 4, 5)), 1, walltime=1000)
        writer.add_histogram("weights", [1, 2, math.nan], 2)
        writer.add_histogram_raw("raw", 0, 3, 6, 9, 20, [1, 2, 3], [1, 2, 3], 3)
        writer.add_audio("sound", np.zeros((80, 2)), 4, 8000)
        writer.add_video("clip", np.zeros((1, 2, 3, 4, 5)), 5)
        writer.add_text("test/guess", "a cat", 6)
        for step in (7, 8):
            writer.add_scalar("loss", 0.1, step, walltime=2000.5 + step)
    *media, text, first, second = read_run("out").records()
    items = [(r.phase, name, r.tick, item.kind) for r in media for name, item in r.media.items() if item.read_bytes()]
    assert items == [
        ("Valid", "samples", 1, "image"),
        ("Train", "weights", 2, "histogram"),
        ("Train", "raw", 3, "histogram"),
        ("Train", "sound", 4, "audio"),
        ("Train", "clip", 5, "video"),
    ]
    assert (text.phase, text.metrics, second.metrics) == ("Test", {"guess": "a cat"}, {"loss": 0.1})
    assert (media[0].time, first.time, second.time) == (1000, 2007.5, 2008.5)


def test_purge_step_is_a_rewind_that_keeps_what_tensorboard_keeps(tensorboard, caplog):
    with SummaryWriter("runs/a", purge_step=0) as writer:
        writer.add_scalar("val_acc", 1.0, 3)
        log(writer, "loss", range(1, 6))
        log(writer, "val_loss", [2, 4])  # an evaluation that lags
    eventually(lambda: len(tensorboard.scalars("runs/a", "loss")) == 5)
    for value in (2.0, 3.0):
        with SummaryWriter("runs/a", purge_step=3) as writer:
            log(writer, "loss", [3, 4], value)
    assert caplog.text == ""
    kept = [("Train", "loss", 1, 1), ("Train", "loss", 2, 1), ("Valid", "loss", 2, 1)]
    assert points("runs/a") == [*kept, ("Train", "loss", 3, 3), ("Train", "loss", 4, 3)]
    assert len(Path("runs/a/reporting.log").read_text().splitlines()) == 5
    assert event_scalars("runs/a", "loss") == [(1, 1), (2, 1), (3, 3), (4, 3)]
    eventually(lambda: tensorboard.scalars("runs/a", "loss") == [(1, 1), (2, 1), (3, 3), (4, 3)])


def test_purge_step_reaches_every_curve_in_both_of_tensorboards_python_readers():
    from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator

    for purge_step, steps in ((None, range(6)), (3, [3])):
        with SummaryWriter("out", purge_step=purge_step) as writer:
            for step in steps:
                writer.add_scalar("lr", 1, step)
                writer.add_scalars("a/loss", {"train": 1, **({} if purge_step else {"x/y": 1})}, step)
    for folder, tag, last in (("out", "lr", 3), ("out/a_loss_train", "a/loss", 3), ("out/a_loss_x/y", "a/loss", 2)):
        shown = [event.step for event in EventAccumulator(folder).Reload().Tensors(tag)]
        assert shown == [step for step, _ in event_scalars(folder, tag)] == list(range(last + 1))
    assert len(points("out")) == 4 + 4 + 3


@pytest.mark.parametrize("clearing", ["none", "deleted", "emptied"])
def test_a_cell_that_is_run_again_mixes_no_trainings(clearing, caplog):
    writers = []
    for loss in (9, 1):
        if clearing != "none":
            delete("logs/a")
        if clearing == "emptied":
            os.makedirs("logs/a")
        writers.append(SummaryWriter("logs/a"))
        log(writers[-1], "loss", range(3), loss)
    for writer in writers:
        writer.close()
    curves = sorted([point[3] for point in points(stored.dir)] for stored in read_runs("logs"))
    assert curves == ([[1] * 3, [9] * 3] if clearing == "none" else [[1] * 3])


def test_a_deleted_folder_comes_back_only_if_its_writer_reports_again():
    for name in ("quiet", "busy"):
        with SummaryWriter(name) as writer:
            log(writer, "loss", [1])
            writer.flush()
            delete(name)
            log(writer, "loss", [2] if name == "busy" else [])
    assert (os.path.exists("quiet"), len(points("busy"))) == (False, 2)


def test_what_a_release_left_in_other_writers_is_taken_in_once():
    from reporting import Histogram

    with Reporter(run_dir="left", params={"lr": 1}) as other:
        other.step({"acc": 0.5, "weights": Histogram([1, 2])}, 7, "Valid", "STEP")
        other.note(evaluated=True)
    for _ in range(2):  # as if the first had been killed before it deleted them
        shutil.copytree("left", "out/other_writers/123-abcd")
        SummaryWriter("out").close()
    stored = read_run("out")
    assert (points("out"), stored.notes, stored.info["config"]) == (
        [("Valid", "acc", 7, 0.5)],
        {"evaluated": True},
        {"lr": 1},
    )
    assert next(stored.records()).media["weights"].read_bins().count == 2 and not os.listdir("out/other_writers")


def test_closing_raises_nothing_into_a_thread_that_logs():
    for turn in range(10):
        writer = SummaryWriter(f"logs/{turn}")
        with ThreadPoolExecutor() as pool:
            logging = pool.submit(lambda w=writer: [w.add_scalar(f"layer{n % 50}", 1.0, n) for n in range(200)])
            writer.close()
            logging.result()
        writer.close()
        assert len(points(f"logs/{turn}")) == 200


def test_a_worker_that_is_forked_during_close_does_not_hang():
    closing, forked = threading.Event(), threading.Event()

    class Upload:
        def step(self, metrics): ...

        def done(self):
            closing.set()
            forked.wait(3)

    writer = SummaryWriter("out", hooks=[Upload()])
    worker = multiprocessing.get_context("fork").Process(target=writer.add_scalar, args=("val_acc", 0.5, 1))
    with ThreadPoolExecutor() as pool:
        pool.submit(writer.close)
        closing.wait(20)
        worker.start()
        forked.set()
    worker.join(60)
    worker.kill()
    assert (worker.exitcode, event_scalars("out", "val_acc")) == (0, [(1, 0.5)])


def test_a_used_folder_and_a_closed_writer_go_on(caplog):
    writer = SummaryWriter(Path("out"), params={"lr": 1})
    writer.add_hparams({"lr": 2}, {})
    log(writer, "loss", [1])
    writer.close()
    assert read_run("out").status == "finished"
    log(writer, "loss", [2])
    assert read_run("out").status == "running"
    writer.reporter.done()
    log(writer, "loss", [3])
    writer.close()
    with pytest.raises(ZeroDivisionError), SummaryWriter("out") as writer:
        log(writer, "loss", [4])
        raise ZeroDivisionError
    assert [point[2] for point in points("out")] == [step for step, _ in event_scalars("out", "loss")] == [1, 2, 3, 4]
    assert (read_run("out").status, read_run("out").info["config"], caplog.text) == ("failed", {"lr": 2}, "")


def test_another_programs_run_json_is_left_alone(caplog):
    Path("out").mkdir()
    Path("out/run.json").write_text('{"mine": 1}')
    with SummaryWriter("out") as writer:
        log(writer, "loss", [1])
    assert Path("out/run.json").read_text() == '{"mine": 1}' and "another program's" in caplog.text
    assert event_scalars("out", "loss") == [(1, 1)] and len(points(writer.reporter.run.dir)) == 1


def test_writers_in_one_process_share_the_run(caplog):
    writers = [SummaryWriter("out"), SummaryWriter("./out/", hooks="csv")]
    assert "whose hooks the new one shares" in caplog.text
    threads = [threading.Thread(target=log, args=(writers[n % 2], f"t{n}", range(300))) for n in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    writers[0].close()
    assert read_run("out").status == "running"
    writers[1].close()
    assert (read_run("out").status, len(points("out"))) == ("finished", 1200)
    assert [len(event_scalars("out", f"t{n}")) for n in range(4)] == [300] * 4


def test_beside_a_reporter_with_the_tensorboard_hook_nothing_is_shown_twice():
    with Reporter(["tensorboard"]) as reporter:
        with SummaryWriter(reporter.run.dir) as writer:
            log(writer, "loss", [1, 2])
        reporter.step({"lr": 0.5}, 2)
    folder = reporter.run.dir
    assert (len(points(folder)), read_run(folder).status) == (3, "finished")
    assert [len(event_scalars(folder, tag)) for tag in ("loss", "Train/STEP/loss", "Train/STEP/lr")] == [2, 0, 1]


EVALUATOR = """
    import sys, numpy
    from reporting import SummaryWriter
    writer = SummaryWriter("out")
    writer.add_scalar("val_acc", 0.5, 1)
    writer.add_image("val_samples", numpy.ones((3, 2, 2)), 1)
    writer.reporter.note(evaluated=True)
    print(flush=True)
    sys.stdin.read()
    writer.close()
"""


@pytest.mark.parametrize("ending", ["first", "last", "killed"])
def test_a_second_process_reaches_tensorboard_and_the_run(ending):
    writer = SummaryWriter("out")
    with subprocess.Popen(script(EVALUATOR), stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        log(writer, "loss", [1])
        assert (event_scalars("out", "loss"), event_scalars("out", "val_acc")) == ([(1, 1)], [(1, 0.5)])
        if ending == "killed":
            other.kill()
        elif ending == "last":
            writer.reporter.done("failed", error=KeyError("why"))
    writer.close()
    stored = read_run("out")
    assert sorted(points("out")) == [("Train", "loss", 1, 1), ("Valid", "acc", 1, 0.5)]
    (image,) = [record.media["samples"] for record in stored.records() if record.media]
    assert image.read_bytes() and stored.notes == {"evaluated": True}
    assert (stored.status, "error" in stored.info) == (("failed", True) if ending == "last" else ("finished", False))


def test_ranks_and_forked_workers_all_write(monkeypatch):
    monkeypatch.setenv("RANK", "1")
    code = """
        import multiprocessing, reporting
        writer = reporting.SummaryWriter("out")
        writer.add_scalar("loss", 1.0, 0)
        fork = multiprocessing.get_context("fork")
        workers = [fork.Process(target=writer.add_scalar, args=("loss", 1.0, n)) for n in (1, 2, 3)]
        for worker in workers:
            worker.start()
        for worker in workers:
            worker.join()
    """
    assert run(script(code)).returncode == 0
    assert sorted(point[2] for point in points("out")) == sorted(dict(event_scalars("out", "loss"))) == [0, 1, 2, 3]
    assert read_run("out").status == "finished"


def test_a_scalar_survives_a_kill_and_torch_is_not_loaded():
    code = """
        import os, sys, reporting
        from reporting import SummaryWriter
        assert not {"numpy", "tensorboard"} & set(sys.modules)
        sys.modules["torch"] = None
        writer = SummaryWriter("out")
        writer.add_image("image", [[0.5]], dataformats="HW")
        writer.add_embedding([[1, 2]], ["a"], [[[[0.5]]]])
        writer.add_mesh("mesh", [[[1, 2, 3]]])
        writer.add_pr_curve("pr", [1, 0], [0.7, 0.2])
        writer.add_hparams({"lr": 1}, {})
        for step in range(500):
            writer.add_scalar("loss", 0.5, step)
        os.kill(os.getpid(), 9)
    """
    result = run(script(code))
    assert (result.returncode, result.stderr) == (-signal.SIGKILL, "")
    assert len(points("out")) == len(event_scalars("out", "loss")) == 500


def test_a_full_disk_costs_only_the_events_of_that_time():
    code = """
        import resource, signal, reporting
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        with reporting.SummaryWriter("out") as writer:
            for step, limit in enumerate([-1, 90, 10, 10, -1]):
                resource.setrlimit(resource.RLIMIT_FSIZE, (limit, -1))
                writer.add_scalar("loss", 0.5, step)
    """
    result = run(script(code))
    assert result.returncode == 0 and result.stderr.count("so TensorBoard lacks") == 1
    assert (event_scalars("out", "loss"), len(points("out"))) == ([(0, 0.5), (4, 0.5)], 5)
    assert len(list(Path("out").glob("*tfevents*"))) == 2


def test_bad_input_is_named_once_and_raises_nothing(caplog):
    with SummaryWriter("out") as writer:
        for _ in range(2):
            writer.add_scalar("loss", 1.0, 1)
            writer.add_scalar("loss", [1, 2], 2)
            writer.add_scalar("none", None)
            writer.add_scalar("late", 1.0, 2**70)
            writer.add_scalar(["list"], 1.0)
            writer.add_scalars("flat", 3)
            writer.add_image("image", [[1, 2]])
            writer.add_histogram("empty", [])
            writer.add_embedding([1, 2], tag="points")
            writer.add_hparams(None, None)
    assert len(caplog.records) == 9 and "'loss' (ValueError: it holds 2 values" in caplog.text
    assert len(points("out")) == len(event_scalars("out", "loss")) == 2


def test_on_nan_raises_once_the_value_is_stored():
    with pytest.raises(ReportingError, match="Train/loss is"), SummaryWriter("out", on_nan="raise") as writer:
        log(writer, "loss", [1])
        writer.add_scalars("other", {"a": 1})
        log(writer, "loss", [2], math.inf)
    assert event_scalars("out", "loss") == [(1, 1), (2, math.inf)] and len(points("out")) == 3


def test_the_folder_and_mistakes_in_the_set_up(monkeypatch):
    with SummaryWriter(write_to_disk=False) as writer:
        writer.add_scalar("loss", 1)
        writer.add_hparams({"lr": 1}, {"acc": 1})
        writer.add_embedding([[1]])
    for arguments, message in [
        ({"log_dir": "s3://bucket/a"}, "is a URL"),
        ({"log_dir": "a", "name": "b"}, "log_dir is the run's folder"),
        ({"purge_step": "x"}, "purge_step must"),
        ({"rank": "x"}, "rank must"),
        ({"hooks": "consle"}, "console"),
        ({"comet_config": {"disabled": False}}, "Comet"),
    ]:
        with pytest.raises(ReportingError, match=message):
            SummaryWriter(**arguments)
    assert os.listdir() == []
    with SummaryWriter(comment="-wide", filename_suffix=".x") as writer, SummaryWriter(base_dir="b", name="n") as named:
        assert writer.get_logdir().startswith("runs/") and writer.reporter.run.name.endswith("-wide")
        assert len(list(Path(writer.log_dir).glob("*tfevents*.x"))) == 1
        assert json.loads(Path("b/runs/n/run.json").read_text())["id"] == named.reporter.run.id
    monkeypatch.setitem(sys.modules, "google_crc32c", None)
    with pytest.raises(ReportingError, match=r"\[tensorboard\]"):
        SummaryWriter()


def test_processes_that_start_and_end_together_lose_and_repeat_nothing():
    code = """
        import sys, reporting
        for turn in range(3):
            with reporting.SummaryWriter("out") as writer:
                for step in range(20):
                    writer.add_scalar(f"rank{sys.argv[1]}", 1.0, 20 * turn + step)
    """
    command = script(code)
    jobs = [subprocess.Popen([*command, str(rank)], stderr=subprocess.PIPE) for rank in range(3)]
    assert [(job.communicate()[1], job.returncode) for job in jobs] == [(b"", 0)] * 3
    assert sorted(point[1:3] for point in points("out")) == [(f"rank{n}", step) for n in range(3) for step in range(60)]
    assert [len(event_scalars("out", f"rank{n}")) for n in range(3)] == [60] * 3
