"""What a journal holds besides values: restarts, rewinds, silences, alerts and system samples."""

import json
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from ...journal.decoding import decode
from ...journal.lines import Mark
from ...journal.reader import JournalFile
from ...journal.scanning import records_between
from ...journal.state import Ranges, add_range, count_outside
from ...records import TRAIN_STEP, Alert, Record, Tick
from ..cache import RunCache, open_journal
from ..columns import RECORD
from ..summary import UNREADABLE
from .faithfulness import Difference, compare_redone

_LEAST_HANG = 2.0  # seconds
_HANG_IN_STEPS, _LAST_HANG_IN_STEPS = 30, 10  # between two records, as for saving a checkpoint; and after the last
_SAMPLED_STEPS = 1000
_LAST_ALERTS = 10
_PROMPT = 0.1  # seconds within which a mark that only indexes the journal follows its record


@dataclass(slots=True)
class Resume:
    """A place where a run went on, at `time`: after it was `restarted`, or after a rewind in the same process.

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
    marks: list[Mark] = field(default_factory=list)  # its rewinds
    redone_since: float | None = None  # the time of the last record before those that it supersedes


@dataclass(slots=True)
class SampledMetric:
    """One system metric over all of a run's samples. `time` is that of the `last` value."""

    last: float
    time: float
    peak: float
    total: float
    count: int


@dataclass
class Timeline:
    """What the journal holds. `last_alerts` are the latest of `alert_count`."""

    breaks: list[Break] = field(default_factory=list)
    system: dict[str, SampledMetric] = field(default_factory=dict)
    last_alerts: list[Alert] = field(default_factory=list)
    alert_count: int = 0
    first_record_time: float | None = None
    last_record_time: float | None = None  # of the loop's own
    branched: float | None = None  # when a copy of another run first went its own way
    hangs: list[tuple[float, float]] = field(default_factory=list)  # between two records
    longest_silence: float = float("inf")  # after the last record, that is no hang yet

    @property
    def resumes(self) -> list[Resume]:
        return [each.resume for each in self.breaks]


def read_timeline(cache: RunCache) -> Timeline:
    """Raises ReportingError."""
    timeline = Timeline()
    for name, samples in cache.system().items():
        values = samples.values
        timeline.system[name] = SampledMetric(values[-1], samples.times[-1], max(values), sum(values), len(values))
    with open_journal(cache.run.dir) as source:
        first_start = source.lines_at(0, source.whole_size(), 1024)
        for line in cache.other_lines():
            with suppress(*UNREADABLE):
                if not first_start.startswith(line):
                    _add_line(timeline, source, line, cache.run.info)
        timeline.first_record_time = next((each.time for each in records_between(source, 1, cache.last_seq)), None)
        timeline.last_record_time = _last_time(source, cache.last_seq, [])
        _compare_rewinds(timeline.breaks, source, cache.last_seq)
        _find_hangs(timeline, source, cache)
    return timeline


def _add_line(timeline: Timeline, source: JournalFile, data: bytes, info: dict[str, Any]) -> None:
    entries, damaged = decode(data)
    entry = entries[0] if entries else None
    if isinstance(entry, Alert):
        timeline.alert_count += 1
        timeline.last_alerts = [*timeline.last_alerts, entry][-_LAST_ALERTS:]
    if damaged or not (isinstance(entry, Mark) or data.startswith(b'{"kind":"start"')):
        return
    line, rewind = json.loads(data), entry.rewind if isinstance(entry, Mark) else None
    seq, went_on = int(line["seq"]), float(line["time"])
    if rewind and rewind.tick is None and rewind.epoch is None:  # it only replaces a record
        return
    if not (rewind or "run" in line or "check" not in line):
        return
    idle_since = _last_time(source, seq, [])
    # The first release wrote the same line at a start and after each megabyte.
    if not (rewind or "run" in line or (idle_since is not None and went_on - idle_since > _PROMPT)):
        return
    if info.get("copy_of") and timeline.branched is None and line.get("run", {}).get("id") == info["id"]:
        timeline.branched = went_on
    if not timeline.breaks or _has_trained_since(timeline.breaks[-1], source, seq):
        timeline.breaks.append(Break(Resume(went_on), idle_since or info["created"] or went_on))
    found, resume = timeline.breaks[-1], timeline.breaks[-1].resume
    resume.seq = seq + (rewind.kept if rewind else 0)
    # The records of an imported log are older than the lines between them.
    following = records_between(source, resume.seq + 1, resume.seq + 1)
    resume.time = min([went_on, *(record.time for record in following if not record.extra)])
    resume.waited = max(0.0, resume.time - found.idle_since)
    resume.restarted |= rewind is None
    if rewind and isinstance(entry, Mark):
        resume.tick, resume.epoch = rewind.tick, rewind.epoch
        found.marks.append(entry)


