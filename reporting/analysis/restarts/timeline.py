"""A run's restarts and rewinds: when each was, what it superseded, and whether the redone records are the same."""

import json
import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from ...errors import MALFORMED
from ...journal.decoding import decode
from ...journal.lines import Mark
from ...journal.reader import JournalFile
from ...journal.scanning import last_time, own_records
from ...journal.state import Ranges, add_range, count_outside
from ...records import TRAIN_EPOCH, TRAIN_STEP, Rewind, Tick
from ...runs.run import Attempt
from ..cache import RunCache
from ..columns import Column, Key
from .faithfulness import Difference, first_difference, is_repeatable

_MOST_COMPARED = 50_000  # of a rewind's superseded records; state that was not restored shows much sooner


@dataclass(slots=True)
class Resume:
    """A point where a run continued, at `time`: after it was `restarted`, or after a rewind in the same process.

    It `waited` so many seconds since its last record, and went back to `tick` or `epoch`, which `superseded` so many
    records. `compared` counts the redone records that have a superseded one, up to the first `difference`.
    `seq` is that of the record before it.
    """

    time: float
    restarted: bool = False
    waited: float = 0.0
    tick: Tick | None = None
    epoch: Tick | None = None
    superseded: int = 0
    compared: int = 0
    difference: Difference | None = None
    seq: int = 0

    @property
    def faithful(self) -> bool | None:
        """Whether the redone records are the same as the superseded ones. None if none could be compared."""
        return self.difference is None if self.compared else None


@dataclass(slots=True)
class Break:
    """The starts and rewinds between two records of training, which make one `resume`."""

    resume: Resume
    idle_since: float  # the time of the loop's last record before it
    rewinds: list[tuple[Rewind, Mark]] = field(default_factory=list)
    redone_since: float | None = None  # the time of the last record before those that it supersedes


def read_breaks(cache: RunCache, attempts: Sequence[Attempt]) -> list[Break]:
    """The run's breaks, in order. Raises ReportingError if the journal can't be read."""
    starts = [(attempt.first_seq - 1, attempt.started, None) for attempt in attempts[1:]]
    if not (events := sorted([*starts, *_rewinds(cache)], key=lambda event: event[:2])):
        return []
    breaks: list[Break] = []
    with cache.journal() as source:
        for seq, went_on, rewound in events:
            if not breaks or _has_trained(source, breaks[-1].resume, seq):
                breaks.append(Break(Resume(went_on), last_time(source, seq) or cache.run.info["created"] or went_on))
            resume = breaks[-1].resume
            if rewound:
                breaks[-1].rewinds.append(rewound)
                resume.tick, resume.epoch, resume.seq = rewound[0].tick, rewound[0].epoch, seq + rewound[0].kept
            else:
                resume.restarted, resume.seq = True, seq
            # The records of an imported log are older than the lines between them.
            resume.time = min([went_on, *(each.time for each in own_records(source, resume.seq + 1, resume.seq + 1))])
            resume.waited = max(0.0, resume.time - breaks[-1].idle_since)
        _compare_rewinds(breaks, cache, source)
    return breaks


def _rewinds(cache: RunCache) -> Iterator[tuple[int, float, tuple[Rewind, Mark]]]:
    """Each rewind, with the seq before it and its time; not those with no tick or epoch, which replace one record."""
    for line in cache.lines_of("rewind"):
        for mark in decode(line)[0]:
            if isinstance(mark, Mark) and (rewind := mark.rewind) and (rewind.tick, rewind.epoch) != (None, None):
                with suppress(*MALFORMED):
                    yield rewind.last, float(json.loads(line)["time"]), (rewind, mark)


def _has_trained(source: JournalFile, since: Resume, seq: int) -> bool:
    """Whether the loop has trained between `since` and `seq`. Records written again are older, and don't count."""
    records = own_records(source, since.seq + 1, seq)
    return any(each.phase not in ("Valid", "Test") and each.time >= since.time for each in records)


def _compare_rewinds(breaks: list[Break], cache: RunCache, source: JournalFile) -> None:
    """Compare each rewind's superseded records with those up to the next rewind, and fill in its Resume."""
    rewinds = [(each, *rewound) for each in breaks for rewound in each.rewinds]
    ends = [*(rewind.last for _, rewind, _ in rewinds[1:]), cache.last_seq]
    gone: Ranges = []
    for (found, rewind, mark), end in zip(rewinds, ends, strict=False):
        for seq in mark.state.kept:
            add_range(gone, seq, seq)
        found.resume.superseded += count_outside(gone, rewind.first, rewind.last)
        if first := next(own_records(source, rewind.first, rewind.last, gone), None):
            found.redone_since = last_time(source, first.seq - 1, gone) or 0.0
            before = cache.stretch(is_repeatable, first.seq, min(rewind.last, first.seq + _MOST_COMPARED), gone)
            start = rewind.last + rewind.kept + 1
            after = cache.stretch(is_repeatable, start, min(end, start + 2 * _MOST_COMPARED), [])
            means_since = None
            if first.updates is not None:  # a meter made them, and a checkpoint may lie amid the steps of a mean
                kept_tick = mark.state.ticks.get(TRAIN_STEP)
                means_since = kept_tick, kept_tick if rewind.tick is None else rewind.tick
                _drop_cut_epoch(before)
            found.resume.compared, found.resume.difference = first_difference(before, after, means_since)
        add_range(gone, rewind.first, rewind.last)


def _drop_cut_epoch(columns: dict[Key, Column]) -> None:
    """Drop the first epoch's means if steps precede them, since they may cover steps before the checkpoint too."""
    first_step = min((column.seqs[0] for key, column in columns.items() if key[1:3] == TRAIN_STEP), default=math.inf)
    for key, column in columns.items():
        if key[1:3] == TRAIN_EPOCH and first_step < column.seqs[0]:
            columns[key] = column.outside([(0, column.seqs[0])])
