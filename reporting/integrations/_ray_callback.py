"""Reports what a function gives to Ray's own `report`, from Tune's driver or Train's controller."""

import pickle
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ray import train, tune
from ray.train.v2._internal.execution.callback import ControllerCallback, ReportCallback, WorkerGroupCallback
from ray.tune.result import AUTO_RESULT_KEYS

from reporting import Reporter, ReportingError
from reporting.adapters import LazyReporter

from ._ray_checkpoints import go_on_from, save_position
from ._ray_jobs import RayJob
from ._ray_stopping import StopRules

_POSITION_KEY = "reporting_callback"
_ADDED_BY_TUNE = {*AUTO_RESULT_KEYS, "done", "should_checkpoint", "trial_id", "experiment_tag", "perf"}


# Train's public UserCallback hears of no start, restart or end.
class ReportingCallback(tune.Callback, ControllerCallback, ReportCallback, WorkerGroupCallback):  # type: ignore[misc]
    """For the `callbacks` of a Train or Tune RunConfig: one run for the job, or for each trial.

    Each call of Ray's `report` is a STEP, with rank 0's metrics. A prefix such as `val_` chooses the phase.

    Args:
        **reporter_arguments: Those of `Reporter`, with the defaults of `get_reporter`.
    """

    def __init__(self, **reporter_arguments: Any) -> None:
        if reporter_arguments.get("reduce"):
            raise ReportingError(
                "ReportingCallback can't combine ranks, since Ray's report has no weights. "
                "Call get_reporter(reduce=True) in the function instead."
            )
        # This checks the arguments, and reads a config's file while the working directory is still the user's.
        self._arguments = LazyReporter("ReportingCallback", None, reporter_arguments).arguments
        self._trials: dict[str, Reporter] = {}
        self._stopped: set[str] = set()  # the trials that Tune has decided to stop
        self._job: Reporter | None = None

    def on_trial_start(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        """Tune: begin the trial's run, or go on with it."""
        if reporter := self._trials.get(trial.trial_id):
            reporter.update_params(trial.config)  # a scheduler may have changed it
        else:
            job = RayJob(trial.storage, trial.config, str(trial), trial.trial_id)
            self._trials[trial.trial_id] = job.open("ReportingCallback", self._arguments, rank=0)

    def on_trial_result(self, iteration: int, trials: Any, trial: Any, result: Any, **info: Any) -> None:
        """Tune: report a result. After a restart, its `training_iteration` goes on from the checkpoint's."""
        reporter, tick = self._trials[trial.trial_id], result["training_iteration"]
        if tick <= reporter.updates:
            reporter.rewind(tick - 1)
        _report(reporter, {key: value for key, value in result.items() if key not in _ADDED_BY_TUNE}, tick)
        if result.get("done"):
            self._stopped.add(trial.trial_id)

    def on_trial_complete(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        """Tune: end the run, as "interrupted" if the trial was cut short."""
        if reporter := self._trials.pop(trial.trial_id, None):
            is_whole = trial.last_result.get("done")
            if trial.trial_id in self._stopped:
                rules = StopRules.of(trial.storage)
                is_whole = rules.is_reached(trial.last_result) or not rules.cuts_short
            reporter.done("finished" if is_whole else "interrupted")

    def on_trial_error(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        """Tune: end the run as "failed"."""
        if reporter := self._trials.pop(trial.trial_id, None):
            try:  # not `get_pickled_error`, which reads a copy that may be old or half written
                error = pickle.loads(Path(trial.pickled_error_file).read_bytes())
            except Exception:
                error = RuntimeError(f"The trial has failed. See {trial.error_file}.")
            reporter.done("failed", error=getattr(error, "cause", error))

    def on_experiment_end(self, trials: Any, **info: Any) -> None:
        """Tune: end the runs that are still open as "interrupted"."""
        while self._trials:
            self._trials.popitem()[1].done("interrupted")

    def after_controller_start(self, train_run_context: Any) -> None:
        """Train: begin the job's run, or go on with it."""
        job = RayJob(train_run_context.run_config.storage_context, train_run_context.train_loop_config)
        self._job = job.open("ReportingCallback", self._arguments, rank=0)

    def after_worker_group_start(self, worker_group: Any) -> None:
        """Train: go back to the checkpoint that the workers are given."""
        if self._job:
            go_on_from(worker_group.execute_single(0, train.get_checkpoint), self._job, _POSITION_KEY)

    def after_report(self, training_report: Any, metrics: list[dict[str, Any]]) -> None:
        """Train: report rank 0's metrics."""
        if self._job:
            _report(self._job, metrics[0], self._job.updates + 1)
            if training_report.checkpoint:
                save_position(training_report.checkpoint, self._job, _POSITION_KEY, {})

    def after_controller_finish(self, result: Any) -> None:
        """Train: end the run, as "failed" if the job has."""
        if self._job:
            self._job.done(error=result.error)

    def before_controller_abort(self) -> None:
        """Train: end the run as "interrupted"."""
        if self._job:
            self._job.done("interrupted")


def _report(reporter: Reporter, metrics: Mapping[str, Any], tick: int) -> None:
    reporter.updates = tick
    reporter.step(metrics, tick)
