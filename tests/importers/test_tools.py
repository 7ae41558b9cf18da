"""The logs of other trainers, and home-made ones."""

import json
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reporting import read_run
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
        '{"split": "test", "epoch": 2, "acc": 0.5}\n{"phase": "probe", "step": 5, "mode": "fast"}',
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
        '{"tick": 1, "phase": "val", "step": 9, "val_loss": 2}\nepoch=1 lr=0.5\n',
        [("val", "STEP", 1, {"step": 9, "val_loss": 2})],
    ),
    "scalars.json": (
        '{"lr": 0.5, "data_time": 1, "loss": 2, "time": 3, "epoch": 1, "iter": 50, "step": 50}\n'
        '{"accuracy/top1": 71.5, "data_time": 1, "time": 2, "step": 1}\n',
        [("Train", "STEP", 50, {"lr": 0.5, "data_time": 1, "loss": 2, "time": 3, "epoch": 1}),
         ("Valid", "EPOCH", 1, {"accuracy/top1": 71.5, "data_time": 1, "time": 2})],
    ),
    "by-iteration.json": (
        '{"mIoU": 1.5, "data_time": 1, "time": 2, "step": 0}\n'
        '{"lr": 0.5, "data_time": 1, "loss": 2, "time": 3, "memory": 9, "step": 50}\n',
        [("Valid", "STEP", 0, {"mIoU": 1.5, "data_time": 1, "time": 2}),
         ("Train", "STEP", 50, {"lr": 0.5, "data_time": 1, "loss": 2, "time": 3, "memory": 9})],
    ),
    "by-epoch-and-iteration.json": (
        '{"lr": 0.5, "data_time": 1, "time": 3, "epoch": 1, "iter": 50, "step": 50}\n'
        '{"loss": 1.5, "data_time": 1, "time": 2, "step": 60}\n',
        [("Train", "STEP", 50, {"lr": 0.5, "data_time": 1, "time": 3, "epoch": 1}),
         ("Valid", "STEP", 60, {"loss": 1.5, "data_time": 1, "time": 2})],
    ),
    "killed.out": ('{"step": 1, "loss": 2}\n 20%|#| 2/10 [00:01, loss=0.5]', [("Train", "STEP", 1, {"loss": 2})]),
    "sb3.csv": (
        "time/iterations,eval/mean_reward,time/total_timesteps,train/loss\n,9.5,500,\n1,,2048,0.5\n",
        [("Valid", "STEP", 500, {"mean_reward": 9.5}), ("Train", "STEP", 2048, {"time/iterations": 1, "loss": 0.5})],
    ),
    "0.monitor.csv": (
        '#{"t_start": 1704110400, "env_id": "Pong"}\nr,l,t\n-1.5,10,0.5\n2.5,30,1.5\n',
        [("Train", "STEP", 10, {"episode_reward": -1.5, "episode_length": 10}),
         ("Train", "STEP", 40, {"episode_reward": 2.5, "episode_length": 30})],
    ),
    "run-lr_1-tag-Loss_val (1).csv": (
        "Wall time,Step,Value\n1704110400,7,0.5\n", [("Valid", "STEP", 7, {"Loss": 0.5})]
    ),
    "history.csv": (
        ",_step,_runtime,trainer/global_step,loss,val_loss\n0,0,1.5,49.0,2.5,\n1,1,2.5,,,1.5\n",
        [("Train", "STEP", 49, {"loss": 2.5}), ("Valid", "STEP", 49, {"loss": 1.5})],
    ),
    "wandb-history.jsonl": (
        '{"_step": 3, "_runtime": 1, "epoch": 1, "loss": 2, "samples": {"_type": "image-file", "width": 8}}\n',
        [("Train", "STEP", 3, {"epoch": 1, "loss": 2})],
    ),
    "wandb_export.csv": (
        '"epoch","a - b - val/f1","a - b - val/f1__MIN","a - b - val/f1__MAX","c - val/f1","c - val/f1__MIN"\n'
        '"1","0.5","0.25","0.75","",""\n"2","","","","0.125","0.125"',
        [("Valid", "EPOCH", 1, {"f1": 0.5}), ("Valid", "EPOCH", 2, {"f1": 0.125})],
    ),
    "trainer.out": (
        " 50%|##| 5/10\r{'loss': '2.5', 'learning_rate': '1e-05', 'epoch': '0.5'}\n"
        "{'eval_wiki_loss': 2, 'eval_wiki_runtime': 1, 'eval_wiki_steps_per_second': 4, 'epoch': 1.0}\n"
        "{'train_runtime': 9, 'train_steps_per_second': 1, 'train_loss': 3.5, 'epoch': 1.0}\n",
        [("Train", "EPOCH", 0.5, {"loss": 2.5, "learning_rate": 1e-05}),
         ("Valid", "EPOCH", 1, {"wiki/loss": 2, "wiki/runtime": 1, "wiki/steps_per_second": 4})],
    ),
    "trainer_state.json": (
        json.dumps({"log_history": [{"loss": 1.5, "step": 2}, {"eval_loss": 2.5, "step": 2}]}, indent=2),
        [("Train", "STEP", 2, {"loss": 1.5}), ("Valid", "STEP", 2, {"loss": 2.5})],
    ),
}  # fmt: skip
RAY = (
    "score,done,training_iteration,trial_id,date,timestamp,hostname,config/lr\n"
    f"0.25,False,1,12e45_00001,2024-01-01_12-00-00,{NOON},10-0-0-1,0.5\n"
    f"0.75,True,2,12e45_00001,2024-01-01_12-00-09,{NOON + 9},10-0-0-1,0.5\n"
)


