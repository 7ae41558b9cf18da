import math
import os
import sys
from pathlib import Path

import pytest

from reporting import Reporter, ReportingError
from support import eventually, needs, run, script
from support.servers import event_scalars

needs("tensorboard")

LOSS = "Train/STEP/loss"


def steps(reporter, ticks, value=None):
    for tick in ticks:
        reporter.step({"loss": value or tick / 4}, tick)


def test_a_running_tensorboard_shows_points_hyperparameters_and_notes_during_training(tensorboard):
    config = {"train": {"eta": 0.5, "decay": None}, "filters": [2, 3], "api_key": "k-123456", "seed": 2**60}
    with Reporter(["tensorboard"], config=config, name="a") as reporter:
        steps(reporter, [1, 2])
        eventually(lambda: tensorboard.scalars("runs/a", LOSS) == [(1, 0.25), (2, 0.5)])
        steps(reporter, [300_000])
        reporter.note(model="<b>*big*</b>")
        eventually(lambda: tensorboard.scalars("runs/a", LOSS)[2:] == [(300_000, 75_000.0)])

        (text,) = eventually(lambda: tensorboard.get("plugin/text/text", run="runs/a", tag="notes/model"))
        assert "&lt;b&gt;*big*&lt;/b&gt;" in text["text"]
        query = {"experimentName": "", "allowedStatuses": ["STATUS_UNKNOWN"], "startIndex": 0, "sliceSize": 9}
        (group,) = tensorboard.get("plugin/hparams/session_groups", query)["sessionGroups"]
        hparams = {"train.eta": 0.5, "train.decay": "null", "filters": "[2, 3]", "api_key": "***", "seed": str(2**60)}
        assert group["hparams"] == hparams
        assert [value["name"]["tag"] for value in group["metricValues"]] == [LOSS]


def test_two_rewinds_leave_one_curve_for_a_running_server_and_in_the_files(tensorboard):
    with Reporter(["tensorboard"], name="a") as reporter:
        steps(reporter, range(1, 21), 1.0)
        reporter.step({"acc": 0.5}, 1, "Valid")
    eventually(lambda: len(tensorboard.scalars("runs/a", LOSS)) == 20)
    for checkpoint, end in ((15, 25), (12, 14)):
        with Reporter(["tensorboard"], name="a", resume=True) as reporter:
            reporter.rewind(checkpoint)
            steps(reporter, range(checkpoint + 1, end + 1), float(checkpoint))
        eventually(lambda last=(end, checkpoint): tensorboard.scalars("runs/a", LOSS)[-1:] == [last])
    expected = [(tick, 1.0) for tick in range(1, 13)] + [(13, 12.0), (14, 12.0)]
    assert tensorboard.scalars("runs/a", LOSS) == expected
    assert event_scalars(reporter.run.dir, LOSS) == expected
    assert event_scalars(reporter.run.dir, "Valid/EPOCH/acc") == []


def test_an_infinite_hyperparameter_is_shown_and_is_no_change(tensorboard, caplog):
    Reporter(["tensorboard"], name="a", params={"clip": math.inf, "lr": 0.5}).done()
    query = {"experimentName": "", "allowedStatuses": ["STATUS_UNKNOWN"], "startIndex": 0, "sliceSize": 9}
    (group,) = eventually(lambda: dict(tensorboard.get("plugin/hparams/session_groups", query)).get("sessionGroups"))
    assert group["hparams"] == {"clip": "Infinity", "lr": 0.5}
    Reporter(name="a", resume=True, params={"clip": math.inf, "lr": 0.25}).done()
    assert "last ran (lr)" in caplog.text


def test_hyperparameters_are_replaced_only_when_they_change_and_that_is_told(caplog):
    def hparams_file(**params):
        Reporter(["tensorboard"], name="a", resume=True, params=params).done()
        (path,) = Path("runs/a").glob("*tfevents*.00000")
        return path.read_bytes()

    first = hparams_file(optim="adam", lr=0.5)
    assert (hparams_file(lr=0.5, optim="adam"), caplog.text) == (first, "")
    changed = hparams_file(optim="lamb", lr=0.5)
    assert b"lamb" in changed and b"adam" not in changed
    assert "until it is restarted" in caplog.text


