"""What a reporter's meters share."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ..journal.state import State
from ..messages import Warnings
from ..records import TRAIN_STEP, Progress, Stream, Tick

if TYPE_CHECKING:
    from .meter import Meter

Report = Callable[[dict[str, Any], Tick | None, Stream, int | None], None]


class Training:
    def __init__(self, report: Report, show: Callable[[Progress], None], warnings: Warnings) -> None:
        self.report = report
        self.show = show
        self.warnings = warnings
        self.updates: int | None = None  # the run's count, once a meter, a rewind or a trainer's adapter keeps it
        self.open: list[Meter] = []
        self._state: Callable[[], State] = State

    def follow(self, state: Callable[[], State]) -> None:
        self._state = state
        self.updates = state().updates

    def count(self) -> int:
        """The count of updates so far. The first meter of a run goes on from its plain steps."""
        if self.updates is None:
            self.updates = int(self._state().ticks.get(TRAIN_STEP, 0))
        return self.updates

    def go_back(self, updates: int | None) -> None:
        self.updates = updates
        for meter in self.open:
            meter._forget_window()

    def notice(self, stream: Stream) -> None:
        """A plain step tells that an evaluation has just ended, and it is no part of training's time."""
        if stream[0] in ("Valid", "Test"):
            for meter in self.open:
                if meter.phase == "Train":
                    meter._stopwatch.discount_this_lap()
