"""Reads a run by column, from the segments saved in its folder and the journal's lines after those."""

import json
import os
from array import array
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeVar

from ..._text.messages import Warnings
from ...errors import MALFORMED, ReportingError
from ...journal.decoding import decode
from ...journal.lines import Mark
from ...journal.reader import JournalFile
from ...journal.state import Ranges, add_range, overlapping, with_range
from ...runs.inbox import drain, journal_to_read
from ...runs.run import JOURNAL_FILE
from ..columns import MEDIA, METRIC, RECORD, SYSTEM, Column, Key, joined
from ..summary import Summary, summary_from_text
from .segment import Segment, new_segment, saved_segment

FULL_SEGMENT = 8 << 20  # bytes of the journal
WORTH_SAVING = 16 << 10  # a shorter journal is parsed as quickly as a file is opened
_MOST_PIECES = 64  # small segments, before they are parsed again as one

Stamp = tuple[int, int]
"""A journal's size and modification time."""

_Read = TypeVar("_Read")


class RunLike(Protocol):
    """What the cache needs of a run. A hook's `Run` and a reader's `StoredRun` both have it."""

    @property
    def dir(self) -> Path: ...

    @property
    def info(self) -> dict[str, Any]: ...

    def goal(self, metric: str) -> str | None: ...


def journal_stamp(run_dir: Path) -> Stamp:
    """The journal's Stamp, which changes whenever the journal does. It costs one call to the file system."""
    try:
        status = os.lstat(f"{run_dir}/{JOURNAL_FILE}")
    except OSError:
        return 0, 0
    return status.st_size, status.st_mtime_ns


@contextmanager
def open_journal(directory: Path) -> Iterator[JournalFile]:
    """The journal of the run in `directory`. Raises ReportingError if it can't be read."""
    with closing(journal_to_read(directory)) as source:
        try:
            yield source
        except OSError as error:
            raise ReportingError(f"Cannot read {source.path}: {error.strerror}.") from None


class _View(NamedTuple):
    """The whole journal as it was at `stamp`. A view is replaced and never changed, so threads may share a cache."""

    stamp: Stamp
    segments: list[Segment]
    superseded: Ranges
    last_seq: int
    damaged: bool


