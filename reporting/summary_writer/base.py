"""A SummaryWriter's set-up and end, its scalars and its hyperparameters."""

import json
import os
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Any, TypeVar

from .._text.masking import mask
from .._values.config import dotted, plain_params
from .._values.metrics import plain_tick
from .._values.paths import local_path
from ..errors import ReportingError, check_installed
from ..reporter import Reporter
from ..runs.run import host_name
from ..settings.active import given_hooks

if TYPE_CHECKING:
    from .event_file import EventFile

_Self = TypeVar("_Self", bound="ScalarWriter")
_Folder = str | os.PathLike[str] | None


class ScalarWriter:
    """The part of `SummaryWriter` that takes plain numbers. The arguments are described there."""

    def __init__(
        self,
        log_dir: _Folder = None,
        comment: str = "",
        purge_step: int | None = None,
        max_queue: int = 10,
        flush_secs: float = 120,
        filename_suffix: str = "",
        write_to_disk: bool = True,
        *,
        logdir: _Folder = None,
        comet_config: Mapping[str, Any] | None = None,
        **reporter_arguments: Any,
    ) -> None:
        check_installed("SummaryWriter", "tensorboard", "tensorboard", "google_crc32c")
        from .log_dir import LogDir

        if comet_config and not comet_config.get("disabled"):
            raise ReportingError("SummaryWriter sends nothing to Comet. Leave comet_config out, or write a hook.")
        if purge_step is not None and plain_tick(purge_step) is None:
            raise ReportingError(f"purge_step must be the first step to log again, not {purge_step!r}.")
        arguments = {**reporter_arguments, **({} if write_to_disk else {"rank": 1})}
        arguments["hooks"] = given_hooks(arguments.get("hooks"))
        folder = _folder_of(logdir or log_dir, comment, arguments.pop("base_dir", None), arguments.pop("name", None))
        self.log_dir = self.logdir = folder
        self.max_queue, self.flush_secs, self.filename_suffix = max_queue, flush_secs, filename_suffix
        path = Path(os.path.abspath(local_path(folder, "log_dir")))
        self._out = LogDir(path, arguments, filename_suffix or "", None if purge_step is None else int(purge_step))
        self._trial: dict[str, Any] = {}
        self._exported: dict[str, int] = {}  # for each subfolder of add_scalars, how many of its points

    @property
    def reporter(self) -> Reporter:
        """The run's Reporter, for what torch's writer lacks: notes, alerts and meters."""
        return self._out.reporter

    def get_logdir(self) -> str | os.PathLike[str]:
        """The run's folder."""
        return self.log_dir

    @property
    def file_writer(self) -> "EventFile":
        """Its `add_summary` and `add_event` take TensorBoard's own messages, which reach TensorBoard only."""
        return self._out.events

    def add_scalar(
        self,
        tag: str,
        scalar_value: Any,
        global_step: Any = None,
        walltime: float | None = None,
        new_style: Any = False,
        double_precision: Any = False,
        *,
        display_name: str = "",
        summary_description: str = "",
    ) -> None:
        """Log a number, or a tensor that holds one. It is in the journal and the event file when this returns."""
        if new_style or display_name or summary_description:
            if isinstance(new_style, str):  # tensorboardX has the last two arguments in these places
                display_name, summary_description, new_style = new_style, double_precision or summary_description, False
            self._out.add_any_scalar(
                tag, scalar_value, global_step, walltime, new_style=new_style, double_precision=double_precision,
                display_name=display_name, summary_description=summary_description,
            )  # fmt: skip
        else:
            self._out.add_scalar(tag, scalar_value, global_step, walltime)

    def add_scalars(
        self, main_tag: str, tag_scalar_dict: Mapping[str, Any], global_step: Any = None, walltime: float | None = None
    ) -> None:
        """Log several curves for one chart. The run gets each as the tag `main_tag/key`."""
        with self._out.skipping_bad_input(main_tag):
            values = [(f"{main_tag.replace('/', '_')}_{key}", key, value) for key, value in tag_scalar_dict.items()]
            for subfolder, key, value in values:
                self._exported.setdefault(subfolder, 0)
                self._out.add_any_scalar(main_tag, value, global_step, walltime, subfolder, f"{main_tag}/{key}")

    def add_hparams(
        self,
        hparam_dict: Mapping[str, Any],
        metric_dict: Mapping[str, Any],
        hparam_domain_discrete: Mapping[str, Sequence[Any]] | None = None,
        run_name: str | None = None,
        global_step: Any = None,
        *,
        name: str | None = None,
    ) -> None:
        """Log hyperparameters and their results, for TensorBoard in the subfolder `run_name` (or `name`).

        They become the run's too. A later call with other values is another trial, so its subfolder is a run itself.
        """
        from .summaries import hparams

        out, domains = self._out, hparam_domain_discrete or {}
        if isinstance(domains, str):  # tensorboardX has `name` and `global_step` in these places
            name, global_step, run_name, domains = domains, run_name or global_step, None, {}
        subfolder = str(run_name or name or time.time())
        with out.skipping_bad_input("add_hparams"):
            params = plain_params(hparam_dict)
            values = hparams(dotted(mask(params)), list(metric_dict), domains)
            if not out.open():
                return
            is_other_trial = any(self._trial.get(key, value) != value for key, value in params.items())
            if is_other_trial and os.path.realpath(out.path / subfolder) != os.path.realpath(out.path):
                with ScalarWriter(out.path / subfolder) as trial:
                    trial.add_hparams(hparam_dict, metric_dict, domains, ".", global_step)
                return
            self._trial.update(params)
            self.reporter.update_params(params)
            for value in values:
                out.add(value.tag, [value], None, global_step, None, subfolder)
            for tag, value in metric_dict.items():
                # A result without a step is no point of the curve with the same tag.
                metric_tag = f"hparam/{tag}" if global_step is None and tag in out.names else tag
                out.add_any_scalar(tag, value, global_step, None, subfolder, metric_tag, is_result=True)
            out.events_in(subfolder).close()

    def export_scalars_to_json(self, path: str | os.PathLike[str]) -> None:
        """Write what `add_scalars` has logged since the last export: by subfolder, lists of time, step and value."""
        from ..tfevents import read_events

        curves = {}
        for subfolder, exported in self._exported.items():
            files = sorted((self._out.path / subfolder).glob("*tfevents*"))
            events = (event for file in files for event, _ in read_events(file))
            points = [[e.wall_time, e.step, value.simple_value] for e in events for value in e.summary.value]
            curves[os.path.join(self.log_dir, subfolder)], self._exported[subfolder] = points[exported:], len(points)
        Path(path).write_text(json.dumps({name: points for name, points in curves.items() if points}))

    @contextmanager
    def use_metadata(self: _Self, *, global_step: Any = None, walltime: float | None = None) -> Iterator[_Self]:
        """Within this block, a call that gives no `global_step` or `walltime` has these."""
        outer = self._out.default_step, self._out.default_time
        self._out.default_step, self._out.default_time = global_step, walltime
        try:
            yield self
        finally:
            self._out.default_step, self._out.default_time = outer

    def flush(self) -> None:
        """Wait for the hooks, as `Reporter.flush` does. TensorBoard and the journal have everything already."""
        self._out.flush()

    def close(self) -> None:
        """End the run, unless another writer of this process has it open. A later call of `add_*` resumes it."""
        self._out.close()

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self._out.close(error)

    def _get_file_writer(self) -> "EventFile":
        """Lightning's logger, among others, calls this method of torch's."""
        return self.file_writer


def _folder_of(log_dir: _Folder, comment: str, base_dir: _Folder, name: str | None) -> str | os.PathLike[str]:
    if log_dir and (base_dir or name):
        raise ReportingError("log_dir is the run's folder, so base_dir and name have no use. Give it, or give those.")
    default = f"{time.strftime('%b%d_%H-%M-%S')}_{host_name()}{comment}"
    return log_dir or os.path.join(base_dir or "", "runs", name or default)
