"""MLflow's stores, as its own client writes them."""

import math
import shutil
from contextlib import closing
from pathlib import Path

import pytest

from reporting import Reporter
from support import needs
from support.mlflow_server import MlflowServer
from support.servers import Port

needs("mlflow")

START = 1_700_000_000_000


def fill(uri, artifacts=None):
    import mlflow
    import PIL.Image

    client = mlflow.MlflowClient(uri)
    experiment = client.create_experiment("mnist", artifacts)
    run = client.create_run(experiment, START, {"mlflow.user": "ada", "team": "vision"}, "cnn").info.run_id
    for name, value in {"lr": 0.001, "layers": [8, 4], "version": "1.10", "augment": True}.items():
        client.log_param(run, name, value)
    for second, (step, loss) in enumerate([(0, 4), (10, 3), (20, 9), (30, 9), (20, 2), (25, math.nan)], 1):
        client.log_metric(run, "loss", loss, START + 1000 * second, step)
    for second in (7, 8):
        client.log_metric(run, "val_acc", second / 10, START + 1000 * second)
    client.log_metric(run, "system/cpu_utilization_percentage", 50, START + 500, 0)
    client.log_image(run, PIL.Image.new("RGB", (8, 8)), key="val/sample", step=10, synchronous=True)
    client.log_table(run, {"word": ["a"]}, "errors.json")
    client.set_terminated(run, "FAILED", START + 9000)
    return client, experiment


def check(result):
    assert (result.code, list(result.runs)) == (0, ["cnn"]), result.said
    run = result.runs["cnn"]
    assert (run.status, run.info["task"], run.info["user"], run.notes["team"]) == ("failed", "mnist", "ada", "vision")
    assert run.info["config"] == {"lr": 0.001, "layers": [8, 4], "version": "1.10", "augment": True}
    assert (run.info["created"], run.info["ended"]) == (START / 1000, START / 1000 + 9)
    points = [(phase, tick, repr(*metrics.values())) for phase, _, tick, metrics in result.rows if metrics]
    losses = [("Train", 0, "4.0"), ("Train", 10, "3.0"), ("Train", 20, "2.0"), ("Train", 25, "nan")]
    assert points == [*losses, ("Valid", 0, "0.7"), ("Valid", 1, "0.8")]
    media = [(each.phase, name, item.kind) for each in result.records for name, item in each.media.items()]
    assert media == [("Valid", "sample", "image"), ("Train", "errors", "table")]
    assert [sample.metrics for sample in run.system()] == [{"cpu_utilization_percentage": 50}]


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}


@pytest.mark.parametrize("kind", ["database", "folder"])
def test_a_store_that_was_moved_is_imported_once_and_not_changed(replay, monkeypatch, kind):
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    (old := Path("old").absolute()).mkdir()
    fill(*([f"sqlite:///{old}/mlflow.db", str(old / "mlruns")] if kind == "database" else [str(old / "mlruns")]))
    if kind == "database":  # as MLflow lays out the artifacts of an experiment that names no place for them
        shutil.move(old / "mlruns", old / "1")
        shutil.move(old / "1", Path(old, "mlruns", "1"))
    shutil.rmtree("old/mlruns/.trash", ignore_errors=True)
    before = contents(shutil.move(old, "new"))
    for source in ("new/mlflow.db" if kind == "database" else "file:new/mlruns", "new", "."):
        check(replay(source))
    assert contents("new") == before
    check(replay(shutil.move("new", "newer")))


def test_a_run_that_goes_on_is_brought_up_to_date_and_the_hooks_is_no_second_run(replay):
    client, experiment = fill(f"sqlite:///{Path.cwd()}/mlflow.db")
    with Reporter(["mlflow"], name="ours", options={"mlflow": {"own_process": False}}) as reporter:
        reporter.step({"acc": 0.5}, 3, "Valid")
    live = client.create_run(experiment, run_name="live").info.run_id
    for steps in (1, 2):
        client.log_metric(live, "loss", steps, step=steps)
        result = replay("sqlite:///mlflow.db")
        assert sorted(result.runs) == ["cnn", "live", "ours"]
        assert [record.tick for record in result.runs["live"].records()] == [1, 2][:steps]
    shutil.rmtree("runs")
    assert ("Valid", "EPOCH", 3, {"acc": 0.5}) in replay("mlflow.db").rows


def test_a_tracking_server(replay, tmp_path_factory):
    with closing(MlflowServer(tmp_path_factory.mktemp("server"))) as server:
        fill(server.url)
        check(replay(server.url))
        check(replay(f"{server.url}/"))


def test_a_score_that_comes_late_drops_nothing(replay):
    client, experiment = fill(f"sqlite:///{Path.cwd()}/mlflow.db")
    late = client.create_run(experiment, run_name="late").info.run_id
    for second, step in enumerate([100, 300, 200, 100, 200]):
        client.log_metric(late, "score", second, START + second, step)
    assert [record.tick for record in replay("mlflow.db").runs["late"].records()] == [100, 300, 200, 100, 200]


def test_a_server_that_is_down_is_named(replay):
    with closing(Port()) as port:
        result = replay(port.url)
    assert (result.code != 0, f"Cannot read {port.url} as an MLflow store" in result.said) == (True, True)


def test_a_best_score_at_the_end_a_like_name_and_an_infinity_stay_what_they_are(replay):
    import mlflow

    client = mlflow.MlflowClient("sqlite:///mlflow.db")
    run = client.create_run("0", START).info.run_id
    points = [*(("val_acc", step, step) for step in range(4)), ("val_acc", 9, 2), ("eval/acc", -math.inf, 3)]
    for second, (key, value, step) in enumerate(points):
        client.log_metric(run, key, value, START + 1000 * second, step)
    rows = [(tick, metrics) for _, _, tick, metrics in replay("mlflow.db").rows]
    assert rows == [*((step, {"acc": step}) for step in range(4)), (2, {"acc": 9}), (3, {"eval/acc": -math.inf})]