class RunCache:
    """The summary and the columns of `run`. Each call sees the journal as it is now, and parses only what is new.

    What it parses is saved in the run's `cache/`, or with `save_in` in that folder, which must exist. A file that is
    missing, damaged or stale is made anew, and where none can be written, memory holds it. Calls raise ReportingError
    if the journal can't be read.
    """

    def __init__(self, run: RunLike, save_in: Path | None = None) -> None:
        self.run = run
        self._save_in = save_in
        self._view: _View | None = None
        self._warnings = Warnings()

    @property
    def damaged(self) -> bool:
        """Whether some of the journal's lines are damaged."""
        return self._current_view().damaged

    @property
    def last_seq(self) -> int:
        """The seq of the last record, superseded or not."""
        return self._current_view().last_seq

    def superseded(self) -> Ranges:
        """The seqs that rewinds have superseded."""
        return self._current_view().superseded

    def written_again(self) -> set[int]:
        """The superseded seqs whose records a rewind has kept, by writing them again under later seqs."""
        entries, _ = decode(b"".join(self.lines_of("rewind")))
        return {seq for entry in entries if isinstance(entry, Mark) for seq in entry.state.kept}

    def summary(self, until_seq: int | None = None) -> Summary:
        """The run's summary, without superseded records; with `until_seq`, only up to that record."""
        view, summary = self._current_view(), Summary(self.run.goal)
        end = view.last_seq if until_seq is None else min(until_seq, view.last_seq)
        left_out = with_range(view.superseded, end + 1, view.last_seq + 1)
        for segment in view.segments:
            is_whole = not overlapping(left_out, segment.first_seq, segment.last_seq)
            if is_whole and (saved := summary_from_text(segment.summary, self.run.goal)):
                summary.extend(saved)
            elif segment.first_seq <= end:
                summary.add_columns(self._columns(segment, lambda key: key[0] in (RECORD, METRIC), left_out))
        summary.seq = end
        return summary

    def column(self, phase: str, tick_type: str, name: str, superseded: bool = False) -> Column:
        """A metric's points that no rewind has superseded; with `superseded`, the others. No other metric is read."""
        view, key = self._current_view(), (METRIC, phase, tick_type, name)
        holders = [segment for segment in view.segments if key in segment.columns]
        columns = joined(self._read(segment, lambda it: it.read([key])) for segment in holders)
        column = columns.get(key) or Column(*(array(kind) for kind in "qqddq"))
        if superseded:
            return column.within(view.superseded).outside([(seq, seq) for seq in sorted(self.written_again())])
        return column.outside(view.superseded)

    def keys(self) -> list[Key]:
        """The keys of all columns, in the order of their first points. No column is read."""
        return list(dict.fromkeys(key for segment in self._current_view().segments for key in segment.columns))

    def columns(self, wanted: Callable[[Key], bool]) -> dict[Key, Column]:
        """The columns whose key is `wanted`, without superseded records. They may share their arrays."""
        view = self._current_view()
        return joined(self._columns(segment, wanted, view.superseded) for segment in view.segments)

    def stretch(self, wanted: Callable[[Key], bool], first: int, last: int, left_out: Ranges) -> dict[Key, Column]:
        """The `wanted` columns from the seq `first` to `last`, superseded or not, less the ranges `left_out`."""
        view = self._current_view()
        left_out = with_range(with_range(left_out, 0, first - 1), last + 1, max(last, view.last_seq) + 1)
        near = (each for each in view.segments if each.first_seq <= last and first <= each.last_seq)
        return joined(self._columns(segment, wanted, left_out) for segment in near)

    def media(self, wanted: Callable[[Key], bool]) -> dict[Key, Column]:
        """The `columns` of media. Each value is a MediaFile, or None where that would not be inside the run."""
        if not (columns := self.columns(lambda key: key[0] == MEDIA and wanted(key))):
            return {}
        from ...media import MediaFile  # a run of plain numbers never loads it

        folder = self.run.fetch_media() if hasattr(self.run, "fetch_media") else self.run.dir

        def item(text: str) -> MediaFile | None:
            with suppress(ValueError, TypeError):
                return MediaFile.from_dict(json.loads(text), folder)
            return None

        return {key: column._replace(values=list(map(item, column.values))) for key, column in columns.items()}

    def lines_of(self, kind: str) -> Iterator[bytes]:
        """The journal's lines of a `kind` such as "alert" or "rewind", but not records or system samples."""
        for segment in self._current_view().segments:
            lines = self._read(segment, Segment.other_lines) if kind in segment.kinds else []
            yield from (line for line in lines if line.startswith(b'{"kind":"%b"' % kind.encode()))

    @contextmanager
    def journal(self) -> Iterator[JournalFile]:
        """Open the run's journal. However often it is opened, its damage is warned of once."""
        with open_journal(self.run.dir) as source:
            source.warnings = self._warnings
            yield source

    def drain_inbox(self) -> None:
        """Move the run's inbox into its journal if no job is there to do it. With `save_in`, do nothing."""
        if self._save_in is None:
            drain(self.run.dir)

    def catch_up(self) -> Iterator[Segment]:
        """Bring the cache up to date, yielding each segment that is parsed. The caller may stop at any point."""
        directory = self.run.dir
        self.drain_inbox()
        stamp = journal_stamp(directory)
        if self._view and self._view.stamp == stamp:
            return
        with open_journal(directory) as source:
            size = source.whole_size()
            segments = self._segments_still_valid(source, size, stamp)
            # A live run's growth is parsed as small segments, which now and then are parsed again as one.
            pieces = list(takewhile(lambda segment: not _is_full(segment), reversed(segments)))
            if not (0 < len(pieces) < _MOST_PIECES and size - pieces[-1].start < FULL_SEGMENT):
                del segments[len(segments) - len(pieces) :]
                segments += self._saved_from(segments[-1].end if segments else 0, source, size, stamp)
            is_piece = bool(segments) and not _is_full(segments[-1])
            while (start := segments[-1].end if segments else 0) < size:
                end = min(size, start + FULL_SEGMENT)
                end += source.lines_at(end - 1, size, 1024).find(b"\n")
                segments.append(new_segment(source, start, max(end, start + 1), stamp, self.run.goal))
                if size >= WORTH_SAVING and not is_piece:
                    segments[-1].save(self._save_in or directory)
                yield segments[-1]
        superseded: Ranges = []
        for first, last in sorted({each for segment in segments for each in segment.superseded}):
            add_range(superseded, first, last)
        last_seq = max((segment.last_seq for segment in segments), default=0)
        damaged = source.damaged or any(segment.damaged for segment in segments)
        self._view = _View(stamp, segments, superseded, last_seq, damaged)

    def _current_view(self) -> _View:
        for _ in self.catch_up():
            pass
        assert self._view
        if self._view.damaged:
            self._warnings.once(f"{self.run.dir / JOURNAL_FILE} has damaged lines, or lacks some. They are skipped.")
        return self._view

    def _segments_still_valid(self, source: JournalFile, size: int, stamp: Stamp) -> list[Segment]:
        """The segments of the last view, if the journal has only grown since."""
        if not (view := self._view) or not view.segments or _was_rewritten(view.stamp, stamp):
            return []
        return list(view.segments) if _matches_journal(view.segments[-1], source, size) else []

    def _saved_from(self, start: int, source: JournalFile, size: int, stamp: Stamp) -> list[Segment]:
        """The saved segments from the offset `start` on that are valid, and are full or leave little to parse."""
        segments: list[Segment] = []
        folders = [source.path.parent, *filter(None, [self._save_in])] if size >= WORTH_SAVING else []
        while start < size:
            saved = (saved_segment(folder, start) for folder in folders)
            usable = (each for each in saved if each and (_is_full(each) or size - each.end <= _slack(each)))
            if not (segment := next((each for each in usable if _matches_journal(each, source, size)), None)):
                return segments
            segments.append(segment)
            start = segment.end
        return [] if segments and _was_rewritten(segments[-1].stamp, stamp) else segments

    def _columns(self, segment: Segment, wanted: Callable[[Key], bool], left_out: Ranges) -> dict[Key, Column]:
        columns = self._read(segment, lambda it: it.read(filter(wanted, it.columns)))
        if not overlapping(left_out, segment.first_seq, segment.last_seq):
            return columns
        kept = {key: column if key[0] == SYSTEM else column.outside(left_out) for key, column in columns.items()}
        in_order = sorted((key for key in kept if kept[key].seqs), key=lambda key: kept[key].seqs[0])
        return {key: kept[key] for key in in_order}

    def _read(self, segment: Segment, read: Callable[[Segment], _Read]) -> _Read:
        with suppress(OSError, *MALFORMED):
            return read(segment)
        with open_journal(self.run.dir) as source:  # its file is damaged, or another has taken its place
            vars(segment).update(vars(new_segment(source, segment.start, segment.end, segment.stamp, self.run.goal)))
        found = read(segment)
        if _is_full(segment) or tuple(segment.stamp) == journal_stamp(self.run.dir):
            segment.save(self._save_in or self.run.dir)
        return found


class SummaryCache:
    """Gives a hook the Summary of its `run` so far, quickly however long the run is."""

    def __init__(self, run: RunLike) -> None:
        self._cache = RunCache(run)

    def load(self, until_seq: int | None = None) -> Summary:
        """The run's summary, without superseded records; with `until_seq`, only up to that record."""
        return self._cache.summary(until_seq)


def _is_full(segment: Segment) -> bool:
    return segment.end - segment.start >= FULL_SEGMENT


def _slack(segment: Segment) -> int:
    """How many bytes after a saved segment each reader may parse itself: a short attempt is not worth a new file."""
    return (segment.end - segment.start) // 16


def _matches_journal(segment: Segment, source: JournalFile, size: int) -> bool:
    """Whether the journal still has the segment's lines. After a power loss, others may have taken their place."""
    return segment.end <= size and segment.fingerprint == source.fingerprint(segment.end)


def _was_rewritten(then: Sequence[int], now: Stamp) -> bool:
    """Whether the journal has changed other than by growing."""
    return tuple(then) != now and now[0] <= then[0]
