"""Jobs for one Ray session. The arguments name the scenes, and each is an experiment of its name."""

import json
import os
import signal
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil
import ray
from ray import train, tune

from reporting import Reporter, ReportingError, read_runs
from reporting.integrations.ray import ReportingCallback, get_reporter

HERE = Path.cwd()
STORAGE = str(HERE / "storage")


def first_time(event):
    path = HERE / event
    return not path.exists() and not path.touch()


def report(api, metrics, epoch, save):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "epoch").write_text(str(epoch))
        api.report(metrics, checkpoint=api.Checkpoint.from_directory(folder) if save else None)


def next_epoch(api):
    if checkpoint := api.get_checkpoint():
        with checkpoint.as_directory() as folder:
            return int(Path(folder, "epoch").read_text()) + 1
    return 0


def torch_job():
    """Rank 0 is killed after epoch 3. The last checkpoint is that of epoch 1."""
    from ray.train.torch import TorchTrainer

    def loop():
        reporter, rank = get_reporter(), train.get_context().get_world_rank()
        assert get_reporter() is reporter
        for n in range(next_epoch(train), 4):
            with reporter.epoch(n) as epoch:
                for _ in range(3):
                    epoch.update({"loss": 10.0 * n + rank})
            if (n, rank) == (3, 0) and first_time("rank-0-killed"):
                os.kill(os.getpid(), signal.SIGKILL)
            report(train, {"val_acc": n / 10 + rank}, n, save=n % 2 and rank == 0)

    config = train.RunConfig(
        "torch_job", STORAGE, failure_config=train.FailureConfig(1), callbacks=[ReportingCallback(name="callback")]
    )
    scaling = train.ScalingConfig(num_workers=2)
    TorchTrainer(loop, train_loop_config={"lr": 0.1}, scaling_config=scaling, run_config=config).fit()


def plain_job():
    """Without torch no variable tells the rank. The job fails for good."""
    from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

    def loop():
        pickled.step({"loss": 1.0})
        Reporter(base_dir=HERE / "by-hand").done()
        with get_reporter(reduce=True).meter() as meter:
            meter.update({"loss": 1.0})
        train.report({"loss": 1.0})
        if train.get_context().get_world_rank() == 0:
            raise MemoryError("no room")

    config = train.RunConfig("plain_job", STORAGE, callbacks=[ReportingCallback(name="callback")])
    with Reporter(name="driver") as pickled, suppress(train.TrainingFailedError):
        DataParallelTrainer(loop, scaling_config=train.ScalingConfig(num_workers=2), run_config=config).fit()


def trial(config):
    """Its epochs count from 0. The trial that restarts tells Ray first, and the reporter then."""
    reporter, fate = get_reporter(), config["fate"]
    for n in range(next_epoch(tune), {"short": 2, "restarts": 3}.get(fate, 4)):
        acc = config["skill"] + n / 100
        if fate == "fails":
            raise MemoryError("no room")
        if fate != "restarts":
            reporter.step({"acc": acc}, n, "Valid")
        report(tune, {"val_acc": acc}, n, save=n == 1)
        if fate == "restarts":
            reporter.step({"acc": acc}, n, "Valid")
            if n == 2 and first_time("trial-raised"):
                raise MemoryError("no room")


def sweep():
    """One trial at a time, so that ASHA's decisions are the same each time."""
    fates = {0.5: "short", 0.6: "whole", 0.1: "stopped", 0.7: "restarts", 0.8: "fails"}
    scheduler = tune.schedulers.ASHAScheduler(metric="val_acc", mode="max", max_t=4, reduction_factor=2)
    tune.Tuner(
        trial,
        param_space={"skill": tune.grid_search(list(fates)), "fate": tune.sample_from(lambda c: fates[c["skill"]])},
        tune_config=tune.TuneConfig(scheduler=scheduler, max_concurrent_trials=1, reuse_actors=True),
        run_config=tune.RunConfig(
            "sweep", STORAGE, failure_config=tune.FailureConfig(1), callbacks=[ReportingCallback(base_dir="callback")]
        ),
    ).fit()


def in_a_bucket():
    """A trial on S3 is killed before any checkpoint, and ends by `stop`."""
    import s3fs
    from moto.server import ThreadedMotoServer

    def function(config):
        reporter = get_reporter()
        for n in range(10):
            reporter.step({"loss": float(n)}, n)
            if n == 1 and first_time("trial-killed"):
                os.kill(os.getpid(), signal.SIGKILL)
            tune.report({"loss": float(n)})

    server = ThreadedMotoServer("127.0.0.1", 9000, verbose=False)
    server.start()
    s3fs.S3FileSystem(endpoint_url="http://127.0.0.1:9000").mkdir("bucket")
    url = "s3://bucket/ray?endpoint_override=127.0.0.1:9000&scheme=http&region=us-east-1"
    config = tune.RunConfig("in_a_bucket", url, stop={"training_iteration": 3}, failure_config=tune.FailureConfig(1))
    tune.Tuner(function, run_config=config).fit()
    os.environ.update(REPORTING_LOCAL_DIR=str(HERE / "another-node"), AWS_ENDPOINT_URL="http://127.0.0.1:9000")
    runs = read_runs("s3://bucket/ray/in_a_bucket")
    found = [{"status": run.status, "ticks": [record.tick for record in run.records()]} for run in runs]
    Path("in-a-bucket.json").write_text(json.dumps(found))
    server.stop()


def mistakes():
    said = []
    for mistake in (get_reporter, lambda: ReportingCallback(hook=["csv"]), lambda: ReportingCallback(reduce=True)):
        try:
            mistake()
        except ReportingError as error:
            said.append(str(error))
    Path("mistakes.json").write_text(json.dumps(said))


if __name__ == "__main__":
    assert [name for name, link in psutil.net_if_stats().items() if link.isup] == ["lo"], (
        "Ray needs a network of its own"
    )
    with tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True) as scratch:
        ray.init(num_cpus=2, include_dashboard=False, object_store_memory=100 << 20, _temp_dir=scratch)
        for scene in sys.argv[1:]:
            globals()[scene]()
        ray.shutdown()
