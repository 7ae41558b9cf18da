"""Reads back what each built-in hook has stored, with the destination's own reader."""

import csv
import json
import os
import subprocess
import sys

from click.testing import CliRunner

from support import json_lines
from support.commands import xpctl_command
from support.servers import event_scalars

LOSS = "Train/STEP/loss"
SAMPLE = "Train/STEP/sample"


def log_losses(run):
    lines = json_lines(run.dir / "reporting.log")
    return [(line["tick"], line["loss"]) for line in lines if (line["phase"], line["tick_type"]) == ("Train", "STEP")]


def tensorboard_losses(run):
    return event_scalars(run.dir, LOSS)


def csv_rows(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file, strict=True))


def csv_losses(run):
    rows = [row for row in csv_rows(run.dir / "metrics.csv") if (row["phase"], row["tick_type"]) == ("Train", "STEP")]
    return [(int(row["tick"]), float(row["loss"])) for row in rows]


def mlflow_run(run):
    """MLflow's client for the default store, and the one run there that is not deleted."""
    os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
    import mlflow

    client = mlflow.MlflowClient(f"sqlite:///{run.dir.parents[1]}/mlflow.db")
    experiment = client.get_experiment_by_name(run.info["task"]).experiment_id
    (stored,) = client.search_runs([experiment], f"attributes.run_name = '{run.dir.name}'")
    return client, stored


def mlflow_losses(run):
    client, stored = mlflow_run(run)
    return sorted((metric.step, metric.value) for metric in client.get_metric_history(stored.info.run_id, LOSS))


def mlflow_newest(client, run_id, key=LOSS):
    """The newest point at each step, with None for NaN. It fails where two differ and are equally new."""
    points = {}
    for each in client.get_metric_history(run_id, key):
        points.setdefault((each.step, each.timestamp), set()).add(each.value if each.value == each.value else None)
    return {step: value for step, (value,) in {step: points[step, at] for step, at in sorted(points)}.items()}


def wandb_records(run):
    """The records in a run's offline files, which `wandb sync` would upload."""
    for path in sorted(run.dir.glob("wandb/offline-run-*/*.wandb"), key=os.path.getmtime):
        command = [sys.executable, "-m", "wandb", "leet", "inspect", "--json", path]
        yield from map(json.loads, subprocess.run(command, capture_output=True, check=True).stdout.splitlines())


def wandb_history(run):
    return [record["history"]["item"] for record in wandb_records(run) if record["type"] == "history"]


def wandb_losses(run):
    return [(row["tick/Train/STEP"], row[LOSS]) for row in wandb_history(run) if LOSS in row]


def xpctl_accuracies(db, run):
    words = ["--db", db, "experiment", run.info["task"], run.info["id"], "--event_type", "valid", "--format", "json"]
    result = CliRunner().invoke(xpctl_command, [*words, "--output_fields", "tick"])
    assert result.exit_code == 0, result.output
    return [(row["tick"], row["metrics"]["acc"]) for row in json.loads(result.stdout) if "metrics" in row]


def tensorboard_samples(run):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    return [event.step for event in EventAccumulator(str(run.dir)).Reload().Tensors(SAMPLE)]


def mlflow_samples(run):
    client, stored = mlflow_run(run)
    files = client.list_artifacts(stored.info.run_id, "table/Train~STEP~sample")
    return sorted(int(file.path.split("-")[1]) for file in files)


def wandb_samples(run):
    return [row["tick/Train/STEP"] for row in wandb_history(run) if any(key.startswith(SAMPLE) for key in row)]


SAMPLE_TICKS = {"tensorboard": tensorboard_samples, "mlflow": mlflow_samples, "wandb": wandb_samples}
