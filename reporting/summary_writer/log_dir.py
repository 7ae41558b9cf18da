"""One writer's output: its event files, and its records in the folder's run."""

import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from time import monotonic
from typing import Any

from tensorboard.compat.proto.summary_pb2 import Summary

from .._os.interrupts import is_user_interrupt
from .._text.messages import Warnings, plain_text
from .._values.metrics import plain_value
from ..errors import ReportingError, describe
from ..media import MediaValue
from ..records import TRAIN_STEP, Stream, stream_of
from ..reporter import Reporter
from . import summaries
from .copying import purge
from .event_file import SHORT_STEP, EventFile, ScalarTemplate, scalar_template
from .shared_run import SharedRun, open_run
from .tags import TagNames

_LATEST_TIME = 1e11  # that a journal holds
_LARGEST_VALUE = 3.4e38  # that a 32-bit float holds


class LogDir:
    """The folder `path`. After `close`, and in a forked child, the next write opens it again.

    `arguments` are a Reporter's. With a `rank` above 0 among them, nothing is written.
    """

    def __init__(self, path: Path, arguments: Mapping[str, Any], suffix: str, purge_step: int | None) -> None:
        self.path = path
        self.warnings = Warnings()
        self.default_step: Any = None
        self.default_time: float | None = None
        self.names = TagNames(path)
        self.events = EventFile(str(path), suffix, self.warnings)
        self.is_on = arguments.get("rank") in (None, 0, -1)
        self._arguments, self._suffix = arguments, suffix
        self._subfolders: dict[str, EventFile] = {}
        self._curves: dict[str, tuple[ScalarTemplate, str, Stream]] = {}
        self._opening = threading.RLock()
        self._run: SharedRun | None = None
        self._may_reopen = True
        if not self.is_on:
            self.reporter = Reporter(**{**arguments, "name": path.name})
            return
        self._open()
        if self.reporter.is_writing:
            self.events.begin(purge_step)
            if purge_step is not None:
                purge(self.reporter, purge_step)

    def add_scalar(self, tag: Any, value: Any, step: Any, walltime: Any) -> None:
        """The usual case is written out here: every call and check is a share of the cost."""
        try:
            template, name, stream = self._curves[tag]
            writer = self.reporter._writer if self._run else None
            if type(value) is not float:
                value = scalar_of(value)
            if type(step) is not int:
                step = self._step(step)
            if walltime is None:
                walltime = self.default_time
            is_usual = 0 <= step < SHORT_STEP and -_LARGEST_VALUE < value < _LARGEST_VALUE
            if writer and is_usual and (walltime is None or (type(walltime) is float and 0 <= walltime < _LATEST_TIME)):
                updates = None if stream is TRAIN_STEP else step
                walltime = writer.journal.append({name: value}, step, stream, updates, False, None, walltime)
            else:
                writer = None
        except Exception as error:
            if is_user_interrupt(error):
                raise
            writer = None
        if writer is None:
            return self.add_any_scalar(tag, value, step, walltime)
        self.events.add_scalar(template, value, step, walltime)
        hooks = self.reporter._hooks
        if monotonic() >= hooks.after_append_at or (stream is not TRAIN_STEP and hooks.inline):
            hooks.after_append(stream)
        return None

    def add_any_scalar(
        self,
        tag: Any,
        value: Any,
        step: Any,
        walltime: Any,
        subfolder: str | None = None,
        metric_tag: str | None = None,
        is_result: bool = False,
        **style: Any,
    ) -> None:
        """The run gets it under `metric_tag`, by default `tag`. `style` is for `summaries.scalar`."""
        with self.skipping_bad_input(tag):
            value = scalar_of(value)
            values = [summaries.scalar(tag, value, **style)]
            self.add(metric_tag or tag, values, value, step, walltime, subfolder, is_result)
            if self.is_on and subfolder is None and tag not in self._curves:
                phase, name = self.names.metric_of(tag)
                self._curves[tag] = (scalar_template(tag), name, stream_of(phase, "STEP"))

    def add(
        self, tag: str, values: Sequence[Any], content: Any, step: Any, walltime: Any, subfolder: str | None = None,
        is_result: bool = False,
    ) -> None:  # fmt: skip
        """Write the summary's `values` for TensorBoard, and `content`, unless it is None, to the run under `tag`.

        Without a step, text and a trial's result go to the run's latest, or the run would seem to end at step 0.
        """
        is_about_the_run = step is None and self.default_step is None and (isinstance(content, str) or is_result)
        step = self._step(step)
        walltime = self.default_time if walltime is None else float(walltime)
        if not self.open():
            return
        self.events_in(subfolder).add_summary(Summary(value=values), step, walltime)
        if content is not None:
            phase, name = self.names.metric_of(tag)
            stream = stream_of(phase, "STEP")
            if is_about_the_run and (writer := self.reporter._writer):
                step = writer.journal.state.ticks.get(stream, 0)
            media = {name: content} if isinstance(content, MediaValue) else {}
            metrics = {} if media else {name: plain_value(content)}
            at = walltime if walltime is not None and 0 <= walltime < _LATEST_TIME else None
            try:  # a rewind tells by `updates` where a record of another phase stands
                self.reporter._append(metrics, step, stream, None if stream is TRAIN_STEP else step, media, at)
            except Exception as error:
                raise _AskedFor from error

    def events_in(self, subfolder: str | None) -> EventFile:
        """TensorBoard shows a subfolder as a run of its own."""
        if subfolder is None:
            return self.events
        if subfolder not in self._subfolders:
            self._subfolders[subfolder] = EventFile(os.path.join(self.path, subfolder), self._suffix, self.warnings)
        return self._subfolders[subfolder]

    @contextmanager
    def skipping_bad_input(self, what: object) -> Iterator[None]:
        """Where torch raises into the training loop, this warns once. What `strict` and `on_nan` raise passes."""
        try:
            yield
        except _AskedFor as asked:
            assert asked.__cause__ is not None
            raise asked.__cause__ from None
        except Exception as error:
            if is_user_interrupt(error):
                raise
            name = plain_text(what)
            self.warnings.once(f"SummaryWriter leaves out '{name}' ({describe(error)}).", (name, type(error)))

    def open(self) -> bool:
        """Whether to write. It opens the run if that is needed."""
        if self.is_on and self._may_reopen and (self._run is None or not self.reporter.is_writing):
            with self._opening:
                if self._run is None or not self.reporter.is_writing:
                    self._reopen()
        return self.is_on

    def flush(self) -> None:
        if run := self._run:
            run.merge()
            self.reporter.flush()

    def close(self, error: BaseException | None = None) -> None:
        with self._opening:
            run, self._run = self._run, None
            for events in (self.events, *self._subfolders.values()):
                events.close()
            if run is not None:
                run.release(error)
                self.reporter.flush()  # of a run that other writers keep open

    def _step(self, given: Any) -> int:
        return int((self.default_step or 0) if given is None else given)

    def _open(self) -> None:
        self._run = open_run(self.path, self._arguments)
        self.reporter = self._run.reporter

    def _reopen(self) -> None:
        self.close()
        self._arguments = {**self._arguments, "resume": True, "params": self.reporter.config or None}
        try:
            self._open()
        except (ReportingError, RuntimeError) as error:  # Python starts no thread at exit
            self._may_reopen = False
            self.warnings.once(f"from now on only TensorBoard gets what is logged to {self.path}. {error}")


class _AskedFor(Exception):
    """Carries an exception that the program wants raised."""


def scalar_of(value: Any) -> float:
    """Raises unless `value` is one number."""
    number = plain_value(value)
    if isinstance(number, list):
        if len(number) != 1:
            raise ValueError(f"it holds {len(number):,} values, and a scalar is one. Use add_histogram for many")
        (number,) = number
    return number if type(number) is int else float(number)
