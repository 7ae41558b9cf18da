"""What the drop-in does beyond wandb, or where wandb offline does nothing."""

import copy
import os
import pickle
import signal
import threading
from pathlib import Path

import pytest

import reporting
from reporting import ReportingError, read_run, read_runs, wandb
from support import needs, run, script


@pytest.fixture(autouse=True)
def _quiet_and_finished(monkeypatch):
    monkeypatch.setenv("WANDB_CONSOLE", "off")
    yield
    wandb.finish()


def curve(name, metric="loss", phase="Train"):
    records = read_run(f"runs/{name}").records()
    return [(each.tick, each.metrics[metric]) for each in records if each.phase == phase and metric in each.metrics]


def test_a_kill_loses_no_open_row_and_the_resume_gives_one_curve(monkeypatch):
    monkeypatch.delenv("WANDB_CONSOLE")
    job = script("""
        import os, sys
        sys.modules["wandb"] = None
        from reporting import wandb

        run = wandb.init(id="x1", name="job", resume="allow", config={"lr": 0.1})
        print("resumed" if run.resumed else "new", run.step, run.summary.get("val/loss"), run.summary.get("best"))
        wandb.log({"parameters": 5})
        for step in range(20, 35, 10) if run.resumed else range(10, 45, 10):
            wandb.log({"loss": int(run.resumed), "val/loss": 0.5}, step=step)
        run.summary["best"] = 7
        if not run.resumed:
            os.kill(os.getpid(), 9)
    """)
    assert run(job).returncode == -signal.SIGKILL
    assert curve("job") == [(10, 0), (20, 0), (30, 0), (40, 0)]
    assert run(job).stdout == "resumed 41 0.5 7\n"
    assert curve("job") == [(10, 0), (20, 1), (30, 1)]
    assert [tick for tick, _ in curve("job", phase="Valid")] == [10, 20, 30]
    assert [attempt.status for attempt in read_run("runs/job").attempts()] == ["crashed", "finished"]
    assert read_run("runs/job").attempts()[0].output.startswith("new 0 None None")


def test_an_exception_fails_the_run_and_the_open_row_has_its_later_value():
    job = "from reporting import wandb\nwandb.init(name='a')\nfor x in 1, 2: wandb.log({'loss': x}, step=5)\n1 / 0"
    assert run(script(job)).returncode == 1
    assert (read_run("runs/a").info["error"]["type"], curve("a")) == ("ZeroDivisionError", [(5, 2)])


def test_names_may_repeat_and_an_id_finds_its_run():
    ids = []
    for seed in (1, 2):
        with wandb.init(name="gpt/small", config={"seed": seed}) as job:
            ids.append(job.id)
            job.log({"loss": seed})
    with wandb.init(id=ids[1], resume="must") as job:
        assert (job.resumed, job.config.seed) == (True, 2)
        job.log({"loss": 3})
    assert (curve("gpt-small"), curve("gpt-small-2")) == ([(0, 1)], [(0, 2), (1, 3)])
    for arguments, said in [
        ({"id": "nope", "resume": "must"}, "no run"),
        ({"id": ids[0], "resume": "never"}, "exists"),
    ]:
        with pytest.raises(ReportingError, match=said):
            wandb.init(**arguments)
    assert len(os.listdir("runs")) == 2


def test_auto_goes_on_only_with_a_run_that_was_cut_short():
    for exit_code, resumed in [(1, False), (0, True), (0, False)]:
        assert wandb.init(resume=True).resumed is resumed
        wandb.log({"loss": 1})
        wandb.finish(exit_code)


def test_resume_from_goes_back_to_a_step():
    with wandb.init(id="a") as job:
        for loss in range(4):
            job.log({"loss": loss})
    with wandb.init(resume_from="a?_step=1") as job:
        job.log({"loss": 9})
    assert curve("a") == [(0, 0), (1, 1), (2, 9)]


