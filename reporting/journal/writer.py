"""Appends to a journal: one encode and one write for each record, and never an exception from the disk."""

import math
import os
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace
from itertools import count
from os import write
from pathlib import Path
from time import time
from typing import Any

from orjson import OPT_APPEND_NEWLINE, dumps

from .._text.masking import mask_metrics
from .._text.messages import Warnings, warn
from ..records import TRAIN_STEP, Record, Rewind, Stream, Tick
from .appender import JournalAppender
from .decoding import decode
from .lines import Mark, blank_step, encode_mark, sealed, tag_each, take
from .reader import JournalFile, Parsed
from .redoing import Redoing
from .rewinding import Checkpoint, Rewinder
from .scanning import records_between, step_lines
from .state import State, covers, with_range

# Beyond these a run is warned. docs/reference/guarantees.md states the same figures.
MOST_RECORD_BYTES = 8 * 1024 * 1024
MOST_METRICS = 10_000
MOST_PHASES = 1_000
MOST_NOTES = 10_000

MARK_EVERY = 1024 * 1024  # bytes; it bounds what a resume has to read
# A state beyond either is not repeated at each rewind and start, or a journal would grow with their square.
_SMALL_MARK_BYTES, _SMALL_MARK_RANGES = 8192, 16
_NUMBERED = ("note", "alert", "system")
_OWN_KINDS = ("mark", "rewind", "start", "params")


class NotPlain(Exception):
    """The metrics need converting before they can be appended. Nothing was written."""


