"""Tells whether a loop goes on in the middle of an epoch, whose time and means then cover only the rest of it."""

from contextlib import suppress

from ..journal.reader import Reader
from ..journal.writer import Journal
from ..records import TRAIN_EPOCH, Tick

_RECORDS_SEARCHED = 2000  # an evaluation's records may lie between an epoch's and its checkpoint


class Checkpoint:
    """The update `tick` that `journal` has just been rewound to."""

    def __init__(self, journal: Journal, tick: Tick) -> None:
        self.tick = tick
        self._journal, self._last_seq = journal, journal.state.last_current

    def is_within_epoch(self) -> bool:
        """Whether the run has records from before it, and none of an epoch that ended there."""
        journal, last = self._journal, self._last_seq
        with suppress(OSError):
            for entry in Reader(journal, journal.offset_before(max(0, last - _RECORDS_SEARCHED))).to_end():
                for record in entry if isinstance(entry, list) else ():
                    if (record.phase, record.tick_type) == TRAIN_EPOCH and record.updates in (self.tick, None):
                        return False
                    if record.seq >= last:
                        return last > 0
        return False