def test_variables_name_the_run_and_arguments_win(monkeypatch):
    variables = {"PROJECT": "p", "NAME": "n", "RUN_ID": "i", "RUN_GROUP": "g", "TAGS": "a,b", "DIR": "d", "NOTES": "x"}
    for name, value in variables.items():
        monkeypatch.setenv(f"WANDB_{name}", value)
    wandb.init(notes="mine", hooks="csv", goals={"w": "min"}, settings=wandb.Settings(start_method="fork")).finish()
    stored = read_run("d/runs/n")
    assert (stored.info["task"], stored.tags, stored.info["goals"]) == ("p", ["a", "b"], {"w": "min"})
    assert stored.notes == {"wandb_id": "i", "name": "n", "group": "g", "notes": "mine"}
    assert "csv" in stored.info["hooks"]


def test_a_disabled_run_works_and_writes_nothing(caplog):
    with pytest.raises(ZeroDivisionError), wandb.init(mode="disabled", config={"lr": 1}) as job:
        wandb.config.batch = 2
        wandb.log({"loss": 0.5, "table": wandb.Table(["a"], [[1]])})
        wandb.save("x")
        assert (job.disabled, dict(job.config), wandb.summary["loss"]) == (True, {"lr": 1, "batch": 2}, 0.5)
        raise ZeroDivisionError
    assert (os.listdir(), caplog.text) == ([], "")


def test_calls_without_a_run_or_a_service_say_so(caplog):
    for call in (lambda: wandb.log({}), lambda: wandb.config.lr, lambda: wandb.watch(None)):
        with pytest.raises(wandb.Error, match=r"wandb\.init"):
            call()
    assert wandb.login(key="secret") and wandb.run is None
    assert wandb.init() is wandb.init() is wandb.run
    for call in (wandb.Api, lambda: wandb.sweep({}), lambda: wandb.agent("a"), lambda: wandb.use_artifact("a:v0")):
        with pytest.raises(wandb.Error, match="needs wandb's service"):
            call()
    for _ in range(2):
        wandb.log_artifact("model.pt", name="model").wait()
        wandb.save("*.pt")
        wandb.log_artifact(wandb.Artifact("a", "model")).wait()
        wandb.log({"page": wandb.Html("<b>"), "chart": wandb.plot.roc_curve([1], [1]), "loss": 1})
    wandb.log([1])
    wandb.log({"loss": 2}, step="x")
    assert [caplog.text.count(words) for words in ("nothing is uploaded", "'page' is left out")] == [1, 1]
    assert curve(wandb.run.name) == [(0, 1), (1, 1)]


def test_a_config_is_a_dict_with_attributes_and_fits_in_a_checkpoint():
    Path("config.yaml").write_text("model: {depth: 2}\n")
    job = wandb.init(name="a", config="config.yaml")
    wandb.config.setdefaults({"model": None, "lr": 0.1})
    wandb.config.update({"lr": 0.2}, allow_val_change=True)
    for twin in (pickle.loads(pickle.dumps(job.config)), copy.deepcopy(job.config)):
        assert (twin.lr, twin["model"]["depth"], hasattr(twin, "nope")) == (0.2, 2, False)
    job.summary["scores"] = {"a": 1}
    job.summary["scores"]["b"] = 2
    job.finish()
    assert read_run("runs/a").info["config"] == {"model": {"depth": 2}, "lr": 0.2}
    assert read_run("runs/a").notes["scores/b"] == 2


def test_a_config_takes_later_what_it_takes_at_first():
    needs("ml_collections")
    from ml_collections import ConfigDict

    with wandb.init(name="a", config=ConfigDict({"lr": 1, "seed": 1}), config_exclude_keys=["seed"]) as job:
        job.config.update(ConfigDict({"model": {"depth": 2}}))
    assert dict(job.config) == read_run("runs/a").info["config"] == {"lr": 1, "model": {"depth": 2}}


def test_a_counter_that_falls_is_no_axis():
    with wandb.init(name="a") as job:
        for step in (0, 1, 0, 1):
            job.log({"step": step, "loss": step})
    assert curve("a") == [(0, 0), (1, 1), (2, 0), (3, 1)]


