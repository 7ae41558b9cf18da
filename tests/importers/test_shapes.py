"""The logs of other trainers, and home-made ones."""

import contextlib
import json
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reporting import ReportingError, read_run
from reporting.importers import read_source
from support import cli

NOON = 1704110400  # 2024-01-01 12:00 UTC
SHAPES = {
    "keras.csv": (
        "epoch,loss,val_loss\n0,2.5,NA\n1,1.5,1.75\n",
        [("Train", "EPOCH", 0, {"loss": 2.5}), ("Train", "EPOCH", 1, {"loss": 1.5}),
         ("Valid", "EPOCH", 1, {"loss": 1.75})],
    ),
    "ultralytics.csv": (
        "   epoch,  time,  train/cls_loss,  metrics/recall(B),  val/cls_loss\n   1,  8.5,  3.5,  0.25,  4.5\n",
        [("Train", "EPOCH", 1, {"time": 8.5, "cls_loss": 3.5}),
         ("Valid", "EPOCH", 1, {"recall(B)": 0.25, "cls_loss": 4.5})],
    ),
    "long.tsv": ("Iteration\tSplit\tMetric\tValue\n7\tdev\tf1\t0.5\n", [("Valid", "STEP", 7, {"f1": 0.5})]),
    "detectron2.json": (
        '{"iteration": 9, "loss_mask": 0.5}\n{"iteration": 10, "segm/AP50": 31.5}\n',
        [("Train", "STEP", 9, {"loss_mask": 0.5}), ("Valid", "STEP", 10, {"segm/AP50": 31.5})],
    ),
    "sockeye": (
        "3\tepoch=1\tbleu-val=21.5\tconverged=False\tperplexity-train=9.5\n",
        [("Train", "STEP", 3, {"epoch": 1, "converged": "False", "perplexity": 9.5}),
         ("Valid", "STEP", 3, {"bleu": 21.5})],
    ),
    "phases.jsonl": (
        '{"phase": "train", "step": 50, "loss": 2.5}\n{"phase": "val", "step": 50, "loss": "1.5"}\n'
        '{"split": "test", "epoch": 2, "acc": 0.5}\n{"phase": "probe", "_step": 5, "mode": "fast"}',
        [("Train", "STEP", 50, {"loss": 2.5}), ("Valid", "STEP", 50, {"loss": 1.5}), ("Test", "EPOCH", 2, {"acc": 0.5}),
         ("probe", "STEP", 5, {"mode": "fast"})],
    ),
    "nested.log": (
        "starting\nINFO {'globalStep': 8, 'step': 2, 'eval': {'f1': 0.5}, 'max_val': 3}",
        [("Train", "STEP", 8, {"step": 2, "max_val": 3}), ("Valid", "STEP", 8, {"f1": 0.5})],
    ),
    "list.json": (
        json.dumps([{"epoch": 1, "loss_train": 2.5, "loss_val": 3.5}], indent=2),
        [("Train", "EPOCH", 1, {"loss": 2.5}), ("Valid", "EPOCH", 1, {"loss": 3.5})],
    ),
    "typed.log": ('{"tick_type": "STEP", "step": 9, "loss": 2}', [("Train", "STEP", 9, {"loss": 2})]),
    "mead.log": (
        '{"tick": 1, "phase": "val", "step": 9, "val_loss": 2}\nepoch=1 lr=0.5',
        [("val", "STEP", 1, {"step": 9, "val_loss": 2})],
    ),
}  # fmt: skip
RAY = (
    "score,done,training_iteration,trial_id,date,timestamp,hostname,config/lr\n"
    f"0.25,False,1,12e45_00001,2024-01-01_12-00-00,{NOON},10-0-0-1,0.5\n"
    f"0.75,True,2,12e45_00001,2024-01-01_12-00-09,{NOON + 9},10-0-0-1,0.5\n"
)


def read(text, name):
    Path(name).write_bytes(text.encode() if isinstance(text, str) else text)
    return list(read_source(Path(name)))


@pytest.mark.parametrize("name", SHAPES)
def test_a_log_keeps_its_phases_and_ticks(name, caplog):
    text, expected = SHAPES[name]
    assert [(row.phase, row.tick_type, row.tick, row.metrics) for row in read(text, name)] == expected
    assert not caplog.messages


@pytest.mark.parametrize(
    "time", [NOON + 0.5, NOON * 1000 + 500, "2024-01-01T12:00:00.5Z", "2024-01-01 13:00:00.500000000+01:00"]
)
def test_a_time_is_kept(time):
    rows = read(json.dumps({"step": 1, "timestamp": time, "a": 1}), "a.jsonl")
    rows += read(f"Wall time,Step,a\n{time},1,1", "a.csv")
    assert [(row.time, row.metrics) for row in rows] == [(NOON + 0.5, {"a": 1})] * 2


def test_rays_bookkeeping_describes_the_run():
    Path("progress.csv").write_text(RAY)
    assert cli("replay", "progress.csv", "--name", "a").returncode == 0
    run = read_run("runs/a")
    assert [(r.tick, r.time, r.metrics) for r in run.records()] == [
        (1, NOON, {"score": 0.25}),
        (2, NOON + 9, {"score": 0.75}),
    ]
    assert (run.notes, run.info["config"]) == ({"trial_id": "12e45_00001", "hostname": "10-0-0-1"}, {"lr": 0.5})


def test_a_logs_hyperparameters_choose_no_folder_and_no_hook():
    config = {"basedir": "elsewhere", "reporting": "csv", "log_file_path": "out.log"}
    Path("result.json").write_text(json.dumps({"training_iteration": 1, "loss": 1, "config": config}))
    assert cli("replay", "result.json", "--name", "a").returncode == 0
    assert read_run("runs/a").info["hooks"] == {"log": {}}
    assert sorted(map(str, Path().iterdir())) == ["result.json", "runs"]


@pytest.mark.parametrize(
    ("line", "message"),
    [('{"loss": 1}', "line 2: skipped"), ('{"step": "x", "loss": 1}', "line 2: .* 'x', is not a number"),
     ('{"step": 1, "loss": 1}', "goes back from tick 5 to 1"), ("step=6 loss=0,5", "line 2: .* decimal"),
     ('{"step": 6, "date": "01/02/2024 10:00"}', "under date is kept as text")],
)  # fmt: skip
def test_what_is_not_used_or_is_odd_is_said(line, message, caplog):
    assert read('{"step": 5, "loss": 2}\n' + line, "a.log")[0].tick == 5
    assert re.search(message, caplog.text)


@settings(max_examples=600)
@given(
    st.sampled_from([*((name, text) for name, (text, _) in SHAPES.items()), ("progress.csv", RAY)]),
    st.lists(
        st.tuples(
            st.integers(0, 160),
            st.integers(0, 6),
            st.binary(max_size=3) | st.text("{}[]\"':;,=.-e19\n\t", max_size=4).map(str.encode),
        ),
        max_size=3,
    ),
)
def test_a_damaged_log_gives_rows_or_a_message(sample, edits):
    data = sample[1].encode()
    for at, removed, inserted in edits:
        data = data[:at] + inserted + data[at + removed :]
    with contextlib.suppress(ReportingError):
        for row in read(data, sample[0]):
            assert isinstance(row.metrics, dict) and isinstance(row.tick, int | float | None)
