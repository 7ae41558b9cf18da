"""Follows a run: what is under way, and which results belong in one table. The printer formats them."""

import os
from itertools import dropwhile, groupby, takewhile
from operator import attrgetter

from reporting import Progress, Record, Rewind, Run

from .activity import History, Pass, Result, StepSeries
from .printer import Printer

_MOST_PHASES = 4  # side by side
_BURST = 20  # how many tables may come in quick succession for records other than EPOCHs
_ONE_MORE_EVERY = 5.0  # seconds


class ConsoleState:
    """Holds an ended pass for its record, and a result for its epoch's other phases, until training goes on."""

    def __init__(self, run: Run, printer: Printer) -> None:
        self.passes: dict[tuple[str, float], Pass] = {}  # the open ones, by phase and start, the outermost first
        self._series: dict[str, StepSeries] = {}
        self._ended: dict[str, Pass] = {}
        self._table: dict[str, Result] = {}
        self._last_epochs: dict[str, Record] = {}
        self._last_repeat = 0  # the last seq of the kept records that a rewind delivers again
        self._allowance, self._allowed_at = float(_BURST), 0.0
        self._printer = printer
        self._history = History(run)
        if run.resumed and run.info.get("pid") == os.getpid() and run.info.get("status") == "running":
            printer.first_heading = "Resumed"
            self._history.load()  # a replay needn't, since it gets the whole run

    def add(self, records: list[Record]) -> None:
        for record in takewhile(lambda record: record.seq <= self._last_repeat, records):
            self._history.add([record])
        records = list(dropwhile(lambda record: record.seq <= self._last_repeat, records))
        with_media = list(filter(attrgetter("media"), records))
        kind_of = attrgetter("phase", "tick_type", "only_media" if with_media else "media")  # the latter is quicker
        for (phase, tick_type, only_media), group in groupby(records, kind_of):
            if only_media:
                self._history.add(list(group))
            elif tick_type == "BATCH" or (tick_type == "STEP" and phase not in ("Valid", "Test")):
                self._add_steps(list(group))
            else:
                for record in group:
                    if tick_type == "EPOCH" or phase in self._ended or self._may_summarize(record):
                        self._add_result(record)
                    else:
                        self._add_steps([record])
        self._printer.media(with_media)

    def progress(self, progress: Progress) -> None:
        phase, epoch, key = progress.phase, progress.epoch, (progress.phase, progress.started)
        if key not in self.passes:
            last = self._last_epochs.get(phase)
            if last and epoch is not None and epoch <= last.tick and progress.started < last.time:
                return  # on a thread, a pass's record can overtake its progress
            if phase in self._ended or not self._fits_table(phase, epoch):
                self._print_table()
            self._printer.begin_pass(progress)
            self._series.pop(phase, None)
            self.passes[key] = Pass(progress)
        self.passes[key].update(progress)
        if progress.stage == "end":
            self._series.pop(phase, None)
            if phase in self._ended or phase in self._table or not progress.completed:
                self._print_table()
            if progress.completed:
                self._ended[phase] = self.passes.pop(key)
            else:
                self._printer.stopped(self.passes.pop(key))

    def rewind(self, rewind: Rewind) -> None:
        self._print_table()
        self._history.load(until_seq=rewind.first - 1)
        self._last_repeat = rewind.last + rewind.kept
        if rewind.tick is not None or rewind.epoch is not None:  # else one record only replaces another
            self._series.clear()
            self._printer.rewind(rewind)

    def show(self) -> bool:
        """Show what is under way, and return whether anything is."""
        waiting = {phase: {name: x.marked_last for name, x in it.metrics.items()} for phase, it in self._table.items()}
        waiting.update((phase, ended.results()) for phase, ended in self._ended.items())
        return self._printer.progress(waiting, list(self.passes.values()), self._series)

    def done(self, status: str) -> None:
        self._print_table()
        for unfinished in self.passes.values():
            self._printer.stopped(unfinished)
        self._printer.end(status, self._series, [self._history.records, self._history.passes])

    def _add_steps(self, records: list[Record]) -> None:
        phase = records[0].phase
        if phase == "Train" and (self._ended or self._table) and not self._is_in_open_epoch():
            self._print_table()
        if phase not in self._series:
            self._series[phase] = StepSeries(records[0])
        self._series[phase].add(self._history.add(records), records[-1])
        self._printer.reports(records)

    def _add_result(self, record: Record) -> None:
        phase, is_epoch = record.phase, record.tick_type == "EPOCH"
        ended = self._ended.pop(phase, None)
        if not ended and "Eval" in self._ended and not self._ended["Eval"].results():
            ended = self._ended.pop("Eval")  # a trainer may know only at its end whether a pass was Valid or Test
        if not self._fits_table(phase, record.tick if is_epoch else None):
            self._print_table()
        if is_epoch:
            self._last_epochs[phase] = record
            for key, it in list(self.passes.items()):
                if (it.now.phase, it.now.epoch) == (phase, record.tick) and it.now.started < record.time:
                    del self.passes[key]
        self._table[phase] = result = self._history.result(record, ended)
        self._series.pop(phase, None)
        if training := self._series.get("Train"):
            training.step_time.restart()  # the time of an evaluation is not that of a step
        if result.epoch is None or len(self._table) >= _MOST_PHASES or not self._awaits_a_phase():
            self._print_table()

    def _fits_table(self, phase: str, epoch: float | None) -> bool:
        same_epoch = epoch is None or all(result.epoch == epoch for result in self._table.values())
        return same_epoch and phase not in self._table and phase not in ("Test", "Export")

    def _awaits_a_phase(self) -> bool:
        """Whether the table still lacks Valid, a phase that earlier epochs had, or a pass of this epoch."""
        others = (phase for phase in self._last_epochs if phase not in self._table and phase != "Test")
        return "Valid" not in self._table or any(others) or self._is_in_open_epoch()

    def _is_in_open_epoch(self) -> bool:
        """Whether the table's epoch goes on, as it does where a trainer validates before the epoch's end."""
        epochs = {result.epoch for result in self._table.values()}
        return any(it.now.epoch in epochs for it in (*self.passes.values(), *self._ended.values()))

    def _print_table(self) -> None:
        results = [*self._table.values(), *(self._history.result(None, ended) for ended in self._ended.values())]
        self._table, self._ended = {}, {}
        if results:
            self._printer.summary(sorted(results, key=lambda result: result.record.phase != "Train"))

    def _may_summarize(self, record: Record) -> bool:
        """Whether `record` may have a table. This is a rate limit, since a program may evaluate at every batch."""
        earned = max(0.0, record.time - self._allowed_at) / _ONE_MORE_EVERY
        self._allowance, self._allowed_at = min(_BURST, self._allowance + earned), record.time
        allowed = self._allowance >= 1
        self._allowance -= allowed
        return allowed
