"""What a reporter's meters share."""

from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

from .._text.messages import Warnings
from .._values.metrics import plain_tick
from ..distributed.ranks import launched_size, torch_distributed
from ..errors import describe
from ..journal.scanning import records_between
from ..journal.writer import Journal
from ..records import TRAIN_EPOCH, TRAIN_STEP, Progress, Stream, Tick
from .stopwatch import Stopwatch

if TYPE_CHECKING:
    from ..distributed.group import RankGroup

Report = Callable[[dict[str, Any], Tick | None, Stream, int | None, dict[str, Any] | None], None]
"""Takes a record's metrics, tick, stream, count of updates and media."""

_RECORDS_SEARCHED = 2000  # an evaluation's records may lie between an epoch's and its checkpoint


class Epoch(NamedTuple):
    """Which epoch a meter covers, and of how many."""

    number: Tick | None
    of: int | None


class Training(NamedTuple):
    """An open training meter: its clock, a function that redraws its bar, and one that drops rewound updates."""

    stopwatch: Stopwatch
    show: Callable[[str], None]
    go_back: Callable[[int], None]


class MeterContext:
    """The run's count of updates, the meters that are open, and the way to the journal and to the other ranks."""

    def __init__(
        self, report: Report, show: Callable[[Progress], None], warnings: Warnings, reduce: bool | None, timeout: float
    ) -> None:
        self.report = report
        self.show = show
        self.warnings = warnings
        self.updates: int | None = None  # the run's count, once a meter or a trainer's adapter keeps it
        self.trainings: list[Training] = []
        self.reduce = None if reduce is None else bool(reduce)
        self.timeout = timeout
        self.has_rewound = False
        self._evaluations = 0  # meters of other phases that are open
        self._journal: Journal | None = None
        self._checkpoint = 0  # the update of the last rewind, or else of the resume
        self._seq_at_checkpoint = 0  # the last current record at that point; `is_within_epoch` clears it
        self._group: RankGroup | None = None

    @property
    def has_run(self) -> bool:
        return self._journal is not None

    def follow(self, journal: Journal) -> None:
        self._journal, self.updates = journal, journal.state.updates
        self._checkpoint, self._seq_at_checkpoint = self.updates or 0, journal.state.last_current if self.updates else 0

    def count_updates(self) -> int:
        """The updates so far. If nothing keeps their count, it comes from the last Train STEP's tick."""
        if self.updates is not None:
            return self.updates
        return max(self._checkpoint, int(self._journal.state.ticks.get(TRAIN_STEP, 0)) if self._journal else 0)

    def set_updates(self, count: Any) -> None:
        number = plain_tick(count)
        if number is None or number < 0:
            self.warnings.once("a reporter's updates must be a number from 0; this one is ignored.")
        else:
            self.updates = int(number)

    def whole_number(self, name: str, value: Any, least: int) -> int | None:
        """A meter's argument, or None, with a warning, if it is no whole number from `least`."""
        number = None if value is None else plain_tick(value)
        if type(number) is int and number >= least:
            return number
        if value is not None:
            self.warnings.once(f"a meter's {name} must be a whole number from {least}; this one is ignored.")
        return None

    def go_back(self, tick: Tick | None, epoch: Tick | None) -> None:
        """Set the count of updates back after a rewind to `tick`, or else to `epoch`. Plain steps still keep none."""
        state, before = self._journal.state if self._journal else None, self.updates
        self._checkpoint, self.has_rewound = int(tick or 0), True
        self._seq_at_checkpoint = state.last_current if state and tick and epoch is None else 0
        if tick is None or before is None:
            self.updates = state.updates if state else None
        else:
            self.updates = self._checkpoint
        for training in self.trainings:
            training.go_back((before or 0) - (self.updates or 0))

    def count_evaluation(self, change: int) -> None:
        """Note that an evaluation has begun (1) or ended (-1). It stops the clock of the training around it."""
        self._evaluations += change
        for training in self.trainings:
            if change > 0:
                training.stopwatch.pause()
                training.show("running")  # its bar stands still from here, and should do so at its true count
            elif not self._evaluations:
                training.stopwatch.resume()

    def is_within_epoch(self) -> bool:
        """Whether training resumes in mid-epoch: its checkpoint has records before it, and no Train EPOCH at it."""
        journal, last, self._seq_at_checkpoint = self._journal, self._seq_at_checkpoint, 0
        if journal is None or not last or self._checkpoint != self.count_updates():
            return False
        with suppress(OSError):
            records = records_between(journal, max(1, last - _RECORDS_SEARCHED), last)
            return not any(it.stream == TRAIN_EPOCH and it.updates in (self._checkpoint, None) for it in records)
        return False

    def notice_step(self, stream: Stream) -> None:
        """Take a plain Valid or Test step for the end of an evaluation, whose time is no part of training's."""
        for training in self.trainings if stream[0] in ("Valid", "Test") else ():
            training.stopwatch.discount_this_lap()

    def other_ranks(self) -> "tuple[RankGroup | None, int | None]":
        """The group to combine a new pass with, if any; and 1, the ranks covered, if `reduce=True` can't be met."""
        distributed = torch_distributed()
        if self._group and distributed and self._group.world() is not distributed.group.WORLD:
            self._group.finish(failed=True)  # the program has made its process group anew
            self._group = None
        if self.reduce is False or self._group or launched_size() == 1:
            return self._group, None
        cause = "it needs torch.distributed, which is not initialised. Call init_process_group before the first meter"
        # By default, a process other than rank 0 that has a run of its own keeps its numbers to itself.
        if distributed and (self.reduce or not (self.has_run and distributed.get_rank())):
            from ..distributed.group import RankGroup

            try:
                self._group = RankGroup(distributed, self.timeout, self.warnings, expects_all=bool(self.reduce))
                return self._group, None
            except Exception as error:
                cause = f"the process group has no store ({describe(error)})"
        if self.reduce and self.has_run:
            self.warnings.once(f"reduce=True can't reach the other ranks, so meters cover only this one: {cause}.")
        return None, 1 if self.reduce else None

    def flush(self) -> None:
        """Write the reports that wait for other ranks, within `timeout`."""
        if self._group is not None:
            self._group.flush()

    def finish(self, failed: bool = False) -> None:
        """`flush`, and leave the other ranks."""
        if self._group is not None:
            self._group.finish(failed)
        self.reduce = False
