"""The mlflow hook by MLflow's own rules, against a real server."""

import random
import subprocess
from contextlib import closing

import pytest

from reporting import Reporter, ReportingError, Table, read_run
from support import eventually, needs, run, script
from support.mlflow_server import MlflowServer, Proxy
from support.trackers import LOSS, mlflow_losses, mlflow_newest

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


def in_job(task, **arguments):
    """With the hook on a thread, which spares the test a new import of MLflow."""
    return reporter(task=task, name=task, resume=True, options={"mlflow": {"own_process": False}}, **arguments)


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
    assert "is unreachable" in result.stderr and "refuses the login" in result.stderr  # and not retried in silence
    (stored,) = runs_in(client, "named")
    assert stored.data.params == {"lr": "0.1", "seed": "2"}
    assert losses(client, stored.info.run_id) == [(1, 0.5), (2, 0.25)]


def test_an_adopted_run_is_never_deleted_and_a_second_run_is_its_child(proxy, client, monkeypatch):
    given = client.create_run(client.create_experiment("launched"), run_name="theirs").info.run_id
    monkeypatch.setenv("MLFLOW_RUN_ID", given)
    with reporter(options={"mlflow": {"replace_on_rewind": True}}) as first:
        first.step({"loss": 0.5}, 1)
        first.step({"loss": 9.0}, 2)
        first.flush()
        first.rewind(1)
        first.step({"loss": 0.25}, 2)
    with reporter(name="second") as second:
        second.step({"loss": 1.0}, 1)
    stored = {each.info.run_name: each for each in runs_in(client, "launched")}
    assert (stored["theirs"].info.run_id, losses(client, given)) == (given, [(1, 0.5), (2, 0.25), (2, 9.0)])
    assert stored["second"].data.tags["mlflow.parentRunId"] == given


def test_a_refused_login_stops_the_set_up(proxy):
    proxy.refuse = lambda body: 401
    with pytest.raises(ReportingError, match="login is refused"):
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


@pytest.mark.parametrize("seed", range(3))
def test_through_rewinds_the_run_stays_and_its_newest_points_and_latest_value_are_right(seed, proxy, client):
    proxy.refuse = lambda request: 403 if b"/delete" in request else None
    chance, task, tick, curve, reported = random.Random(seed), f"rewinds{seed}", 0, {}, 0
    for _ in range(4):
        job = in_job(task)
        for _ in range(2):
            if curve:
                job.rewind(tick := chance.randint(max(1, tick - 15), tick))
                curve = {step: value for step, value in curve.items() if step <= tick}
            for _ in range(chance.choice([0, 1, 3, 12]) if curve else 100):
                tick, reported = tick + chance.choice([1, 1, 2]), reported + 1
                job.step({"loss": curve.setdefault(tick, chance.random())}, tick)
            assert job.flush()
            (stored,) = runs_in(client, task)
            assert stored.data.metrics[LOSS] == curve[max(curve)]
        assert job.done("interrupted")
        newest = mlflow_newest(client, stored.info.run_id)
        newest = {step: value for step, value in newest.items() if step in curve or step != max(newest)}
        assert {step: value for step, value in newest.items() if value is not None} == curve
    assert len(client.search_runs([stored.info.experiment_id], run_view_type=3)) == 1  # the deleted too
    assert len(losses(client, stored.info.run_id)) < 2 * reported


def test_a_score_that_only_a_superseded_stretch_had_is_no_longer_the_latest(proxy, client):
    with in_job("score") as job:
        job.step({"loss": 1.0}, 1)
        job.step({"loss": 1.0}, 2)
        job.step({"acc": 0.9}, 1, "Valid")
        job.flush()
        job.rewind(1)
    (stored,) = runs_in(client, "score")
    assert mlflow_newest(client, stored.info.run_id, "Valid/EPOCH/acc") == {1: None}


def test_one_failed_request_at_the_end_does_not_leave_the_run_running(proxy, client):
    failures = [503]
    proxy.refuse = lambda request: failures.pop() if failures and b"FINISHED" in request else None
    job = in_job("blip")
    job.step({"loss": 1.0}, 1)
    assert job.done() and not failures and runs_in(client, "blip")[0].info.status == "FINISHED"


def test_of_points_at_one_step_the_last_is_the_latest_however_quickly_they_come(proxy, client):
    with in_job("quick") as job:
        for n in range(1, 10):
            job.step({"loss": 1 / n}, 1 + n / 10)
    assert runs_in(client, "quick")[0].data.metrics[LOSS] == 1 / 9


def test_a_changed_parameter_leaves_the_run_as_it_is(proxy, client):
    with in_job("changed", params={"lr": 0.1, "depth": 1}) as job:
        job.flush()
        job.update_params({"depth": 2})
        job.step({"loss": 1.0}, 1)
        job.flush()
        (before,) = runs_in(client, "changed")
        job.update_params({"lr": 0.003})
    (after,) = runs_in(client, "changed")
    assert (after.info.run_id, after.data.params) == (before.info.run_id, {"lr": "0.1", "depth": "2"})
    assert after.data.tags["params/lr"] == "0.003"


@pytest.mark.parametrize("status", [413, 403])
def test_a_refused_item_is_told_once_and_the_rest_arrives(status, proxy, client, caplog):
    proxy.refuse = lambda request: status if b"unwanted" in request else None
    job = in_job(task := f"refused{status}")
    for tick in (1, 2, 3):
        job.step({"loss": 1 / tick, "unwanted": Table([[tick]]) if tick == 1 else tick, "sample": Table([[1]])}, tick)
    assert not job.done()
    (stored,) = runs_in(client, task)
    assert (losses(client, stored.info.run_id), stored.info.status) == ([(1, 1), (2, 1 / 2), (3, 1 / 3)], "FINISHED")
    assert len(client.list_artifacts(stored.info.run_id, "table/Train~STEP~sample")) == 3
    assert ["refused a record ('unwanted'" in message for message in caplog.messages] == [True, False]


def test_on_databricks_the_experiment_is_the_users_and_a_token_that_the_job_renews_is_used(
    proxy, client, monkeypatch, caplog
):
    variables = {"MLFLOW_TRACKING_URI": "databricks", "MLFLOW_ENABLE_DB_SDK": "false", "DATABRICKS_HOST": proxy.url}
    for name, value in {**variables, "DATABRICKS_TOKEN": "first"}.items():
        monkeypatch.setenv(name, value)
    with reporter(task="digits") as job:
        job.step({"loss": 0.5}, 1)
        assert job.flush()
        proxy.refuse = lambda request: 403 if b"Bearer first" in request else None
        job.step({"loss": 0.25}, 2)
        assert not job.flush() and "mlflow refuses the login" in caplog.text
        monkeypatch.setenv("DATABRICKS_TOKEN", "second")
        eventually(job.flush)
    (stored,) = runs_in(client, "/Users/ana@example.com/digits")
    assert losses(client, stored.info.run_id) == [(1, 0.5), (2, 0.25)]
