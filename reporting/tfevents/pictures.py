"""Images, video and audio with torch's pixels and samples: each as a `Summary.Value`, and as media for the run."""

import io
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import PIL.Image
import PIL.ImageDraw

from ..media import Audio, Image, MediaValue, Video
from ..media.arrays import to_numpy
from ..media.content import Content, UnusableMedia
from . import summaries

_IMAGES_ACROSS = 8
_DARK = 64  # values that reach this are no overshoot of 0..1


def image(tag: str, picture: Any, rescale: float = 1) -> tuple[Any, Image]:
    """A Pillow `picture` as a summary, and as media for the run."""
    size = (int(picture.width * rescale), int(picture.height * rescale))
    encoded = png_of(picture.resize(size, PIL.Image.Resampling.LANCZOS))
    return summaries.image(tag, encoded, picture.height, picture.width, len(picture.getbands())), Image(encoded)


def picture_of(images: Any, layout: str, across: int = _IMAGES_ACROSS) -> Any:
    """One image, or a batch as a grid, as a Pillow image. As in tensorboardX, a list may have its items' `layout`."""
    array = to_numpy(images)
    if isinstance(images, list) and array.ndim == len(layout) + 1:
        layout = f"N{layout}"
    pixels = _grid(_pixels(array, layout, "NHWC"), across)
    return PIL.Image.fromarray(pixels.repeat(3, axis=2) if pixels.shape[2] == 1 else pixels)


def with_boxes(picture: Any, boxes: Any, labels: Sequence[str] | str | None) -> Any:
    """Draw `boxes`, each left, top, right and bottom, on `picture`. Labels are drawn if each box has one."""
    boxes = to_numpy(boxes) if len(boxes) else []
    labels = [labels] if isinstance(labels, str) else labels
    if labels is None or len(labels) != len(boxes):
        labels = [""] * len(boxes)
    canvas = PIL.ImageDraw.Draw(picture)
    for (left, top, right, bottom, *_), label in zip(boxes, map(str, labels), strict=True):
        canvas.line([(left, top), (left, bottom), (right, bottom), (right, top), (left, top)], "red", 2)
        if label:
            x0, y0, x1, y1 = canvas.getfont().getbbox(label)
            margin = math.ceil((y1 - y0) / 20)
            canvas.rectangle([left, bottom - (y1 - y0) - 2 * margin, left + x1 - x0, bottom], "red")
            canvas.text((left + margin, bottom - (y1 - y0) - margin), label, "black")
    return picture


def drawn(figures: Any, close: bool) -> Any:
    """A matplotlib figure, or a list of them as a grid, as a Pillow image."""
    from matplotlib import pyplot
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    pixels = []
    for figure in figures if isinstance(figures, list) else [figures]:
        canvas = FigureCanvasAgg(figure)
        canvas.draw()
        pixels.append(np.asarray(canvas.buffer_rgba())[:, :, :3])
        if close:
            pyplot.close(figure)
    return picture_of(pixels, "NHWC")


def video(tag: str, clips: Any, fps: float, layout: str) -> tuple[Any, Video]:
    """A batch plays side by side, in a grid whose sides are powers of two."""
    pixels = _pixels(to_numpy(clips), layout, "TNHWC")
    count = pixels.shape[1]
    cells, down = 1 << (count - 1).bit_length(), 1 << (count.bit_length() - 1) // 2
    pixels = np.pad(pixels, [(0, 0), (0, cells - count), (0, 0), (0, 0), (0, 0)])
    frames = np.stack([_grid(frame, cells // down) for frame in pixels])
    clip = Video(frames, fps=fps, layout="THWC")
    return summaries.image(tag, _content_of(clip).data, *frames.shape[1:]), clip


def audio(tag: str, sound: Any, sample_rate: int) -> tuple[Any, Audio]:
    """Samples beyond -1..1 are clipped."""
    samples = (to_numpy(sound).clip(-1, 1) * 32767).astype(np.int16)
    clip = Audio(samples, sample_rate=sample_rate)
    content = _content_of(clip)
    channels = int(content.details["channels"])
    return summaries.audio(tag, content.data, "audio/wav", sample_rate, channels, samples.size // channels), clip


def png_of(picture: Any) -> bytes:
    output = io.BytesIO()
    picture.save(output, "PNG")
    return output.getvalue()


def _content_of(value: MediaValue) -> Content:
    if value._content is None:
        raise UnusableMedia(value.problem)
    return value._content


def _pixels(array: Any, layout: str, wanted: str) -> Any:
    """uint8 with the axes `wanted`. Any other type is clipped to 0..1, or to 0..255 if it evidently spans that."""
    layout = layout.upper()
    fits = len(layout) == len(set(layout)) == array.ndim and {"H", "W"} <= set(layout) <= set(wanted)
    if not fits or ("C" in layout and array.shape[layout.index("C")] > 4):
        raise ValueError(f"its shape {array.shape} is not {layout}. Name its axes with dataformats, as in 'HWC'")
    if array.dtype != np.uint8:
        greatest = array.max(initial=0, where=np.isfinite(array))
        scale = 1 if greatest >= _DARK or (greatest > 2 and np.median(array) > 2) else 255
        array = np.nan_to_num(array.astype(np.float32) * scale).clip(0, 255).astype(np.uint8)
    missing = "".join(axis for axis in wanted if axis not in layout)
    return array.reshape(array.shape + (1,) * len(missing)).transpose([*map((layout + missing).index, wanted)])


def _grid(images: Any, across: int) -> Any:
    """NHWC as HWC, row by row, with no gaps. Cells that are left over are black."""
    count, height, width, channels = images.shape
    across = min(across, count)
    cells = np.pad(images, [(0, -count % across), (0, 0), (0, 0), (0, 0)])
    return cells.reshape(-1, across, height, width, channels).swapaxes(1, 2).reshape(-1, across * width, channels)
