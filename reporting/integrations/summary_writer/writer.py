"""The calls of torch's and tensorboardX's SummaryWriter. Each loads numpy, Pillow or a plugin's messages as needed."""

import json
import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Any, TypeVar

from ..._text.masking import mask, mask_metrics
from ..._values.config import dotted, plain_params
from ..._values.metrics import plain_tick
from ..._values.paths import local_path
from ...errors import ReportingError, check_installed
from ...media import Histogram
from ...records import to_float
from ...reporter import Reporter
from ...runs.run import host_name
from ...settings.active import given_hooks

if TYPE_CHECKING:
    from .log_dir import LogDir

_Self = TypeVar("_Self", bound="SummaryWriter")
_Folder = str | os.PathLike[str] | None


class SummaryWriter:
    """Takes the place of torch's or tensorboardX's writer. TensorBoard shows the same, and the folder is a run.

    The methods take what theirs take. In each, `tag` names the value, `global_step` is its step, and `walltime` its
    time in seconds since 1970, by default now. Bad input is left out with a warning, where they would raise.

    Args:
        log_dir: The run's folder, which may be a used one. By default `runs/<time>_<host><comment>`.
        comment: The end of the default folder's name.
        purge_step: After loading a checkpoint: supersede what was logged at this step and later ones.
        max_queue: Has no effect, since each call is on disk when it returns.
        flush_secs: Has no effect either.
        filename_suffix: The end of the event files' names.
        write_to_disk: With False, nothing is written.
        logdir: tensorboardX's name for `log_dir`.
        comet_config: tensorboardX's. It must be disabled.
        **reporter_arguments: Those of `Reporter`, such as `hooks` and `params`.
    """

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
        self._out = LogDir(path, arguments, filename_suffix or "")
        if purge_step is not None and self._out.is_on:
            self._out.purge(int(purge_step))
        self._trial: dict[str, Any] = {}  # the hyperparameters that `add_hparams` has given the run
        self._result: tuple[object, ...] | None = None  # the name and hyperparameters of the run's results
        self._exported: dict[str, int] = {}  # for each subfolder of add_scalars, the points exported so far

    @staticmethod
    def sync_to(reporter: Reporter) -> Callable[[], None]:
        """Give `reporter` what writers log from now on, torch's and tensorboardX's too. Returns a call to stop."""
        check_installed("sync_tensorboard", "tensorboard", "tensorboard", "google_crc32c")
        from .sync import Sync

        return Sync(reporter).stop

    @property
    def reporter(self) -> Reporter:
        """The run's Reporter, for what torch's writer lacks: notes, alerts and meters."""
        return self._out.reporter

    def get_logdir(self) -> str | os.PathLike[str]:
        """The run's folder."""
        return self.log_dir

    @property
    def file_writer(self) -> "LogDir | None":
        """Its `add_summary` and `add_event` take TensorBoard's own messages. It is None while this is closed."""
        return self._out if self._out.run or not self._out.is_on else None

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
        if not (new_style or display_name or summary_description):
            return self._out.add_scalar(tag, scalar_value, global_step, walltime)
        from ...tfevents.summaries import of_plugin, scalar, tensor

        if isinstance(new_style, str):  # tensorboardX has the last two arguments in these places
            display_name, summary_description, new_style = new_style, double_precision or summary_description, False

        def build() -> tuple[Any, float]:
            number = self._out.scalar_of(scalar_value)
            held = tensor("double" if double_precision else "float", [to_float(number)])
            about = {"display_name": display_name, "summary_description": summary_description}
            return of_plugin("scalars", tag, held) if new_style else scalar(tag, number, **about), number

        return self._add(tag, build, global_step, walltime)

    def add_scalars(
        self, main_tag: str, tag_scalar_dict: Mapping[str, Any], global_step: Any = None, walltime: float | None = None
    ) -> None:
        """Log several curves for one chart. The run gets each as the tag `main_tag/key`."""
        curves = []
        with self._out.skipping_bad_input(main_tag):
            curves = [(f"{main_tag.replace('/', '_')}_{key}", key, value) for key, value in tag_scalar_dict.items()]
            self._exported.update({folder: 0 for folder, _, _ in curves if folder not in self._exported})
        for subfolder, key, value in curves:
            self._out.add_number(main_tag, value, global_step, walltime, subfolder, f"{main_tag}/{key}")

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

        They become the run's too. Each further trial is a run of its own, in its subfolder.
        """
        from ...tfevents.hparams import trial

        out, domains = self._out, hparam_domain_discrete or {}
        if isinstance(domains, str):  # tensorboardX has `name` and `global_step` in these places
            name, global_step, run_name, domains = domains, run_name or global_step, None, {}
        subfolder = str(run_name or name or time.time())
        with out.skipping_bad_input("add_hparams"):
            params = plain_params(hparam_dict)
            values = trial(dotted(mask(params)), list(metric_dict), domains)
            if not out.open():
                return
            result = (run_name or name, params) if metric_dict else None
            is_elsewhere = os.path.realpath(out.path / subfolder) != os.path.realpath(out.path)
            if is_elsewhere and self._is_other_trial(params, result, metric_dict):
                with SummaryWriter(out.path / subfolder, goals=self.reporter.run.info["goals"]) as other:
                    other.add_hparams(hparam_dict, metric_dict, domains, ".", global_step)
                return
            self._trial, self._result = self._trial | params, result or self._result
            self.reporter.update_params(params)
            for value in values:
                out.add(value.tag, [value], None, global_step, None, subfolder)
            for tag, value in metric_dict.items():
                # A result without a step is no point of the curve with the same tag.
                metric = f"hparam/{tag}" if global_step is None and out.is_curve(tag) else tag
                out.add_number(tag, value, global_step, None, subfolder, metric, is_result=True)
            out.file_in(subfolder).close()

    def export_scalars_to_json(self, path: str | os.PathLike[str]) -> None:
        """Write what `add_scalars` has logged since the last export: by subfolder, lists of time, step and value."""
        from ...tfevents import read_events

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

    def add_text(self, tag: str, text_string: str, global_step: Any = None, walltime: float | None = None) -> None:
        """Log text, which TensorBoard renders as Markdown."""
        from ...tfevents import text

        def build() -> tuple[Any, str]:
            masked = mask_metrics({tag: str(text_string)})[tag]
            return text(f"{tag}/text_summary", masked, [1]), masked

        self._add(tag, build, global_step, walltime)

    def add_histogram(
        self, tag: str, values: Any, global_step: Any = None, bins: Any = "tensorflow", walltime: float | None = None,
        max_bins: int | None = None,
    ) -> None:  # fmt: skip
        """Log how `values` are distributed. `bins` and `max_bins` are for TensorBoard; the run gets a `Histogram`."""
        from ...media.arrays import to_numpy
        from ...tfevents.arrays import histogram

        def build() -> tuple[Any, Histogram]:
            array = to_numpy(values)
            return histogram(tag, array, bins, max_bins), Histogram(array)

        self._add(tag, build, global_step, walltime)

    def add_histogram_raw(
        self, tag: str, min: Any, max: Any, num: Any, sum: Any, sum_squares: Any, bucket_limits: Any,
        bucket_counts: Any, global_step: Any = None, walltime: float | None = None,
    ) -> None:  # fmt: skip
        """Log a histogram that is counted already. `bucket_limits` are right edges, one for each count."""
        from ...tfevents.summaries import content_of, histogram

        def build() -> tuple[Any, Any]:
            value = histogram(tag, (min, max, num, sum, sum_squares), bucket_limits, bucket_counts)
            return value, content_of(value)

        self._add(tag, build, global_step, walltime)

    def add_image(
        self, tag: str, img_tensor: Any, global_step: Any = None, walltime: float | None = None,
        dataformats: str = "CHW",
    ) -> None:  # fmt: skip
        """Log an image with the axes `dataformats`: uint8, or any other type in 0..1 or in 0..255."""
        from ...tfevents.pictures import image, picture_of

        self._add(tag, lambda: image(tag, picture_of(img_tensor, dataformats)), global_step, walltime)

    def add_images(
        self, tag: str, img_tensor: Any, global_step: Any = None, walltime: float | None = None,
        dataformats: str = "NCHW",
    ) -> None:  # fmt: skip
        """Log a batch of images as a grid, eight across."""
        self.add_image(tag, img_tensor, global_step, walltime, dataformats)

    def add_image_with_boxes(
        self, tag: str, img_tensor: Any, box_tensor: Any, global_step: Any = None, walltime: float | None = None,
        rescale: float = 1, dataformats: str = "CHW", labels: Sequence[str] | str | None = None,
    ) -> None:  # fmt: skip
        """Log an image with boxes drawn on it. Each is its left, top, right and bottom, in pixels."""
        from ...tfevents.pictures import image, picture_of, with_boxes

        if isinstance(rescale, str):  # tensorboardX has `dataformats` and `labels` in these places
            rescale, dataformats, labels = 1, rescale, labels if dataformats == "CHW" else dataformats

        def build() -> tuple[Any, Any]:
            return image(tag, with_boxes(picture_of(img_tensor, dataformats), box_tensor, labels), rescale)

        self._add(tag, build, global_step, walltime)

    def add_figure(
        self, tag: str, figure: Any, global_step: Any = None, close: bool = True, walltime: float | None = None
    ) -> None:
        """Log a matplotlib figure, or a list of them, as an image."""
        from ...tfevents.pictures import drawn, image

        self._add(tag, lambda: image(tag, drawn(figure, close)), global_step, walltime)

    def add_video(
        self, tag: str, vid_tensor: Any, global_step: Any = None, fps: float = 4, walltime: float | None = None,
        dataformats: str = "NTCHW",
    ) -> None:  # fmt: skip
        """Log a batch of clips as one GIF."""
        from ...tfevents.pictures import video

        self._add(tag, lambda: video(tag, vid_tensor, fps, dataformats), global_step, walltime)

    def add_audio(
        self, tag: str, snd_tensor: Any, global_step: Any = None, sample_rate: int = 44100,
        walltime: float | None = None,
    ) -> None:  # fmt: skip
        """Log a sound. Its samples are clipped to -1..1."""
        from ...tfevents.pictures import audio

        self._add(tag, lambda: audio(tag, snd_tensor, sample_rate), global_step, walltime)

    def add_tensor(self, tag: str, tensor: Any, global_step: Any = None, walltime: float | None = None) -> None:
        """Log a whole tensor, to the event file only."""
        from ...tfevents import arrays

        self._add(tag, lambda: (arrays.tensor(tag, tensor), None), global_step, walltime)

    def add_pr_curve(
        self, tag: str, labels: Any, predictions: Any, global_step: Any = None, num_thresholds: int = 127,
        weights: Any = None, walltime: float | None = None,
    ) -> None:  # fmt: skip
        """Log the precision-recall curve of binary `labels` and `predictions` in 0..1, to TensorBoard only."""
        from ...tfevents.arrays import pr_curve

        arguments = (tag, labels, predictions, num_thresholds, weights)
        self._add(tag, lambda: (pr_curve(*arguments), None), global_step, walltime)

    def add_pr_curve_raw(
        self, tag: str, true_positive_counts: Any, false_positive_counts: Any, true_negative_counts: Any,
        false_negative_counts: Any, precision: Any, recall: Any, global_step: Any = None, num_thresholds: int = 127,
        weights: Any = None, walltime: float | None = None,
    ) -> None:  # fmt: skip
        """Log a precision-recall curve that is counted already, to TensorBoard only."""
        from ...tfevents.arrays import raw_pr_curve

        counts = [true_positive_counts, false_positive_counts, true_negative_counts, false_negative_counts]
        rows = [*counts, precision, recall]
        self._add(tag, lambda: (raw_pr_curve(tag, rows, num_thresholds), None), global_step, walltime)

    def add_mesh(
        self, tag: str, vertices: Any, colors: Any = None, faces: Any = None,
        config_dict: Mapping[str, Any] | None = None, global_step: Any = None, walltime: float | None = None,
    ) -> None:  # fmt: skip
        """Log a batch of meshes or point clouds, to TensorBoard only."""
        from ...tfevents.arrays import mesh

        with self._out.skipping_bad_input(tag):
            self._out.add(tag, mesh(tag, vertices, colors, faces, config_dict), None, global_step, walltime)

    def add_embedding(
        self, mat: Any, metadata: Any = None, label_img: Any = None, global_step: Any = None, tag: str = "default",
        metadata_header: Sequence[str] | None = None,
    ) -> None:  # fmt: skip
        """Log the rows of `mat` for TensorBoard's projector, each with a label from `metadata` and an image."""
        from ...tfevents.projector import write_embedding

        with self._out.skipping_bad_input(tag):
            if self._out.open():
                write_embedding(self._out.path, tag, int(global_step or 0), mat, metadata, metadata_header, label_img)

    def add_custom_scalars(self, layout: Mapping[str, Mapping[str, Sequence[Any]]]) -> None:
        """Lay out TensorBoard's custom charts: `{category: {title: ["Multiline" or "Margin", tags]}}`."""
        from ...tfevents.arrays import custom_scalars

        self._add("add_custom_scalars", lambda: (custom_scalars(layout), None), None, None)

    def add_custom_scalars_multilinechart(
        self, tags: Sequence[str], category: str = "default", title: str = "untitled"
    ) -> None:
        """Lay out one chart with a line for each of `tags`."""
        self.add_custom_scalars({category: {title: ["Multiline", tags]}})

    def add_custom_scalars_marginchart(
        self, tags: Sequence[str], category: str = "default", title: str = "untitled"
    ) -> None:
        """Lay out one chart from three `tags`: a value, its lower bound and its upper bound."""
        self.add_custom_scalars({category: {title: ["Margin", tags]}})

    def add_graph(
        self, model: Any, input_to_model: Any = None, verbose: bool = False, use_strict_trace: bool = True
    ) -> None:
        """Trace a torch model on `input_to_model`, for TensorBoard only."""
        from ...tfevents.graphs import torch_graph

        self._add_graph(lambda: torch_graph(model, input_to_model, verbose, use_strict_trace))

    def add_onnx_graph(self, prototxt: Any = None, *, onnx_model_file: Any = None) -> None:
        """Log the graph in an ONNX file, to TensorBoard only. It needs the package `onnx`."""
        from ...tfevents.graphs import onnx_graph

        self._add_graph(lambda: onnx_graph(prototxt or onnx_model_file))

    def add_openvino_graph(self, xmlname: str | os.PathLike[str]) -> None:
        """Log the graph in an OpenVINO model's XML file, to TensorBoard only."""
        from ...tfevents.graphs import openvino_graph

        self._add_graph(lambda: openvino_graph(xmlname))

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

    def _get_file_writer(self) -> "LogDir":
        """Lightning's logger, among others, calls this method of torch's."""
        return self._out

    def _is_other_trial(self, params: dict[str, Any], result: object, tags: Iterable[str]) -> bool:
        """Whether the run has another trial's hyperparameters or results, from this writer or from an earlier one."""
        run, own = self.reporter.run, self._trial
        if result and self._result:
            return result != self._result
        if result and run.resumed and not run.attempt.trained and not own and (own := run.info["config"]):
            params = mask(params)
            if params != own and any(map(self._out.is_curve, tags)):
                return True
        return any(own.get(key, value) != value for key, value in params.items())

    def _add(self, tag: str, build: Callable[[], tuple[Any, Any]], step: Any, walltime: float | None) -> None:
        """`build` gives the value for TensorBoard, and the one for the run or None."""
        with self._out.skipping_bad_input(tag):
            if self._out.is_on:
                value, content = build()
                self._out.add(tag, [value], content, step, walltime)

    def _add_graph(self, build: Callable[[], list[Any]]) -> None:
        with self._out.skipping_bad_input("the graph"):
            for event in build() if self._out.open() else ():
                self._out.add_event(event)


def _folder_of(log_dir: _Folder, comment: str, base_dir: _Folder, name: str | None) -> str | os.PathLike[str]:
    if log_dir and (base_dir or name):
        raise ReportingError("log_dir is the run's folder, so base_dir and name have no use. Give it, or give those.")
    default = f"{time.strftime('%b%d_%H-%M-%S')}_{host_name()}{comment}"
    return log_dir or os.path.join(base_dir or "", "runs", name or default)
