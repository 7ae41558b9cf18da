"""Reads back what each built-in hook has stored, with the destination's own reader."""

import csv
import json
import os

from support import json_lines
from support.servers import event_scalars

LOSS = "Train/STEP/loss"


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


def wandb_records(run):
    """The records in a run's offline files, as `wandb sync` would upload them."""
    from wandb.proto import wandb_internal_pb2
    from wandb.sdk.internal.datastore import DataStore

    for path in sorted(run.dir.glob("wandb/offline-run-*/*.wandb"), key=os.path.getmtime):
        store = DataStore()
        store.open_for_scan(str(path))
        while (data := store.scan_data()) is not None:
            yield wandb_internal_pb2.Record.FromString(data)


def wandb_history(run):
    histories = [record.history.item for record in wandb_records(run) if record.HasField("history")]
    return [{item.key or item.nested_key[0]: json.loads(item.value_json) for item in row} for row in histories]


def wandb_losses(run):
    return [(row["tick.Train.STEP"], row[LOSS]) for row in wandb_history(run) if LOSS in row]