class Journal(JournalAppender):
    """The one writer of a run's journal. With a `disk_error`, the folder can't be written for now."""

    def __init__(self, path: Path, disk_error: OSError | None = None) -> None:
        super().__init__(path, disk_error)
        self.on_growth: Callable[[], None] | None = None  # called after about each megabyte of records
        self.on_partial_mark: Callable[[], None] | None = None  # called before one is written
        self.on_not_plain: Callable[[dict[str, Any], Stream, Tick], None] | None = None  # after one that may hold a NaN
        self._step_line, self._update_line = blank_step(TRAIN_STEP), blank_step(TRAIN_STEP)  # refilled under the lock
        self._rewinder = Rewinder(self)
        self._redoing: Redoing | None = None
        self._quick_stream: Stream | None = TRAIN_STEP  # None while a Train STEP may turn out to be redone
        self._has_restarted = False
        self._takes_samples = True
        self._metric_names: set[str] = set()
        self._named_until = 0  # the offset up to which `_metric_names` has been taken
        try:
            self._size = JournalFile.extent(self)[0]
            self._own_from = self._size = self.whole_size()
            self.state = JournalFile.current_state(self)
        except OSError as error:
            self._size, self._disk_error, self.state = 0, error, State()
            self._stopped = os.path.lexists(path)  # what can't be read must not be written over
        self._synced = self._size
        self._seq_on_disk = self.state.seq
        self._mark_size = len(encode_mark(Mark(self.state)))
        self._found_mark = next(self.marks_backwards(), (0,))[0]
        self._next_mark = self._found_mark + max(MARK_EVERY, 20 * self._mark_size)

    def begin(self, run: dict[str, Any] | None = None) -> None:
        """Start writing, with a copy of `run.json`. Raise `state.seq` first if hooks have had more than the journal."""
        state = self.state
        if self._disk_error is None:
            self.open()
        if lost := state.seq - self._seq_on_disk:
            state.lost = with_range(state.lost, self._seq_on_disk + 1, state.seq)
            warn(f"{self.path} lacks its last {lost:,} records, as after a power loss or on a full disk.")
        if lost or self._state_is_small() or self._size > self._found_mark + 4 * self._mark_size:
            self._mark(Mark(state), run)
        else:
            self._write(sealed({"kind": "start", "seq": state.seq, "time": time()}, run))
            self._rewinder.remember(state)
        with suppress(OSError):
            self.finish_rewind()
            self._expect_redoing(None)

    def append(
        self,
        metrics: Any,
        tick: Tick | None,
        stream: Stream,
        updates: int | None = None,
        tagged: bool = False,
        media: dict[str, Any] | None = None,
        at: float | None = None,
    ) -> float:
        """Append a record of finite Python numbers, and return its time, `at` or now. Raises NotPlain for others."""
        if stream is self._quick_stream and not tagged:
            line = self._step_line if updates is None else self._update_line
        else:
            line = blank_step(stream, tagged)
            if media:
                line["media"] = media
            if tick is None and stream is not TRAIN_STEP:
                line["counted"] = True
            # One with a time of its own is imported, and any other that is no dict comes again.
            if self._redoing and (at is None or self._has_restarted) and type(metrics) is dict:
                self._supersede_redone(stream, tick, {**metrics, **media} if media else metrics)
            if len(self.state.ticks) >= MOST_PHASES and stream not in self.state.ticks:
                _too_many("phases", MOST_PHASES, stream[0], self.warnings)
        try:
            self._lock.acquire()  # `with` costs a loop 5 µs more; inside `try`, since Ctrl-C strikes as a call returns
            state = self.state
            while True:
                seq = state.seq + 1
                own_tick = state.ticks.get(stream, 0) + 1 if tick is None else tick
                now = time() if at is None else at
                line["seq"] = seq
                line["time"] = now
                line["tick"] = own_tick
                line["metrics"] = metrics
                if updates is not None:
                    line["updates"] = updates
                total = 0.0
                try:
                    # orjson refuses tensors before the sum can touch them, but writes NaN and inf as null.
                    data = dumps(line, None, OPT_APPEND_NEWLINE)
                    if not tagged:
                        for value in metrics.values():
                            total += value
                except (TypeError, AttributeError):
                    raise NotPlain from None
                finally:
                    line["metrics"] = None
                length = len(data)
                if total - total != 0.0 or (length > MOST_RECORD_BYTES and not tagged):
                    raise NotPlain
                peak, position = state.peak, own_tick if stream is TRAIN_STEP else updates
                if position is not None and (peak is None or position > peak):
                    peak = position
                known_updates = state.updates if updates is None else updates
                fd = self._fd if self._disk_error is None else -1  # while the disk refuses, so does this write
                # A signal's handler runs at a call, and in Python 3.10 at a jump: there is neither up to the write.
                if state.seq + 1 == seq:  # else one has reported meanwhile
                    state.seq = seq
                    state.ticks[stream] = own_tick
                    state.peak, state.updates = peak, known_updates
                    self._size += length
                    try:
                        if (written := write(fd, data)) != length:
                            self._write_all(data[written:])
                    except OSError as error:
                        self._refused(data, error)
                    break
            if self._size > self._next_mark:
                self._mark(Mark(state))
                if on_growth := self.on_growth:
                    on_growth()
        finally:
            try:  # noqa: SIM105
                self._lock.release()
            except RuntimeError:  # Ctrl-C ended the wait for it
                pass
        return now

    def append_plain(
        self, metrics: dict[str, Any], tick: Tick | None, stream: Stream, updates: int | None, at: float | None = None
    ) -> float:
        """Append a record of any plain values."""
        try:
            return self.append(metrics, tick, stream, updates, False, None, at)
        except NotPlain:
            return self.append_with_media(metrics, {}, tick, stream, updates, at)

    def append_with_media(
        self,
        metrics: dict[str, Any],
        media: dict[str, Any],
        tick: Tick | None,
        stream: Stream,
        updates: int | None,
        at: float | None = None,
    ) -> float:
        """Append a record of any plain values, and of `media` as its store has listed it."""
        tagged = tag_each(mask_metrics(metrics))
        now = self.append(_within_size(tagged, self.warnings), tick, stream, updates, True, media, at)
        if self.on_not_plain and at is None:  # a record with a time of its own is from an imported log
            self.on_not_plain(metrics, stream, self.state.ticks.get(stream, 0) if tick is None else tick)
        return now

    def append_extra(self, metrics: dict[str, Any], media: dict[str, Any], tick: Tick | None) -> None:
        """Append a Train STEP, by default at the latest tick. The next default tick stays what it was."""
        self.append_line(step_line(metrics, media, tick, TRAIN_STEP, self.warnings, extra=True))
        if self.on_not_plain:
            self.on_not_plain(metrics, TRAIN_STEP, self.state.ticks.get(TRAIN_STEP, 0) if tick is None else tick)

    def append_line(self, fields: dict[str, Any]) -> bool:
        """Append a line with these `fields`, which may be anyone's. Returns False if a reader would refuse it."""
        with self._lock:
            kind = fields["kind"]
            if type(kind) is not str or kind in _OWN_KINDS:
                return False
            line = {"kind": kind, "seq": 0, "time": time(), **fields}
            line["seq"] = self.state.seq + (kind == "step")
            if kind in _NUMBERED:
                line["number"] = self.state.note_count + 1
            if kind == "step" and line.get("tick") is None:
                last = self.state.ticks.get((str(line.get("phase")), str(line.get("tick_type"))), 0)
                line.update({"tick": last} if "extra" in line else {"tick": last + 1, "counted": True})
            try:
                data = dumps(line, None, OPT_APPEND_NEWLINE) if kind == "step" else sealed(line)
            except (TypeError, RecursionError):  # it is nested too deeply
                return False
            entries, damaged = decode(data)
            if damaged:
                return False
            for entry in entries:
                take(self.state, entry)
            self._write(data)
            if self._size > self._next_mark:
                self._mark(Mark(self.state))
        return True

    def append_posted(self, fields: dict[str, Any]) -> bool:
        """`append_line`, for another writer's. A score is superseded at once if a rewind has undone its checkpoint."""
        with self._lock:
            if "extra" in fields and fields.get("tick") is None and TRAIN_STEP not in self.state.ticks:
                fields = {**fields, "tick": (self.state.peak or 0) + 1}  # with no loop to go beside, they count on
            tick = fields.get("tick") if fields.get("tick_type") == "STEP" and fields.get("phase") != "Train" else None
            is_stale = (
                isinstance(tick, int | float)
                and self._redoing is not None
                and tick <= self._redoing.undone_up_to
                and self._rewinder.is_ahead(self.state, tick)
            )
            seq, is_whole = self.state.seq, self.append_line(fields)
            if is_stale and self.state.seq > seq:
                self._supersede(self._rewinder.without(self.state, [self.state.seq]))
            return is_whole

    def note(self, facts: dict[str, Any]) -> None:
        self.append_line(note_line(facts, self.warnings))
        if len(self.state.notes) > MOST_NOTES:
            _too_many("names of notes", MOST_NOTES, next(iter(facts), ""), self.warnings)

    def alert(self, text: str, level: str) -> None:
        self.append_line({"kind": "alert", "level": level, "text": text})

    def sample(self, metrics: dict[str, float]) -> None:
        with self._lock:
            if self._takes_samples:
                self.append_line({"kind": "system", "metrics": metrics})

    def stop_sampling(self) -> None:
        """The run is ending, and a hook that has ended could not get a later sample."""
        with self._lock:
            self._takes_samples = False

    def save_params(self, run: dict[str, Any]) -> None:
        """Append a newer copy of `run.json`, after its hyperparameters have changed."""
        with self._lock:
            self._write(sealed({"kind": "params", "seq": self.state.seq, "time": time()}, run))

    def rewind(self, tick: Tick | None, epoch: Tick | None) -> None:
        """Supersede what came after a checkpoint. A negative `tick` is before everything."""
        with self._lock:
            before = self.state
            mark = self._rewinder.rewound(before, Checkpoint.of(before, tick, epoch))
            if mark.rewind:
                mark.rewind.tick, mark.rewind.epoch = tick, epoch
            if tick is not None and before.updates is not None:
                mark.state.updates = max(0, int(tick))
            self._supersede(mark)
            self._expect_redoing(before)

    def restore(self, then: State, kept: list[int]) -> None:
        """Make the records that were current `then` so again, and supersede all later ones but those `kept`."""
        with self._lock:
            now = self.state
            if now.seq > then.seq:
                mark = self._rewinder.without(now, range(then.seq + 1, now.seq + 1))
                since = (seq for low, high in now.superseded for seq in range(low, min(high, then.seq) + 1))
                mark.state.kept = [*(seq for seq in since if not covers(then.superseded, seq)), *kept]
                mark.state.updates, mark.rewind = then.updates, Rewind(then.seq + 1, now.seq, kept=len(mark.state.kept))
                self._supersede(mark)

    def expect_restart(self) -> None:
        """Take the next records, imported ones too, for those of a resumed job, which may go back to a checkpoint."""
        with self._lock, suppress(OSError):
            self._has_restarted = True
            self._expect_redoing(None)

    def take_back(self, first: int, last: int, is_chosen: Callable[[Record], bool]) -> None:
        """Supersede the chosen ones of the records from the seq `first` to `last`."""
        with self._lock, suppress(OSError):
            if seqs := {
                each.seq for each in records_between(self, first, last, self.state.superseded) if is_chosen(each)
            }:
                renumbered = self._supersede(self._rewinder.without(self.state, seqs))
                if self._redoing:
                    self._redoing.renumber(renumbered)

    def repeats_epoch(self, epoch: Tick) -> bool:
        """Whether a resumed job that begins this epoch has gone back to a checkpoint without a rewind."""
        return self._redoing is not None and self._redoing.repeats_epoch(epoch)

    def finish_rewind(self) -> dict[int, int]:
        """Append the records that the last rewind keeps, or the rest of them after a kill. Returns their new seqs."""
        state, updates = self.state, self.state.updates
        seqs = dict(zip(state.kept, count(state.seq + 1), strict=False))
        try:
            self._append_kept(updates)
        except BaseException:  # such as Ctrl-C, after which other records would come between them
            self._append_kept(updates)
            raise
        finally:
            state.kept, state.updates = [], updates
        return seqs

    def unwritten(self) -> int:
        return self.state.seq if self.gone else super().unwritten()

    def current_state(self) -> State:
        # Without the lock: a signal handler may be waiting for the hooks in the middle of an append.
        return self.state.copy()

    def _parsed(self, chunk: bytes, offset: int) -> Parsed:
        """Counts the metrics' names as the hooks read them, which costs the loop nothing."""
        parsed = super()._parsed(chunk, offset)
        if offset + len(chunk) > self._named_until and len(self._metric_names) <= MOST_METRICS:
            self._named_until = offset + len(chunk)
            for entry in parsed[1]:
                if isinstance(entry, list):
                    self._metric_names.update(*[record.metrics for record in entry])
                    if len(self._metric_names) > MOST_METRICS:
                        _too_many("metrics", MOST_METRICS, next(reversed(entry[-1].metrics), ""), self.warnings)
        return parsed

    def _append_kept(self, updates: int | None) -> None:
        for line in step_lines(self, self.state.kept):
            if "updates" in line and updates is not None:  # a late record was made further on than the checkpoint
                line["updates"] = min(line["updates"], updates)
            self.append_line(line)

    def _expect_redoing(self, before: State | None) -> None:
        if self.state.last_current:
            self._redoing, self._quick_stream = Redoing(self, self.state, before), None
        else:
            self._redoing, self._quick_stream = None, TRAIN_STEP

    def _supersede_redone(self, stream: Stream, tick: Tick | None, names: Collection[str]) -> None:
        """Make room for a record that may be made for the second time."""
        with self._lock, suppress(OSError):
            if (redoing := self._redoing) is None:
                return
            stale = []
            if tick is not None and redoing.goes_back(stream, tick, names):
                stale = self._rewind_unasked(redoing, stream, tick, names)
            if (redoing := self._redoing) is None:
                return
            if redoing.is_past_the_end(stream, tick) and stream is TRAIN_STEP:
                self._quick_stream = TRAIN_STEP
            if stale := stale + ([] if tick is None else redoing.repeated(self.state, stream, tick, names)):
                mark = self._rewinder.without(self.state, set(stale))
                if stream == redoing.watched:  # training has gone back by one record
                    redoing.watched = None
                    _name_checkpoint(mark, stream)
                redoing.renumber(self._supersede(mark))

    def _rewind_unasked(self, redoing: Redoing, stream: Stream, tick: Tick, names: Collection[str]) -> list[int]:
        """Go back to just before `tick`. Returns the seqs of the kept records that the job has reported again."""
        redoing.watched = None
        before = self.state
        checkpoint = Checkpoint(stream, tick - 1 if type(tick) is int else math.nextafter(tick, -math.inf))
        if self._rewinder.counts_anew(before, checkpoint, tick, names):
            return []

        def is_this_jobs(record: Record) -> bool:
            return redoing.is_new(record.seq) and (not record.extra or (record.stream, record.tick) == (stream, tick))

        mark = self._rewinder.rewound(before, checkpoint, is_this_jobs)
        _name_checkpoint(mark, stream)
        new = {seq for old, seq in self._supersede(mark).items() if redoing.is_new(old)}
        self._expect_redoing(before)
        records = records_between(self, min(new), max(new)) if new else ()
        return [
            seq
            for record in records
            if record.seq in new and self._redoing
            for seq in self._redoing.repeated(self.state, record.stream, record.tick, {*record.metrics, *record.media})
            if seq not in new
        ]

    def _supersede(self, mark: Mark) -> dict[int, int]:
        """Write a rewind, and `finish_rewind`."""
        before, after = self.state, mark.state
        self.state = after
        if self._state_is_small() or self._size > self._next_mark:
            self._mark(mark)
        elif mark.rewind or after.updates != before.updates:
            changed = replace(after, ticks=dict(after.ticks.items() - before.ticks.items()))
            if self.on_partial_mark:
                self.on_partial_mark()
            self._write(encode_mark(Mark(changed, mark.rewind, True, list(before.ticks.keys() - after.ticks.keys()))))
            self._rewinder.remember(after)
        return self.finish_rewind()

    def _state_is_small(self) -> bool:
        return self._mark_size <= _SMALL_MARK_BYTES and len(self.state.superseded) <= _SMALL_MARK_RANGES

    def _mark(self, mark: Mark, run: dict[str, Any] | None = None) -> None:
        data = encode_mark(mark, run)
        if run is None and not mark.state.kept:
            self._mark_size = len(data)
        self._next_mark = self._size + len(data) + max(MARK_EVERY, 20 * self._mark_size)
        self._write(data)
        self._rewinder.remember(mark.state)

    def _recovered(self) -> None:
        self._mark(Mark(self.state))


