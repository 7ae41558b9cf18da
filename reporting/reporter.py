"""The calls of a training loop. Each checks what it is given, appends it to the journal, and wakes the hooks."""

import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from time import monotonic
from types import TracebackType
from typing import TYPE_CHECKING, Any, Literal, cast

from ._text.masking import mask
from ._text.messages import plain_text, warn
from ._values.config import overlay, plain_data, plain_params
from ._values.json_safe import strict as strict_json
from ._values.metrics import plain_metrics, plain_tick
from .errors import ReportingError, describe
from .journal.lines import alert_line, note_line, step_line, storable
from .journal.writer import NotPlain
from .lifetime import Lifetime, reporter_writing
from .meters.context import Epoch, MeterContext
from .naming import by_phase, checked_goals
from .records import ALERT_LEVELS, COVERED, TRAIN_STEP, Progress, Stream, Tick, stream_of
from .runs.endings import STATUSES
from .runs.info import new_info
from .runs.run import Run
from .runs.sender import Sender
from .runs.tags import checked_tags
from .settings import run_setup
from .settings.active import given_hooks, plan_hooks
from .settings.arguments import Arguments
from .settings.documents import Document, inferred, read_document
from .settings.parsers import current_argv

if TYPE_CHECKING:
    from .media import MediaValue
    from .meters.meter import Meter

_LARGEST_TICK = 2**63 - 1
_MOST_TRAIN_NAMES = 100_000


