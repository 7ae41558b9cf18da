"""Other tools' logs, as they write them and as people save them."""

import math
import re
import shutil
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reporting import Reporter, read_run
from support import cli, needs

LINE = '{"tick_type": "EPOCH", "tick": 2, "phase": "Valid", "acc": 0.5}'
ROW = ("Valid", "EPOCH", 2, {"acc": 0.5})
CSV = "epoch,step,train_loss,val_acc\n0,9,0.25,\n0,9,,1500.5\n"
CSV_ROWS = [("Train", "STEP", 9, {"epoch": 0, "loss": 0.25}), ("Valid", "STEP", 9, {"acc": 1500.5})]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        f"\r\n{LINE}\r\n\r\n",
        f"Loading {{data}} 100%\n2026-01-02 INFO [{{x}}] {LINE} (3s)\nbye",
        f" 45%|###| 9/20\r{LINE}",
        LINE.replace("Valid", "valid").replace("EPOCH", "Epoch"),
        '{"acc": 0.5, "phase": "Valid", "tick": 2.0}',
        "{'tick_type': 'EPOCH', 'tick': 2, 'phase': 'Valid', 'acc': np.float32(0.5)}",
    ],
)
def test_a_log_in_its_ordinary_forms(text, encoding, replay, caplog):
    result = replay("a.log", text=text, encoding=encoding)
    assert (result.code, result.rows, caplog.messages) == (0, [ROW], [])


def test_a_logs_odd_numbers(replay):
    lines = [
        '{"tick": 1, "a": NaN, "b": "-Infinity", "c": 12345678901234567890123}',
        "{'tick': 1, 'a': nan, 'b': -inf, 'c': 12345678901234567890123}",
    ]
    found = [repr(metrics) for *_, metrics in replay("a.log", text="\n".join(lines)).rows]
    assert found == [repr({"a": math.nan, "b": -math.inf, "c": 12345678901234567890123})] * 2


@pytest.mark.parametrize(
    ("line", "cause"),
    [(LINE[:-5], "Expecting"), ('{"tick": 1, "tick": 0.3}', "'tick' is there twice"),
     ('{"tick": "x"}', "is not a number"),
     ("{'tick': 1, 'a': open('x', 'w')}", "other than numbers"), ('{"tick": 1, "caf\udce9": 1}', "not UTF-8")],
)  # fmt: skip
def test_a_record_that_cannot_be_read_is_named_and_the_rest_is_kept(line, cause, replay, caplog):
    result = replay("a.log", text=f"{LINE}\n{line}\n{LINE}".encode(errors="surrogateescape"))
    assert (result.code, result.rows) == (1, [ROW, ROW])
    (message,) = caplog.messages
    assert "a.log, line 2" in message and cause in message
    assert not Path("x").exists()
    again = replay("a.log")
    assert (again.code, again.rows) == (1, [ROW, ROW]) and message in again.said


@pytest.mark.parametrize(
    ("name", "start", "last"),
    [("a.log", "step=1 loss=4.5e-05\n", "step=22 loss=3.25e-05"), ("a.csv", "step,loss\n1,4.5e-05\n", "22,3.25e-05"),
     ("a.jsonl", '{"step": 1, "loss": 4.5e-05}\n', '{"step": 22, "loss": 3.25e-05}')],
)  # fmt: skip
def test_a_cut_last_line_is_left_out_until_it_is_whole(name, start, last, replay):
    for end in range(5, len(last), 3):
        Path(name).write_text(start + last[:end])
        result = replay(name)
        assert (result.code, len(result.rows), result.runs["a"].status) == (1, 1, "interrupted")
        assert "no line break" in result.said
    Path(name).write_text(f"{start}{last}\n")
    result = replay(name)
    assert (result.code, result.runs["a"].status) == (0, "finished")
    assert [row[2:] for row in result.rows] == [(1, {"loss": 4.5e-05}), (22, {"loss": 3.25e-05})]


def test_a_log_has_one_run_until_another_training_takes_its_place(replay):
    def curves(*losses):
        Path("a.csv").write_text("step,loss\n" + "".join(f"{n},{loss}\n" for n, loss in enumerate(losses)))
        runs = replay("a.csv").runs
        return {name: [record.metrics["loss"] for record in run.records()] for name, run in runs.items()}

    assert curves(9, 8) == curves(9, 8) == {"a": [9, 8]}
    assert curves(9, 8, 7) == {"a": [9, 8, 7]}
    assert curves(9, 6) == {"a": [9, 6]}  # written anew, as after a resume
    assert curves(5, 4, 3) == {"a": [9, 6], "a-2": [5, 4, 3]}
    shutil.rmtree("runs/a-2")
    assert curves(5, 4, 3) == {"a": [9, 6], "a-2": [5, 4, 3]}
    assert "already exists" in replay("a.csv", "--name", "a").said


