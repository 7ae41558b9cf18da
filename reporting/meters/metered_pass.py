"""One pass of a meter over its loop: counts the batches, and reports when a report is due."""

import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from .._os.clock import progress_wait
from .._values.means import BatchTotals
from .._values.metrics import plain_value
from ..distributed.rank_totals import RankTotals
from ..distributed.reduced_pass import ReducedPass
from ..records import TRAIN_STEP, Progress, Tick
from .context import MeterContext
from .reports import ReportBuilder
from .stopwatch import Stopwatch
from .window import Window


@dataclass(slots=True)
class PassPlan:
    """The checked arguments of `Reporter.meter` or `Reporter.epoch`."""

    phase: str
    total: int | None
    every: int
    perplexity: bool | str
    is_epoch: bool = False
    epoch: Tick | None = None
    epochs: int | None = None
    resumed_at: Tick | None = None  # the update from which it completes an epoch that an earlier job began


class MeteredPass:
    """What a meter holds from entering its block to leaving it."""

    def __init__(self, context: MeterContext, plan: PassPlan) -> None:
        self.is_training = plan.phase == "Train"
        self.stopwatch = Stopwatch()
        self._context, self._plan = context, plan
        self._builder = ReportBuilder(plan.perplexity, context.warnings)
        self._window = Window(context.warnings)
        self._reported = BatchTotals()  # the windows before this one
        self._new_media: dict[str, Any] = {}  # set since the last STEP
        self._reported_media: dict[str, Any] = {}
        self._started = time.time()
        self._batches = self._updates = self._reported_updates = 0
        self._reported_at = self._show_at = 0.0
        self._newly_set = self._ended = False
        self._reduced: ReducedPass | None = None
        self._covered: int | None = None  # 1 if there are other ranks that can't be reached

    def begin(self) -> None:
        context, plan = self._context, self._plan
        context.open(self)
        group, self._covered = context.other_ranks()
        if group:
            self._reduced = ReducedPass(group, plan.phase, plan.epoch, lambda: self._batches, context.has_run)
        self.show("start")

    def add_batch(self, metrics: Mapping[str, Any], samples: Any, tokens: Any, weight: Any, updates: Any) -> None:
        if type(updates) is not int or updates < 0:
            updates = self._context.whole_number("updates", _flag_as_number(updates), 0) or 0
        self._updates += updates
        reports_now = self.is_training and self._updates - self._reported_updates >= self._plan.every
        self._window.add(metrics, samples, tokens, weight, reports_now)
        self._batches += 1
        now = self.stopwatch.lap()
        if updates and self.is_training:
            self._context.updates = self._context.count_updates() + updates
        if reports_now:
            self._report_step()
        if now >= self._show_at:
            self._show_at = now + progress_wait(self.stopwatch.elapsed())
            self.show("running")

    def set(self, metrics: Mapping[str, Any]) -> None:
        self._window.set(metrics, self._new_media)
        self._newly_set = True

    def metrics(self) -> dict[str, Any]:
        self._window.read_tensors()
        totals = self._own_totals(self._so_far(), {})
        if self._reduced and self._ended:
            totals.covered = 1
            totals = self._reduced.result() or totals
        return {**self._builder.metrics(totals, {}), **self._reported_media, **self._new_media}

    def go_back(self, updates_lost: int) -> None:
        """After a rewind. Superseded batches can't be taken out of a sum, so means that hold any start anew."""
        self._window.take()
        if updates_lost > 0:
            self._new_media, self._reported_media = {}, {}
        if updates_lost > self._updates - self._reported_updates:
            self._reported = BatchTotals(samples=self._reported.samples, tokens=self._reported.tokens)
        self._reported_updates, self._reported_at = self._updates, self.stopwatch.elapsed()

    def end(self, completed: bool) -> None:
        context, plan = self._context, self._plan
        self._window.read_tensors()
        self.stopwatch.pause()  # so that no wait for other ranks counts
        batches, seconds, updates = self._so_far(), self.stopwatch.elapsed(), context.updates
        whole = self._own_totals(batches, batches.rates(self._updates, seconds) if self._batches else {})
        whole.seconds, whole.completed = seconds, completed
        # Batches after the last update have no tick of their own; they count in the pass's means.
        has_step = self.is_training and self._updates > self._reported_updates
        only_set = self.is_training and self._newly_set and not has_step and not plan.is_epoch

        def report(totals: RankTotals) -> None:
            if only_set:
                context.report(totals.set_values, updates, TRAIN_STEP, updates, self._new_media)
            if plan.is_epoch and completed:
                resumed = {} if plan.resumed_at is None else {"resumed_at": plan.resumed_at}
                metrics = self._builder.metrics(totals, {"epoch_time": totals.seconds, **resumed})
                media = {**self._reported_media, **self._new_media}
                context.report(metrics, plan.epoch, (plan.phase, "EPOCH"), updates, media)

        try:
            if has_step:
                self._report_step()
            if self._reduced and completed:
                self._reduced.catch_up()
        finally:
            self._ended = True
            self.show("end", completed)
            self._reduced.end(whole, report) if self._reduced else report(whole)

    def show(self, stage: str, completed: bool = False) -> None:
        if not self._context.has_run:
            return
        plan, batches, elapsed = self._plan, self._so_far(), self.stopwatch.elapsed()
        latest = {**self._window.latest, **self._window.set_values}
        if self._window.unread:  # those batches have no counts yet, so the rates are as of the last report
            rates = self._reported.rates(self._reported_updates, self._reported_at)
        else:
            rates = batches.rates(self._updates, elapsed) if self._batches else {}
        covered = 1 if self._reduced else self._covered
        # At the end, means over only the first windows would pass for those of the whole pass.
        if self._reduced and (combined := self._reduced.so_far) and not (self._ended and self._reduced.is_behind):
            batches, rates, covered = combined.batches, combined.rates, combined.covered
        progress = Progress(
            stage, plan.phase, plan.epoch, plan.epochs, self._batches, plan.total, self._started, elapsed, latest,
            self._builder.means(batches), rates, completed, covered if self._batches else None,
        )  # fmt: skip
        self._context.show(progress)

    def _report_step(self) -> None:
        batches = self._window.take()  # waits for the device, so the clock is read after it
        elapsed = self.stopwatch.elapsed()
        seconds = elapsed - self._reported_at
        totals = self._own_totals(batches, batches.rates(self._updates - self._reported_updates, seconds))
        self._reported.merge(batches)
        self._reported_updates, self._reported_at, self._newly_set = self._updates, elapsed, False
        tick, media, self._new_media = self._context.updates, self._new_media, {}
        self._reported_media.update(media)

        def report(totals: RankTotals) -> None:
            self._context.report(self._builder.metrics(totals, totals.rates), tick, TRAIN_STEP, tick, media)

        self._reduced.add_window(totals, seconds, report) if self._reduced else report(totals)

    def _own_totals(self, batches: BatchTotals, rates: dict[str, float]) -> RankTotals:
        return RankTotals(batches, self._window.set_values.copy(), rates, covered=self._covered)

    def _so_far(self) -> BatchTotals:
        batches = BatchTotals()
        for earlier in (self._reported, self._window.totals):
            earlier.sum_up()
            batches.merge(earlier)
        return batches


def _flag_as_number(updates: Any) -> Any:
    """`updates=is_last_micro_batch` is a natural thing to write, with a boolean of any library."""
    with suppress(Exception):
        updates = plain_value(updates)
    return int(updates) if type(updates) is bool else updates