def step_line(
    metrics: dict[str, Any], media: dict[str, Any], tick: Tick | None, stream: Stream, warnings: Warnings, extra: bool
) -> dict[str, Any]:
    """A record of plain values, for `append_line`."""
    line = {**blank_step(stream, True), "time": time(), "tick": tick}
    line["metrics"] = _within_size(tag_each(mask_metrics(metrics)), warnings)
    return {**line, **({"media": media} if media else {}), **({"extra": True} if extra else {})}


def note_line(facts: dict[str, Any], warnings: Warnings) -> dict[str, Any]:
    """A note of plain values, for `append_line`."""
    return {"kind": "note", "facts": _within_size(tag_each(facts), warnings)}


def _name_checkpoint(mark: Mark, axis: Stream) -> None:
    """For a rewind that nobody has asked for, it is the last tick that stays."""
    if mark.rewind and axis[1] == "EPOCH":
        mark.rewind.epoch = mark.state.ticks.get(axis, 0)
    elif mark.rewind:
        mark.rewind.tick = mark.state.ticks.get(axis, 0)


def _within_size(values: dict[str, Any], warnings: Warnings) -> dict[str, Any]:
    """A record's or a note's tagged values, less the largest if together they are over the limit."""
    sizes = {name: len(dumps({name: value})) for name, value in values.items()}
    excess = sum(sizes.values()) - MOST_RECORD_BYTES
    if excess <= 0:
        return values
    kept, left_out = dict(values), []
    for name in reversed(sorted(sizes, key=sizes.__getitem__)):  # noqa: C413 (among equals, the last go first)
        if excess > 0:
            excess -= sizes[name]
            left_out.append(name)
            del kept[name]
    others = f" and {len(left_out) - 1:,} more" if len(left_out) > 1 else ""
    warnings.once(
        f"a record or note may have {MOST_RECORD_BYTES >> 20} MB, so '{left_out[0][:80]}'{others} is left out of one, "
        "and the rest is kept. Save large values to a file of their own.",
        ("size", left_out[0]),
    )
    return kept


def _too_many(what: str, limit: int, example: str, warnings: Warnings) -> None:
    warnings.once(
        f"this run has over {limit:,} {what}, such as '{example[:80]}'. All are kept, but reporting slows down. "
        "If a name holds a counter, report that as the tick or as a value.",
        what,
    )
