"""The calls of torch's and tensorboardX's SummaryWriter. Each loads numpy, Pillow or a plugin's messages as needed."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ..media import Histogram
from .base import ScalarWriter


class SummaryWriter(ScalarWriter):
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

    def add_text(self, tag: str, text_string: str, global_step: Any = None, walltime: float | None = None) -> None:
        """Log text, which TensorBoard renders as Markdown."""
        from .summaries import text

        self._add(tag, lambda: (text(tag, str(text_string)), str(text_string)), global_step, walltime)

    def add_histogram(
        self, tag: str, values: Any, global_step: Any = None, bins: Any = "tensorflow", walltime: float | None = None,
        max_bins: int | None = None,
    ) -> None:  # fmt: skip
        """Log how `values` are distributed. `bins` and `max_bins` are for TensorBoard; the run gets a `Histogram`."""
        from ..media.arrays import to_numpy
        from .summaries import histogram

        def build() -> tuple[Any, Histogram]:
            array = to_numpy(values)
            return histogram(tag, array, bins, max_bins), Histogram(array)

        self._add(tag, build, global_step, walltime)

    def add_histogram_raw(
        self, tag: str, min: Any, max: Any, num: Any, sum: Any, sum_squares: Any, bucket_limits: Any,
        bucket_counts: Any, global_step: Any = None, walltime: float | None = None,
    ) -> None:  # fmt: skip
        """Log a histogram that is counted already. `bucket_limits` are right edges, one for each count."""
        from ..tfevents.summaries import content_of
        from .summaries import raw_histogram

        def build() -> tuple[Any, Any]:
            value = raw_histogram(tag, min, max, num, sum, sum_squares, bucket_limits, bucket_counts)
            return value, content_of(value, "histograms") if num else None

        self._add(tag, build, global_step, walltime)

    def add_image(
        self, tag: str, img_tensor: Any, global_step: Any = None, walltime: float | None = None,
        dataformats: str = "CHW",
    ) -> None:  # fmt: skip
        """Log an image with the axes `dataformats`: uint8, or any other type in 0..1, which is clipped."""
        from .media_summaries import image, picture_of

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
        from .media_summaries import image, picture_of, with_boxes

        if isinstance(rescale, str):  # tensorboardX has `dataformats` and `labels` in these places
            rescale, dataformats, labels = 1, rescale, labels if dataformats == "CHW" else dataformats

        def build() -> tuple[Any, Any]:
            return image(tag, with_boxes(picture_of(img_tensor, dataformats), box_tensor, labels), rescale)

        self._add(tag, build, global_step, walltime)

    def add_figure(
        self, tag: str, figure: Any, global_step: Any = None, close: bool = True, walltime: float | None = None
    ) -> None:
        """Log a matplotlib figure, or a list of them, as an image."""
        from .media_summaries import drawn, image

        self._add(tag, lambda: image(tag, drawn(figure, close)), global_step, walltime)

    def add_video(
        self, tag: str, vid_tensor: Any, global_step: Any = None, fps: float = 4, walltime: float | None = None,
        dataformats: str = "NTCHW",
    ) -> None:  # fmt: skip
        """Log a batch of clips as one GIF."""
        from .media_summaries import video

        self._add(tag, lambda: video(tag, vid_tensor, fps, dataformats), global_step, walltime)

    def add_audio(
        self, tag: str, snd_tensor: Any, global_step: Any = None, sample_rate: int = 44100,
        walltime: float | None = None,
    ) -> None:  # fmt: skip
        """Log a sound. Its samples are clipped to -1..1."""
        from .media_summaries import audio

        self._add(tag, lambda: audio(tag, snd_tensor, sample_rate), global_step, walltime)

    def add_tensor(self, tag: str, tensor: Any, global_step: Any = None, walltime: float | None = None) -> None:
        """Log a whole tensor, to the event file only."""
        from . import summaries

        self._add(tag, lambda: (summaries.tensor(tag, tensor), None), global_step, walltime)

    def add_pr_curve(
        self, tag: str, labels: Any, predictions: Any, global_step: Any = None, num_thresholds: int = 127,
        weights: Any = None, walltime: float | None = None,
    ) -> None:  # fmt: skip
        """Log the precision-recall curve of binary `labels` and `predictions` in 0..1, to TensorBoard only."""
        from .summaries import pr_curve

        arguments = (tag, labels, predictions, num_thresholds, weights)
        self._add(tag, lambda: (pr_curve(*arguments), None), global_step, walltime)

    def add_pr_curve_raw(
        self, tag: str, true_positive_counts: Any, false_positive_counts: Any, true_negative_counts: Any,
        false_negative_counts: Any, precision: Any, recall: Any, global_step: Any = None, num_thresholds: int = 127,
        weights: Any = None, walltime: float | None = None,
    ) -> None:  # fmt: skip
        """Log a precision-recall curve that is counted already, to TensorBoard only."""
        from .summaries import raw_pr_curve

        counts = [true_positive_counts, false_positive_counts, true_negative_counts, false_negative_counts]
        rows = [*counts, precision, recall]
        self._add(tag, lambda: (raw_pr_curve(tag, rows, num_thresholds), None), global_step, walltime)

    def add_mesh(
        self, tag: str, vertices: Any, colors: Any = None, faces: Any = None,
        config_dict: Mapping[str, Any] | None = None, global_step: Any = None, walltime: float | None = None,
    ) -> None:  # fmt: skip
        """Log a batch of meshes or point clouds, to TensorBoard only."""
        from .summaries import mesh

        with self._out.skipping_bad_input(tag):
            self._out.add(tag, mesh(tag, vertices, colors, faces, config_dict), None, global_step, walltime)

    def add_embedding(
        self, mat: Any, metadata: Any = None, label_img: Any = None, global_step: Any = None, tag: str = "default",
        metadata_header: Sequence[str] | None = None,
    ) -> None:  # fmt: skip
        """Log the rows of `mat` for TensorBoard's projector, each with a label from `metadata` and an image."""
        from .projector import write_embedding

        with self._out.skipping_bad_input(tag):
            if self._out.open():
                write_embedding(self._out.path, tag, int(global_step or 0), mat, metadata, metadata_header, label_img)

    def add_custom_scalars(self, layout: Mapping[str, Mapping[str, Sequence[Any]]]) -> None:
        """Lay out TensorBoard's custom charts: `{category: {title: ["Multiline" or "Margin", tags]}}`."""
        from .summaries import custom_scalars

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
        from .graphs import torch_graph

        self._add_graph(lambda: torch_graph(model, input_to_model, verbose, use_strict_trace))

    def add_onnx_graph(self, prototxt: Any = None, *, onnx_model_file: Any = None) -> None:
        """Log the graph in an ONNX file, to TensorBoard only. It needs the package `onnx`."""
        from .graphs import onnx_graph

        self._add_graph(lambda: onnx_graph(prototxt or onnx_model_file))

    def add_openvino_graph(self, xmlname: str | os.PathLike[str]) -> None:
        """Log the graph in an OpenVINO model's XML file, to TensorBoard only."""
        from .graphs import openvino_graph

        self._add_graph(lambda: openvino_graph(xmlname))

    def _add(self, tag: str, build: Callable[[], tuple[Any, Any]], step: Any, walltime: float | None) -> None:
        """`build` gives the value for TensorBoard, and the one for the run or None."""
        with self._out.skipping_bad_input(tag):
            if self._out.is_on:
                value, content = build()
                self._out.add(tag, [value], content, step, walltime)

    def _add_graph(self, build: Callable[[], list[Any]]) -> None:
        with self._out.skipping_bad_input("the graph"):
            for event in build() if self._out.open() else ():
                self._out.events.add_event(event)
