"""Reading runs back: a long run into pandas and `show`, and a large sweep, beside MLflow and TensorBoard."""

import argparse
import io
import random
import shutil
import time
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

from .harness import call, sample_steps, scratch, table

QUIET = {"log": {"enabled": False}}
EPOCHS = 50


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.reading", description=__doc__)
    parser.add_argument("--records", type=int, default=1_000_000, help="of 10 floats, in the long run")
    parser.add_argument("--runs", type=int, default=1000, help=f"of {EPOCHS} epochs, in the sweep")
    parser.add_argument("--no-peers", action="store_true")
    arguments = parser.parse_args()
    records, peers = arguments.records, not arguments.no_peers
    few = records // 10
    with scratch() as folder:
        call(folder, write_run, "long", records, [])
        call(folder, write_run, "short", few, ["tensorboard"] * peers)
        cases = [("orjson.loads of each line into a list", records, plain_parse, "long")]
        cases += [("and on into pandas", records, through_orjson, "long")]
        cases += [("to_pandas, first", records, to_pandas, "long"), ("show", records, command, "show", "long")]
        cases += [("history of one metric", records, history, "long"), ("show", few, command, "show", "short")]
        cases += [("to_pandas, with the cache deleted", records, uncached, "to_pandas", "long")]
        cases += [("show, with the cache deleted", records, uncached, "show", "long")]
        if peers:
            call(folder, write_mlflow_history, few)
            cases += [("TensorBoard's reader, 10 metrics", few, read_events, "short")]
            cases += [("MLflow's get_metric_history, one metric", few, mlflow_history)]
        rows = [[title, f"{count:,}", *call(folder, *case)] for title, count, *case in cases]
    table("Reading a long run", ["what", "records", "seconds", "CPU seconds"], rows)
    with scratch() as folder:
        call(folder, write_sweep, arguments.runs)
        cases = [("compare", command, "compare", "-m", "Valid/acc")]
        best = (command, "compare", "-m", "Valid/acc", "-m", "Test/acc", "--pick", "best")
        cases += [("compare --pick best", *best)]
        cases += [("runs", command, "runs"), ("read_runs().to_pandas()", sweep_to_pandas)]
        if peers:
            call(folder, write_mlflow_sweep, arguments.runs)
            cases += [("MLflow's search_runs (last values only)", mlflow_search)]
        rows = [[title, *call(folder, *case)] for title, *case in cases]
    table(f"A sweep of {arguments.runs:,} runs", ["what", "seconds", "CPU seconds"], rows)
    print("\nA command's time includes its imports. The others leave out those of pandas, MLflow and TensorBoard.")


def timed(work):
    wall, cpu = time.perf_counter(), time.process_time()
    work()
    return time.perf_counter() - wall, time.process_time() - cpu


def write_run(name, count, hooks):
    from reporting import Reporter

    steps = sample_steps()
    with Reporter(hooks, name=name, options=QUIET, timeout=600) as reporter:
        for n in range(count):
            reporter.step(steps[n % len(steps)])


def write_sweep(runs):
    from reporting import Reporter

    dice = random.Random(0)
    for n in range(runs):
        with Reporter(params={"lr": 0.001 * (1 + n // 5), "seed": n % 5}, options=QUIET) as reporter:
            for epoch in range(1, EPOCHS + 1):
                for phase in ("Train", "Valid", "Test"):
                    reporter.step({"loss": dice.random(), "acc": dice.random()}, epoch, phase, "EPOCH")


def plain_parse(name):
    import orjson

    with open(f"runs/{name}/journal.jsonl", "rb") as file:
        return timed(lambda: list(map(orjson.loads, file)))


def through_orjson(name):
    import orjson
    import pandas as pd

    def work():
        with open(f"runs/{name}/journal.jsonl", "rb") as file:
            pd.DataFrame([line.pop("metrics") | line for line in map(orjson.loads, file) if line["kind"] == "step"])

    return timed(work)


def uncached(read, name):
    shutil.rmtree(f"runs/{name}/cache")
    return to_pandas(name) if read == "to_pandas" else command(read, name)


def to_pandas(name):
    import pandas  # noqa: F401

    from reporting import read_run

    return timed(lambda: read_run(f"runs/{name}").to_pandas())


def history(name):
    import pandas  # noqa: F401

    from reporting import read_runs

    return timed(lambda: read_runs(f"runs/{name}").history("metric_9"))


def sweep_to_pandas():
    import pandas  # noqa: F401

    from reporting import read_runs

    return timed(lambda: read_runs().to_pandas())


def command(*words):
    def work():
        from reporting.cli import main

        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            main(words, standalone_mode=False)

    return timed(work)


def read_events(name):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    folder = next(Path(f"runs/{name}").rglob("events.out.tfevents.*")).parent
    return timed(EventAccumulator(str(folder), size_guidance={"scalars": 0}).Reload)


def mlflow_client():
    import mlflow

    mlflow.set_tracking_uri("sqlite:///mlflow.db")
    return mlflow.MlflowClient()


def write_mlflow_history(count):
    from mlflow.entities import Metric

    client = mlflow_client()
    run_id = client.create_run("0").info.run_id
    for start in range(0, count, 1000):
        client.log_batch(run_id, [Metric("metric_9", n / 7, n, n) for n in range(start, min(count, start + 1000))])


def mlflow_history():
    client = mlflow_client()
    (run,) = client.search_runs(["0"])
    return timed(lambda: client.get_metric_history(run.info.run_id, "metric_9"))


def write_mlflow_sweep(runs):
    from mlflow.entities import Metric, Param

    client = mlflow_client()
    metrics = [Metric(f"{phase}/{name}", 0.5, 1, 1) for phase in ("Train", "Valid", "Test") for name in ("loss", "acc")]
    for n in range(runs):
        params = [Param("lr", str(n // 5)), Param("seed", str(n % 5))]
        client.log_batch(client.create_run("0").info.run_id, metrics, params)


def mlflow_search():
    import mlflow
    import pandas  # noqa: F401

    mlflow_client().get_experiment("0")
    return timed(lambda: mlflow.search_runs(["0"]))


if __name__ == "__main__":
    from benchmarks import reading  # under this name, the harness's processes find the functions

    reading.main()
