import math
from pathlib import Path

import pytest

import support
from reporting import Reporter, ReportingError, read_run

support.needs("torch", "transformers", "accelerate")
import torch  # noqa: E402
import transformers  # noqa: E402

from reporting.integrations.transformers import ReportingCallback  # noqa: E402

RUN = "runs/run"


def rows(size, labels=None):
    ids = torch.randint(16, (size, 6), generator=torch.Generator().manual_seed(size))
    return [{"input_ids": row, "labels": row if labels is None else int(row[0]) % labels} for row in ids]


class Recording(transformers.Trainer):
    """Keeps each batch's loss, and can fail."""

    fail_at = None

    def training_step(self, *args, **kwargs):
        if self.state.global_step == self.fail_at:
            raise MemoryError
        loss = super().training_step(*args, **kwargs)
        self.__dict__.setdefault("losses", []).append(loss.item())
        return loss


def trainer_for(callback, *, labels=None, train=None, valid=None, **arguments):
    """By default 7 updates an epoch, for 2 epochs, with a log every 3."""
    torch.manual_seed(0)
    size = {"vocab_size": 16, "n_positions": 6, "n_embd": 8, "n_layer": 1, "n_head": 1, "num_labels": 2}
    no_dropout = {"resid_pdrop": 0.0, "embd_pdrop": 0.0, "attn_pdrop": 0.0}
    config = transformers.GPT2Config(**size, **no_dropout, bos_token_id=0, eos_token_id=0, pad_token_id=0)
    model = (transformers.GPT2ForSequenceClassification if labels else transformers.GPT2LMHeadModel)(config)
    model.transformer.wpe.requires_grad_(False)
    defaults = {"num_train_epochs": 2, "logging_steps": 3, "eval_strategy": "epoch", "save_strategy": "no"}
    fixed = {"per_device_train_batch_size": 4, "learning_rate": 0.01, "use_cpu": True, "disable_tqdm": True}
    args = transformers.TrainingArguments("out", **{"logging_nan_inf_filter": False, **defaults, **arguments}, **fixed)
    data = {"train_dataset": train or rows(28, labels), "eval_dataset": valid or rows(10, labels)}
    return Recording(model, args, callbacks=[callback] if callback else [], **data)


def history(trainer, key, tick="step"):
    return [(entry[tick], entry[key]) for entry in trainer.state.log_history if key in entry]


def test_the_records_hold_the_trainers_own_numbers(stream, curve):
    trainer = trainer_for(ReportingCallback(name="run"))
    trainer.train()
    predicted = trainer.predict(rows(5)).metrics
    for key in ("loss", "grad_norm", "learning_rate"):
        assert curve(RUN, "Train", "STEP", key) == history(trainer, key)
    assert curve(RUN, "Valid", "EPOCH") == history(trainer, "eval_loss", "epoch")
    assert curve(RUN, "Valid", "EPOCH", "epoch_time") == history(trainer, "eval_runtime", "epoch")
    assert curve(RUN, "Test", "EPOCH") == [(2, predicted["test_loss"])]
    means = [(n + 1, pytest.approx(sum(trainer.losses[7 * n : 7 * n + 7]) / 7)) for n in (0, 1)]
    assert curve(RUN, "Train", "EPOCH") == means
    for phase in ("Train", "Valid", "Test"):
        for _, metrics in stream(RUN, phase, "EPOCH"):
            assert metrics["perplexity"] == math.exp(metrics["loss"])
            assert metrics["epoch_time"] > 0
    run, total = read_run(RUN), trainer.model.num_parameters()
    facts = {"total_parameters": total, "trainable_parameters": total - 48, "train_samples": 28, "eval_samples": 10}
    assert run.notes.items() >= {**facts, "test_samples": 5, "train_loss": history(trainer, "train_loss")[0][1]}.items()
    assert run.info["config"]["training_args"]["learning_rate"] == 0.01
    assert run.info["config"]["model_config"]["n_embd"] == 8


def test_training_is_the_same_without_the_callback():
    plain = trainer_for(None)
    plain.train()
    (reported := trainer_for(ReportingCallback())).train()
    assert reported.losses == plain.losses


def test_evaluation_sets_are_kept_apart_and_step_evaluations_are_steps(curve):
    sets = {"wiki": rows(6), "wiki_long": rows(9)}
    trainer = trainer_for(ReportingCallback(name="run"), valid=sets, eval_strategy="steps", eval_steps=5)
    trainer.train()
    for name, data in sets.items():
        assert curve(RUN, "Valid", "STEP", f"{name}/loss") == history(trainer, f"eval_{name}_loss") != []
        assert read_run(RUN).notes[f"eval_{name}_samples"] == len(data)


def test_other_prefixes_and_the_programs_own_logs(stream, curve):
    trainer = trainer_for(ReportingCallback(name="run"), eval_strategy="no", include_num_input_tokens_seen="all")
    trainer.train()
    on_train = trainer.evaluate(rows(8), metric_key_prefix="train")
    held_out = trainer.evaluate(rows(7), metric_key_prefix="test")
    trainer.log({"eval_bleu": 0.25})
    assert curve(RUN, "Valid", "EPOCH", "train/loss") == [(2, on_train["train_loss"])]
    assert curve(RUN, "Test", "EPOCH") == [(2, held_out["test_loss"])]
    assert stream(RUN, "Valid", "EPOCH")[-1] == (2, {"bleu": 0.25})
    assert [tick for tick, _ in stream(RUN, "Train", "STEP")] == [3, 6, 7, 9, 12, 14]
    assert read_run(RUN).notes["train_samples"] == 28


