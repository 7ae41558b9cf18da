"""The object that a training loop talks to."""

import os
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Any

from ._os import lifecycle
from ._text.masking import mask
from ._text.messages import Warnings, warn
from ._values.config import overlay, plain_data, plain_params
from ._values.metrics import plain_metrics, plain_text, plain_tick
from .delivery.session import Session
from .distributed.ranks import find_rank
from .errors import ReportingError, describe
from .journal.writer import NotPlain
from .meters.context import MeterContext
from .records import TRAIN_STEP, Progress, Stream, Tick, stream_of
from .runs.facts import new_info
from .runs.goals import checked_goals
from .runs.run import Run
from .settings.arguments import FLAGS, Arguments, parse_arguments
from .settings.documents import Document, read_document
from .settings.parsers import current_argv
from .settings.plans import default_config, given_hooks, listed_in, plan_hooks

if TYPE_CHECKING:
    from .meters.meter import Meter

_LARGEST_TICK = 2**63 - 1
_LONGEST_TIMEOUT = 1e6  # a lock can't wait for much longer on some systems


class Reporter:
    """Reports a run to its hooks. A mistake in the set-up raises ReportingError here; after that, nothing raises.

    docs/api.md describes the arguments.
    """

    _session: Session | None  # None once done, and in a process that leaves the reporting to another
    _training: MeterContext
    _arguments: Arguments | None = None  # from `from_args`

    def __init__(
        self,
        hooks: Iterable[Any] | str = (),
        *,
        config: Document | None = None,
        settings: Document | None = None,
        options: Mapping[str, Mapping[str, Any]] | None = None,
        params: Any = None,
        task: str | None = None,
        base_dir: str | os.PathLike[str] | None = None,
        name: str | None = None,
        resume: bool = False,
        goals: Mapping[str, str] | None = None,
        rank: int | None = None,
        reduce: bool = False,
        strict: bool = False,
        timeout: float = 30.0,
    ) -> None:
        if resume and name is None:
            raise ReportingError("resume=True needs a name, to know which run to go on with. Pass name=... too.")
        if isinstance(timeout, bool) or not isinstance(timeout, (int, float)) or not timeout >= 0:
            raise ReportingError(f"timeout must be a number of seconds from 0, not {timeout!r}.")
        timeout = min(timeout, _LONGEST_TIMEOUT)
        as_read = {} if config is None else plain_data(read_document(config, "config"))
        self.config: dict[str, Any] = as_read if params is None else overlay(as_read, plain_params(params))
        task = plain_text(task or self.config.get("task") or "default")
        base = _folder(base_dir or self.config.get("basedir") or ".")
        info = new_info(name, task, self.config, checked_goals(goals))
        plans = plan_hooks(hooks, as_read, settings, options, self._arguments or Arguments())
        directory = base / "runs" / info["name"]

        self._reset(Run(directory, info))
        self._training.reduce, self._training.timeout = bool(reduce), timeout
        own_rank = find_rank(rank)
        if own_rank.number == 0 and not lifecycle.is_worker_starting():
            context = {"config_file": self.config, "task": task, "base_dir": str(base)}
            session = Session(directory, info, plans, context, resume=resume, strict=strict, timeout=timeout)
            self._session, self.run = session, session.run
            self._training.follow(session.journal.current_state)
            lifecycle.watch(self)
        elif variable := own_rank.scheduler_variable:
            warn(
                f"{variable} is {own_rank.number}, so this process reports nothing and leaves that to rank 0. "
                "If it is a job of its own, pass rank=0."
            )

    @classmethod
    def from_args(cls, argv: Sequence[str] | None = None, **same: Any) -> "Reporter":
        """A reporter set up by `--config`, `--settings`, `--reporting` and `--hook:option`."""
        argv = current_argv() if argv is None else argv
        flags = FLAGS if same.get("config") is None else [flag for flag in FLAGS if flag != "--config"]
        if same.get("config") is None:
            same["config"] = parse_arguments(argv).config or default_config()
        config = same["config"] = None if same["config"] is None else read_document(same["config"], "config")
        hooks = same["hooks"] = given_hooks(same.get("hooks"))
        names = [hook for hook in (*hooks, *listed_in(config or {})[0]) if isinstance(hook, str)]
        reporter = cls.__new__(cls)
        reporter._arguments = parse_arguments(argv, flags, names)
        reporter.__init__(**same)  # type: ignore[misc]
        return reporter

    def step(
        self, metrics: Mapping[str, Any], tick: Any = None, phase: str = "Train", tick_type: str | None = None
    ) -> None:
        """Report one record. It is in the journal when this returns. Without `tick`, it is one more than the last."""
        session = self._session
        if session is None:
            return self._ignore()
        # The common case, with nothing to convert, is written out here: every call and check is a share of the cost.
        if (
            phase == "Train"
            and (tick_type is None or tick_type == "STEP")
            and (tick is None or (type(tick) is int and 0 <= tick < _LARGEST_TICK))
        ):
            try:
                now = session.journal.append(metrics, tick, TRAIN_STEP)
            except NotPlain:
                pass
            else:
                if now >= session.after_append_at:
                    session.after_append(now, TRAIN_STEP)
                return None
        stream = self._stream(phase, tick_type)
        self._training.notice(stream)
        plain = plain_metrics(metrics, self._warnings)
        if plain is not None:
            self._report(plain, self._tick(tick), stream, None if stream is TRAIN_STEP else self._training.updates)
        return None

    def __call__(self, metrics: Mapping[str, Any], global_step: Any = None) -> None:
        """A Train STEP, for a trainer that wants a plain function."""
        self.step(metrics, global_step)

    def meter(
        self, phase: str = "Train", *, total: int | None = None, every: int = 1, perplexity: bool | str = False
    ) -> "Meter":
        """A context manager that averages and times a loop. In Train it reports a STEP every `every` updates."""
        from .meters.meter import Meter  # a tenth of the start-up, which a loop of plain steps can do without

        return Meter(self._training, self._stream(phase, None)[0], total, every, perplexity)

    def epoch(
        self,
        n: int,
        phase: str = "Train",
        *,
        total: int | None = None,
        epochs: int | None = None,
        every: int = 1,
        perplexity: bool | str = False,
    ) -> "Meter":
        """A meter that also reports an EPOCH at tick `n`, unless an exception leaves its block."""
        meter = self.meter(phase, total=total, every=every, perplexity=perplexity)
        meter._make_epoch(self._tick(n), epochs)
        return meter

    def note(self, /, **facts: Any) -> None:
        """Record facts about the run, such as trainable parameters and sample counts."""
        session = self._session
        if session is None:
            return self._ignore()
        if plain := plain_metrics(facts, self._warnings):
            session.journal.note(mask(plain))
            session.dispatcher.wake()
        return session.raise_hook_error()

    def rewind(self, tick: Any = None, *, epoch: Any = None) -> None:
        """After loading a checkpoint: supersede all records made after training passed that tick or epoch."""
        tick, epoch = plain_tick(tick), plain_tick(epoch)
        if tick is None and epoch is None:
            return warn("rewind needs a number, as in rewind(1200) or rewind(epoch=3); nothing is superseded.")
        self._training.flush()
        session = self._session
        if session is None:
            self._training.go_back(tick)
            return self._ignore()
        try:
            session.journal.rewind(tick, epoch)
        except OSError as error:
            warn(f"cannot read {session.journal.path} to rewind ({describe(error)}); nothing is superseded.")
        self._training.go_back(tick)
        session.dispatcher.wake()
        return session.raise_hook_error()

    def flush(self) -> bool:
        """Wait for the hooks, `timeout` seconds at most, and return whether everything has arrived."""
        started = time.monotonic()
        self._training.flush()
        session = self._session
        if session is None:
            return self._arrived
        arrived = session.flush(started)
        session.raise_hook_error()
        return arrived

    def done(self, status: str | None = None) -> bool:
        """End the run, as `flush` does and with each hook's `done`. It also runs on leaving `with`, and at exit."""
        if status is not None and status not in lifecycle.STATUSES:
            warn(f"a run's status is one of {', '.join(lifecycle.STATUSES)}; {status!r} is taken as failed.")
            status = "failed"
        session = self._end(status or "finished")
        if session is not None:
            session.raise_hook_error()
        return self._arrived

    def __enter__(self) -> "Reporter":
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if error is None:
            self.done()
        else:
            self._leave(error)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy in another process, such as a spawned DataLoader worker, is inert."""
        return _inert, (self.run, self.config)

    def __deepcopy__(self, memo: dict[int, Any]) -> "Reporter":
        return self

    def __copy__(self) -> "Reporter":
        return self

    def _reset(self, run: Run) -> None:
        self.run = run
        self._session = None
        self._ending: list[None] = [None]  # whoever pops this ends the run; a lock could deadlock a signal handler
        self._ended = False
        self._arrived = True
        self._warnings = Warnings()
        self._training = MeterContext(self._report, self._show, self._warnings)

    def _report(self, metrics: dict[str, Any], tick: Tick | None, stream: Stream, updates: int | None) -> None:
        session = self._session
        if session is None:
            return self._ignore()
        now = session.journal.append_plain(metrics, tick, stream, updates)
        return session.after_append(now, stream) if now >= session.after_append_at or stream is not TRAIN_STEP else None

    def _show(self, progress: Progress) -> None:
        if self._session is not None:
            self._session.dispatcher.show(progress)

    def _stream(self, phase: Any, tick_type: Any) -> Stream:
        names = [None if name is None else plain_text(getattr(name, "value", name)) for name in (phase, tick_type)]
        return stream_of(names[0] or "Train", names[1] or None)

    def _tick(self, tick: Any) -> Tick | None:
        plain = None if tick is None else plain_tick(tick)
        if plain is None and tick is not None:
            self._warnings.once(
                f"a tick must be a finite number within 64 bits, and this {type(tick).__name__} is none, so the next "
                "tick is used. The call is step(metrics, tick, phase)."
            )
        return plain

    def _ignore(self) -> None:
        if self._ended:
            self._warnings.once(f"the run '{self.run.name}' is done, so what is reported now is left out.")

    def _end(self, status: str) -> Session | None:
        try:
            self._ending.pop()
        except IndexError:
            return None
        started = time.monotonic()
        self._training.finish(failed=status != "finished")
        session, self._session = self._session, None
        if session is not None:
            self._ended, self._arrived = True, False
            lifecycle.forget(self)
            self._arrived = session.close(status, started)
        return session

    def _leave(self, error: BaseException | None) -> None:
        self._end(lifecycle.status_after(error))

    def _disown(self) -> None:
        self._session = None
        self._ending.clear()


def _inert(run: Run, config: dict[str, Any]) -> Reporter:
    reporter = Reporter.__new__(Reporter)
    reporter.config = config
    reporter._reset(run)
    return reporter


def _folder(path: Any) -> Path:
    if not isinstance(path, (str, os.PathLike)) or "\0" in os.fspath(path):
        raise ReportingError(f"base_dir, or the config's basedir, must be a folder's path, not {path!r}.")
    return Path(os.path.abspath(os.path.expanduser(path)))
