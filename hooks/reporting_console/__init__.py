"""The console: a live bar on a terminal or in a notebook, and time-stamped lines in a file or pipe."""

import sys
from typing import TYPE_CHECKING, Any, Literal

from reporting import Hook, Progress, Record, ReportingError, Rewind, Run

if TYPE_CHECKING:
    from .pacer import Pacer


class ConsoleHook(Hook):
    """Shows progress, epoch summaries, and the last and best values."""

    shares_records = True
    inline = True
    resume_from = "now"

    def __init__(
        self,
        run: Run,
        verbose: Literal[0, 1, 2] = 1,
        interval: float = 30.0,
        stream: Literal["stdout", "stderr"] = "stdout",
    ) -> None:
        if not interval > 0:
            raise ReportingError(f"interval must be a number of seconds above 0, not {interval}.")
        self._pacer: Pacer | None = None
        self.wake_every = 1.0  # a line a report keeps its place among prints; a frame needs no such haste
        if verbose and getattr(sys, stream) is not None:
            from . import narrator, pacer, screens  # a silent console doesn't pay for importing rich

            screen = screens.screen_for(getattr(sys, stream), live=verbose == 1)
            self._pacer = pacer.Pacer(run, screen, narrator.Narrator(run, screen, verbose == 2), interval)
            self.wake_every = None if verbose == 2 else pacer.BATCH_EVERY

    def steps(self, records: list[Record]) -> None:
        if self._pacer:
            self._pacer.steps(records)

    def progress(self, progress: Progress) -> None:
        if self._pacer:
            self._pacer.progress(progress)

    def note(self, facts: dict[str, Any]) -> None:
        if self._pacer:
            with self._pacer.turn() as narrator:
                narrator.note(facts)

    def rewind(self, rewind: Rewind) -> None:
        if self._pacer:
            with self._pacer.turn() as narrator:
                narrator.rewind(rewind)

    def last_seq(self) -> int | None:
        return self._pacer.narrator.ledger.take_request() if self._pacer else None

    def done(self, status: str) -> None:
        if self._pacer:
            self._pacer.done(status)
