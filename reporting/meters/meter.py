"""A meter: counts a loop's batches, and reports when a report is due."""

import math
import time
from collections.abc import Mapping
from contextlib import suppress
from types import TracebackType
from typing import Any

from .._os.clock import progress_wait
from .._values.means import BatchTotals
from .._values.metrics import plain_value
from ..distributed.group import ReducedPass
from ..distributed.transport import RankTotals
from ..records import COVERED, TRAIN_STEP, Progress
from .context import Epoch, MeterContext, Training
from .stopwatch import Stopwatch
from .window import Window

_LOSS_NAMES = ("loss", "avg_loss")
_MOST_KEPT = 100_000  # values, of the STEPs that are kept apart so that a rewind can take them out of the means
_STEP_SIZE = 20  # the memory of a STEP without metrics, in values


class Meter:
    """Averages and times a loop. `Reporter.meter` and `Reporter.epoch` make one, for a `with` block in one thread.

    Its arguments are for those two methods alone: the reporter's `context`, and their `phase`, `total`, `every`,
    `perplexity` and `epoch`.

    Attributes:
        phase: The phase that it was made for, such as "Train".
    """

    _show_at: float
    _reduced: ReducedPass | None
    _covered: int | None  # 1 if there are other ranks that can't be reached

    def __init__(
        self, context: MeterContext, phase: str, total: Any, every: Any, perplexity: bool | str, epoch: Epoch | None
    ) -> None:
        self.phase = phase
        self._is_training = phase == "Train"
        self._context, self._epoch = context, epoch
        self._total, self._every = context.whole_number("total", total, 0), context.whole_number("every", every, 1) or 1
        self._loss_names = (perplexity,) if isinstance(perplexity, str) else _LOSS_NAMES if perplexity else ()
        self._reset()

    def __enter__(self) -> "Meter":
        context = self._context
        self._reset()
        if self._is_training:
            context.updates = context.count_updates()
            self._restart_means()
            context.trainings.append(Training(self._stopwatch, self._show, self._go_back))
        else:
            context.count_evaluation(1)
        group, self._covered = context.other_ranks()
        if group:
            number = self._epoch.number if self._epoch else None
            self._reduced = ReducedPass(group, self.phase, number, lambda: self._batches, context.has_run)
        self._show("start")
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        try:
            self._end(completed=error is None)
        except Exception:
            if error is None:  # a strict reporter's error must not take the place of the program's own
                raise
        finally:
            context = self._context
            context.trainings = [each for each in context.trainings if each.stopwatch is not self._stopwatch]
            if not self._is_training:
                context.count_evaluation(-1)

    def update(
        self, metrics: Mapping[str, Any], *, samples: Any = 1, tokens: Any = None, weight: Any = None, updates: int = 1
    ) -> None:
        """Add one batch. Tensors may stay on their device: they are read when a report is due.

        Args:
            metrics: The batch's means, by name.
            samples: The batch's size, for `samples_per_sec`.
            tokens: Its count of tokens, for `tokens_per_sec`. With `perplexity`, it is the loss's default weight.
            weight: Its weight in the means, by default `samples`.
            updates: How many times the optimizer stepped: 0 or False for a batch that only accumulates gradients.
        """
        if type(updates) is not int or updates < 0:
            updates = self._context.whole_number("updates", _flag_as_number(updates), 0) or 0
        self._updates += updates
        reports_now = self._is_training and self._updates - self._reported_updates >= self._every
        self._window.add(metrics, samples, tokens, weight, reports_now)
        self._batches += 1
        now = self._stopwatch.lap()
        if updates and self._is_training:
            self._context.updates = self._context.count_updates() + updates
        if reports_now:
            self._report_step()
        if now >= self._show_at:
            self._show_at = now + progress_wait(self._stopwatch.elapsed())
            self._show("running")

    def set(self, metrics: Mapping[str, Any]) -> None:
        """Hold `metrics` that must not be averaged, such as a learning rate or F1. Each report has the latest.

        Media goes out with the next STEP only, and the latest of each name with the EPOCH.
        """
        self._window.set(metrics, self._new_media)
        self._newly_set = True

    @property
    def metrics(self) -> dict[str, Any]:
        """The means since the block began, and what was `set`. This reads any tensors.

        With several ranks they are this rank's inside the block, and after it those of all ranks, which it waits for.
        """
        self._window.read_tensors()
        totals = self._own_totals(self._so_far(), {})
        if self._reduced and self._ended:
            totals = self._reduced.result(totals)
        return {**self._metrics_of(totals, {}), **self._reported_media, **self._new_media}

    def _reset(self) -> None:
        self._stopwatch = Stopwatch()
        self._window = Window(self._context.warnings, self._loss_names)
        self._reported = BatchTotals()  # the windows before this one
        self._steps: list[tuple[int, BatchTotals]] = [(0, BatchTotals())]  # each window's last update, and totals
        self._resumed_at: int | None = None  # set if the epoch has current batches that the means lack
        self._new_media: dict[str, Any] = {}  # set since the last STEP
        self._reported_media: dict[str, Any] = {}
        self._started = time.time()
        self._batches = self._updates = self._reported_updates = self._first_update = 0
        self._reported_at = self._show_at = 0.0
        self._newly_set = self._ended = False
        self._reduced = self._covered = None

    def _restart_means(self) -> None:
        """Begin training's means anew, at the run's current update."""
        self._first_update = self._context.count_updates()
        self._steps = [(self._first_update, BatchTotals())]
        self._resumed_at = self._first_update if self._epoch and self._context.is_within_epoch() else None

    def _go_back(self, updates_lost: int) -> None:
        """After a rewind: take the superseded STEPs out of the means, and the batches since the last STEP."""
        self._window.take()
        if updates_lost > 0:
            self._new_media, self._reported_media = {}, {}
        now = self._context.count_updates()
        self._steps = [step for step in self._steps if step[0] <= now]
        if now <= self._first_update or not self._batches:
            self._restart_means()
        elif not self._steps or self._steps[-1][0] != now:
            self._resumed_at = now
        kept = BatchTotals.of(batches for _, batches in self._steps)
        kept.samples, kept.tokens = self._reported.samples, self._reported.tokens  # for the bar's rates
        self._reported, self._reported_updates, self._reported_at = kept, self._updates, self._stopwatch.elapsed()
        self._stopwatch.count_anew()

    def _end(self, completed: bool) -> None:
        context, epoch, resumed_at = self._context, self._epoch, self._resumed_at
        if not context.has_rewound and self._batches >= (self._total or 0):  # it may well have begun the epoch again
            resumed_at = None
        self._window.read_tensors()
        self._stopwatch.pause()  # so that no wait for other ranks counts
        batches, seconds, updates = self._so_far(), self._stopwatch.elapsed(), context.updates
        whole = self._own_totals(batches, batches.rates(self._updates, seconds) if self._batches else {})
        whole.seconds, whole.completed = seconds, completed
        # Batches after the last update have no tick of their own; they count in the pass's means.
        has_step = self._is_training and self._updates > self._reported_updates
        only_set = self._is_training and self._newly_set and not has_step and not epoch
        new_media, media = self._new_media, {**self._reported_media, **self._new_media}

        def report(totals: RankTotals) -> None:
            if only_set:
                context.report(totals.set_values, updates, TRAIN_STEP, updates, new_media)
            if epoch and completed:
                timings = {"epoch_time": totals.seconds}
                if resumed_at is not None:  # the means of its last part would pass for the epoch's
                    totals, timings["resumed_at"] = RankTotals(set_values=totals.set_values), resumed_at
                context.report(self._metrics_of(totals, timings), epoch.number, (self.phase, "EPOCH"), updates, media)

        try:
            if has_step:
                self._report_step(is_last=True)
            if self._reduced and completed:
                self._reduced.catch_up()
        finally:
            self._ended = True
            self._show("end", completed)
            self._reduced.end(whole, report) if self._reduced else report(whole)

    def _report_step(self, is_last: bool = False) -> None:
        batches = self._window.take()  # waits for the device, so the clock is read after it
        elapsed = self._stopwatch.elapsed()
        seconds = elapsed - self._reported_at
        if not is_last:
            seconds = self._stopwatch.as_whole_laps(seconds)
        totals = self._own_totals(batches, batches.rates(self._updates - self._reported_updates, seconds))
        tick, media, self._new_media = self._context.count_updates(), self._new_media, {}
        self._reported.merge(batches)
        self._steps.append((tick, batches))
        if len(self._steps) * (_STEP_SIZE + len(self._window.latest)) > _MOST_KEPT:
            self._steps = [(tick, self._so_far())]
        self._reported_updates, self._reported_at, self._newly_set = self._updates, elapsed, False
        self._reported_media.update(media)

        def report(totals: RankTotals) -> None:
            self._context.report(self._metrics_of(totals, totals.rates), tick, TRAIN_STEP, tick, media)

        self._reduced.add_window(totals, seconds, report) if self._reduced else report(totals)

    def _show(self, stage: str, completed: bool = False) -> None:
        if not self._context.has_run:
            return
        batches, elapsed, reduced = self._so_far(), self._stopwatch.elapsed(), self._reduced
        if self._batches < (1 if self._ended else 2):  # the first `update` may come at any point of its batch
            rates = {}
        elif self._window.unread:  # those batches have no counts yet, so the rates are as of the last report
            rates = self._reported.rates(self._reported_updates, self._reported_at)
        else:
            rates = batches.rates(self._updates, elapsed)
        covered = self._covered
        if reduced and reduced.is_shared:
            covered = 1
            # At the end, means over only the first windows would pass for those of the whole pass.
            if (combined := reduced.so_far) and not (self._ended and reduced.is_behind):
                batches, rates, covered = combined.batches, combined.rates, combined.covered
        epoch = self._epoch or Epoch(None, None)
        progress = Progress(
            stage, self.phase, epoch.number, epoch.of, self._batches, self._total, self._started, elapsed,
            {**self._window.latest, **self._window.set_values}, self._means(batches), rates, completed,
            covered if self._batches else None,
        )  # fmt: skip
        self._context.show(progress)

    def _own_totals(self, batches: BatchTotals, rates: dict[str, float]) -> RankTotals:
        return RankTotals(batches, self._window.set_values.copy(), rates, covered=self._covered)

    def _so_far(self) -> BatchTotals:
        self._reported.sum_up()
        self._window.totals.sum_up()
        return BatchTotals.of((self._reported, self._window.totals))

    def _means(self, batches: BatchTotals) -> dict[str, Any]:
        means, warn = batches.means(), self._context.warnings.once
        for key in batches.ragged:
            warn(f"'{key}' changes its length between batches or ranks, so its mean leaves some out.")
        if self._loss_names and means:
            if losses := [means[name] for name in self._loss_names if type(means.get(name)) is float]:
                means["perplexity"] = perplexity_of(losses[0])
            else:
                warn(f"perplexity needs a metric named '{self._loss_names[0]}'. Name another, as in perplexity='nll'.")
        return means

    def _metrics_of(self, totals: RankTotals, timings: dict[str, float]) -> dict[str, Any]:
        """The means, what was `set`, and those `timings` whose names the program has left free."""
        metrics = self._means(totals.batches)
        metrics.update(totals.set_values)
        for key, value in timings.items():
            metrics.setdefault(key, value)
        if totals.lag is not None:
            metrics.setdefault("slowest_rank_lag", totals.lag)
        if totals.covered is not None:
            metrics[COVERED] = totals.covered
        return metrics


def perplexity_of(loss: float) -> float:
    """The exp of a mean `loss`, or inf where that overflows."""
    try:
        return math.exp(loss)
    except OverflowError:
        return math.inf


def _flag_as_number(updates: Any) -> Any:
    """`updates=is_last_micro_batch` is a natural thing to write, with a boolean of any library."""
    with suppress(Exception):
        updates = plain_value(updates)
    return int(updates) if type(updates) is bool else updates
