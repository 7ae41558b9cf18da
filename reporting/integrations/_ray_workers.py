"""Follows the function that a Ray worker runs: its checkpoints, and how it ends.

Ray notifies a worker's code of neither, and kills the process without running exit handlers. So this file wraps some
of Ray's private methods, on the objects of the one job or trial. That is why the `ray` extra has an upper bound.
"""

from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

from ray import train, tune
from ray._private.worker import global_worker
from ray.train._internal.session import get_session
from ray.train.v2._internal.execution.context import get_train_context
from ray.tune.result import RESULT_DUPLICATE

from reporting import Reporter, ReportingError

from ._ray_checkpoints import save_position
from ._ray_jobs import RayJob
from ._ray_stopping import StopRules

POSITION_KEY = "reporting"


class TrainWorker:
    """One rank of a Train job, whose TrainContext is `context`."""

    api = train

    def __init__(self, context: Any) -> None:
        self.reporter: Reporter | None = None
        self.rank: int = context.get_world_rank()
        self.job = RayJob(context.get_storage(), context.train_run_context.train_loop_config)
        self._context = context

    def attach(self, reporter: Reporter) -> None:
        self.reporter = reporter
        context, runner = self._context, self._context.execution_context.training_thread_runner
        report, outcomes = context.report, runner._exc_queue

        def report_with_position(metrics: Any, checkpoint: Any = None, *arguments: Any, **keywords: Any) -> None:
            _before_report(reporter, metrics, checkpoint)
            report(metrics, checkpoint, *arguments, **keywords)

        def end_first(error: Any) -> None:
            try:
                reporter.done(error=error and error._base_exc)
            except Exception as hook_error:  # a strict reporter raises its hooks' errors
                error = hook_error
            outcomes.put(error)

        context.report = report_with_position
        runner._exc_queue = SimpleNamespace(put=end_first, get=outcomes.get)
        # Ray stops the other ranks of one that has died.
        _actor()._callbacks.append(SimpleNamespace(before_worker_shutdown=lambda: reporter.done("interrupted")))


class TuneWorker:
    """A trial, whose function Tune runs in `session`."""

    rank = 0
    api = tune

    def __init__(self, session: Any) -> None:
        self.reporter: Reporter | None = None
        self.job = RayJob(session.storage, _actor().config, session.trial_name, session.trial_id)
        self._session = session

    def attach(self, reporter: Reporter) -> None:
        self.reporter = reporter
        session, thread = self._session, self._session.training_thread
        report, finish, propagate = session.report, session.finish, thread._propagate_exception

        def report_with_position(metrics: Any, checkpoint: Any = None) -> None:
            if RESULT_DUPLICATE in metrics:  # the function has returned
                reporter.done()
            _before_report(reporter, metrics, checkpoint)
            report(metrics, checkpoint)

        def end_before_finish(timeout: float | None = None) -> Any:
            del session.report, session.finish  # with `reuse_actors`, the next trial gets this session
            try:
                if reporter.is_writing:
                    result = _actor()._last_result or {}
                    is_whole = result.get("done") or StopRules.of(self.job.storage).is_reached(result)
                    reporter.done("finished" if is_whole else "interrupted")
            finally:
                output = finish(timeout)
            return output

        def end_before_error(error: BaseException) -> None:
            reporter.done(error=error)
            propagate(error)

        session.report, session.finish = report_with_position, end_before_finish
        thread._propagate_exception = end_before_error


def current_worker() -> TrainWorker | TuneWorker:
    """The worker for the running Ray function, the same object each time. Raises ReportingError outside of one."""
    kind: type[TrainWorker | TuneWorker]
    if session := get_session():
        holder, kind, argument = session.training_thread, TuneWorker, session
    else:
        try:
            holder = argument = get_train_context()
        except RuntimeError:
            raise ReportingError(
                "get_reporter works inside the function that a Ray trainer or Tuner runs on a worker. Elsewhere make "
                "a Reporter, or give the RunConfig a ReportingCallback."
            ) from None
        kind = TrainWorker
    if not hasattr(holder, "reporting_worker"):
        holder.reporting_worker = kind(argument)
    worker: TrainWorker | TuneWorker = holder.reporting_worker
    return worker


def _before_report(reporter: Reporter, metrics: Mapping[str, Any], checkpoint: Any) -> None:
    if checkpoint is not None:
        reporter.flush(hooks=False)  # a restart won't redo the steps before a checkpoint
        if reporter.is_writing:
            save_position(checkpoint, reporter, POSITION_KEY, metrics)


def _actor() -> Any:
    return global_worker.actors[global_worker.actor_id]
