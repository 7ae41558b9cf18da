"""One hook's life, from its building to its `done`. A follower has no thread and never sleeps: a driver runs it."""

import copy
import math
import time
from collections import deque
from collections.abc import Callable
from functools import partial

from .._text.masking import mask_text
from .._values.config import overlay
from ..errors import HookUnavailable, LoginRefused, Refused, ReportingError, describe
from ..records import Progress
from ..registry.hook import BoundHook
from ..runs.params import changes
from ..settings.plans import HookPlan
from .caller import HookCaller, classified, where
from .cursor import Cursor, CursorFile, stamp
from .feed import Feed
from .orders import Delivery, HookState
from .position import Position

_HEARTBEAT_EVERY = _SAVE_EVERY = 2.0


class Follower:
    """Delivers the journal to one hook. Call `open`, and then `turn` until it has ended. `key` names its cursor.

    `earlier` is the hook's state in a companion that has died.
    """

    def __init__(self, key: str, plan: HookPlan, delivery: Delivery, earlier: HookState | None = None) -> None:
        self.key, self.name, self.order = key, plan.name, delivery.order
        self.start = start = delivery.source.current_state()
        self.wake_every: float | None = None
        self._state = HookState(earlier.now if earlier else Cursor(start.seq, start.note_count))
        self._state.lost_notices = earlier.lost_notices if earlier else 0
        self._plan, self._delivery = plan, delivery
        self._caller = HookCaller(self.name, delivery.on_error, not (delivery.on_error or delivery.replaying))
        # What a hook does to its run or its config must reach neither run.json nor the other hooks.
        self._info, self._run = dict(delivery.run.info), copy.copy(delivery.run)
        self._run.info, self._context = copy.deepcopy(self._info), copy.deepcopy(dict(delivery.context))
        self._config_sent = self._info["config"]
        self._cursor_file = CursorFile(delivery.run, key)
        self._position = Position(self._cursor_file.load(), start)
        self._hook: BoundHook | None = None
        self._feed: Feed | None = None
        self._progress: deque[Progress] = deque(maxlen=256)
        self._saved_at = self._heartbeat_at = -math.inf
        self._finishing = False
        delivery.source.parse_cache.readers += plan.plugin.is_built_in

    def state(self) -> HookState:
        state, position = copy.copy(self._state), self._position
        state.delivered_seq, state.safe_seq = position.delivered_seq, position.cursor.seq
        state.skipped, state.trouble = position.cursor.missing(position.superseded, 0), self._caller.trouble
        if self._hook:
            state.now = Cursor(position.cursor.seq, position.cursor.notes)
        return state

    @property
    def is_awaited(self) -> bool:
        return self.order.awaits(self._state)

    def open(self) -> None:
        """Build the hook. One that is unreachable is built at a later turn; any other failure is its `setup_error`."""
        try:
            if not self.order.is_out_of_time(self._state):
                self._build()
        except BaseException as error:
            meaning = classified(error)
            if isinstance(meaning, HookUnavailable) and (self.order.begun or not isinstance(meaning, LoginRefused)):
                self._caller.hold_back(meaning)
            else:
                self._state.setup_error = _setup_error(self.name, error, meaning)
        self._state.opened = True

    def show(self, progress: Progress) -> None:
        """Keep a meter's progress for the next turn, in which it follows the records that came before it."""
        if "progress" in self._caller.methods:
            self._progress.append(progress)

    def turn(self) -> bool:
        """Deliver what the journal holds, and return whether the hook has caught up. At the run's end, also finish."""
        began, ending, progress = time.monotonic(), self.order.ending, len(self._progress)
        caught_up = is_barred = False
        if not self._finishing and not self.order.is_out_of_time(self._state) and self._caller.may_try(self.is_awaited):
            caught_up = self._advance()
            is_barred = self._caller.is_barred or self._state.setup_error is not None
        for each in [self._progress.popleft() for _ in range(progress)]:
            if not self._caller.outage:
                self._caller.call_once("progress", each)
        self._state.served_at = began if caught_up else self._state.served_at
        self._state.barred_at = began if is_barred else self._state.barred_at
        if ending and (caught_up or is_barred or self.order.is_out_of_time(self._state)):
            self.finish(ending.status, caught_up)
        return caught_up

    def finish(self, status: str, caught_up: bool) -> None:
        if self._finishing:
            return
        self._finishing, self._state.holds_exit = True, bool(self._hook and self._hook.wait_for_done)
        end, cursor = self._delivery.source.current_state(), self._position.cursor
        complete = caught_up and not cursor.missing(end.superseded, end.seq)
        try:
            self._refresh_run()
            self._state.closed = self._caller.call("done", status, complete) and complete
        except HookUnavailable as error:
            self._caller.hold_back(error)
        finally:
            cursor.closed = stamp(end, status) if self._state.closed else None
            self._save_cursor()
            self._cursor_file.close()
            self._state.ended = True

    def abandon(self) -> None:
        """Save the cursor, since the program goes on without the hook, which may be stuck in a call."""
        if not self._state.ended:
            self._refresh_run()
            self._save_cursor()

    def _save_cursor(self) -> None:
        if self._hook or self._caller.outage:
            self._saved_at = time.monotonic()
            self._cursor_file.save(self._position.cursor)

    def _build(self) -> None:
        hook = self._plan.plugin.build(self._plan.options, {**self._context, "run": self._run})
        cursor, replaying = self._position.cursor, self._delivery.replaying
        may_be_ahead = hook.resume_from == "cursor" and self._cursor_file.existed and not cursor.closed
        if hook.resume_from != "cursor":
            cursor = copy.copy(self._state.now) if hook.resume_from == "now" and not replaying else Cursor()
        cursor.closed, self._saved_at = None, -math.inf
        if replaying:
            cursor.retry, cursor.skipped = cursor.skipped, []
        self._position = Position(cursor, self.start, buffers="flush" in hook.methods, may_be_ahead=may_be_ahead)
        if take := hook.methods.get("sample_system"):
            hook.methods["sample_system"] = partial(self._sample, take)
        self._caller.methods, self._state.methods = hook.methods, list(hook.methods)
        self._feed = Feed(self._delivery, hook, self._caller, self._position, self._state, self._save, self.start.seq)
        self._hook, self.wake_every = hook, hook.wake_every

    def _advance(self) -> bool:
        if not self._hook and not self._state.setup_error:
            self.open()
        if self._state.setup_error and self._state.barred_at == -math.inf:  # it came too late to stop the set-up
            self._caller.failed("init", self._state.setup_error)
        caught_up = False
        try:
            caught_up = self._feed is not None and self._catch_up(self._feed)
        except BaseException as error:
            if isinstance(meaning := classified(error), HookUnavailable):
                self._caller.hold_back(meaning)
            else:
                self._caller.failed("delivery", meaning)
        if caught_up:
            self._caller.reachable()
        if (cursor := self._position.cursor).unreachable != (self._caller.outage is not None):
            cursor.unreachable = not cursor.unreachable
            self._save_cursor()
        return caught_up

    def _catch_up(self, feed: Feed) -> bool:
        if self._saved_at == -math.inf:
            self._save_cursor()  # so that a resume after a kill knows that the hook was at work
        self._caller.call_once("sample_system")
        while not self.order.is_out_of_time(self._state):
            self._refresh_run()
            reader, feed.reader = feed.reader, None  # after any exception it would be ahead of the hook
            if reader is None and (error := self._caller.attempt("connect")):
                self._caller.hold_back(error)
                break
            if reader is None or time.monotonic() >= self._heartbeat_at + _HEARTBEAT_EVERY:
                self._heartbeat_at = time.monotonic()
                self._caller.call("heartbeat")
            if feed.catch_up(None if self._send_params() else reader):
                return True
        return False

    def _refresh_run(self) -> None:
        """Bring the hook's own copy of the run up to date."""
        vars(self._run).update(vars(self._delivery.run), info=self._run.info)
        if (info := dict(self._delivery.run.info)) != self._info:
            self._run.info.update(copy.deepcopy(info))
            for key in self._info.keys() - info.keys():
                self._run.info.pop(key, None)
            self._info = info

    def _send_params(self) -> bool:
        """Send any changed hyperparameters. Returns whether the hook got some; its `last_seq` is then asked again."""
        config = self._info["config"]
        if changed := config is not self._config_sent and changes(self._config_sent, config):
            own = self._context["config_file"]
            own.update(overlay(own, copy.deepcopy(changed)))
            self._caller.call("update_params", copy.deepcopy(changed))
        self._config_sent = config
        return bool(changed) and "update_params" in self._caller.methods

    def _sample(self, take: Callable[[], dict[str, float] | None]) -> None:
        if keep := self._delivery.keep_sample:  # a replay takes none
            found = {str(name): float(value) for name, value in (take() or {}).items() if math.isfinite(value)}
            if found:
                keep(found)

    def _save(self, urgent: bool) -> None:
        """Save the cursor if `urgent`, else only now and then, since each write hands the GIL to and fro."""
        is_needed = self._hook is not None and self._hook.resume_from == "cursor"
        if is_needed and (urgent or time.monotonic() >= self._saved_at + _SAVE_EVERY):
            self._save_cursor()


def _setup_error(name: str, error: BaseException, meaning: BaseException) -> ReportingError:
    if isinstance(meaning, ReportingError | LoginRefused | Refused):
        why = f"{'its login is refused: ' * isinstance(meaning, LoginRefused)}{meaning}"
    else:
        why = f"{describe(error)}{where(error)}. Check its options, or leave it out."
    made = ReportingError(f"The hook '{name}' can't start: {why}")
    made.__cause__ = error if mask_text(describe(error)) == describe(error) else None  # a traceback must show no secret
    return made