@pytest.mark.parametrize("asked", [None, True])
def test_a_classifier_has_perplexity_only_on_request(curve, asked):
    trainer = trainer_for(ReportingCallback(name="run", perplexity=asked), labels=2, logging_strategy="no")
    trainer.train()
    assert len(curve(RUN, "Train", "EPOCH")) == 2
    assert len(curve(RUN, "Train", "EPOCH", "perplexity") + curve(RUN, "Valid", "EPOCH", "perplexity")) == 4 * bool(
        asked
    )


def test_accumulation_on_a_stream_without_a_length(curve):
    class Endless(torch.utils.data.IterableDataset):
        def __iter__(self):
            return iter(rows(400))

    trainer = trainer_for(ReportingCallback(name="run"), train=Endless(), max_steps=5, gradient_accumulation_steps=2)
    trainer.train()
    assert [tick for tick, _ in curve(RUN, "Train", "STEP")] == [3, 5]
    assert curve(RUN, "Train", "EPOCH") == [(1, pytest.approx(sum(trainer.losses) / 5))]


@pytest.mark.parametrize("source", ["argument", "config", "reporter"])
def test_log_file_path_holds_records_and_notes(source):
    Path("job.yml").write_text("log_file_path: logs/job.log\n")
    given = {"log_file_path": Path("logs/job.log")} if source == "argument" else {"config": "job.yml"}
    callback = ReportingCallback(Reporter(**given)) if source == "reporter" else ReportingCallback(**given)
    trainer_for(callback).train()
    lines = support.json_lines("logs/job.log")
    epochs = [line for line in lines if line["tick_type"] == "EPOCH"]
    assert [(line["phase"], line["tick"]) for line in epochs] == [
        ("Train", 1),
        ("Valid", 1),
        ("Train", 2),
        ("Valid", 2),
    ]
    assert all(line.keys() >= {"loss", "perplexity", "epoch_time"} for line in epochs)
    noted = {key for line in lines if line["tick_type"] == "NOTE" for key in line}
    assert noted >= {"trainable_parameters", "total_parameters", "train_samples", "eval_samples"}


@pytest.mark.parametrize("save_steps", [5, 7])
def test_resuming_rewinds_and_gives_the_curves_of_an_unbroken_run(stream, curve, save_steps):
    saving = {"save_strategy": "steps", "save_steps": save_steps}
    broken = trainer_for(callback := ReportingCallback(name="run", log_file_path="job.log"), **saving)
    broken.fail_at = 9
    with pytest.raises(MemoryError):
        broken.train()
    callback.reporter.done("failed")
    trainer_for(ReportingCallback(name="run", log_file_path="job.log"), **saving).train(resume_from_checkpoint=True)
    trainer_for(ReportingCallback(name="whole"), **saving).train()
    for key in [("Train", "STEP"), ("Train", "EPOCH"), ("Valid", "EPOCH")]:
        assert curve(RUN, *key) == [(tick, pytest.approx(loss)) for tick, loss in curve("runs/whole", *key)]
    assert curve(RUN, "Train", "EPOCH", "resumed_at") == ([(1, 5)] if save_steps == 5 else [])
    logged = [line["tick"] for line in support.json_lines("job.log") if line["tick_type"] == "STEP"]
    assert logged == [tick for tick, _ in stream(RUN, "Train", "STEP")]


def test_a_second_training_from_scratch_is_a_run_of_its_own(curve):
    trainer = trainer_for(ReportingCallback(), num_train_epochs=1)
    trainer.train()
    trainer.train()
    assert [len(curve(run, "Train", "EPOCH")) for run in Path("runs").iterdir()] == [1, 1]


def test_a_given_reporter_is_left_open_and_hidden_nans_are_pointed_out(curve, caplog):
    with Reporter(name="run") as reporter:
        trainer_for(ReportingCallback(reporter), logging_nan_inf_filter=True).train()
        assert read_run(RUN).status == "running"
    assert len(curve(RUN, "Train", "EPOCH")) == 2
    assert caplog.text.count("logging_nan_inf_filter=False") == 1


def test_mistakes_are_refused_before_training():
    with pytest.raises(ReportingError, match="Did you mean 'hooks'"):
        ReportingCallback(hook=["console"])
    with pytest.raises(ReportingError, match=r"Name hooks as hooks="):
        ReportingCallback(["console"])
    with pytest.raises(ReportingError, match="must be a file's path"):
        ReportingCallback(log_file_path=3)
    with Reporter(name="run") as reporter:
        with pytest.raises(ReportingError, match="one or the other"):
            ReportingCallback(reporter, name="other")
        with pytest.raises(ReportingError, match="already built"):
            ReportingCallback(reporter, log_file_path="job.log")
    trainer = trainer_for(ReportingCallback(name="run"))
    with pytest.raises(ReportingError, match="already exists"):
        trainer.train()
    assert not hasattr(trainer, "losses")
