import copy
import csv
import signal
import sys
from pathlib import Path

import pytest

import support
from reporting import Reporter, read_run

support.needs("torch", "lightning")
import lightning  # noqa: E402
import torch  # noqa: E402
from lightning.pytorch.callbacks import LearningRateMonitor, ModelCheckpoint  # noqa: E402
from lightning.pytorch.cli import LightningCLI  # noqa: E402
from lightning.pytorch.loggers import CSVLogger  # noqa: E402
from lightning.pytorch.tuner import Tuner  # noqa: E402

from reporting.integrations.lightning import ReportingLogger  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore")
RUN = "runs/run"


class Line(lightning.LightningModule):
    fail_at = None

    def __init__(self, lr=0.05):
        super().__init__()
        self.save_hyperparameters()
        torch.manual_seed(0)
        self.layer = torch.nn.Linear(3, 1)

    def loss(self, x):
        return torch.nn.functional.mse_loss(self.layer(x), x.sum(1, keepdim=True))

    def training_step(self, x):
        if self.global_step == self.fail_at:
            raise MemoryError
        self.log("train_loss", loss := self.loss(x), on_step=True, on_epoch=True)
        return loss

    def validation_step(self, x):
        self.log("val_loss", self.loss(x))
        self.log("spread", x.std(), on_step=True, on_epoch=True)

    def test_step(self, x):
        self.log("test/loss", self.loss(x))

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=self.hparams.lr)


def points(size):
    return torch.utils.data.DataLoader(torch.randn(size, 3, generator=torch.Generator().manual_seed(1)), batch_size=4)


def trainer_for(logger, **arguments):
    quiet = {"enable_progress_bar": False, "enable_model_summary": False, "accelerator": "cpu"}
    return lightning.Trainer(logger=logger, **{"max_epochs": 2, "log_every_n_steps": 2, **quiet, **arguments})


def column(logger, key, tick):
    """From Lightning's own CSV. It numbers steps and epochs from 0."""
    with Path(logger.log_dir, "metrics.csv").open() as file:
        return [(int(row[tick]) + 1, float(row[key])) for row in csv.DictReader(file) if row[key]]


@pytest.mark.parametrize("accumulation", [1, 2])
def test_the_records_hold_lightnings_own_numbers(stream, curve, accumulation):
    theirs = CSVLogger("csv")
    trainer = trainer_for(
        [ReportingLogger(name="run"), theirs],
        accumulate_grad_batches=accumulation,
        callbacks=[LearningRateMonitor("step")],
    )
    trainer.fit(Line(), points(30), points(10))
    (tested,) = trainer.test(dataloaders=points(6), ckpt_path="best", verbose=False)
    assert curve(RUN, "Train", "STEP") == column(theirs, "train_loss_step", "step")
    assert curve(RUN, "Train", "STEP")[-1][0] == trainer.global_step == 16 // accumulation
    assert curve(RUN, "Train", "STEP", "lr-SGD") == column(theirs, "lr-SGD", "step")
    assert curve(RUN, "Train", "EPOCH") == column(theirs, "train_loss_epoch", "epoch")
    assert curve(RUN, "Valid", "EPOCH") == column(theirs, "val_loss", "epoch")
    assert curve(RUN, "Valid", "EPOCH", "spread") == column(theirs, "spread_epoch", "epoch")
    assert curve(RUN, "Valid", "BATCH", "spread") == [(n - 1, x) for n, x in column(theirs, "spread_step", "step")]
    assert curve(RUN, "Test", "EPOCH") == [(2, tested["test/loss"])]
    assert [metrics.keys() for _, metrics in stream(RUN, "Train", "EPOCH")] == [{"loss", "epoch_time"}] * 2
    run = read_run(RUN)
    assert (run.info["config"], run.notes) == ({"lr": 0.05}, {"trainable_parameters": 4, "total_parameters": 4})
    assert Path(trainer.checkpoint_callback.best_model_path).parents[1] == run.dir


