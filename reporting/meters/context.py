"""What a reporter's meters share."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from .._text.messages import Warnings
from .._values.metrics import plain_tick
from ..distributed.ranks import launched_size, torch_distributed
from ..errors import describe
from ..journal.state import State
from ..records import TRAIN_STEP, Progress, Stream, Tick

if TYPE_CHECKING:
    from ..distributed.group import RankGroup
    from .meter import Meter

Report = Callable[[dict[str, Any], Tick | None, Stream, int | None, dict[str, Any] | None], None]
"""Takes a record's metrics, tick, stream, count of updates and media."""


class MeterContext:
    def __init__(self, report: Report, show: Callable[[Progress], None], warnings: Warnings) -> None:
        self.report = report
        self.show = show
        self.warnings = warnings
        self.updates: int | None = None  # the run's count, once a meter or a trainer's adapter keeps it
        self.open: list[Meter] = []
        self.reduce = False
        self.timeout = 30.0
        self.has_run = False  # whether this process writes one
        self.error: Exception | None = None  # a strict reporter's, from a report that another thread made
        self._state: Callable[[], State] = State
        self._checkpoint: int | None = None
        self._group: RankGroup | None = None

    def follow(self, state: Callable[[], State]) -> None:
        self._state, self.has_run = state, True
        self.updates = state().updates

    def count_updates(self) -> int:
        """The updates so far. Where nothing has kept their count, the run's plain steps tell."""
        if self.updates is not None:
            return self.updates
        return max(self._checkpoint or 0, int(self._state().ticks.get(TRAIN_STEP, 0)))

    def set_updates(self, count: Any) -> None:
        number = plain_tick(count)
        if number is None or number < 0:
            self.warnings.once("a reporter's updates must be a number from 0; this one is ignored.")
        else:
            self.updates = int(number)

    def count(self) -> int:
        self.updates = self.count_updates()
        return self.updates

    def go_back(self, tick: Tick | None) -> None:
        """After a rewind, to `tick` or else to an epoch. A run of plain steps still keeps no count."""
        self._checkpoint = None if tick is None else int(tick)
        before = self.updates
        self.updates = self._state().updates if tick is None or before is None else self._checkpoint
        for meter in self.open:
            meter._go_back((before or 0) - (self.updates or 0))

    def notice(self, stream: Stream) -> None:
        """A plain step tells that an evaluation has just ended, and it is no part of training's time."""
        if stream[0] in ("Valid", "Test"):
            for meter in self.open:
                if meter.phase == "Train":
                    meter._stopwatch.discount_this_lap()

    def join(self) -> "tuple[RankGroup | None, bool]":
        """The ranks to combine a new pass with, and whether there are others that it must do without."""
        if not self.reduce:
            return None, False
        if self._group is not None:
            return self._group, False
        distributed = torch_distributed()
        if (distributed.get_world_size() if distributed else launched_size()) == 1:
            return None, False
        cause = "torch.distributed is not initialised. Call init_process_group before the first meter"
        if distributed:
            from ..distributed.group import RankGroup

            try:
                self._group = RankGroup(distributed, self.timeout, self.warnings, self._activity)
                return self._group, False
            except Exception as error:
                cause = f"the process group has no store ({describe(error)})"
        if self.has_run:
            self.warnings.once(f"reduce=True can't reach the other ranks, so meters cover only this one: {cause}.")
        return None, True

    def flush(self) -> None:
        """Bring out the reports that wait for other ranks, within `timeout`."""
        if self._group is not None:
            self._group.flush()

    def finish(self, failed: bool = False) -> None:
        """`flush`, and leave the other ranks."""
        if self._group is not None:
            self._group.finish(failed)
        self.reduce = False

    def raise_error(self) -> None:
        error, self.error = self.error, None
        if error is not None:
            raise error

    def _activity(self) -> dict[str, int]:
        return {meter._sharing.key: meter._count for meter in list(self.open) if meter._sharing}
