"""A reporter's hold on its run: which process opens it, when it gives way to a rerun, and how it ends."""

import os
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from time import monotonic
from typing import Any

from ._os import lifecycle
from ._os.exits import UnseenEnd
from ._text.messages import Warnings, warn
from ._values.config import overlay
from .analysis.cache.builder import CacheBuilder
from .delivery.cursor import furthest_seq
from .delivery.dispatcher import Dispatcher
from .delivery.signatures import record_hooks
from .distributed.ranks import Task, announce_reporter, find_rank, is_elastic_restart, torch_distributed
from .errors import ReportingError
from .journal.writer import Journal
from .meters.context import MeterContext
from .non_finite import NonFiniteCheck
from .records import Stream, Tick
from .runs.attempts import own_facts
from .runs.endings import error_info, status_after
from .runs.params import changes, updates_in
from .runs.reruns import carry_over, latest_rerun
from .runs.run import Run, base_dir_of
from .runs.sender import Sender
from .runs.writer import RunWriter
from .settings.plans import HookPlan
from .settings.run_setup import Setup

_LAST_SAMPLE_WAIT = 5.0  # seconds


class Lifetime:
    """The base of `Reporter`, which adds the calls of the loop.

    In the process that writes the run it has a `_writer` and `_hooks`. In a worker, and after `attach`, it has a
    `_sender` instead. On another rank, and after the end, it has neither.
    """

    is_cut_short = False
    rewind_count = 0

    _setup: Setup
    _hooks: Dispatcher
    _meters: MeterContext

    def _set_up(self, run: Run, config: dict[str, Any], timeout: float = 30.0, on_nan: str = "warn") -> None:
        """Set the fields. Nothing is written until `_start`."""
        self.run, self.config, self._timeout = run, config, timeout
        self._writer: RunWriter | None = None
        self._journal: Journal | None = None  # the writer's, once a record can go there without `_writer_for`
        self._sender: Sender | None = None
        self._open_run: lifecycle.OpenRun | None = None
        self._warnings, self._non_finite = Warnings(), NonFiniteCheck(on_nan)
        self._deferred_start: Callable[[], None] | None = None  # a launcher's task starts at its first use
        self._updating = threading.RLock()
        self._right_to_end = [True]  # whoever pops this ends the run; a lock could deadlock a signal handler
        self._rank, self._in_with_block, self._ended, self._all_arrived = 0, False, False, True

    def _start(self, given_rank: int | None, resume: bool) -> None:
        """Become the run's writer, unless that is for another process."""
        rank = find_rank(given_rank)
        if lifecycle.is_spawned_worker_starting():  # it has run the program's first lines again
            self._sender = None if rank else Sender(self.run, self._warnings, is_worker=True)
        elif rank:
            announce_reporter()
            self._watch(rank)
        elif rank == 0 or (task := Task.of_this_process()) is None:
            self._start_job(resume)
        elif task.must_wait(self.run.dir, resume):
            self._deferred_start = partial(self._start_task, task, resume)
            self._watch()
        else:
            self._start_task(task, resume)

    def _start_task(self, task: Task, resume: bool) -> None:
        task.start(self.run, partial(self._start_job, resume))
        if not self._writer:
            self._watch(task.number)

    def _start_job(self, resume: bool) -> None:
        setup = self._setup
        if (
            resume
            and (earlier := reporter_writing(latest_rerun(setup.folder, setup.home)))
            and not earlier._in_with_block
        ):
            earlier._end("interrupted", None)  # a notebook's cell that is run again has left it open
        self._open(setup.run_to_open(resume), setup.plans, resume)
        self._watch()

    def _open(self, run: Run, plans: Sequence[HookPlan], resume: bool) -> None:
        """Take the folder, and start the hooks. If one of them can't start, the folder stays as it was."""
        record_hooks(run.info, plans)
        writer = RunWriter(run.dir, run.info, resume, furthest_seq)
        self._context: dict[str, Any] = {  # what mead gives every hook's constructor
            "config_file": overlay(self.config, updates_in(own_facts(writer.run.info))),
            "task": run.info["task"],
            "base_dir": str(base_dir_of(run.dir)),
        }
        try:
            self._hooks = Dispatcher(
                {plan.name: plan for plan in plans},
                writer.run,
                writer.journal,
                self._context,
                self._timeout,
                strict=self._setup.strict,
                keep_sample=writer.keep_sample,
            )
            self._hooks.open()
        except BaseException:
            writer.abandon()
            raise
        self._cache_builder = CacheBuilder(writer.run)
        writer.journal.on_growth = self._on_growth
        writer.begin()
        if is_elastic_restart(writer.run.id, asks=writer.finished is not None):
            writer.finished = None  # to its launcher the job had not finished, so this is no second training
        self._hooks.begin()
        self._meters.follow(writer.journal)
        self._writer, self.run, writer.on_params = writer, writer.run, self._save_params

    def _watch(self, rank: int = 0) -> None:
        """End the attempt when the program ends, if it is still open. A `rank` other than 0 only reports a failure."""
        self._rank = rank
        self._open_run = self._open_run or lifecycle.OpenRun(
            self, partial(self._end, None), self._detach, lambda: self._writer.journal.state.seq if self._writer else 0
        )

    def _on_growth(self) -> None:
        self._hooks.hurry()
        self._cache_builder.on_growth()

    def _outlet(self) -> RunWriter | Sender | None:
        """The writer or sender for this process's reports, if any. After the run's end this warns, once."""
        if self._ended:
            lifecycle.wait_if_terminated()
            self._warnings.once(f"the run '{self.run.name}' is done, so what is reported now is left out.")
        self._start_if_deferred()
        if self._sender and self._sender.is_worker and (group := torch_distributed()) and group.get_rank():
            return None  # workers that have joined a process group are ranks, of which only the first reports
        return self._writer or self._sender

    def _start_if_deferred(self) -> None:
        if self._deferred_start:
            with self._updating:
                if (start := self._deferred_start) is not None:  # else another thread was first
                    self._deferred_start = None
                    start()

    def _last_tick(self, stream: Stream, default: Tick = 0) -> Tick:
        return self._writer.journal.state.ticks.get(stream, default) if self._writer else default

    def _save_params(self, params: dict[str, Any]) -> None:
        with self._updating:
            self.config = overlay(self.config, params)
            if writer := self._writer:
                config = overlay(own_facts(self.run.info)["config"], self._context["config_file"])
                if changes(config, params):
                    self._context["config_file"] = config = overlay(config, params)
                    writer.save_config(config)

    def _as_imported(self, facts: Mapping[str, Any]) -> None:
        """Mark the run as imported from another program. `facts` are the fields of `run.json` known from its log."""
        if self._writer:
            self._writer.disown(facts)

    def _writer_for(self, metrics: Mapping[str, Any], tick: Tick | None, stream: Stream) -> RunWriter | None:
        """The writer for an attempt's first records, which show whether it trains, or retrains a finished run."""
        with self._updating:
            self._outlet()
            if self._writer and self._writer.finished and self._writer.finished.is_begun_again(metrics, tick, stream):
                self._rerun()
            if writer := self._writer:
                writer.take_over_by(stream[0], metrics, tick)
                if writer.is_settled and self._right_to_end:
                    self._journal = writer.journal
            return writer

    def _rerun_if_at_start(self, tick: Tick | None, epoch: Tick | None) -> None:
        with self._updating:
            self._outlet()
            if self._writer and self._writer.finished and self._writer.finished.is_at_start(tick, epoch):
                self._rerun()

    def _rerun(self) -> None:
        """Leave the run finished, and go on in a run of its own beside it. It never raises."""
        self._meters.flush()
        updates = self._meters.updates
        with self._updating:
            if old := self._writer:
                self._journal, run = None, self._setup.rerun(self.config)
                lines = old.finished.undo() if old.finished else []
                self._close(old, "finished", None, monotonic() + self._timeout)
                warn(f"training starts again, and '{old.run.name}' has finished, so this is the new run {run.dir}.")
                try:
                    self._open_with_any_hooks(run)
                except ReportingError as error:
                    self._writer, self._ended = None, True
                    warn(f"nothing more is reported. {error}")
                if new := self._writer:
                    carry_over(lines, old.run.dir, new.journal)
        if self._meters.trainings:  # an open meter counts on
            self._meters.updates = updates
        else:
            self._meters.go_back(0, None)
        self.rewind_count += 1

    def _open_with_any_hooks(self, run: Run) -> None:
        try:
            self._open(run, self._setup.plans, False)
        except ReportingError as error:  # for example, the finished run has written to a hook's file
            warn(f"the new run goes without the hooks that have options. {error}")
            self._open(run, [plan for plan in self._setup.plans if not plan.given], False)

    def _end(self, status: str | None, error: BaseException | None) -> bool:
        """End the attempt, by default as `error` implies. Returns whether this call has ended one."""
        lifecycle.wait_if_terminated()
        try:
            self._right_to_end.pop()
        except IndexError:
            return False
        implied = status_after(error)
        status = status or ("interrupted" if implied == "finished" and self.is_cut_short else implied)
        if status == "failed":  # a task that fails before its first report must still record the failure
            with suppress(ReportingError, RuntimeError):  # no thread starts while Python exits
                self._start_if_deferred()
        with lifecycle.ending(self._open_run, error, self._timeout) as deadline:
            failure = error_info(error, self._rank) if status == "failed" and error is not None else None
            if failure and self._rank:  # before the launcher hears of it, and stops rank 0
                from .distributed.failures import report_failure

                report_failure(self.run, self._setup.home, self._setup.is_named, failure)
            self._non_finite.may_raise, self._deferred_start = False, None
            self._meters.finish(failed=status != "finished")
            if sender := self._sender:
                self._sender, self._ended, self._all_arrived = None, True, not sender.has_lost
                sender.close(deadline)
            if writer := self._writer:
                writer.take_in()  # while its hyperparameters can still be saved
                self._ended, self._all_arrived, self._writer, self._journal = True, False, None, None
                if isinstance(error, UnseenEnd):
                    warn(f"'{self.run.name}' was left open and its end was not seen. Use `with`, or call done().")
                self._all_arrived = self._close(writer, status, failure, deadline)
        return writer is not None

    def _close(self, writer: RunWriter, status: str, error: dict[str, Any] | None, deadline: float) -> bool:
        """Release the run, and end its hooks. Returns whether the journal and the hooks have every record."""
        left = deadline - monotonic()
        writer.journal.on_growth = None  # or the journal and the hooks would keep each other alive
        try:
            writer.complete_files(deadline - left / 2)
            self._hooks.flush(min(_LAST_SAMPLE_WAIT, left / 5), only_samples=True)
        finally:
            writer.end(status, error)
            try:
                arrived = self._hooks.close(writer.run.info["status"], max(0.0, deadline - monotonic()))
            finally:
                is_whole = writer.close(deadline)
                if all(state.ended for state in self._hooks.states().values()):
                    writer.journal.close()
                self._cache_builder.finish(deadline)
        return arrived and is_whole

    def _detach(self) -> None:
        """In a forked child: leave the run to the parent, and report through its inbox."""
        is_worker, parents = self._sender is None or self._sender.is_worker, self._meters
        is_silent = bool(self._rank)
        parents.report = lambda *_: None  # the meters that are open are the parent's
        self._set_up(self.run, self.config, self._timeout)
        self._meters.reduce = False if torch_distributed() else parents.reduce  # a rank's child is no rank
        self._sender = None if is_silent else Sender(self.run, self._warnings, is_worker)
        self._right_to_end.clear()


def reporter_writing(folder: os.PathLike[str]) -> Lifetime | None:
    """The reporter with which this process writes the run in `folder`."""
    reporters = (each for each in list(lifecycle.open_runs) if isinstance(each, Lifetime) and each._writer)
    return next((each for each in reporters if os.path.realpath(each.run.dir) == os.path.realpath(folder)), None)
