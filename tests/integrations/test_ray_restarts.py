"""Going back to a checkpoint, for loops of many shapes. A stand-in is Tune's worker, since a real one takes seconds."""

import tempfile
from types import SimpleNamespace
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reporting import Reporter, ReportingError, read_run
from support import needs

needs("ray")
from ray import tune  # noqa: E402
from ray._private.worker import Worker, global_worker  # noqa: E402
from ray.train._internal import session  # noqa: E402

from reporting.integrations.ray import get_reporter  # noqa: E402


def storage_of(experiment, **file_system):
    store = SimpleNamespace(**{"type_name": "local", **file_system})
    return SimpleNamespace(storage_filesystem=store, experiment_fs_path=experiment, experiment_dir_name=experiment)


def start(storage, checkpoint=None, trial=(None, None), **arguments):
    """The reporter of a function that Ray starts from `checkpoint`, and Ray's `report` for that function."""
    worker = mock.Mock(storage=storage, trial_name=trial[0], trial_id=trial[1])
    worker.training_thread = SimpleNamespace(_propagate_exception=None)
    with (
        mock.patch.object(session, "_session", worker),
        mock.patch.object(Worker, "actor_id", 0),
        mock.patch.dict(global_worker.actors, {0: SimpleNamespace(config={})}),
        mock.patch.object(tune, "get_checkpoint", lambda: checkpoint),
    ):
        return get_reporter(**arguments), worker.report


def new_checkpoint():
    return tune.Checkpoint.from_directory(tempfile.mkdtemp(dir="."))


def steps_then_report(reporter, n, metrics, report):
    reporter.step(metrics, n)
    report()


def report_then_step(reporter, n, metrics, report):
    report()
    reporter.step(metrics, n)


def only_epochs(reporter, n, metrics, report):
    reporter.step(metrics, n, "Valid")
    report()


def default_ticks(reporter, n, metrics, report):
    reporter.step(metrics)
    report()
    reporter.step({"acc": -metrics["loss"]}, phase="Valid")


def report_inside_a_meter(reporter, n, metrics, report):
    with reporter.epoch(n, every=2) as epoch:
        for _ in range(3):
            epoch.update(metrics)
        report()


def train(folder, loop, first, every, stops):
    """Each attempt goes on from the last checkpoint, and ends after the epoch that `stops` gives."""
    saved = [(None, first - 1)]
    for stop in stops:
        checkpoint, epoch = saved[-1]
        reporter, report_to_ray = start(storage_of(folder), checkpoint, name="run")
        with reporter:
            for n in range(epoch + 1, stop + 1):
                metrics = {"loss": 1 / (n + 1)}

                def report(n=n, metrics=metrics, report_to_ray=report_to_ray):
                    if (n + 1) % every == 0:
                        saved.append((new_checkpoint(), n))
                        report_to_ray(metrics, saved[-1][0])

                loop(reporter, n, metrics, report)
            reporter.done("interrupted")
    return [(r.phase, r.tick_type, r.tick, r.metrics.get("loss")) for r in read_run(reporter.run.dir).records()]


@pytest.mark.parametrize(
    "loop", [steps_then_report, report_then_step, only_epochs, default_ticks, report_inside_a_meter]
)
@settings(max_examples=15)
@given(first=st.integers(0, 1), every=st.integers(1, 4), deaths=st.lists(st.integers(0, 6), min_size=1, max_size=3))
def test_restarts_leave_the_curve_of_a_job_that_never_died(loop, first, every, deaths):
    calm, restarted = (tempfile.mkdtemp(dir=".") for _ in range(2))
    assert train(restarted, loop, first, every, [*deaths, 7]) == train(calm, loop, first, every, [7])


def test_a_checkpoint_without_a_position_supersedes_nothing_and_says_so(caplog):
    with Reporter(name="run") as reporter:
        reporter.step({"loss": 1.0})
    start(storage_of("."), new_checkpoint(), name="run")[0].done()
    assert len(list(read_run("runs/run").records())) == 1
    assert "steps may repeat" in caplog.text


def test_a_job_does_not_take_over_another_experiments_run(tmp_path):
    arguments = {"base_dir": tmp_path, "name": "mine"}
    for _ in range(2):
        start(storage_of("first"), **arguments)[0].done()
    with pytest.raises(ReportingError, match="mine"):
        start(storage_of("second"), **arguments)


def test_trials_with_one_name_get_a_run_each():
    for trial_id in ("a1", "b2"):
        with start(storage_of("sweep"), trial=("trial", trial_id))[0] as reporter:
            assert (reporter.run.name, reporter.run.resumed) == (f"trial-{trial_id}", False)


def test_storage_that_no_url_describes_is_an_error():
    with pytest.raises(ReportingError, match="Pass base_dir"):
        start(storage_of("job", type_name="subtree"))


def test_storage_that_assumes_a_role_never_gets_the_machines_login_instead():
    class Store:
        type_name = "s3"

        def __reduce__(self):
            return None, ({"role_arn": "arn:aws:iam::1:role/trainer", "access_key": "", "scheme": "https"},)

    storage = storage_of("bucket/job")
    storage.storage_filesystem = Store()
    with pytest.raises(ReportingError, match=r"role/trainer.*AWS profile"):
        start(storage)
