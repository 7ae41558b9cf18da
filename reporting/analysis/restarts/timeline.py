"""What a journal holds besides records: restarts, rewinds, alerts and system samples."""

from contextlib import suppress
from dataclasses import dataclass, field

import orjson

from ...journal.decoding import decode
from ...journal.lines import Mark
from ...journal.reader import JournalFile
from ...journal.scanning import records_between, time_at
from ...journal.state import Ranges, add_range, count_outside
from ...records import TRAIN_STEP, Alert, Tick
from ..cache import RunCache, open_journal
from ..summary import UNREADABLE
from .faithfulness import Difference, compare_redone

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
    last_record_time: float | None = None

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
        _read_lines(timeline, source, cache)
    return timeline


def _read_lines(timeline: Timeline, source: JournalFile, cache: RunCache) -> None:
    last_seq, created = cache.last_seq, cache.run.info["created"]
    first_start = source.lines_at(0, source.whole_size(), 1024)
    for line in cache.other_lines():
        if first_start.startswith(line):
            continue
        entries, damaged = decode(line)
        entry = entries[0] if entries else None
        if isinstance(entry, Alert):
            timeline.alert_count += 1
            timeline.last_alerts = [*timeline.last_alerts, entry][-_LAST_ALERTS:]
        elif isinstance(entry, Mark) or (line.startswith(b'{"kind":"start"') and not damaged):
            with suppress(*UNREADABLE):
                _add_break(timeline.breaks, source, line, entry if isinstance(entry, Mark) else None, created)
    timeline.first_record_time, timeline.last_record_time = time_at(source, 1), time_at(source, last_seq)
    _compare_rewinds([each for each in timeline.breaks if each.first], source, last_seq)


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
        resume.tick, resume.epoch, found.first = rewind.tick, rewind.epoch, rewind.first
        found.kept_time, found.kept_tick = time_at(source, rewind.first - 1), mark.state.ticks.get(TRAIN_STEP)


def _compare_rewinds(rewinds: list[Break], source: JournalFile, last_seq: int) -> None:
    """A rewind's redone records are those up to the next rewind."""
    earlier: Ranges = []
    for each, until in zip(rewinds, [*(each.seq for each in rewinds[1:]), last_seq], strict=False):
        resume = each.resume
        resume.superseded = count_outside(earlier, each.first, each.seq)
        resume.compared, resume.difference = compare_redone(
            records_between(source, each.first, each.seq, earlier),
            records_between(source, each.seq + 1, until),
            (each.kept_tick, each.kept_tick if resume.tick is None else resume.tick),
        )
        add_range(earlier, each.first, each.seq)
