"""Checks what a loop reports, writes it to the run, and ends the run once."""

import os
import sys
import time
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .._os import lifecycle
from .._text.masking import mask, mask_text
from .._text.messages import Warnings, plain_text, warn
from .._values.config import plain_params
from .._values.metrics import plain_metrics, plain_tick
from ..errors import ReportingError, describe
from ..meters.context import MeterContext
from ..records import ALERT_LEVELS, TRAIN_STEP, Progress, Stream, Tick, stream_of
from ..runs.endings import STATUSES, error_info, status_after
from ..runs.run import Run
from .media import RunMedia
from .non_finite import NonFiniteCheck
from .resumed_epoch import Checkpoint
from .session import Session
from .setup import RunSetup

if TYPE_CHECKING:
    from ..media import MediaValue
    from ..meters.meter import Meter

_LONGEST_ALERT = 10_000  # characters


class Recorder:
    """The work behind a Reporter's calls. Until `start`, and on ranks other than 0, it writes nothing."""

    def __init__(self, run: Run, is_copy: bool = False) -> None:
        self.run = run
        self._is_copy = is_copy
        self.session: Session | None = None  # None once done, and in a process that leaves the reporting to another
        self.warnings = Warnings()
        self.meters = MeterContext(self.append, self.show, self.warnings)
        self.in_with_block = self.is_cut_short = False
        self._right_to_end = [True]  # whoever pops this ends the run; a lock could deadlock a signal handler
        self.rewind_count = 0
        self._checkpoint: Checkpoint | None = None
        self._media = RunMedia()
        self._non_finite = NonFiniteCheck()
        self._ended = False
        self._all_arrived = True

    def start(self, setup: RunSetup) -> None:
        self.meters.reduce, self.meters.timeout = setup.reduce, setup.timeout
        if setup.rank.number == 0 and not lifecycle.is_spawned_worker_starting():
            if setup.resume:
                _end_earlier_turn(setup.directory)
            setup.prepare_folder()
            session = Session(
                setup.directory,
                setup.info,
                setup.hooks,
                setup.hook_context,
                resume=setup.resume,
                strict=setup.strict,
                timeout=setup.timeout,
            )
            self.session, self.run = session, session.run
            if self.run.resumed:
                self._media.resume(session)
            self._non_finite.on_nan, session.journal.on_not_plain = setup.on_nan, self._non_finite.check
            self.meters.follow(session.journal.current_state)
            lifecycle.end_at_exit(self)
        elif setup.rank.number == 0:
            self._is_copy = True  # a spawned worker has run the program's first lines again
        elif variable := setup.rank.scheduler_variable:
            warn(
                f"{variable} is {setup.rank.number}, so this process reports nothing and leaves that to rank 0. "
                "If it is a job of its own, pass rank=0."
            )

    def step(self, metrics: Mapping[str, Any], tick: Any, phase: Any, tick_type: Any, at: float | None = None) -> None:
        """A step of any kind, made `at` that time or now. `Reporter.step` writes a plain Train STEP itself."""
        if self.open_session() is None:
            return
        stream = _stream(phase, tick_type)
        self.meters.notice_step(stream)
        media: dict[str, MediaValue] = {}
        if (plain := plain_metrics(metrics, self.warnings, media)) is not None:
            updates = None if stream is TRAIN_STEP else self.meters.updates
            self.append(plain, self._tick(tick), stream, updates, media, at)

    def extra_step(self, metrics: Mapping[str, Any], tick: Any) -> None:
        media: dict[str, MediaValue] = {}
        if (session := self.open_session()) and (plain := plain_metrics(metrics, self.warnings, media)) is not None:
            if (saved := self._media.save(session, media)) or plain:
                session.journal.append_extra(plain, saved, self._tick(tick))
            session.after_append(TRAIN_STEP)
            self._non_finite.raise_error()

    def append(
        self,
        metrics: dict[str, Any],
        tick: Tick | None,
        stream: Stream,
        updates: int | None,
        media: Mapping[str, "MediaValue"] | None = None,
        at: float | None = None,
    ) -> None:
        """Write a record whose metrics are plain already. If it is only media, and all that is bad, there is none."""
        if session := self.session or self.open_session():
            if not media:
                session.journal.append_plain(metrics, tick, stream, updates, at)
            elif (saved := self._media.save(session, media)) or metrics:
                session.journal.append_with_media(metrics, saved, tick, stream, updates, at)
            if stream is not TRAIN_STEP or time.monotonic() >= session.after_append_at:
                session.after_append(stream)
            if self._non_finite.error:
                self._non_finite.raise_error()

    def meter(self, phase: Any, total: Any, every: Any, perplexity: bool | str, **epoch: Any) -> "Meter":
        from ..meters.meter import Meter  # a tenth of the start-up, which a loop of plain steps can do without
        from ..meters.metered_pass import PassPlan

        total, every = self.meters.whole_number("total", total, 0), self.meters.whole_number("every", every, 1) or 1
        return Meter(self.meters, PassPlan(_stream(phase, None)[0], total, every, perplexity, **epoch))

    def epoch(self, n: Any, phase: Any, total: Any, epochs: Any, every: Any, perplexity: bool | str) -> "Meter":
        epochs = self.meters.whole_number("epochs", epochs, 0)
        plan = {"is_epoch": True, "epoch": self._tick(n), "epochs": epochs}
        if _stream(phase, None) is TRAIN_STEP:
            saved, self._checkpoint = self._checkpoint, None
            if saved and self.session and saved.tick == self.meters.count_updates() and saved.is_within_epoch():
                plan["resumed_at"] = saved.tick
        return self.meter(phase, total, every, perplexity, **plan)

    def show(self, progress: Progress) -> None:
        if self.session is not None:
            self.session.dispatcher.show(progress)
            if progress.stage == "running":
                self._non_finite.raise_error()

    def note(self, facts: Mapping[str, Any]) -> None:
        if session := self.open_session():
            if plain := plain_metrics(facts, self.warnings):
                session.journal.note(mask(plain))
                session.dispatcher.wake()
            session.raise_hook_error()

    def update_params(self, params: Any) -> dict[str, Any]:
        """Returns them as plain data."""
        try:
            plain = plain_params(params)
        except ReportingError as error:
            self.warnings.once(f"update_params has changed nothing. {error}")
            return {}
        if session := self.open_session():
            session.update_params(plain)
            session.raise_hook_error()
        return plain

    def alert(self, text: Any, level: Any) -> None:
        if str(level).lower() not in ALERT_LEVELS:
            self.warnings.once(f"an alert's level is one of {', '.join(ALERT_LEVELS)}; {level!r} is taken as warning.")
            level = "warning"
        if session := self.open_session():
            session.journal.alert(mask_text(plain_text(text))[:_LONGEST_ALERT], str(level).lower())
            session.dispatcher.wake()
            session.raise_hook_error()

    def rewind(self, tick: Any, epoch: Any) -> None:
        tick, epoch = plain_tick(tick), plain_tick(epoch)
        if tick is None and epoch is None:
            warn("rewind needs a number, as in rewind(1200) or rewind(epoch=3); nothing is superseded.")
            return
        self.meters.flush()
        if session := self.open_session():
            try:
                session.journal.rewind(tick, epoch)
                self._checkpoint = Checkpoint(session.journal, tick) if tick and epoch is None else None
            except OSError as error:
                warn(f"cannot read {session.journal.path} to rewind ({describe(error)}); nothing is superseded.")
        self.meters.go_back(tick)
        self.rewind_count += 1
        if session:
            session.dispatcher.wake()
            session.raise_hook_error()

    def flush(self, hooks: bool = True) -> bool:
        started = time.monotonic()
        self.meters.flush()
        if not hooks:
            return True
        if (session := self.session) is None:
            return self._all_arrived
        arrived = session.flush(started)
        session.raise_hook_error()
        return arrived

    def done(self, status: str | None, error: BaseException | None = None) -> bool:
        if not isinstance(error, BaseException | None):
            error = RuntimeError(error)
        if status is not None and status not in STATUSES:
            warn(f"a run's status is one of {', '.join(STATUSES)}; {status!r} is taken as failed.")
            status = "failed"
        session = self._end(status or self._status_after(error), sys.exc_info()[1] if error is None else error)
        if session and error is None:
            session.raise_hook_error()
        return self._all_arrived

    def end_after(self, error: BaseException | None) -> None:
        """End the run as `error` implies. A hook's error is not raised, since it would hide the program's own."""
        self._end(self._status_after(error), error)

    def detach_after_fork(self) -> None:
        """In a forked child: leave the run to the parent."""
        self.session = None
        self._right_to_end.clear()

    def open_session(self) -> Session | None:
        """The session to write to, if there is one. After the run's end, and in a copy, this warns, once."""
        if self._ended:
            self.warnings.once(f"the run '{self.run.name}' is done, so what is reported now is left out.")
        elif self._is_copy:
            self.warnings.once(
                "this Reporter is a copy in another process, so what it is given is lost. Make "
                "the Reporter in the process that trains; in Ray, call reporting.integrations.ray.get_reporter there."
            )
        return self.session

    def _status_after(self, error: BaseException | None) -> str:
        status = status_after(error)
        return "interrupted" if status == "finished" and self.is_cut_short else status

    def _end(self, status: str, error: BaseException | None) -> Session | None:
        try:
            self._right_to_end.pop()
        except IndexError:
            return None
        started = time.monotonic()
        self._non_finite.may_raise = False
        self.meters.finish(failed=status != "finished")
        session, self.session = self.session, None
        if session is not None:
            self._ended, self._all_arrived = True, False
            lifecycle.cancel_end_at_exit(self)
            if status == "failed" and error is not None:
                self.run.info["error"] = error_info(error)
            with self._media.ending(started, session.timeout):
                self._all_arrived = session.close(status, started)
        return session

    def _tick(self, tick: Any) -> Tick | None:
        plain = None if tick is None else plain_tick(tick)
        if plain is None and tick is not None:
            self.warnings.once(
                f"a tick must be a finite number within 64 bits, and this {type(tick).__name__} is not, so the next "
                "tick is used. The call is step(metrics, tick, phase)."
            )
        return plain


def _end_earlier_turn(directory: Path) -> None:
    """A notebook's cell that is run again has left its reporter open. One in a `with` block is still in use."""
    real = os.path.realpath(directory)
    for other in list(lifecycle.open_runs):
        if isinstance(other, Recorder) and not other.in_with_block and os.path.realpath(other.run.dir) == real:
            other._end("interrupted", None)


def _stream(phase: Any, tick_type: Any) -> Stream:
    names = [None if name is None else plain_text(getattr(name, "value", name)) for name in (phase, tick_type)]
    return stream_of(names[0] or "Train", names[1] or None)