def test_a_running_server_gets_the_hyperparameters_that_training_began_with(tensorboard):
    query = {"experimentName": "", "allowedStatuses": ["STATUS_UNKNOWN"], "startIndex": 0, "sliceSize": 9}
    with Reporter(["tensorboard"], name="a", params={"lr": 0.5}) as reporter:
        reporter.note(stage="looking for a learning rate")
        reporter.flush()
        eventually(lambda: tensorboard.get("plugin/text/text", run="runs/a", tag="notes/stage"))
        reporter.update_params({"lr": 0.25})
        steps(reporter, [1])
        groups = eventually(lambda: dict(tensorboard.get("plugin/hparams/session_groups", query)).get("sessionGroups"))
    assert [group["hparams"] for group in groups] == [{"lr": 0.25}]


def test_timings_can_go_after_the_results_in_the_table(tensorboard):
    with Reporter(["tensorboard"], params={"lr": 1}, options={"tensorboard": {"timings_last": True}}) as reporter:
        reporter.step({"epoch_time": 2.0, "loss": 1.0}, 1, "Train", "EPOCH")
        reporter.step({"samples_per_sec": 2.0, "acc": 1.0, "guess": "cat"}, 1, "Valid")

    def columns():
        table = dict(tensorboard.get("plugin/hparams/experiment", {"experimentName": ""}))
        return [column["name"]["tag"] for column in table.get("metricInfos", [])]

    eventually(lambda: len(columns()) == 4)
    timings = ["timing/Train/EPOCH/epoch_time", "timing/Valid/EPOCH/samples_per_sec"]
    assert columns() == ["Train/EPOCH/loss", "Valid/EPOCH/acc", *timings]


def test_rewinds_leave_no_file_open():
    open_files = []
    with Reporter(["tensorboard"]) as reporter:
        for tick in range(1, 11):
            steps(reporter, [tick, tick + 1])
            reporter.rewind(tick)
            reporter.flush()
            open_files.append(len(os.listdir("/dev/fd")))
    assert open_files[-1] <= open_files[1]
    assert event_scalars(reporter.run.dir, LOSS)[-1] == (10, 2.5)


def test_odd_values_and_ticks(caplog):
    with Reporter(["tensorboard"]) as reporter:
        reporter.step({"a": math.inf, "list": [1, 2], "flag": True, "vast": 1e300, "none": None}, -3)
        reporter.step({"a": math.nan}, 2**40)
    points = event_scalars(reporter.run.dir, "Train/STEP/a")
    assert points[0] == (-3, math.inf)
    assert points[1][0] == 2**40 and math.isnan(points[1][1])
    assert event_scalars(reporter.run.dir, "Train/STEP/list/1") == [(-3, 2)]
    assert event_scalars(reporter.run.dir, "Train/STEP/flag") == [(-3, 1)]
    assert event_scalars(reporter.run.dir, "Train/STEP/vast") == []
    assert "'vast'" in caplog.text


def test_meads_options_choose_the_folder_and_two_runs_never_share_one():
    for value in (1.0, 2.0):
        with Reporter(["tensorboard"], base_dir="out", options={"tensorboard": {"log_dir": "tb", "run_dir": "x"}}) as r:
            steps(r, [1], value)
    first, second = sorted(Path("out/tb").iterdir())
    assert first.name == "x"
    assert (event_scalars(first, LOSS), event_scalars(second, LOSS)) == ([(1, 1.0)], [(1, 2.0)])
    with pytest.raises(ReportingError, match="inside log_dir"):
        Reporter(["tensorboard"], options={"tensorboard": {"run_dir": "../x"}})


def test_it_loads_no_framework():
    code = """
        import sys, reporting
        with reporting.Reporter(["tensorboard"], config={"eta": 1}) as reporter:
            reporter.step({"loss": 1.0})
        print({"torch", "tensorflow"} & set(sys.modules))
    """
    assert run(script(code)).stdout == "set()\n"


def test_a_missing_extra_names_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "google_crc32c", None)
    with pytest.raises(ReportingError, match=r"pip install '\.\[tensorboard\]'"):
        Reporter(["tensorboard"])
    assert not Path("runs").exists()