def test_validation_within_an_epoch_is_a_step(curve):
    theirs = CSVLogger("csv")
    trainer_for([ReportingLogger(name="run"), theirs], val_check_interval=3).fit(Line(), points(32), points(8))
    assert curve(RUN, "Valid", "STEP") == column(theirs, "val_loss", "step")
    assert curve(RUN, "Train", "STEP") == column(theirs, "train_loss_step", "step")


def test_without_autolog_a_module_can_tell_the_logger_of_its_trainer(curve):
    class Telling(Line):
        def setup(self, stage):
            self.logger.log_graph(self)

    trainer_for(ReportingLogger(name="run"), enable_autolog_hparams=False).fit(Telling(), points(8))
    assert [tick for tick, _ in curve(RUN, "Train", "STEP") + curve(RUN, "Train", "EPOCH")] == [2, 4, 1, 2]


def test_an_epoch_without_metrics_still_has_its_time(stream):
    class Quiet(Line):
        def training_step(self, x):
            self.log("time_per_step", 1.0)
            return self.loss(x)

    trainer_for(ReportingLogger(name="run")).fit(Quiet(), points(8))
    assert [(tick, list(metrics)) for tick, metrics in stream(RUN, "Train", "EPOCH")] == [
        (1, ["epoch_time"]),
        (2, ["epoch_time"]),
    ]
    assert stream(RUN, "Train", "STEP")[0] == (2, {"time_per_step": 1.0, "epoch": 0})


@pytest.mark.parametrize("saving", [{}, {"every_n_train_steps": 10}])
def test_a_failure_ends_the_run_and_resuming_rewinds(curve, saving):
    def fit(name, fail_at=None, **resume):
        model, checkpoints = Line(), ModelCheckpoint(name, filename="saved", enable_version_counter=False, **saving)
        model.fail_at = fail_at
        trainer = trainer_for(ReportingLogger(name=name), max_epochs=3, callbacks=[checkpoints])
        trainer.fit(model, points(32), points(8), **resume)

    with pytest.raises(MemoryError):
        fit("run", fail_at=15)
    assert read_run(RUN).status == "failed"
    assert curve(RUN, "Train", "STEP")[-1][0] == 14
    fit("run", ckpt_path="run/saved.ckpt")
    fit("whole")
    for key in [("Train", "STEP"), ("Train", "EPOCH"), ("Valid", "EPOCH")]:
        resumed, whole = curve(RUN, *key), curve("runs/whole", *key)
        if saving and key == ("Train", "EPOCH"):  # the resumed epoch's mean would be that of its last part
            ((epoch, _),) = curve(RUN, *key, "resumed_at")
            whole = [point for point in whole if point[0] != epoch]
        # Within an epoch Lightning starts its loader anew, so the losses differ.
        assert [tick for tick, _ in resumed] == [tick for tick, _ in whole] if saving else resumed == whole


def test_a_parameter_that_deepspeed_has_partitioned_counts_whole():
    model = Line()
    plain = sum(parameter.numel() for parameter in model.parameters())
    model.partitioned = torch.nn.Parameter(torch.empty(0))
    model.partitioned.ds_numel = 1000
    trainer_for(ReportingLogger(name="run"), max_epochs=1).fit(model, points(8), points(8))
    assert read_run(RUN).notes["total_parameters"] == plain + 1000


def test_a_given_reporter_gets_hyperparameters_as_notes_and_stays_open():
    with Reporter(name="run") as reporter:
        model = Line()
        model.fail_at = 3
        with pytest.raises(MemoryError):
            trainer_for(ReportingLogger(reporter)).fit(model, points(16))
        assert (read_run(RUN).status, read_run(RUN).notes["hparams/lr"]) == ("running", 0.05)


