"""The mlflow hook by MLflow's own rules, against a real server."""

import subprocess
from contextlib import closing

import pytest

from reporting import Reporter, ReportingError, read_run
from support import needs, run, script
from support.mlflow_server import MlflowServer, Proxy
from support.trackers import LOSS, mlflow_losses

needs("mlflow")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with closing(MlflowServer(tmp_path_factory.mktemp("mlflow"))) as server:
        yield server


@pytest.fixture
def proxy(server, monkeypatch):
    with closing(Proxy(server)) as proxy:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", proxy.url)
        yield proxy


@pytest.fixture
def client(server):
    import mlflow

    return mlflow.MlflowClient(server.url)


def reporter(**arguments):
    return Reporter(["mlflow"], timeout=200, **arguments)


def runs_in(client, experiment):
    return client.search_runs([client.get_experiment_by_name(experiment).experiment_id])


def losses(client, run_id):
    return sorted((metric.step, metric.value) for metric in client.get_metric_history(run_id, LOSS))


def test_the_programs_own_choice_of_store_and_experiment(server, client, monkeypatch):
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "overruled")
    code = f"""
        import mlflow, reporting
        mlflow.set_tracking_uri({server.url!r})
        mlflow.set_experiment("chosen")
        reporting.Reporter(["mlflow"], timeout=200).step({{"loss": 0.5}}, 3)
    """
    assert run(script(code)).returncode == 0
    (stored,) = runs_in(client, "chosen")
    assert (losses(client, stored.info.run_id), stored.info.status) == ([(3, 0.5)], "FINISHED")


def test_a_refused_parameter_and_brief_refusals_cost_no_metric_and_mlflow_prints_nothing(proxy, client, monkeypatch):
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "named")
    refusals = [401, 503]
    proxy.refuse = lambda body: 400 if b"unwanted" in body else refusals.pop() if refusals and b"loss" in body else None
    code = """
        import reporting
        with reporting.Reporter(["mlflow"], params={"lr": 0.1, "unwanted": 1, "seed": 2}, timeout=200) as reporter:
            reporter.step({"loss": 0.5}, 1)
            reporter.step({"loss": 0.25}, 2)
            assert reporter.done()
    """
    result = run(script(code))
    assert (result.returncode, result.stdout, refusals) == (0, "", []), result.stderr
    assert all(line.startswith("reporting: ") for line in result.stderr.splitlines())
    assert "MLflow refused 'unwanted'" in result.stderr
    assert "503" in result.stderr  # which MLflow's client would have retried in silence
    (stored,) = runs_in(client, "named")
    assert stored.data.params == {"lr": "0.1", "seed": "2"}
    assert losses(client, stored.info.run_id) == [(1, 0.5), (2, 0.25)]


def test_an_adopted_run_is_never_deleted_and_a_second_run_is_its_child(proxy, client, monkeypatch, caplog):
    given = client.create_run(client.create_experiment("launched"), run_name="theirs").info.run_id
    monkeypatch.setenv("MLFLOW_RUN_ID", given)
    with reporter() as first:
        first.step({"loss": 0.5}, 1)
        first.step({"loss": 9.0}, 2)
        first.flush()
        first.rewind(1)
        first.step({"loss": 0.25}, 2)
    assert "keeps the superseded points, since its run was given" in caplog.text
    with reporter(name="second") as second:
        second.step({"loss": 1.0}, 1)
    stored = {each.info.run_name: each for each in runs_in(client, "launched")}
    assert (stored["theirs"].info.run_id, losses(client, given)) == (given, [(1, 0.5), (2, 0.25), (2, 9.0)])
    assert stored["second"].data.tags["mlflow.parentRunId"] == given


def test_a_refused_login_stops_the_set_up(proxy):
    proxy.refuse = lambda body: 401
    with pytest.raises(ReportingError, match="refused the login"):
        reporter()


def test_a_wrong_id_stops_the_set_up(proxy, monkeypatch):
    monkeypatch.setenv("MLFLOW_EXPERIMENT_ID", "987")
    with pytest.raises(ReportingError, match="has no experiment '987'"):
        reporter()


def test_jobs_that_start_together_on_a_new_file():
    job = script("""
        import sys, mlflow.store.tracking.sqlalchemy_store, reporting
        print(flush=True)
        sys.stdin.read()
        reporting.Reporter(["mlflow"], name=sys.argv[1], timeout=200).step({"loss": 0.5}, 1)
    """)
    jobs = [subprocess.Popen([*job, name], stdin=subprocess.PIPE, stdout=subprocess.PIPE) for name in "ab"]
    for process in jobs:
        process.stdout.readline()
    for process in jobs:
        process.stdin.close()
    assert [process.wait() for process in jobs] == [0, 0]
    assert [mlflow_losses(read_run(f"runs/{name}")) for name in "ab"] == [[(1, 0.5)]] * 2
