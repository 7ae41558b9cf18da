"""One hook's life, from its building to its `done`. A follower has no thread and never sleeps: a driver runs it."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from .._os.interrupts import is_user_interrupt
from ..journal.reader import JournalFile
from ..records import Progress
from ..registry.hook import BoundHook
from .caller import OUTAGES, HookCaller
from .cursor import Cursor, CursorFile, stamp
from .feed import Feed
from .position import Position

_SAVE_EVERY = 2.0


@dataclass
class HookState:
    """How one hook is doing, as plain data that can go to another process."""

    methods: Sequence[str] = ()  # those that it defines, once it is built
    delivered_seq: int = 0
    safe_seq: int = 0  # the cursor's
    safe_notes: int = 0
    skipped: int = 0  # records on which it has raised, and that are not superseded
    lost_notices: int = 0  # notes and rewinds on which it has raised
    trouble: str | None = None  # why it is unreachable, or else its last exception
    gave_up: bool = False
    holds_exit: bool = False  # it is in a `done` that the timeout must not cut off
    closed: bool = False  # it has had every record, and its `done` has returned


class Follower:
    """Call `open`, then `advance` again and again, then `finish`.

    A hook that wants only new records starts at `now`, or else at `start`, the journal's state at this moment.
    `keep_sample` takes what the hook's `sample_system` returns; a replay has none.
    """

    def __init__(
        self,
        build: Callable[[], BoundHook],
        caller: HookCaller,
        source: JournalFile,
        cursor_file: CursorFile,
        now: Cursor | None = None,
        *,
        replaying: bool = False,
        sharing: bool = False,
        keep_sample: Callable[[dict[str, float]], None] | None = None,
        send_params: Callable[[], bool] = lambda: False,
    ) -> None:
        self.caller = caller
        self.hook: BoundHook | None = None
        self.stop_at = math.inf  # on the monotonic clock; -inf once the hook is given up
        self.finishing = False
        self.start = source.current_state()
        self._build = build
        self._source = source
        self._cursor_file = cursor_file
        self._cursor = cursor_file.load()
        self._was_killed = cursor_file.exists() and not self._cursor.closed
        self._now = now
        self._replaying = replaying
        self._sharing = sharing
        self._keep_sample = keep_sample
        self._send_params = send_params
        self._feed: Feed | None = None
        self._saved_at = -math.inf
        self._closed = False

    def open(self) -> None:
        """Build the hook. One that is unreachable is built later; any other exception is the driver's."""
        try:
            self._open()
        except OUTAGES as error:
            self.caller.unreachable(error)

    def advance(self, awaited: bool = False) -> bool:
        """Deliver what the journal holds now, and return whether the end was reached."""
        if self.stop_at == -math.inf or not self.caller.may_try(awaited):
            return False
        try:
            feed = self._feed or self._open()
            if self._saved_at == -math.inf:
                self.save_cursor()  # so that a resume after a kill knows that the hook was at work
            if self._keep_sample and (metrics := self.caller.sample_system()):
                self._keep_sample(metrics)
            while not feed.catch_up():
                if self._out_of_time():
                    return False
        except BaseException as error:
            self._handle(error)
            return False
        self.caller.reachable()
        self._save_reachability()
        return True

    def show(self, progress: Progress) -> None:
        if not self.caller.outage:
            self.caller.call("progress", progress, outages=())

    def finish(self, status: str, caught_up: bool) -> None:
        self.finishing = True
        state = self._source.current_state()
        complete = caught_up and not self._cursor.missing(state.superseded, state.seq)
        try:
            self._closed = self.caller.call("done", status, complete) and complete
        except OUTAGES as error:
            self.caller.unreachable(error)
        finally:
            if self.hook:
                self._cursor.closed = stamp(state, status) if self._closed else None
                self.save_cursor()
            self._cursor_file.close()

    def give_up(self, error: BaseException) -> None:
        """The hook can't be built, and training has begun."""
        self.caller.failed("init", error)
        self.stop_at = -math.inf

    def hook_state(self) -> HookState:
        cursor, feed = self._cursor, self._feed
        return HookState(
            methods=list(self.caller.methods),
            delivered_seq=feed.position.delivered_seq if feed else 0,
            safe_seq=cursor.seq,
            safe_notes=cursor.notes,
            skipped=cursor.missing(feed.position.superseded if feed else self.start.superseded, 0),
            lost_notices=feed.lost_notices if feed else 0,
            trouble=self.caller.outage or self.caller.failure,
            gave_up=self.stop_at == -math.inf,
            holds_exit=self.finishing and self.hook is not None and self.hook.wait_for_done,
            closed=self._closed,
        )

    def _open(self) -> Feed:
        hook, start = self._build(), self.start
        if hook.resume_from != "cursor":
            only_new = hook.resume_from == "now" and not self._replaying
            self._cursor = (self._now or Cursor(start.seq, start.note_count)) if only_new else Cursor()
        cursor = self._cursor
        may_be_ahead = self._was_killed and hook.resume_from == "cursor"
        cursor.closed = None
        if self._replaying:
            cursor.retry, cursor.skipped = cursor.skipped, []
        self.hook, self.caller.methods = hook, hook.methods
        self._saved_at = -math.inf
        self._feed = Feed(
            self._source,
            Position(cursor, start, buffers="flush" in hook.methods, may_be_ahead=may_be_ahead),
            self.caller,
            sharing=self._sharing,
            takes_media=hook.takes_media,
            drop_after=None if self._replaying else start.seq,
            save=self._save,
            send_params=self._send_params,
            out_of_time=self._out_of_time,
        )
        return self._feed

    def _handle(self, error: BaseException) -> None:
        if is_user_interrupt(error):
            raise error
        if isinstance(error, OUTAGES):
            self.caller.unreachable(error)
            self._save_reachability()
            if self._feed:
                self._feed.shrink_batches()
        elif self._feed:
            self.caller.failed("delivery", error)
        else:
            self.give_up(error)

    def _out_of_time(self) -> bool:
        return time.monotonic() >= self.stop_at

    def _save_reachability(self) -> None:
        if self._cursor.unreachable != (self.caller.outage is not None):
            self._cursor.unreachable = not self._cursor.unreachable
            self.save_cursor()

    def _save(self, urgent: bool) -> None:
        """Each write hands the GIL to and fro, so those that can wait are made only now and then."""
        is_needed = self.hook is not None and self.hook.resume_from == "cursor"
        if is_needed and (urgent or time.monotonic() >= self._saved_at + _SAVE_EVERY):
            self.save_cursor()

    def save_cursor(self) -> None:
        self._saved_at = time.monotonic()
        self._cursor_file.save(self._cursor)