class Reporter(Lifetime):
    """Reports a run to its hooks. A mistake in the set-up raises ReportingError here; after that, nothing raises.

    Args:
        hooks: Names such as "console", hook objects or classes, or functions `fn(metrics, tick)`. `log` is on too.
        config: The experiment's config, as a mapping or a JSON or YAML file. Its key `reporting` names more hooks.
        settings: This machine's options for hooks, as a mapping or a file. It turns no hook on.
        options: Options by hook, such as `{"visdom": {"name": "main"}}`. They win over the config and the settings.
        params: Hyperparameters, as a mapping, dataclass, Namespace or the like. They are merged into the config.
        task: What kind of experiment this is. By default the config's `task`, else "default".
        base_dir: The run's folder is `<base_dir>/runs/<name>`. By default the config's `basedir`, else ".". A URL such
            as "s3://bucket/folder" stands for a local folder that is mirrored there.
        name: The run's name. By default it is unique, and sorts by the UTC time.
        resume: Continue the run `name`, or start it if it isn't there. Without this, a name in use is an error.
        goals: Which way a metric is better, where its name doesn't tell: `{"wer": "min"}`.
        rank: This process's rank, by default the launcher's. Only rank 0 writes a run.
        reduce: Combine the meters of all ranks, through torch.distributed. By default this happens in the phases in
            which other ranks open meters. True always expects them, and False never does.
        strict: Raise a hook's exception once the next call has done its work. An outage still only warns.
        on_nan: At a NaN or infinite metric: "warn" once, "raise" ReportingError once it is stored, or "ignore".
        timeout: The seconds that `flush` waits for the hooks, and that `done` waits for one that makes no progress.
        tags: Words to find the run by, as in `reporting runs --tag baseline`. On a resume they replace earlier ones.
        run_dir: The run's folder itself, wherever it is, in place of `base_dir` and `name`.
        argv: A command line whose reporting flags set the reporter up too, as in `from_args`.

    Attributes:
        run: The run's `id`, `name`, `dir`, and whether it was `resumed`.
        config: The config as read, with the hyperparameters merged in.
        rewind_count: How often it was rewound, so that a callback that counts updates knows when to start again.
        is_cut_short: While this is set, a run that ends with no error and no given status is "interrupted". An adapter
            sets it for the length of training, if its trainer doesn't pass exceptions on.
    """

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
        reduce: bool | None = None,
        strict: bool = False,
        timeout: float = 30.0,
        on_nan: Literal["warn", "raise", "ignore"] = "warn",
        tags: Iterable[str] | str | None = None,
        run_dir: str | os.PathLike[str] | None = None,
        argv: Sequence[str] | None = None,
    ) -> None:
        hooks, flags = given_hooks(hooks), Arguments()
        if argv is not None:
            flags, config = run_setup.read_flags(argv, config, hooks)
        folder = None if run_dir is None else run_setup.own_folder(run_dir, name)
        name = folder.name if folder else name
        run_setup.check_resume(resume, name)
        as_read = {} if config is None else read_document(config, "config")
        config = overlay(plain_data(inferred(as_read)), {} if params is None else plain_params(params))
        if url := run_setup.base_url(base_dir, config):
            hooks, options = [*hooks, run_setup.MIRROR], run_setup.with_mirror(options, url)
        plans = plan_hooks(hooks, as_read, settings, options, flags)  # first: they declare secrets
        mirror = run_setup.mirror_options(plans, url)
        info = new_info(name, plain_text(task or config.get("task") or "default"), config, checked_goals(goals))
        if tags is not None:
            info["tags"] = checked_tags(tags)
        home = folder / "runs" if folder else run_setup.runs_folder(base_dir, config)
        folder = folder or home / info["name"]
        self._set_up(Run(folder, info), config, run_setup.checked_timeout(timeout), on_nan, reduce)
        self._setup = run_setup.Setup(folder, home, name is not None, info, plans, mirror, strict, self._timeout)
        self._start(rank, resume)

    @classmethod
    def from_args(cls, argv: Sequence[str] | None = None, **same: Any) -> "Reporter":
        """A reporter that is also set up by the flags `--config`, `--settings`, `--reporting` and `--hook:option`.

        Args:
            argv: The command line's words, by default this program's. Other flags are ignored.
            **same: The arguments of `Reporter`. With `config`, the flag `--config` is left to the program.
        """
        return cls(argv=current_argv() if argv is None else argv, **same)

    def step(
        self, metrics: Mapping[str, Any], tick: Any = None, phase: str | None = None, tick_type: str | None = None
    ) -> None:
        """Report one record, from any thread. It is in the journal when this returns.

        Args:
            metrics: Numbers, tensors, text, lists or media, by name. The mapping is neither changed nor kept.
            tick: The record's step or epoch. By default one more than the last of this phase and tick type.
            phase: "Train", "Valid", "Test", or a name of your own. By default it is Train, but a metric whose name
                tells a phase, as `val_loss` does, goes to a record of that phase, with the same tick and tick type.
            tick_type: What `tick` counts. By default "EPOCH" for Valid and Test, "EXPORT" for Export, else "STEP".
        """
        journal = self._journal
        # The common case, with nothing to convert, is written out here: every call and check is a share of the cost.
        if (
            journal is not None
            and (type(metrics) is dict and self._train_names.issuperset(metrics) if phase is None else phase == "Train")
            and (tick_type is None or tick_type == "STEP")
            and (tick is None or (type(tick) is int and 0 <= tick < _LARGEST_TICK))
        ):
            try:
                journal.append(metrics, tick, TRAIN_STEP)
            except NotPlain:
                pass
            else:
                if monotonic() >= self._hooks.after_append_at:
                    self._hooks.after_append(TRAIN_STEP)
                return
        self._step(metrics, tick, phase, tick_type)

    def __call__(self, metrics: Mapping[str, Any], global_step: Any = None) -> None:
        """`step` with `metrics` at the tick `global_step`, for a trainer that wants a plain function."""
        self.step(metrics, global_step)

    def extra_step(self, metrics: Mapping[str, Any], tick: Any = None) -> None:
        """Report `metrics` as a Train STEP beside the loop's own, whose default tick stays what it was.

        It is for a callback that watches a loop. `tick` is by default that of the latest Train STEP.
        """
        media: dict[str, MediaValue] = {}
        if (outlet := self._outlet()) and (plain := plain_metrics(metrics, self._warnings, media)) is not None:
            tick = self._tick(tick)
            if (saved := outlet.save_media(media)) or plain:
                outlet.add(step_line(plain, saved, tick, TRAIN_STEP, self._warnings, extra=True))
            if self._writer:
                self._check_finite(plain, tick, TRAIN_STEP)
                self._hooks.after_append(TRAIN_STEP)
                self._non_finite.raise_error()

    def meter(
        self, phase: str = "Train", *, total: int | None = None, every: int = 1, perplexity: bool | str = False
    ) -> "Meter":
        """A context manager that averages and times a loop, and moves the console's bar.

        Args:
            phase: In "Train" the meter reports STEPs. In any other, read its `metrics` and report them yourself.
            total: How many calls of `update` the loop will make, for the bar.
            every: The number of updates between Train STEPs.
            perplexity: True adds `perplexity`, the exp of the mean of `loss`. A name picks another metric.
        """
        return self._meter(phase, total, every, perplexity, None)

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
        """A `meter` that also reports its means as an EPOCH, unless an exception leaves its block.

        Args:
            n: The epoch's number, which is the record's tick.
            epochs: How many epochs there will be, for the console's heading.
            phase: The phase of its records.
            total: How many calls of `update` the epoch will have, for the bar.
            every: The number of updates between Train STEPs.
            perplexity: True adds `perplexity`, the exp of the mean of `loss`. A name picks another metric.
        """
        number = self._tick(n)
        if _stream(phase, None) is TRAIN_STEP and number is not None:
            self._rerun_if_at_start(None, number - 1)
            if self._writer and self._writer.redoing.repeats_epoch(number):
                self.rewind(epoch=number - 1)
        epoch = Epoch(number, self._meters.whole_number("epochs", epochs, 0))
        return self._meter(phase, total, every, perplexity, epoch)

    def note(self, /, **facts: Any) -> None:
        """Record `facts` about the run, such as `trainable_parameters=1_200_000`. A fact given again is replaced."""
        if (outlet := self._outlet()) and (plain := plain_metrics(facts, self._warnings)):
            outlet.add(note_line(plain, self._warnings))
            self._wake_hooks()

    def update_params(self, params: Any) -> None:
        """Add or change hyperparameters that are known only now, such as the learning rate that a search has found.

        The run's config and sha1 change for every hook and reader, and a resume keeps the change. Report a value that
        keeps changing as a metric instead.

        Args:
            params: A mapping, dataclass, Namespace or the like. It is merged into the config, section by section.
        """
        try:
            plain = plain_params(params)
        except ReportingError as error:
            self._warnings.once(f"update_params has changed nothing. {error}")
            return
        outlet = self._outlet()
        self._save_params(plain)
        if isinstance(outlet, Sender):
            outlet.add({"kind": "config", "changes": strict_json(mask(plain))})
        self._wake_hooks()

    def alert(self, text: str, level: Literal["info", "warning", "error"] = "warning") -> None:
        """Keep `text` with the run, at that `level`. The console shows it, and the `alerts` hook sends it."""
        if str(level).lower() not in ALERT_LEVELS:
            self._warnings.once(f"an alert's level is one of {', '.join(ALERT_LEVELS)}; {level!r} is taken as warning.")
            level = "warning"
        if outlet := self._outlet():
            outlet.add(alert_line(plain_text(text), str(level).lower()))
            self._wake_hooks()

    def rewind(self, tick: Any = None, *, epoch: Any = None) -> None:
        """Call this after loading a checkpoint. Records made after it are superseded: hooks and readers drop them.

        Args:
            tick: The Train STEP at which the checkpoint was saved.
            epoch: Or the epoch at whose end it was saved.
        """
        tick, epoch = plain_tick(tick), plain_tick(epoch)
        if tick is None and epoch is None:
            warn("rewind needs a number, as in rewind(1200) or rewind(epoch=3); nothing is superseded.")
            return
        self._meters.flush()
        self._rerun_if_at_start(tick, epoch)
        if outlet := self._outlet():
            try:
                outlet.rewind(tick, epoch)
            except OSError as error:
                warn(f"cannot read the journal in {self.run.dir} to rewind ({describe(error)}); nothing is superseded.")
        self._meters.go_back(tick, epoch)
        self.rewind_count += 1
        self._wake_hooks()

    @property
    def is_writing(self) -> bool:
        """Whether this process writes the run. It is False on ranks other than 0, in a worker, and after `done`."""
        self._start_if_deferred()
        return self._writer is not None

    @property
    def updates(self) -> int:
        """The run's count of optimizer updates. Meters keep it; an adapter for a trainer sets it."""
        return self._meters.count_updates()

    @updates.setter
    def updates(self, count: int) -> None:
        self._meters.set_updates(count)

    def show_progress(self, progress: Progress) -> None:
        """Tell the hooks of `progress` in a loop that no meter times. `reporting.adapters.PassTimer` calls this."""
        if self._writer is not None:
            self._hooks.show(progress)
            self._writer.progress.note(progress)
            if progress.stage == "running":
                self._non_finite.raise_error()

    def flush(self, *, hooks: bool = True) -> bool:
        """Wait for the hooks, `timeout` seconds at most, and return whether everything has arrived.

        With `hooks=False`, wait only until the reports held back for other ranks are in the journal, and return True.
        """
        deadline = monotonic() + self._timeout
        self._meters.flush()
        if not hooks:
            return True
        if (writer := self._writer) is None:
            return self._sender.flush(deadline - monotonic()) if self._sender else self._all_arrived
        writer.take_in()
        arrived = self._hooks.flush(deadline - monotonic()) and not writer.journal.unwritten()
        writer.settle(deadline)
        self._hooks.raise_error()
        return arrived

    def done(self, status: str | None = None, *, error: BaseException | None = None) -> bool:
        """End the run, wait for the hooks, and return whether everything has arrived.

        A hook is given up after `timeout` seconds without progress; in an interrupted run, after that long in all.
        This also happens on leaving `with`, and at exit. A second call does nothing, and later reports warn once.

        Args:
            status: "finished", "failed" or "interrupted". By default `error` decides, as on leaving `with`.
            error: The exception that ended training. By default the one being handled, as in a `finally` block. A
                failed run keeps it in `info["error"]`.
        """
        if not isinstance(error, BaseException | None):
            error = RuntimeError(error)
        if status is not None and status not in STATUSES:
            warn(f"a run's status is one of {', '.join(STATUSES)}; {status!r} is taken as failed.")
            status = "failed"
        if error is None and self._open_run:
            error = sys.exc_info()[1] if status else self._open_run.watch.passing()
        if self._end(status, error) and error is None:
            self._hooks.raise_error()
        return self._all_arrived

    def __enter__(self) -> "Reporter":
        self._in_with_block = True
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if self._end(None, error) and error is None:
            self._hooks.raise_error()

    def __getstate__(self) -> tuple[Run, dict[str, Any], bool, bool | None]:
        return self.run, self.config, bool(self._writer or self._sender), self._meters.reduce

    def __setstate__(self, state: tuple[Run, dict[str, Any], bool, bool | None]) -> None:
        """A copy in another process, such as a spawned worker, reports through the run's inbox."""
        run, config, reports, reduce = state
        self._set_up(run, config, reduce=reduce)
        self._sender = Sender(run, self._warnings, is_worker=True) if reports else None

    def __deepcopy__(self, memo: dict[int, Any]) -> "Reporter":
        return self

    def __copy__(self) -> "Reporter":
        return self

    def _set_up(
        self, run: Run, config: dict[str, Any], timeout: float = 30.0, on_nan: str = "warn", reduce: bool | None = False
    ) -> None:
        super()._set_up(run, config, timeout, on_nan)
        self._train_names: set[str] = set()  # metrics whose names suggest no other phase, as `val_loss` does
        self._meters = MeterContext(self._append, self.show_progress, self._warnings, reduce, timeout)

    def _step(self, metrics: Mapping[str, Any], tick: Any, phase: Any, tick_type: Any, at: float | None = None) -> None:
        """The slow path of `step`, which converts the values. `at` is the record's time, by default now."""
        if not self._outlet():
            return
        stream = _stream(phase, tick_type)
        self._meters.notice_step(stream)
        media: dict[str, MediaValue] = {}
        if (plain := plain_metrics(metrics, self._warnings, media)) is None:
            return
        if phase is None and not (self._train_names.issuperset(plain) and self._train_names.issuperset(media)):
            self._step_by_names(plain, media, self._tick(tick), stream)
        else:
            updates = None if stream is TRAIN_STEP else self._meters.updates
            self._append(plain, self._tick(tick), stream, updates, media, at)

    def _step_by_names(
        self, metrics: dict[str, Any], media: dict[str, "MediaValue"], tick: Tick | None, train: Stream
    ) -> None:
        """Report a record for each phase that the names suggest. Without a tick, the others take Train's latest."""
        covered = {COVERED: metrics.pop(COVERED)} if COVERED in metrics else {}
        numbers, items = by_phase(metrics, "Train"), by_phase(media, "Train")
        if (numbers.get("Train", {}).keys(), items.get("Train", {}).keys()) == (metrics.keys(), media.keys()):
            if len(self._train_names) < _MOST_TRAIN_NAMES:
                self._train_names.update(metrics, media)
            numbers.setdefault("Train", {})
        for phase in sorted({**numbers, **items}, key=lambda phase: phase != "Train"):
            stream, ticks = stream_of(phase, train[1]), self._writer.journal.state.ticks if self._writer else {}
            reached = ticks.get(train) if stream not in ticks or ticks.get(train, 0) > ticks[stream] else None
            own = {**numbers.get(phase, {}), **items.get(phase, {}), **covered}
            self._step(own, reached if tick is None and phase != "Train" else tick, *stream)

    def _append(
        self,
        metrics: dict[str, Any],
        tick: Tick | None,
        stream: Stream,
        updates: int | None,
        media: Mapping[str, "MediaValue"] | None = None,
        at: float | None = None,
    ) -> None:
        """Write a record whose metrics are plain already. It is dropped if it has only media, and none is saved."""
        if writer := self._writer if self._journal else self._writer_for(metrics, tick, stream):
            try:
                if media:
                    raise NotPlain
                writer.journal.append(metrics, tick, stream, updates, at=at)
            except NotPlain:
                if (saved := writer.save_media(media)) or metrics:
                    values = storable(metrics, self._warnings)
                    writer.journal.append(values, tick, stream, updates, tagged=True, media=saved, at=at)
                if at is None:  # a record with a time of its own is from an imported log
                    self._check_finite(metrics, tick, stream)
            if stream is not TRAIN_STEP or monotonic() >= self._hooks.after_append_at:
                self._hooks.after_append(stream)
            if self._non_finite.error:
                self._non_finite.raise_error()
        elif (sender := self._outlet()) and ((saved := sender.save_media(media)) or metrics or not media):
            line = step_line(metrics, saved, tick, stream, self._warnings, tick is not None or stream is TRAIN_STEP)
            sender.add(line if at is None else {**line, "time": at})

    def _check_finite(self, metrics: dict[str, Any], tick: Tick | None, stream: Stream) -> None:
        self._non_finite.check(metrics, stream, self._last_tick(stream) if tick is None else tick)

    def _wake_hooks(self) -> None:
        if self._writer:
            self._hooks.wake()
            self._hooks.raise_error()

    def _tick(self, tick: Any) -> Tick | None:
        plain = None if tick is None else plain_tick(tick)
        if plain is None and tick is not None:
            self._warnings.once(
                f"a tick must be a finite number within 64 bits, and this {type(tick).__name__} is not, so the next "
                "tick is used. The call is step(metrics, tick, phase)."
            )
        return plain

    def _meter(self, phase: Any, total: Any, every: Any, perplexity: bool | str, epoch: Epoch | None) -> "Meter":
        from .meters.meter import Meter  # a tenth of the import time, which a loop without meters is spared

        self._start_if_deferred()
        return Meter(self._meters, _stream(phase, None)[0], total, every, perplexity, epoch)


def open_reporter(folder: Path) -> Reporter | None:
    """The reporter with which this process writes the run in `folder`."""
    return cast("Reporter | None", reporter_writing(folder))


def _stream(phase: Any, tick_type: Any) -> Stream:
    names = [None if name is None else plain_text(getattr(name, "value", name)) for name in (phase, tick_type)]
    return stream_of(names[0] or "Train", names[1] or None)