def test_fabric_keeps_the_callers_steps(stream):
    logger = ReportingLogger(name="run")
    fabric = lightning.Fabric(accelerator="cpu", loggers=logger)
    logger.log_hyperparams({"lr": 0.05})
    line = Line()
    model, optimizer = fabric.setup(line.layer, line.configure_optimizers())
    logger.log_graph(model)
    losses = []
    for step, x in enumerate(points(12), 1):
        optimizer.zero_grad()
        fabric.backward(loss := model(x).square().mean())
        optimizer.step()
        losses.append((10 * step, {"loss": loss.item()}))
        fabric.log("loss", loss, 10 * step)
        fabric.log_dict({"val_loss": loss, "val_acc": 0.5}, 10 * step + 5)
    logger.reporter.rewind(20)
    assert stream(RUN, "Train", "STEP") == losses[:2]
    assert stream(RUN, "Valid", "STEP") == [(15, {**losses[0][1], "acc": 0.5})]
    assert read_run(RUN).info["config"] == {"lr": 0.05}


def test_spawned_workers_make_one_run(curve, monkeypatch, gloo_env):
    for name, value in gloo_env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("PYTHONPATH", str(support.ROOT / "examples"), prepend=":")
    job = support.script("""
        import lightning
        from lightning_trainer import Line, points
        from reporting.integrations.lightning import ReportingLogger

        if __name__ == "__main__":
            logger, model = ReportingLogger(name="run"), Line()
            options = {"accelerator": "cpu", "logger": logger, "enable_progress_bar": False, "log_every_n_steps": 1}
            lightning.Trainer(strategy="ddp_spawn", devices=2, max_epochs=2, **options).fit(model, points(64))
            lightning.Trainer(devices=1, **options).test(model, points(16))
    """)
    result = support.run(job)
    assert result.returncode == 0, result.stderr
    assert [path.name for path in Path("runs").iterdir()] == ["run"]
    assert [tick for tick, _ in curve(RUN, "Train", "STEP")] == [1, 2, 3, 4]
    assert (len(curve(RUN, "Test", "EPOCH")), read_run(RUN).status) == (1, "finished")


class Tunable(Line):
    validation_step = lightning.LightningModule.validation_step

    def __init__(self, lr: float = 0.05, batch_size: int = 2):
        super().__init__()
        self.save_hyperparameters()

    def train_dataloader(self):
        return torch.utils.data.DataLoader(torch.randn(64, 3), self.hparams.batch_size)


def test_the_run_has_the_hyperparameters_that_a_tuner_found(curve):
    trainer = trainer_for(ReportingLogger(name="run"), max_epochs=1, log_every_n_steps=1)
    tuner, model = Tuner(trainer), Tunable()
    tuner.lr_find(model, num_training=20, early_stop_threshold=None)
    tuner.scale_batch_size(model, max_trials=3, steps_per_trial=1)
    trainer.fit(model)
    trainer.test(model, points(4), verbose=False)
    assert read_run(RUN).info["config"] == dict(model.hparams)
    assert "initial" not in read_run(RUN).info  # no hook has had the values from before the tuning
    assert model.hparams.lr != 0.05 and model.hparams.batch_size != 2
    assert [tick for tick, _ in curve(RUN, "Train", "STEP")] == list(range(1, trainer.global_step + 1))


def test_hyperparameters_that_are_logged_after_training_join_the_run():
    trainer_for(logger := ReportingLogger(name="run"), max_epochs=1).fit(Line(), points(8))
    logger.log_hyperparams({"threshold": 0.5})
    logger.reporter.done()
    assert read_run(RUN).info["config"] == {"lr": 0.05, "threshold": 0.5}


def test_lightning_cli_builds_the_logger_and_keeps_each_jobs_config_in_its_run(monkeypatch):
    support.needs("jsonargparse", "typeshed_client")
    monkeypatch.setattr(sys, "argv", ["job.py"])
    logger = {"class_path": "reporting.integrations.lightning.ReportingLogger"}
    logger |= {"init_args": {"base_dir": "out", "hooks": ["csv"]}, "dict_kwargs": {"timeout": 60}}
    for lr in (0.1, 0.2):
        settings = {"model": {"lr": lr}, "trainer": {"logger": logger, "max_epochs": 1, "accelerator": "cpu"}}
        LightningCLI(Tunable, args={"fit": settings}).trainer.logger.reporter.done()
    runs = [read_run(path) for path in sorted(Path("out/runs").iterdir())]
    assert [(run.info["config"]["lr"], run.status) for run in runs] == [(0.1, "finished"), (0.2, "finished")]
    assert all((run.dir / name).exists() for run in runs for name in ("config.yaml", "metrics.csv"))


