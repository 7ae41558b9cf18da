"""What a reporter's meters share."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Protocol

from .._text.messages import Warnings
from .._values.metrics import plain_tick
from ..distributed.ranks import launched_size, torch_distributed
from ..errors import describe
from ..journal.state import State
from ..records import TRAIN_STEP, Progress, Stream, Tick

if TYPE_CHECKING:
    from ..distributed.group import RankGroup
    from .stopwatch import Stopwatch

Report = Callable[[dict[str, Any], Tick | None, Stream, int | None, dict[str, Any] | None], None]
"""Takes a record's metrics, tick, stream, count of updates and media."""


class OpenPass(Protocol):
    """A meter inside its block, as far as the others and a rewind affect it."""

    is_training: bool
    stopwatch: "Stopwatch"

    def show(self, stage: str) -> None: ...
    def go_back(self, updates_lost: int) -> None: ...


class MeterContext:
    """The run's count of updates, the passes that are open, and the way to the journal and to the other ranks."""

    def __init__(self, report: Report, show: Callable[[Progress], None], warnings: Warnings) -> None:
        self.report = report
        self.show = show
        self.warnings = warnings
        self.updates: int | None = None  # the run's count, once a meter or a trainer's adapter keeps it
        self._open: list[OpenPass] = []
        self.reduce = False
        self.timeout = 30.0
        self.has_run = False  # whether this process writes one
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

    def open(self, new: OpenPass) -> None:
        """An evaluation stops the clock of the training around it, until `close`."""
        if new.is_training:
            self.updates = self.count_updates()
        for outer in self._open:
            if outer.is_training and not new.is_training:
                outer.stopwatch.pause()
                outer.show("running")  # its bar stands still from here, and should do so at its true count
        self._open.append(new)

    def close(self, ended: OpenPass) -> None:
        self._open = [outer for outer in self._open if outer is not ended]
        if all(outer.is_training for outer in self._open):
            for outer in self._open:
                outer.stopwatch.resume()

    def whole_number(self, name: str, value: Any, least: int) -> int | None:
        """A meter's argument, or None, with a warning, if it is no whole number from `least`."""
        number = None if value is None else plain_tick(value)
        if type(number) is int and number >= least:
            return number
        if value is not None:
            self.warnings.once(f"a meter's {name} must be a whole number from {least}; this one is ignored.")
        return None

    def go_back(self, tick: Tick | None) -> None:
        """After a rewind, to `tick` or else to an epoch. A run of plain steps still keeps no count."""
        self._checkpoint = None if tick is None else int(tick)
        before = self.updates
        self.updates = self._state().updates if tick is None or before is None else self._checkpoint
        for open_pass in self._open:
            open_pass.go_back((before or 0) - (self.updates or 0))

    def notice_step(self, stream: Stream) -> None:
        """A plain step tells that an evaluation has just ended, and it is no part of training's time."""
        if stream[0] in ("Valid", "Test"):
            for outer in self._open:
                if outer.is_training:
                    outer.stopwatch.discount_this_lap()

    def other_ranks(self) -> "tuple[RankGroup | None, int | None]":
        """The ranks to combine a new pass with; or, if it must do without them, the count that it covers."""
        if not self.reduce:
            return None, None
        if self._group is not None:
            return self._group, None
        if launched_size() == 1:
            return None, None
        cause = "it needs torch.distributed, which is not initialised. Call init_process_group before the first meter"
        if distributed := torch_distributed():
            from ..distributed.group import RankGroup

            try:
                self._group = RankGroup(distributed, self.timeout, self.warnings)
                return self._group, None
            except Exception as error:
                cause = f"the process group has no store ({describe(error)})"
        if self.has_run:
            self.warnings.once(f"reduce=True can't reach the other ranks, so meters cover only this one: {cause}.")
        return None, 1

    def flush(self) -> None:
        """Bring out the reports that wait for other ranks, within `timeout`."""
        if self._group is not None:
            self._group.flush()

    def finish(self, failed: bool = False) -> None:
        """`flush`, and leave the other ranks."""
        if self._group is not None:
            self._group.finish(failed)
        self.reduce = False
