import copy
import math
import signal
from pathlib import Path

import pytest

import support
from reporting import Reporter, ReportingError, read_run, read_runs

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
    quiet = {"disable_tqdm": True}
    fixed = {"per_device_train_batch_size": 4, "learning_rate": 0.01, "use_cpu": True}
    args = transformers.TrainingArguments("out", **{**quiet, **defaults, **arguments}, **fixed)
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


def test_a_given_reporter_is_left_open(curve):
    with Reporter(name="run") as reporter:
        trainer_for(ReportingCallback(reporter)).train()
        assert read_run(RUN).status == "running"
    assert len(curve(RUN, "Train", "EPOCH")) == 2


def test_a_nan_loss_stays_nan_under_the_trainers_default_filter(curve):
    class Diverging(torch.nn.Linear):
        def forward(self, x, labels):
            return {"loss": super().forward(x).mean() * 0 + labels.mean()}

    data = [{"x": [1.0], "labels": loss} for loss in (2.0, math.nan)]
    args = transformers.TrainingArguments(
        "out",
        per_device_train_batch_size=1,
        per_device_eval_batch_size=1,
        num_train_epochs=1,
        logging_steps=1,
        use_cpu=True,
    )
    for name in ("first", "second"):  # the arguments serve again, as for a fold
        trainer = transformers.Trainer(
            Diverging(1, 1), args, train_dataset=data, callbacks=[ReportingCallback(name=name)]
        )
        trainer.train()
        trainer.evaluate(data)
        found = [
            curve(f"runs/{name}", *stream) for stream in (("Train", "STEP"), ("Train", "EPOCH"), ("Valid", "EPOCH"))
        ]
        assert [sorted(str(loss) for _, loss in points) for points in found] == [["2.0", "nan"], ["nan"], ["nan"]]
        assert read_run(f"runs/{name}").info["config"]["training_args"]["logging_nan_inf_filter"] is True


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


@pytest.mark.parametrize("name", [None, "run"])
def test_a_retry_with_a_smaller_batch_is_one_run_that_tells_the_size(curve, name):
    class Hungry(transformers.TrainerCallback):
        def on_step_end(self, args, state, control, **kwargs):
            if state.global_step == 4 and state.train_batch_size == 4:
                raise RuntimeError("CUDA out of memory.")

    trainer = trainer_for(callback := ReportingCallback(name=name), auto_find_batch_size=True, num_train_epochs=1)
    trainer.add_callback(Hungry)
    trainer.train()
    callback.reporter.done()
    (run,) = read_runs(".")
    assert curve(run.dir, "Train", "STEP") == history(trainer, "loss")
    size = run.info["config"]["training_args"]["per_device_train_batch_size"]
    assert (run.status, size) == ("finished", trainer.state.train_batch_size) and size < 4


def test_the_reloaded_best_model_is_no_second_result_of_the_last_epoch(curve):
    worst = {"metric_for_best_model": "epoch", "greater_is_better": False}
    trainer = trainer_for(ReportingCallback(name="run"), save_strategy="epoch", load_best_model_at_end=True, **worst)
    trainer.compute_metrics = lambda _: {"epoch": trainer.state.epoch}
    trainer.train()
    trained = history(trainer, "eval_loss", "epoch")
    trainer.evaluate()
    tested = trainer.predict(rows(5)).metrics
    assert curve(RUN, "Valid", "EPOCH") == trained
    assert curve(RUN, "Valid", "CHECKPOINT") == [(7, trained[0][1])]
    assert curve(RUN, "Test", "EPOCH") == [(1, tested["test_loss"])]


def test_a_training_whose_exception_is_caught_is_interrupted():
    trainer = trainer_for(callback := ReportingCallback(name="run"))
    trainer.fail_at = 3
    with pytest.raises(MemoryError):
        trainer.train()
    trainer.evaluate()
    callback.reporter.done()
    assert read_run(RUN).status == "interrupted"