def test_a_value_that_is_replaced_at_every_step_does_not_keep_rewinding_the_hooks():
    class Counting(reporting.Hook):
        inline, rewinds = True, 0

        def step(self, metrics): ...

        def rewind(self, rewind):
            Counting.rewinds += 1

    with wandb.init(name="a", hooks=[Counting()]) as job:
        for step in range(200):
            job.log({"epoch": 0, "loss": -1}, step=step)
            job.log({"epoch": 0, "loss": step}, step=step)
    assert curve("a") == [(step, step) for step in range(200)]
    assert 0 < Counting.rewinds <= 20


def test_threads_get_a_row_each():
    wandb.init(name="a")
    threads = [threading.Thread(target=lambda: [wandb.log({"loss": 1}) for _ in range(200)]) for _ in range(3)]
    for action in (threading.Thread.start, threading.Thread.join):
        list(map(action, threads))
    assert [tick for tick, _ in curve("a")] == list(range(600))


def test_a_goal_that_is_defined_late_holds_for_the_whole_curve():
    with wandb.init(name="a") as job:
        for n in range(3000):
            job.log({"val/odd": abs(n - 100)})
        read_run("runs/a").summary()
        job.define_metric("val/*", goal="minimize")
    assert [(each.best, each.best_tick) for each in read_run("runs/a").summary()] == [(0, 100)]


@pytest.mark.parametrize("module", ["reporting", "tensorboardX", "torch.utils.tensorboard"])
@pytest.mark.parametrize("log_dir", ["runs/ppo", "logs/PPO_1"])
def test_sync_tensorboard_gives_one_run_with_each_point_once(module, log_dir):
    needs("torch", "tensorboardX")
    wandb.init(name="ppo", sync_tensorboard=True)
    writer = pytest.importorskip(module).SummaryWriter(log_dir)
    for step in (128, 256):
        writer.add_scalar("train/loss", step / 2, step)
        writer.add_scalars("reward", {"a": 1, "b": 2}, step)
    writer.add_text("note", "hello")
    assert curve("ppo") == [(128, 64), (256, 128)]
    wandb.finish()
    assert [each.dir.name for each in read_runs(".")] == ["ppo"]
    writer.add_scalar("train/loss", 0, 0) if module != "reporting" else None
    writer.close()
    assert (len(curve("ppo")), curve("ppo", "reward/b")) == (2, [(128, 2), (256, 2)])
    assert [text for _, text in curve("ppo", "note")] == ["hello"]
    assert list(Path(log_dir).glob("*tfevents*"))


def test_patching_tensorboard_syncs_it_too():
    wandb.tensorboard.patch(root_logdir="logs")
    try:
        with wandb.init(name="a"), reporting.SummaryWriter("logs") as writer:
            writer.add_scalar("loss", 1, 7)
    finally:
        wandb.tensorboard.unpatch()
    assert curve("a") == [(7, 1)]


def test_pyplot_stands_for_its_figure():
    needs("matplotlib")
    from matplotlib import pyplot

    with wandb.init(name="a") as job:
        job.log({"bare": pyplot, "wrapped": wandb.Image(pyplot)})
    pyplot.close("all")
    assert [item.kind for item in next(read_run("runs/a").records()).media.values()] == ["image", "image"]


def test_watch_reports_gradients():
    needs("torch")
    import torch

    model = torch.nn.Linear(2, 1)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    with wandb.init(name="a") as job:
        wandb.watch(model, log="all", log_freq=2)
        for _ in range(4):
            (loss := model(torch.ones(2)).sum()).backward()
            optimizer.step()
            job.log({"loss": loss})
    assert (len(curve("a", "gradient_norm/total")), [tick for tick, _ in curve("a")]) == (2, [0, 1, 2, 3])
    assert isinstance(job.reporter, reporting.Reporter)


@pytest.mark.parametrize(
    ("rows", "kept"),
    [(1, [0, 1, 12, 13, 14]), (2, [0, 0, 1, 1, 2, 2, 12, 12, 13, 13, 14, 14])],
    ids=["a row an epoch", "an epoch of several rows may hold the checkpoint"],
)
def test_a_resume_without_steps_goes_back_to_its_epoch(rows, kept):
    for epochs, offset, code in ((range(4), 0, 255), (range(2, 5), 10, 0)):
        wandb.init(id="x", name="job", resume="allow")
        for epoch in epochs:
            for _ in range(rows):
                wandb.log({"epoch": epoch, "val/acc": epoch + offset})
        wandb.finish(code)
    assert curve("job", "acc", "Valid") == list(enumerate(kept))


