"""One writer's output: its event files, and its records in the folder's run."""

import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from time import monotonic
from typing import Any

from ..._os.exits import is_user_interrupt
from ..._text.messages import Warnings, plain_text
from ..._values.metrics import plain_value
from ...errors import ReportingError, describe
from ...media import MediaValue
from ...records import LATEST_TIME, TRAIN_STEP, Stream
from ...reporter import Reporter
from ...tfevents import frame_summary, hparams_in, read_events, scalar, scalar_packer
from ...tfevents.files import EventFile, Packer, frame
from ...tfevents.summaries import contents, event_of
from ...tfevents.tags import TagNames, curve_name
from . import shared_run


class LogDir:
    """The folder `path`, with the methods of torch's `FileWriter`. After `close`, the next write opens it again.

    `arguments` are a Reporter's. With a `rank` above 0 among them, nothing is written.
    """

    def __init__(self, path: Path, arguments: Mapping[str, Any], suffix: str) -> None:
        self.path = path
        self.default_step: Any = None
        self.default_time: float | None = None
        self._names = TagNames(path)
        self.is_on = arguments.get("rank") in (None, 0, -1)
        self.run: shared_run.SharedRun | None = None
        self._arguments, self._suffix = arguments, suffix
        self._warnings = Warnings()
        self._events = EventFile(path, suffix, self._warnings)
        self._files: dict[str, EventFile] = {}  # by subfolder
        self._curves: dict[str, tuple[Packer, str, Stream]] = {}
        self._begun: set[str] = set()
        self._plugins: dict[str, str] = {}
        self._may_reopen = True
        if not self.is_on:
            self.reporter = Reporter(**{**arguments, "name": path.name})
            return
        with shared_run.lock:
            self.run = shared_run.open_run(path, arguments)
        self.reporter = self.run.reporter
        if self.reporter.is_writing or self.run.was_on_disk:
            self.file_in("").write(b"")

    def purge(self, step: int) -> None:
        """Drop what was logged from `step` on. TensorBoard purges by folder, and `add_scalars` has one per curve."""
        self.file_in("").purge(step)
        for folder in {path.parent for path in self.path.glob("*/**/*tfevents*")}:
            events = (event for path in sorted(folder.glob("*tfevents*")) for event, _ in read_events(path))
            tag = next((value.tag for event in events for value in event.summary.value), "")
            if curve_name(tag, folder, self.path):
                self.file_in(str(folder.relative_to(self.path))).purge(step)
        if (writer := self.reporter._writer) and writer.journal.current_state().last_current:
            self.reporter.rewind(step - 1)

    def add_scalar(self, tag: Any, value: Any, step: Any, walltime: Any) -> None:
        """The fast path for a known tag, inlined since each call costs time. All else goes to `add_number`."""
        try:
            pack, name, stream = self._curves[tag]
            if type(value) is not float:
                value = self.scalar_of(value)
            tick = step if type(step) is int else self._step(step)
            if walltime is None:
                walltime = self.default_time
            framed = pack(time.time() if walltime is None else walltime, tick, (value,))
            journal = self.reporter._journal
            if not journal or not (walltime is None or (type(walltime) is float and 0 <= walltime < LATEST_TIME)):
                raise ValueError
            journal.append({name: value}, tick, stream, None if stream is TRAIN_STEP else tick, at=walltime)
        except Exception as error:
            if is_user_interrupt(error):
                raise
        else:
            self._events.write(framed)
            hooks = self.reporter._hooks
            if monotonic() >= hooks.after_append_at or (stream is not TRAIN_STEP and hooks.inline):
                hooks.after_append(stream)
            return
        self.add_number(tag, value, step, walltime, "", tag)

    def add_number(
        self, tag: Any, value: Any, step: Any, walltime: Any, subfolder: str, metric: str, is_result: bool = False
    ) -> None:
        """Write any scalar, by the general path. The run gets it as if its tag were `metric`."""
        with self.skipping_bad_input(tag), shared_run.lock:
            values = [scalar(tag, number := self.scalar_of(value))]
            if step is not None and metric not in self._begun and self.open():
                self._begin_curve(metric, int(step))
            self.add(metric, values, number, step, walltime, subfolder, is_result)
            if self.is_on and not subfolder and tag not in self._curves:
                self._curves[tag] = (scalar_packer([tag]), *self._names.metric_of(tag))

    def add(
        self, tag: str, values: Sequence[Any], content: Any, step: Any, walltime: Any, subfolder: str = "",
        is_result: bool = False,
    ) -> None:  # fmt: skip
        """Write the summary's `values` for TensorBoard, and `content`, unless it is None, to the run under `tag`.

        Without a step, text and a trial's result go to the run's latest step, or the run would seem to end at step 0.
        """
        is_about_the_run = step is None and self.default_step is None and (isinstance(content, str) or is_result)
        walltime = self.default_time if walltime is None else float(walltime)
        with shared_run.lock:
            if self.open():
                framed = frame_summary(values, self._step(step), time.time() if walltime is None else walltime)
                self.file_in(subfolder).write(framed)
                if content is not None:
                    self._report(tag, content, None if is_about_the_run else self._step(step), walltime)

    def add_summary(self, summary: Any, global_step: Any = None, walltime: float | None = None) -> None:
        """Write a `Summary` message, of TensorBoard's class or of tensorboardX's."""
        self.add_event(event_of(summary), global_step, walltime)

    def add_event(self, event: Any, step: Any = None, walltime: float | None = None) -> None:
        """Write an `Event` message. The run gets its numbers, text, media and hyperparameters."""
        with self.skipping_bad_input("an event"), shared_run.lock:
            event.wall_time = time.time() if walltime is None else walltime
            event.step = event.step if step is None else int(step)
            if self.open():
                self.file_in("").write(frame(event))
                for params in filter(None, map(hparams_in, event.summary.value)):
                    self.reporter.update_params(params)
                for tag, content in contents(event, self._plugins, lambda tag, error: None):
                    self._report(tag, content, event.step, walltime)

    @staticmethod
    def scalar_of(value: Any) -> float:
        """`value` as a plain number. Raises unless it holds exactly one."""
        number = plain_value(value)
        if isinstance(number, list):
            if len(number) != 1:
                raise ValueError(f"it holds {len(number):,} values, and a scalar is one. Use add_histogram for many")
            (number,) = number
        return number if type(number) is int else float(number)

    def is_curve(self, tag: str) -> bool:
        """Whether the run has values under `tag`. A rerun has only those of its own training."""
        return tag in (self.run.first_steps if self.run and self.reporter.run.attempt.trained else self._names.metrics)

    def get_logdir(self) -> str:
        """The folder."""
        return str(self.path)

    def file_in(self, subfolder: str) -> EventFile:
        """The event file in `subfolder`, which TensorBoard shows as a run of its own."""
        if subfolder not in self._files:
            folder = self.path / subfolder
            self._files[subfolder] = EventFile(folder, self._suffix, self._warnings) if subfolder else self._events
            # wandb's `sync_tensorboard` learns of a folder from the writers that it has patched, and has no other way.
            with self.skipping_bad_input("wandb's sync_tensorboard"):
                wandb = sys.modules.get("wandb")
                if getattr(wandb, "patched", {}).get("tensorboard") and wandb and wandb.run:
                    wandb.run._tensorboard_callback(str(folder))
        return self._files[subfolder]

    @contextmanager
    def skipping_bad_input(self, what: object) -> Iterator[None]:
        """Warn once of an error that torch would raise into the loop. Errors of `strict` and `on_nan` are raised."""
        try:
            yield
        except _MustRaise as asked:
            assert asked.__cause__ is not None
            raise asked.__cause__ from None
        except Exception as error:
            if is_user_interrupt(error):
                raise
            name = plain_text(what)
            self._warnings.once(f"SummaryWriter leaves out '{name}' ({describe(error)}).", (name, type(error)))

    def open(self) -> bool:
        """Reopen the run if it was closed, and return whether this writer writes."""
        with shared_run.lock:
            if self.is_on and self._may_reopen and (self.run is None or self.reporter._ended):
                self.close()
                self._arguments = {**self._arguments, "resume": True, "params": self.reporter.config or None}
                try:
                    self.run = shared_run.open_run(self.path, self._arguments)
                    self.reporter = self.run.reporter
                except (ReportingError, RuntimeError) as error:  # Python starts no thread at exit
                    self._may_reopen = False
                    self._warnings.once(f"from now on only TensorBoard gets what is logged to {self.path}. {error}")
        return self.is_on

    def flush(self) -> None:
        """Wait for the hooks."""
        if self.run:
            self.reporter.flush()

    def close(self, error: BaseException | None = None) -> None:
        """Close the files and release the run. `error` is the exception that ended it, if any."""
        with shared_run.lock:
            run, self.run = self.run, None
            self._curves.clear()
            for file in self._files.values():
                file.close()
            if run is not None:
                run.release(error)

    def _step(self, given: Any) -> int:
        return int((self.default_step or 0) if given is None else given)

    def _begin_curve(self, tag: str, step: int) -> None:
        """Note a curve's first step. If it starts over, as when a notebook's cell is rerun, begin a new run."""
        self._begun.add(tag)
        if (run := self.run) and self.reporter.is_writing:
            latest = self.reporter._last_tick(self._names.metric_of(tag)[1], step)
            if step <= run.first_steps.get(tag, step - 1) < latest and not run.is_owned_by_program:
                params = self._arguments.get("params")  # the shared run has the first writer's params
                self.reporter.done()
                self.open()
                self.reporter.update_params(params or {})
            (self.run or run).first_steps.setdefault(tag, step)

    def _report(self, tag: str, content: Any, step: int | None, walltime: float | None) -> None:
        name, stream = self._names.metric_of(tag)
        tick = self.reporter._last_tick(stream) if step is None else step
        media = {name: content} if isinstance(content, MediaValue) else {}
        metrics = {} if media else {name: plain_value(content)}
        at = walltime if walltime is not None and 0 <= walltime < LATEST_TIME else None
        try:  # a rewind places a record of another phase by its `updates`
            self.reporter._append(metrics, tick, stream, None if stream is TRAIN_STEP else int(tick), media, at)
        except Exception as error:
            raise _MustRaise from error


class _MustRaise(Exception):
    """Carries an exception of `strict` or `on_nan` through `skipping_bad_input`."""