@pytest.mark.parametrize("name", SHAPES)
def test_a_log_keeps_its_phases_and_ticks(name, replay, caplog):
    text, expected = SHAPES[name]
    result = replay(name, text=text)
    assert (result.code, result.rows, caplog.messages) == (0, expected, [])
    assert sorted(result.runs) == (["a - b", "c"] if "export" in name else [Path(name).stem])


@pytest.mark.parametrize(
    "time",
    [
        NOON + 0.5,
        NOON * 1000 + 500,
        "2024-01-01T12:00:00.5Z",
        "2024-01-01 13:00:00.500000000+01:00",
        "1 Jan 2024 12:00:00.5 UTC",
        "2024/01/01 12:00:00.5 +0000",
    ],
)
def test_a_time_is_kept(time, replay):
    rows = replay("a.jsonl", text=json.dumps({"step": 1, "timestamp": time, "a": 1})).records
    rows += replay("a.csv", text=f"Wall time,Step,a\n{time},1,1\n").records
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
    [('{"loss": 1}', "line 2 .* no step"), ('{"step": "x", "loss": 1}', "line 2 .* 'x', is not a number"),
     ('{"step": 1, "loss": 1}', "goes back from tick 5 to 1"), ("step=6 loss=0,5", "line 2 .* decimal"),
     ('{"step": 6, "date": "01/02/2024 10:00"}', "under date is kept as text")],
)  # fmt: skip
def test_what_is_not_used_or_is_odd_is_said(line, message, replay):
    result = replay("a.log", text=f'{{"step": 5, "loss": 2}}\n{line}\n')
    assert result.records[0].tick == 5 and re.search(message, result.said)
    assert result.code == 2 - len(result.records)


@settings(max_examples=150)
@given(
    sample=st.sampled_from([*((name, text) for name, (text, _) in SHAPES.items()), ("progress.csv", RAY)]),
    edits=st.lists(
        st.tuples(
            st.integers(0, 160),
            st.integers(0, 6),
            st.binary(max_size=3) | st.text("{}[]\"':;,=.-e19\n\t", max_size=4).map(str.encode),
        ),
        max_size=3,
    ),
)
def test_a_damaged_log_gives_rows_or_a_message(sample, edits, replay):
    data = sample[1].encode()
    for at, removed, inserted in edits:
        data = data[:at] + inserted + data[at + removed :]
    result = replay(sample[0], text=data)
    assert result.code in (0, 1) and result.said
