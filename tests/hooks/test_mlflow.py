import math
from pathlib import Path

from reporting import Reporter, Table, read_run
from support import cli, needs
from support.trackers import LOSS, mlflow_losses, mlflow_run

needs("mlflow")


def test_metrics_parameters_notes_and_status():
    refused = {"a@b": 1.0, "a#b": 2.0, "a_b": 3.0, "x" * 300: 4.0, "x" * 301: 5.0, "../up": 6.0}
    with Reporter(
        ["mlflow"], config={"train": {"eta": 0.1}, "token": "hf_12345"}, base_dir="out", timeout=120
    ) as reporter:
        for tick in range(1, 1201):
            reporter.step({"loss": 1 / tick}, tick * 10)
        reporter.step(refused, 1, "Valid")
        reporter.step({"inf": math.inf}, 0, "Test")
        reporter.note(size=12)
        reporter.done("failed")
    assert mlflow_losses(reporter.run) == [(tick * 10, 1 / tick) for tick in range(1, 1201)]
    _, stored = mlflow_run(reporter.run)
    assert sorted(value for key, value in stored.data.metrics.items() if key.startswith("Valid/")) == [1, 2, 3, 4, 5, 6]
    assert stored.data.metrics["Valid/EPOCH/a_b"] == 3
    assert math.isnan(stored.data.metrics["Test/EPOCH/inf"])
    assert stored.data.params == {"train.eta": "0.1", "token": "***"}
    assert f"{reporter.run.dir.parents[1]}/mlruns/" in stored.info.artifact_uri
    assert (stored.data.tags["notes/size"], stored.info.status) == ("12", "FAILED")


def test_replay_keeps_the_original_times():
    with Reporter(name="a") as reporter:
        reporter.step({"loss": 0.5}, 7)
    for _ in range(2):
        assert cli("replay", "runs/a", "--reporting", "mlflow").returncode == 0
    client, stored = mlflow_run(reporter.run)
    (metric,) = client.get_metric_history(stored.info.run_id, LOSS)
    (record,) = read_run("runs/a").records()
    assert (metric.step, metric.value, metric.timestamp) == (7, 0.5, int(record.time * 1000))


def test_an_artifact_store_that_cannot_be_written_costs_no_metric(caplog):
    import mlflow

    Path("in-the-way").touch()
    mlflow.MlflowClient(f"sqlite:///{Path.cwd()}/mlflow.db").create_experiment("default", "in-the-way/artifacts")
    with Reporter(["mlflow"], options={"mlflow": {"own_process": False}}, timeout=200) as reporter:
        for tick in (1, 2):
            reporter.step({"loss": 1 / tick, "sample": Table([[tick]])}, tick)
    assert mlflow_losses(reporter.run) == [(1, 1.0), (2, 0.5)]
    assert ["refused a record ('sample'" in message for message in caplog.messages] == [True, False]
