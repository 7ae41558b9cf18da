"""Other tools' logs, as they write them and as people save them."""

import contextlib
import json
import math
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reporting import Reporter, ReportingError, read_run
from reporting.importers import read_source
from support import cli, needs

LINE = '{"tick_type": "EPOCH", "tick": 2, "phase": "Valid", "acc": 0.5}'
ROW = ("Valid", "EPOCH", 2, {"acc": 0.5})
CSV = "epoch,step,train_loss,val_acc\n0,9,0.25,\n0,9,,1500.5\n"
CSV_ROWS = [("Train", "STEP", 9, {"epoch": 0, "loss": 0.25}), ("Valid", "STEP", 9, {"acc": 1500.5})]


def read(text, name, encoding="utf-8"):
    Path(name).write_bytes(text.encode(encoding) if isinstance(text, str) else text)
    return [(row.phase, row.tick_type, row.tick, row.metrics) for row in read_source(Path(name))]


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
def test_a_log_in_its_ordinary_forms(text, encoding, caplog):
    assert read(text, "a.log", encoding) == [ROW]
    assert not caplog.messages


def test_a_logs_odd_numbers():
    lines = [
        '{"tick": 1, "a": NaN, "b": "-Infinity", "c": 12345678901234567890123}',
        "{'tick': 1, 'a': nan, 'b': -inf, 'c': 12345678901234567890123}",
    ]
    for *_, metrics in read("\n".join(lines), "a.log"):
        assert repr(metrics) == repr({"a": math.nan, "b": -math.inf, "c": 12345678901234567890123})


@pytest.mark.parametrize(
    ("line", "cause"),
    [(LINE[:-5], "Expecting"), ('{"tick": 1, "tick": 0.3}', "'tick' is there twice"),
     ('{"tick": "x"}', "is not a number"),
     ("{'tick': 1, 'a': open('x', 'w')}", "other than numbers"), ('{"tick": 1, "caf\udce9": 1}', "not UTF-8")],
)  # fmt: skip
def test_a_record_that_cannot_be_read_is_named_and_the_rest_is_kept(line, cause, caplog):
    assert read(f"{LINE}\n{line}\n{LINE}".encode(errors="surrogateescape"), "a.log") == [ROW, ROW]
    (message,) = caplog.messages
    assert "a.log, line 2" in message and cause in message
    assert not Path("x").exists()


VALUES = st.integers() | st.floats() | st.text("ab\"'{}:\n") | st.none() | st.lists(st.floats(), max_size=2)


@given(st.lists(st.dictionaries(st.text("ab\"'{}: é"), VALUES, max_size=3), min_size=1, max_size=3))
def test_our_own_log_reads_back(steps):
    with Reporter() as reporter:
        for metrics in steps:
            reporter.step(metrics)
    assert repr([row.metrics for row in read_source(reporter.run.dir / "reporting.log")]) == repr(steps)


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
def test_a_table_as_spreadsheets_save_it(text, encoding):
    assert read(text, "metrics.csv", encoding) == CSV_ROWS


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
        ("step,a\n,2", "line 2: this row has no step"),
        ("a,b\n1,2", "no header with a column named step"),
    ],
)
def test_a_table_that_is_ambiguous_is_refused(text, message):
    with pytest.raises(ReportingError, match=message):
        read(text, "metrics.csv")


def test_a_table_with_spaces_in_its_headings_and_a_column_of_text():
    rows = read("Step,Train Loss,Val Acc,Remarks\n1,0.5,0.25,checked", "metrics.csv")
    assert rows == [("Train", "STEP", 1, {"Loss": 0.5, "Remarks": "checked"}), ("Valid", "STEP", 1, {"Acc": 0.25})]


STATE = json.dumps({"log_history": [{"loss": 1.5, "step": 2}, {"eval_loss": 2.5, "epoch": 1.0, "step": 2}]}, indent=2)


@given(
    st.sampled_from(
        [("a.log", f"{LINE}\n{LINE.replace(chr(34), chr(39))}"), ("m.csv", CSV), ("trainer_state.json", STATE)]
    ),
    st.integers(0, 130),
    st.integers(0, 4),
    st.binary(max_size=4) | st.text("{}[]\"':;,.-e19\n", max_size=4).map(str.encode),
)
def test_a_damaged_file_gives_rows_or_a_message(sample, at, removed, inserted):
    name, data = sample[0], sample[1].encode()
    with contextlib.suppress(ReportingError):
        assert all(isinstance(metrics, dict) for *_, metrics in read(data[:at] + inserted + data[at + removed :], name))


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