VALUES = st.integers() | st.floats() | st.text("ab\"'{}:\n") | st.none() | st.lists(st.floats(), max_size=2)


@settings(max_examples=30)
@given(steps=st.lists(st.dictionaries(st.text("ab\"'{}: é"), VALUES, max_size=3), min_size=1, max_size=3))
def test_our_own_log_reads_back(steps, replay):
    with Reporter(base_dir="ours") as reporter:
        for metrics in steps:
            reporter.step(metrics)
    rows = replay("a.log", text=(reporter.run.dir / "reporting.log").read_bytes()).rows
    assert repr([metrics for *_, metrics in rows]) == repr(steps)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        CSV,
        CSV.replace("\n", "\r\n\r\n"),
        CSV.replace(",", ";"),
        CSV.replace(",", "\t"),
        CSV.replace(",", ";").replace(".", ","),
        "sep=;\n" + CSV.replace(",", ";").replace(".", ",").replace("1500", "1.500"),
        "My run\n\n" + CSV.replace("step", "Step").replace(",", ", ") + ",,,\n",
        CSV.replace("0.25", '"0,25"').replace("1500.5", '"1 500,5"'),
        CSV.replace("1500.5", '"1,500.5"').replace(",,", ",N/A,"),
    ],
)
def test_a_table_as_spreadsheets_save_it(text, encoding, replay):
    result = replay("metrics.csv", text=text, encoding=encoding)
    assert (result.code, result.rows) == (0, CSV_ROWS)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("step;a\n1;1,234", "line 2: '1,234' under a may have a decimal or a thousands mark"),
        ("step;a\n1;0,5\n2;0.5", "line 3: 0,5 on line 2 and 0.5 on line 3 have different decimal marks"),
        ("step,a\n1,0,5", "line 2: .* the header's 2 cells"),
        ("step,a,b\n1,1,875,\n2,0,5", "line 3: .* the header's 3 cells"),
        ("step,a\n1,2\n2,50%", "line 3: '50%' under a is not a number"),
        ("a,step\n#DIV/0!,1\n2,2", "line 2: '#DIV/0!' under a is not a number"),
        ("step,a,a\n1,2,3", "line 1: the column 'a' is there twice"),
        ("step,a\n,2", "line 2 is left out: it has no step"),
        ("a,b\n1,2", "no header with a column named step"),
    ],
)
def test_a_table_that_is_ambiguous_is_refused(text, message, replay):
    result = replay("metrics.csv", text=text + "\n")
    assert (result.code, result.runs) == (1, {}) and re.search(message, result.said)


def test_a_table_with_spaces_in_its_headings_and_a_column_of_text(replay):
    rows = replay("metrics.csv", text="Step,Train Loss,Val Acc,Remarks\n1,0.5,0.25,checked\n").rows
    assert rows == [("Train", "STEP", 1, {"Loss": 0.5, "Remarks": "checked"}), ("Valid", "STEP", 1, {"Acc": 0.25})]


def test_the_file_of_lightnings_own_csv_logger():
    needs("lightning")
    from lightning.fabric.loggers import CSVLogger

    logger = CSVLogger("logs")
    logger.log_metrics({"train_loss": 0.25, "epoch": 0}, 9)
    logger.log_metrics({"val_acc": 1500.5, "epoch": 0}, 9)
    logger.finalize("success")
    assert cli("replay", f"{logger.log_dir}/metrics.csv", "--name", "a").returncode == 0
    assert [(r.phase, r.tick_type, r.tick, r.metrics) for r in read_run("runs/a").records()] == CSV_ROWS


def test_the_state_of_a_real_trainer():
    needs("transformers", "accelerate")
    import transformers

    model = transformers.GPT2LMHeadModel(transformers.GPT2Config(vocab_size=8, n_embd=4, n_layer=1, n_head=1))
    data = [{"input_ids": [1, 2, 3], "labels": [1, 2, 3]}] * 16
    arguments = transformers.TrainingArguments(
        "out", max_steps=2, logging_steps=1, eval_strategy="steps", eval_steps=2, use_cpu=True, report_to=[]
    )
    trainer = transformers.Trainer(model, arguments, train_dataset=data, eval_dataset={"dev": data})
    trainer.train()
    trainer.save_state()
    first, second, evaluation, totals = trainer.state.log_history

    assert cli("replay", "out/trainer_state.json", "--name", "a").returncode == 0
    run = read_run("runs/a")
    assert [(r.phase, r.tick, r.metrics.get("loss", r.metrics.get("dev/loss"))) for r in run.records()] == [
        ("Train", 1, first["loss"]),
        ("Train", 2, second["loss"]),
        ("Valid", 2, evaluation["eval_dev_loss"]),
    ]
    assert run.notes["train_loss"] == totals["train_loss"]