@pytest.mark.parametrize("constant", [{}, {"parameters": 5}])
def test_a_resume_goes_back_to_its_epoch_whatever_it_logs_before_the_loss(constant):
    for epochs, offset, code in ((range(4), 0, 255), (range(2, 5), 10, 0)):
        wandb.init(id="x", name="job", resume="allow")
        wandb.log(constant)
        for epoch in epochs:
            wandb.log({"epoch": epoch, "train_acc": epoch + offset}, commit=False)
            wandb.log({"loss": epoch + offset})
        wandb.finish(code)
    assert [value for _, value in curve("job", "acc")] == [value for _, value in curve("job")] == [0, 1, 12, 13, 14]


@pytest.mark.parametrize("earlier", [1, 2])
def test_a_resume_may_log_an_epoch_that_the_run_has_not_had(earlier):
    for rows in ([{"loss": n} for n in range(earlier)], [{"loss": earlier, "epoch": 1}]):
        wandb.init(id="x", name="job", resume="allow")
        for row in rows:
            wandb.log(row)
        wandb.finish(255)
    assert curve("job") == [(n, n) for n in range(earlier + 1)]


@pytest.mark.parametrize("counter", ["global_step", "epoch"])
def test_an_evaluation_of_an_earlier_checkpoint_cuts_no_curve(counter):
    for rows in ([{"loss": 1, counter: n} for n in range(5)], [{"test/acc": 1, counter: 2}]):
        wandb.init(id="x", name="job", resume="allow")
        for row in rows:
            wandb.log(row)
        wandb.finish()
    assert curve("job") == [(n, 1) for n in range(5)]


def test_two_keys_never_share_a_curve():
    wandb.init(name="job")
    for row in ({"val/acc": 1}, {"eval/acc": 10}, {"eval/acc": 11, "val/acc": 2}):
        wandb.log(row)
    wandb.finish()
    assert (curve("job", "acc", "Valid"), curve("job", "eval/acc", "Valid")) == ([(0, 1), (2, 2)], [(1, 10), (2, 11)])


def test_evaluations_before_training_and_late_ones_leave_the_counter_its_ticks():
    wandb.init(name="job")
    wandb.log({"val/acc": 0})
    for step in (100, 200, 300):
        wandb.log({"loss": 1, "global_step": step})
        wandb.log({"val/acc": 1})
        wandb.log({"fid": 1, "global_step": step - 50})
    wandb.finish()
    assert curve("job") == [(100, 1), (200, 1), (300, 1)]
    assert [tick for tick, _ in curve("job", "fid")] == [50, 150, 250]


def test_what_programs_ask_of_wandbs_objects():
    needs("pandas")
    with wandb.init(config={"lr": 0.1}):
        assert wandb.config._items == {"lr": 0.1}
    assert isinstance(counted := wandb.Histogram(np_histogram=([1, 2], [0, 1, 2])), wandb.Histogram)
    assert counted.details["count"] == wandb.Histogram([1, 2, 3]).details["count"] == 3
    assert wandb.Table(["a"], [[1], [2]]).get_dataframe()["a"].tolist() == [1, 2]


@pytest.mark.parametrize(("again", "status"), [([], "interrupted"), ([7, 8], "finished"), ([5, 6, 7, 8], "finished")])
def test_a_baseline_at_each_start_cuts_no_curve(again, status):
    for epochs, code in ((range(1, 7), 255), (again, 0)):
        wandb.init(id="x", name="job", resume="allow")
        wandb.log({"epoch": 0, "val/acc": 0.1})
        for epoch in epochs:
            wandb.log({"epoch": epoch, "loss": epoch})
        wandb.finish(code)
    assert [loss for _, loss in curve("job")] == list(range(1, max([6, *again]) + 1))
    assert read_run("runs/job").status == status
