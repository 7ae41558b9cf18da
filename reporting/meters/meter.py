"""Averages and times a loop, and reports when a report is due."""

import time
from collections.abc import Mapping
from types import TracebackType
from typing import Any

from .._os.clock import progress_wait
from .._values.metrics import plain_tick, plain_value
from ..distributed.rank_totals import COVERED, RankTotals
from ..distributed.reduced_pass import ReducedPass
from ..records import TRAIN_STEP, Progress, Tick
from .context import MeterContext
from .stopwatch import Stopwatch
from .summary import Summary
from .tensors import floats_of
from .totals import Sum, Totals
from .window import Window, are_plain_counts


class Meter:
    """Made by `Reporter.meter` and `Reporter.epoch`, and used in a `with` block by one thread."""

    _show_at: float
    _usual: dict[str, Sum] | None  # the last report's metrics, while each batch is a report and they are all numbers
    _sharing: ReducedPass | None
    _covered: int | None  # 1 if there are other ranks that can't be reached

    def __init__(self, training: MeterContext, phase: str, total: Any, every: Any, perplexity: bool | str) -> None:
        self.phase = phase
        self._training = training
        self._total = self._whole("total", total, 0)
        self._every = self._whole("every", every, 1) or 1
        self._summary = Summary(perplexity, training.warnings)
        self._is_epoch = False
        self._epoch: Tick | None = None
        self._epochs: int | None = None
        self._start()

    def __enter__(self) -> "Meter":
        self._start()
        training = self._training
        if self.phase == "Train":
            training.count()
        else:
            for outer in training.open:
                if outer.phase == "Train":
                    outer._stopwatch.pause()
                    outer._show("running")  # its bar stands still from here, and should do so at its true count
        group, alone = training.join()
        self._sharing = ReducedPass(training, group, self.phase, self._epoch) if group else None
        self._covered = 1 if alone else None
        training.open.append(self)
        self._show("start")
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        training = self._training
        try:
            self._leave(completed=error is None)
        except Exception:
            if error is None:  # a strict reporter's error must not take the place of the program's own
                raise
        finally:
            if self in training.open:
                training.open.remove(self)
            if all(meter.phase == "Train" for meter in training.open):
                for outer in training.open:
                    outer._stopwatch.resume()

    def update(
        self, metrics: Mapping[str, Any], *, samples: Any = 1, tokens: Any = None, weight: Any = None, updates: int = 1
    ) -> None:
        """Add a batch's means, weighted by `weight`, else by `samples`. `updates=0` only accumulates gradients."""
        if (usual := self._usual) and updates == 1 and self._report_alone(usual, metrics, samples, tokens, weight):
            return
        self._usual = None
        self._window.add(metrics, samples, tokens, weight)
        self._count += 1
        now = self._stopwatch.lap()
        if type(updates) is not int or updates < 0:
            updates = self._whole("updates", _flag_as_number(updates), 0) or 0
        self._updates += updates
        if updates and self.phase == "Train":
            training = self._training
            training.updates = (training.updates or training.count()) + updates
            if self._updates - self._reported_updates >= self._every:
                self._report_step()
        if now >= self._show_at:
            self._show_running(now)

    def set(self, metrics: Mapping[str, Any]) -> None:
        """Hold values that must not be averaged, such as a learning rate or an F1 score. Each report has the latest.

        Media goes out with the next STEP only, and the latest of each name with the EPOCH.
        """
        self._window.fix(metrics, self._new_media)
        self._newly_set = True
        if self._window.has_unread or self._new_media:
            self._usual = None

    @property
    def metrics(self) -> dict[str, Any]:
        """The means over the pass so far, and what was `set`. This reads any tensors.

        With `reduce=True` they are this rank's inside the block, and after it those of all ranks, which it waits for.
        """
        self._window.settle()
        part = self._part(self._so_far(), {})
        if self._sharing and self._left:
            part.covered = 1
            part = self._sharing.result() or part
        return {**self._summary.metrics(part, {}), **self._reported_media, **self._new_media}

    def _make_epoch(self, n: Tick | None, epochs: Any) -> None:
        self._is_epoch, self._epoch, self._epochs = True, n, self._whole("epochs", epochs, 0)

    def _start(self) -> None:
        self._window = Window(self._training.warnings)
        self._reported = Totals()
        self._new_media: dict[str, Any] = {}  # set since the last STEP
        self._reported_media: dict[str, Any] = {}
        self._stopwatch = Stopwatch()
        self._started = time.time()
        self._count = self._updates = self._reported_updates = 0
        self._reported_at = self._show_at = 0.0
        self._newly_set = self._left = False
        self._sharing = self._covered = self._usual = None

    def _go_back(self, updates_lost: int) -> None:
        """After a rewind. Superseded batches can't be taken out of a sum, so means that hold any start anew."""
        self._window.take()
        if updates_lost > 0:
            self._new_media, self._reported_media = {}, {}
        if updates_lost > self._updates - self._reported_updates:
            self._reported.sums, self._usual = {}, None
        self._reported_updates, self._reported_at = self._updates, self._stopwatch.elapsed()

    def _report_step(self) -> None:
        totals = self._window.take()  # waits for the device, so the clock is read after it
        elapsed = self._stopwatch.elapsed()
        seconds = elapsed - self._reported_at
        rates = totals.rates(self._updates - self._reported_updates, seconds)
        self._reported_updates, self._reported_at, self._newly_set = self._updates, elapsed, False
        for key in self._reported.merge(totals):
            self._window.warn_unfit(key)
        updates = self._training.count()
        media, self._new_media = self._new_media, {}
        self._reported_media.update(media)

        def report(part: RankTotals) -> None:
            self._training.report(self._summary.metrics(part, part.rates), updates, TRAIN_STEP, updates, media)

        part = self._part(totals, rates)
        self._sharing.window(part, seconds, report) if self._sharing else report(part)
        if self._every == 1 and not (self._sharing or self._covered or self._summary.adds_metrics):
            all_numbers = all(type(self._reported.sums[key].total) is float for key in totals.sums)
            self._usual = totals.sums if all_numbers else None

    def _report_alone(
        self, usual: dict[str, Sum], metrics: Mapping[str, Any], samples: Any, tokens: Any, weight: Any
    ) -> bool:
        """`update` and `_report_step` in one, for a batch that is its own mean. False if it needs their whole care.

        After a few milliseconds of training the processor's caches are cold, and the general way costs a loop
        several percent.
        """
        window, training, share = self._window, self._training, samples if weight is None else weight
        if type(metrics) is not dict or len(metrics) != len(usual):
            return False
        all_floats = True
        for key in metrics:
            if key not in usual:
                return False
            if type(metrics[key]) is not float:
                all_floats = False
        if not are_plain_counts(samples, tokens, share) or not share:
            return False
        if (values := metrics.copy() if all_floats else floats_of(metrics)) is None:
            return False
        self._reported.add_floats(values, share)
        self._reported.count(samples, tokens)
        window.latest.update(values)
        now = self._stopwatch.lap()
        elapsed = now - self._stopwatch.start
        values.update(window.fixed)
        if (seconds := elapsed - self._reported_at) > 0:
            values.setdefault("samples_per_sec", samples / seconds)
            if tokens is not None:
                values.setdefault("tokens_per_sec", tokens / seconds)
            values.setdefault("updates_per_sec", 1 / seconds)
        self._count += 1
        self._updates = self._reported_updates = self._updates + 1
        self._reported_at, self._newly_set = elapsed, False
        updates = training.updates = (training.updates or training.count()) + 1
        training.report(values, updates, TRAIN_STEP, updates, None)
        if now >= self._show_at:
            self._show_running(now)
        return True

    def _leave(self, completed: bool) -> None:
        training = self._training
        self._window.settle()
        totals, seconds, updates = self._so_far(), self._stopwatch.elapsed(), training.updates
        whole = self._part(totals, totals.rates(self._updates, seconds) if self._count else {})
        whole.seconds, whole.completed = seconds, completed
        # Batches after the last update have no tick of their own; they count in the pass's means.
        has_step = self.phase == "Train" and self._updates > self._reported_updates
        only_set = self.phase == "Train" and self._newly_set and not has_step and not self._is_epoch

        def report(part: RankTotals) -> None:
            if only_set:
                training.report(part.fixed, updates, TRAIN_STEP, updates, self._new_media)
            if self._is_epoch and completed:
                metrics = self._summary.metrics(part, {"epoch_time": part.seconds})
                media = {**self._reported_media, **self._new_media}
                training.report(metrics, self._epoch, (self.phase, "EPOCH"), updates, media)

        try:
            if has_step:
                self._report_step()
        finally:
            self._left = True
            self._show("end", completed)
            self._sharing.end(whole, report) if self._sharing else report(whole)

    def _part(self, totals: Totals, rates: dict[str, float]) -> RankTotals:
        return RankTotals(totals, dict(self._window.fixed), rates, covered=self._covered)

    def _so_far(self) -> Totals:
        totals = Totals()
        totals.merge(self._reported)
        for key in totals.merge(self._window.totals):
            self._window.warn_unfit(key)
        return totals

    def _show_running(self, now: float) -> None:
        self._show_at = now + progress_wait(self._stopwatch.elapsed())
        self._show("running")

    def _show(self, stage: str, completed: bool = False) -> None:
        if not self._training.has_run:
            return
        totals, elapsed = self._so_far(), self._stopwatch.elapsed()
        latest = {**self._window.latest, **self._window.fixed}
        if self._window.has_unread:  # those batches have no counts yet, so the rates are as of the last report
            rates = self._reported.rates(self._reported_updates, self._reported_at)
        else:
            rates = totals.rates(self._updates, elapsed) if self._count else {}
        covered = 1 if self._sharing else self._covered
        if shared := self._sharing and self._sharing.so_far:
            totals, rates, covered = shared.totals, shared.rates, shared.covered
        if covered and self._count:
            latest[COVERED] = covered
        progress = Progress(
            stage=stage,
            phase=self.phase,
            epoch=self._epoch,
            epochs=self._epochs,
            count=self._count,
            total=self._total,
            started=self._started,
            elapsed=elapsed,
            latest=latest,
            means=self._summary.means(totals),
            rates=rates,
            completed=completed,
        )
        self._training.show(progress)

    def _whole(self, name: str, value: Any, least: int) -> int | None:
        number = None if value is None else plain_tick(value)
        if value is not None and (type(number) is not int or number < least):
            self._training.warnings.once(f"a meter's {name} must be a whole number from {least}; this one is ignored.")
            return None
        return None if number is None else int(number)


def _flag_as_number(updates: Any) -> Any:
    """`updates=is_last_micro_batch` is a natural thing to write, with a boolean of any library."""
    try:
        plain = plain_value(updates)
    except Exception:
        return updates
    return int(plain) if type(plain) is bool else plain