@pytest.mark.parametrize("again", [lambda logger: logger, copy.deepcopy])
def test_a_logger_that_is_used_again_keeps_the_folds_apart(again):
    logger = ReportingLogger()
    for lr in (0.1, 0.2):
        trainer_for(again(logger), max_epochs=1).fit(Line(lr), points(8))
    runs = [read_run(path) for path in sorted(Path("runs").iterdir())]
    assert [(run.info["config"], len(list(run.dir.glob("checkpoints/*")))) for run in runs] == [
        ({"lr": 0.1}, 1),
        ({"lr": 0.2}, 1),
    ]


def test_a_second_training_in_a_named_run_is_a_rerun_with_its_own_checkpoint():
    logger = ReportingLogger(name="run")
    for _ in range(2):
        trainer_for(logger, max_epochs=1).fit(Line(), points(8))
    assert [len(list(Path(run, "checkpoints").iterdir())) for run in (RUN, f"{RUN}-rerun-1")] == [1, 1]


def test_an_earlier_checkpoint_is_evaluated_at_its_own_epoch(curve):
    saving = ModelCheckpoint("saved", filename="{epoch}", save_top_k=-1)
    trainer = trainer_for(ReportingLogger(name="run"), max_epochs=3, callbacks=[saving])
    trainer.fit(model := Line(), points(8), points(4))
    trained = curve(RUN, "Valid", "EPOCH")
    trainer.validate(model, points(4), "saved/epoch=0.ckpt", verbose=False)
    trainer.test(model, points(4), "saved/epoch=1.ckpt", verbose=False)
    trainer_for(ReportingLogger(name="other")).test(Line(), points(4), "saved/epoch=1.ckpt", verbose=False)
    assert (curve(RUN, "Valid", "EPOCH"), curve(RUN, "Valid", "CHECKPOINT")) == (trained, [(2, trained[0][1])])
    assert curve(RUN, "Test", "EPOCH") == curve("runs/other", "Test", "EPOCH") == [trained[1]]


def test_a_training_that_was_stopped_never_turns_finished():
    class Preempted(Line):
        def on_train_batch_end(self, *_):
            signal.raise_signal(signal.SIGTERM)

    trainer, before = trainer_for(logger := ReportingLogger(name="run")), signal.getsignal(signal.SIGTERM)
    with pytest.raises(SystemExit):
        trainer.fit(Preempted(), points(16))
    signal.signal(signal.SIGTERM, before)
    logger.reporter.done()
    assert read_run(RUN).status == "interrupted"
    trainer_for(logger).test(Line(), points(4), verbose=False)
    logger.reporter.done()
    assert read_run(RUN).status == "interrupted"


def test_a_program_that_uses_pytorch_lightning_gets_a_logger_of_that_package():
    code = "import pytorch_lightning as pl, sys; from reporting.integrations.lightning import ReportingLogger as R\n"
    result = support.run(
        [sys.executable, "-c", code + "print(issubclass(R, pl.loggers.Logger), 'lightning' in sys.modules)"]
    )
    assert result.stdout == "True False\n", result.stderr


def test_a_checkpoint_with_no_epoch_left_continues_its_named_run():
    for resume in ({}, {"ckpt_path": "run/saved.ckpt"}):
        checkpoints = ModelCheckpoint("run", filename="saved", enable_version_counter=False)
        trainer = trainer_for(logger := ReportingLogger(name="run"), max_epochs=1, callbacks=[checkpoints])
        trainer.fit(model := Line(), points(32), points(8), **resume)
        trainer.validate(model, points(8), verbose=False)
        logger.reporter.done()
    assert [attempt.status for attempt in read_run(RUN).attempts()] == ["finished", "finished"]
