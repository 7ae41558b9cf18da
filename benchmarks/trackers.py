"""Each tracker at its defaults, offline, in the working directory.

`open` returns its step and close functions. `read` returns every stored value of the last metric, in order.
"""

import csv
import json
import os
import subprocess
import sys
from pathlib import Path

from .harness import HOOKS

LAST = "metric_9"


def _json_values(path, pick=lambda line: line):
    lines = Path(path).read_bytes().split(b"\n")[:-1]
    return [pick(json.loads(line))[LAST] for line in lines]


def _event_values(folder, tag):
    from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader

    events = (
        event for path in sorted(Path(folder).glob("events.*")) for event in LegacyEventFileLoader(str(path)).Load()
    )
    return [value.simple_value for event in events for value in event.summary.value if value.tag == tag]


class Floor:
    name, steps = "floor: orjson + one write", 50_000

    def open(self):
        import orjson

        fd = os.open("floor.jsonl", os.O_WRONLY | os.O_CREAT | os.O_APPEND)

        def step(metrics, tick):
            line = {"tick_type": "STEP", "tick": tick, "phase": "Train", "metrics": metrics}
            os.write(fd, orjson.dumps(line, option=orjson.OPT_APPEND_NEWLINE))

        return step, lambda: os.close(fd)

    def read(self):
        return _json_values("floor.jsonl", lambda line: line["metrics"])


class Ours:
    name, steps = "reporting-hooks: log, tensorboard, xpctl", 50_000

    def open(self):
        from reporting import Reporter

        reporter = Reporter(HOOKS, name="run")
        return reporter.step, reporter.done

    def read(self):
        from reporting import read_run

        run = read_run("runs/run")
        if run.status == "crashed":
            subprocess.run([sys.executable, "-m", "reporting", "replay", run.dir], check=True)
        values = [record.metrics[LAST] for record in run.records()]
        assert _json_values(run.dir / "reporting.log") == values
        shown = _event_values(run.dir, f"Train/STEP/{LAST}")
        assert all(abs(a - b) < 1e-6 for a, b in zip(shown, values, strict=True))
        xpctl = [Path(sys.executable).with_name("xpctl"), "experiment", "default", run.info["id"]]
        (latest,) = json.loads(subprocess.check_output([*xpctl, "--event_type", "train", "--format", "json"]))
        assert latest["metrics"][LAST] == values[-1]
        return values


class Logging:
    name, steps = "logging + json", 50_000

    def open(self):
        import logging

        logger, handler = logging.getLogger("metrics"), logging.FileHandler("metrics.log")
        logger.addHandler(handler)
        logger.setLevel(logging.INFO)

        def step(metrics, tick):
            logger.info(json.dumps({"tick_type": "STEP", "tick": tick, "phase": "Train", **metrics}))

        return step, handler.close

    def read(self):
        return _json_values("metrics.log")


class Fabric:
    name, steps = "Fabric CSVLogger", 50_000

    def open(self):
        from lightning.fabric.loggers import CSVLogger

        logger = CSVLogger(".", "fabric", version=0)
        return logger.log_metrics, lambda: logger.finalize("success")

    def read(self):
        with open("fabric/version_0/metrics.csv", newline="") as file:
            return [float(row[LAST]) for row in csv.DictReader(file) if row["step"]]


class Trackio:
    name, steps = "trackio", 10_000

    def open(self):
        import trackio

        trackio.init("bench", name="run", auto_log_gpu=False, auto_log_cpu=False)
        return (lambda metrics, tick: trackio.log(metrics, step=tick)), trackio.finish

    def read(self):
        from trackio.sqlite_storage import SQLiteStorage

        return [row[LAST] for row in SQLiteStorage.get_logs("bench", "run")]


class Wandb:
    name, steps = "wandb, offline", 10_000

    def open(self):
        import wandb

        run = wandb.init(dir=".", settings=wandb.Settings(x_disable_stats=True))
        return (lambda metrics, tick: run.log(metrics, step=tick, commit=True)), run.finish

    def read(self):
        (path,) = Path("wandb").glob("offline-run-*/*.wandb")
        command = [sys.executable, "-m", "wandb", "leet", "inspect", "--json", path]
        records = map(json.loads, subprocess.run(command, capture_output=True, check=False).stdout.splitlines())
        return [record["history"]["item"][LAST] for record in records if record.get("type") == "history"]


class SummaryWriter:
    name, steps = "torch SummaryWriter", 3_000

    def open(self):
        from torch.utils import tensorboard

        writer = tensorboard.SummaryWriter("events")

        def step(metrics, tick):
            for key, value in metrics.items():
                writer.add_scalar(key, value, tick)

        return step, writer.close

    def read(self):
        return _event_values("events", LAST)


class Mlflow:
    name, steps = "mlflow, SQLite", 200

    def open(self):
        import mlflow

        mlflow.set_tracking_uri("sqlite:///mlflow.db")
        Path("run-id").write_text(mlflow.start_run().info.run_id)
        return (lambda metrics, tick: mlflow.log_metrics(metrics, step=tick)), mlflow.end_run

    def read(self):
        import mlflow

        history = mlflow.MlflowClient("sqlite:///mlflow.db").get_metric_history(Path("run-id").read_text(), LAST)
        return [metric.value for metric in sorted(history, key=lambda metric: metric.step)]


TRACKERS = {cls.__name__: cls for cls in (Floor, Ours, Logging, Fabric, Trackio, Wandb, SummaryWriter, Mlflow)}
