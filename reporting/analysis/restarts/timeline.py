"""What a journal holds besides records: restarts, rewinds, alerts and system samples. A long run's is cached."""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from itertools import islice

import orjson

from ...journal.decoding import decode
from ...journal.lines import Mark, Sample
from ...journal.reader import JournalFile
from ...journal.scanning import other_lines, records_between, time_at
from ...journal.state import Ranges, add_range, count_outside
from ...records import TRAIN_STEP, Alert, Tick
from ..cache.current import open_journal
from ..cache.files import UNREADABLE, CacheFile, RunLike
from .faithfulness import Difference, compare_redone
from .restoring import restored

_WORTH_SAVING = 64 * 1024  # bytes of the journal
_LAST_ALERTS = 10
_PROMPT = 0.1  # seconds within which a mark that only indexes the journal follows its record


@dataclass(slots=True)
class Resume:
    """A place where a run went on, at `time`: after it was `restarted`, or after a rewind in the same process.

    It `waited` so many seconds since its last record, and went back to `tick` or `epoch`, which `superseded` so many
    records. `compared` counts the redone records that have a superseded one, up to the first `difference`.
    """

    time: float
    restarted: bool = False
    waited: float = 0.0
    tick: Tick | None = None
    epoch: Tick | None = None
    superseded: int = 0
    compared: int = 0
    difference: Difference | None = None

    @property
    def faithful(self) -> bool | None:
        """Whether the redone records are the same as the superseded ones. None if none could be compared."""
        return self.difference is None if self.compared else None


@dataclass(slots=True)
class Break:
    """The starts and rewinds between the record `seq` and the next, which make one `resume`."""

    resume: Resume
    seq: int
    first: int = 0  # the first seq that it supersedes, if any
    kept_time: float | None = None  # of the record before that
    kept_tick: Tick | None = None  # of the last Train STEP that is not superseded
    compared_to: int | None = 0  # the last seq that was compared; None once later ones can't matter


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
    """What the journal holds up to `offset`. `last_alerts` are the latest of `alert_count`."""

    breaks: list[Break] = field(default_factory=list)
    system: dict[str, SampledMetric] = field(default_factory=dict)
    last_alerts: list[Alert] = field(default_factory=list)
    alert_count: int = 0
    first_record_time: float | None = None
    last_record_time: float | None = None
    offset: int = 0
    fingerprint: int = 0  # of the bytes before `offset`

    @property
    def resumes(self) -> list[Resume]:
        return [each.resume for each in self.breaks]


def read_timeline(run: RunLike) -> Timeline:
    """Reads only what the journal has gained since the cache was saved. Raises ReportingError."""
    cache = CacheFile(run.dir, "timeline-1")
    with open_journal(run.dir) as source:
        timeline = _cached(cache, source) or Timeline()
        start, end = timeline.offset, source.whole_size()
        if start < end:
            _read_on(timeline, source, end, run.info["created"])
    if end - start >= _WORTH_SAVING:
        cache.replace(json.dumps(asdict(timeline)))
    return timeline


def _read_on(timeline: Timeline, source: JournalFile, end: int, created: float) -> None:
    last_seq = source.current_state().seq
    after_first_start = timeline.offset or source.lines_at(0, end, 1024).find(b"\n") + 1
    for line in other_lines(source, after_first_start, end):
        entries, damaged = decode(line)
        entry = entries[0] if entries else None
        if isinstance(entry, Sample):
            _add_sample(timeline, entry)
        elif isinstance(entry, Alert):
            timeline.alert_count += 1
            timeline.last_alerts = [*timeline.last_alerts, entry][-_LAST_ALERTS:]
        elif isinstance(entry, Mark) or (line.startswith(b'{"kind":"start"') and not damaged):
            with suppress(*UNREADABLE):
                _add_break(timeline.breaks, source, line, entry if isinstance(entry, Mark) else None, created)
    timeline.first_record_time, timeline.last_record_time = time_at(source, 1), time_at(source, last_seq)
    timeline.offset, timeline.fingerprint = end, source.fingerprint(end)
    _compare_rewinds([each for each in timeline.breaks if each.first], source, last_seq)


def _add_sample(timeline: Timeline, sample: Sample) -> None:
    for name, value in sample.metrics.items():
        metric = timeline.system.setdefault(name, SampledMetric(value, sample.time, value, 0.0, 0))
        metric.last, metric.time, metric.peak = value, sample.time, max(metric.peak, value)
        metric.total += value
        metric.count += 1


def _add_break(breaks: list[Break], source: JournalFile, data: bytes, mark: Mark | None, created: float) -> None:
    line, rewind = orjson.loads(data), mark.rewind if mark else None
    is_start = mark is None or "run" in line
    if not (is_start or rewind or "check" not in line):
        return
    seq, went_on = int(line["seq"]), float(line["time"])
    record_time = time_at(source, seq)
    if not (is_start or rewind):  # the first release wrote the same line at a start and after each megabyte
        is_start = record_time is not None and went_on - record_time > _PROMPT
    if not (is_start or rewind):
        return
    if not breaks or breaks[-1].seq != seq:
        breaks.append(Break(Resume(went_on), seq))
    found, resume = breaks[-1], breaks[-1].resume
    # The records of an imported log are older than the lines between them.
    resume.time = min([went_on, *(record.time for record in records_between(source, seq + 1, seq + 1))])
    resume.restarted |= is_start
    resume.waited = max(0.0, resume.time - (record_time or created or resume.time))
    if mark and rewind:
        resume.tick, resume.epoch, found.first, found.compared_to = rewind.tick, rewind.epoch, rewind.first, 0
        found.kept_time, found.kept_tick = time_at(source, rewind.first - 1), mark.state.ticks.get(TRAIN_STEP)


def _compare_rewinds(rewinds: list[Break], source: JournalFile, last_seq: int) -> None:
    """A rewind's redone records are those up to the next rewind."""
    earlier: Ranges = []
    for each, until in zip(rewinds, [*(each.seq for each in rewinds[1:]), last_seq], strict=False):
        resume = each.resume
        if each.compared_to not in (None, until):
            resume.superseded = count_outside(earlier, each.first, each.seq)
            resume.compared, resume.difference, may_change = compare_redone(
                records_between(source, each.first, each.seq, earlier),
                records_between(source, each.seq + 1, until),
                (each.kept_tick, each.kept_tick if resume.tick is None else resume.tick),
            )
            each.compared_to = until if may_change else None
        add_range(earlier, each.first, each.seq)


def _cached(cache: CacheFile, source: JournalFile) -> Timeline | None:
    """None if there is none, or the journal has changed other than by growing."""
    for line in islice(cache.lines_backwards(), 1):
        with suppress(*UNREADABLE):
            timeline: Timeline = restored(Timeline, json.loads(line))
            is_inside = 0 < timeline.offset <= source.extent()[0]
            if is_inside and timeline.fingerprint == source.fingerprint(timeline.offset):
                return timeline
    return None
