"""The console: a live screen on a terminal or in a notebook, and time-stamped lines in a file or pipe.

`scheduler` feeds `state`, which `printer` words, with `tables` and `progress`, for one of the `outputs`.
"""

import sys
from typing import TYPE_CHECKING, Any, Literal

from reporting import Alert, Hook, Progress, Record, ReportingError, Rewind, Run

if TYPE_CHECKING:
    from .scheduler import RedrawScheduler


class ConsoleHook(Hook):
    """Shows progress, epoch summaries, and the last and best values.

    `verbose` is 0 for silence, 1 for a live bar, 2 for a line a report. Where there is no live bar, a progress line
    comes each `interval` seconds. `stream` is where it writes. `metrics` are names or patterns, such as `Valid/*`, of
    the only metrics to show.
    """

    inline = True
    resume_from = "now"
    takes_media = True

    def __init__(
        self,
        run: Run,
        verbose: Literal[0, 1, 2] = 1,
        interval: float = 30.0,
        stream: Literal["stdout", "stderr"] = "stdout",
        metrics: list[str] | None = None,
    ) -> None:
        if not interval > 0:
            raise ReportingError(f"interval must be a number of seconds above 0, not {interval}.")
        self._scheduler: RedrawScheduler | None = None
        self.wake_every = None if verbose == 2 else 0.8  # a line a report keeps its place among the program's prints
        if verbose and getattr(sys, stream) is not None:
            from . import choice, outputs, printer, scheduler, state  # a silent console doesn't pay for importing rich

            output = outputs.open_output(getattr(sys, stream), live=verbose == 1)
            shown = printer.Printer(run, output, choice.MetricChoice(run, metrics or []), every_report=verbose == 2)
            self._scheduler = scheduler.RedrawScheduler(run, state.ConsoleState(run, shown), shown, interval)

    def steps(self, records: list[Record]) -> None:
        if self._scheduler:
            self._scheduler.steps(records)

    def progress(self, progress: Progress) -> None:
        if self._scheduler:
            self._scheduler.progress(progress)

    def note(self, facts: dict[str, Any]) -> None:
        if self._scheduler:
            with self._scheduler.updating() as state:
                state.note(facts)

    def update_params(self, params: dict[str, Any]) -> None:
        if self._scheduler:
            with self._scheduler.updating() as state:
                state.update_params()

    def alert(self, alert: Alert) -> None:
        if self._scheduler:
            with self._scheduler.updating() as state:
                state.alert(alert)

    def rewind(self, rewind: Rewind) -> None:
        if self._scheduler:
            with self._scheduler.updating() as state:
                state.rewind(rewind)

    def done(self, status: str) -> None:
        if self._scheduler:
            self._scheduler.done(status)