def _has_trained_since(last: Break, source: JournalFile, seq: int) -> bool:
    """Records that are written again keep their times, which are older."""
    records = records_between(source, last.resume.seq + 1, seq)
    return any(each.phase not in ("Valid", "Test") and each.time >= last.resume.time for each in _own(records))


def _own(records: Iterable[Record], but: Collection[int] = ()) -> Iterator[Record]:
    return (record for record in records if not record.extra and record.seq not in but)


def _last_time(source: JournalFile, seq: int, skipping: Ranges) -> float | None:
    """When the loop made its last record up to `seq`."""
    reach = 4
    while reach < 64 * seq:
        if times := [record.time for record in _own(records_between(source, seq - reach + 1, seq, skipping))]:
            return max(times)
        reach *= 16
    return None


def _compare_rewinds(breaks: list[Break], source: JournalFile, last_seq: int) -> None:
    """A rewind's redone records are those up to the next rewind."""
    rewinds = [(each, mark, mark.rewind) for each in breaks for mark in each.marks if mark.rewind]
    earlier: Ranges = []
    ends = [*(rewind.last for *_, rewind in rewinds[1:]), last_seq]
    for (found, mark, rewind), until in zip(rewinds, ends, strict=False):
        resume, kept, kept_tick = found.resume, set(mark.state.kept), mark.state.ticks.get(TRAIN_STEP)
        resume.superseded += count_outside(earlier, rewind.first, rewind.last) - len(kept)
        if first := next(_own(records_between(source, rewind.first, rewind.last, earlier), kept), None):
            found.redone_since = _last_time(source, first.seq - 1, earlier) or 0.0
        resume.compared, resume.difference = compare_redone(
            (each for each in records_between(source, rewind.first, rewind.last, earlier) if each.seq not in kept),
            records_between(source, rewind.last + rewind.kept + 1, until),
            (kept_tick, kept_tick if resume.tick is None else resume.tick),
        )
        add_range(earlier, rewind.first, rewind.last)


def _find_hangs(timeline: Timeline, source: JournalFile, cache: RunCache) -> None:
    """A hang is a silence far longer than a step, at whose end there is no other record, as of an evaluation."""
    streams = cache.columns(lambda key: key[0] == RECORD and key[1] == "Train").values()
    if (steps := max(streams, key=lambda column: len(column.seqs), default=None)) is None:
        return
    times = steps.times
    middle = max(0, (len(times) - _SAMPLED_STEPS) // 2)
    gaps = sorted(later - earlier for earlier, later in pairwise(times[middle : middle + _SAMPLED_STEPS]))
    if not gaps:
        return
    usual = gaps[(len(gaps) - 1) * 9 // 10]
    timeline.longest_silence = max(_LEAST_HANG, _LAST_HANG_IN_STEPS * usual)
    for n in _places_of_gaps(times, 0, len(times) - 1, timeline.longest_silence):
        start, stop = times[n], times[n + 1]
        if any(start <= each.resume.time <= stop for each in timeline.breaks):
            continue
        if any(_own(records_between(source, steps.seqs[n] + 1, steps.seqs[n + 1] - 1))):
            timeline.longest_silence = max(timeline.longest_silence, 2 * (stop - start))
        elif stop - start > _HANG_IN_STEPS * usual:
            timeline.hangs.append((start, stop))


def _places_of_gaps(times: Sequence[float], low: int, high: int, least: float) -> Iterator[int]:
    """Each place from `low` to before `high` after which more than `least` seconds pass."""
    if times[high] - times[low] > least:
        if high - low == 1:
            yield low
        else:
            yield from _places_of_gaps(times, low, (low + high) // 2, least)
            yield from _places_of_gaps(times, (low + high) // 2, high, least)