def test_a_job_that_sigterm_stops_is_interrupted_and_resumes_into_whole_curves(curve):
    class Scheduler(transformers.TrainerCallback):
        def on_step_end(self, args, state, control, **kwargs):
            if state.global_step == 10:
                signal.raise_signal(signal.SIGTERM)
                support.eventually(lambda: manager.is_checkpoint_requested)

    trainer = trainer_for(callback := ReportingCallback(name="run"), enable_jit_checkpoint=True)
    manager = signal.getsignal(signal.SIGTERM).__self__
    manager.kill_wait = 0
    trainer.add_callback(Scheduler)
    trainer.train()
    callback.reporter.done()
    assert (read_run(RUN).status, signal.getsignal(signal.SIGTERM)) == ("interrupted", signal.SIG_DFL)
    assert [tick for tick, _ in curve(RUN, "Train", "EPOCH") + curve(RUN, "Valid", "EPOCH")] == [1, 1]
    trainer_for(callback := ReportingCallback(name="run"), enable_jit_checkpoint=True).train("out/checkpoint-10")
    callback.reporter.done()
    assert [tick for tick, _ in curve(RUN, "Valid", "EPOCH")] == [1, 2]
    assert (read_run(RUN).status, curve(RUN, "Train", "EPOCH", "resumed_at")) == ("finished", [(2, 10)])


@pytest.mark.parametrize("disable_tqdm", [True, False])
@pytest.mark.parametrize("hooks", [["console"], []])
def test_the_trainer_prints_its_logs_only_without_the_console(capsys, hooks, disable_tqdm):
    trainer = trainer_for(None, num_train_epochs=1, disable_tqdm=disable_tqdm)
    trainer.add_callback(ReportingCallback(hooks=hooks))
    trainer.train()
    assert ("{'loss'" in capsys.readouterr().out) == (not hooks)


def test_an_evaluation_alone_prints_no_dict_into_the_console(capsys):
    trainer_for(callback := ReportingCallback(hooks=["console"])).evaluate()
    callback.reporter.done()
    assert "loss" in (shown := capsys.readouterr().out) and "{" not in shown


def test_the_console_shows_results_and_no_timing_among_them(capsys):
    trainer = trainer_for(callback := ReportingCallback(hooks=["console"]), valid={"a": rows(6), "b": rows(9)})
    trainer.train()
    trainer.predict(rows(5))
    callback.reporter.done()
    tables = [line for line in capsys.readouterr().out.splitlines() if "Note" not in line]
    assert any("b/loss" in line for line in tables)
    assert not [line for line in tables if "per_second" in line or "runtime" in line or line.endswith("Eval")]


def test_report_to_takes_our_name_and_a_job_can_be_run_again(curve):
    for _ in range(2):
        trainer = trainer_for(None, report_to="reporting", run_name="lm/tiny", num_train_epochs=1)
        trainer.train()
        assert curve("out/runs/lm_tiny", "Train", "STEP") == history(trainer, "loss")


def test_each_trial_of_a_search_is_a_run_and_a_pruned_one_is_interrupted():
    support.needs("optuna")
    import optuna

    class SecondTrial(optuna.pruners.BasePruner):
        def prune(self, study, trial):
            return trial.number == 1

    trainer = trainer_for(callback := ReportingCallback())
    model, trainer.model_init = trainer.model, lambda: copy.deepcopy(model)
    trainer.hyperparameter_search(
        lambda trial: {"learning_rate": trial.suggest_float("learning_rate", 0.001, 0.01)},
        n_trials=3,
        backend="optuna",
        pruner=SecondTrial(),
    )
    callback.reporter.done()
    runs = [read_run(path) for path in sorted(Path("runs").iterdir())]
    assert [run.status for run in runs] == ["finished", "interrupted", "finished"]
    rates = [run.info["config"]["learning_rate"] for run in runs]
    assert [run.info["config"]["training_args"]["learning_rate"] for run in runs] == rates and len(set(rates)) == 3
