"""Encodes images as PNG and frames as GIF."""

import io
import math
from itertools import pairwise
from typing import Any

import numpy as np
import PIL.Image

from . import png
from .arrays import to_numpy
from .content import Content, UnusableMedia, check_size, is_instance
from .given_files import is_file, read_given, suffix_of
from .pixels import IMAGE_LAYOUTS, VIDEO_LAYOUTS, grid, to_pixels

_KEPT_FORMATS = {"PNG": "png", "JPEG": "jpg", "MPO": "jpg", "GIF": "gif", "WEBP": "webp", "BMP": "bmp"}
_READ_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF", "PPM")


def encode_image(data: Any, layout: str | None) -> Content:
    if is_file(data):
        given = read_given(data)
        data = _open(given)
        if data.format in _KEPT_FORMATS:
            return Content(given, _KEPT_FORMATS[data.format], {"width": data.width, "height": data.height})
    pixels = grid(_images_in(data, layout))
    return Content(png.uncompressed(pixels), "png", {"width": pixels.shape[1], "height": pixels.shape[0]})


def encode_video(data: Any, fps: float, layout: str | None) -> Content:
    if is_file(data):
        given = read_given(data)
        suffix = suffix_of(given, "video")
        width, height = _open(given).size if suffix == "gif" else (0, 0)
        return Content(given, suffix, {"width": width, "height": height} if width else {})
    if not 0.01 <= fps < math.inf:
        raise UnusableMedia(f"its fps is {fps}. Pass the frames a second, such as fps=4")
    if _is_list_of_images(data) and _are_alike(data):  # together, so that a dark frame is read as the others are
        clip = np.stack([to_numpy(item) for item in data])
        data, layout = clip, "THW" if clip.ndim == 3 else layout and "T" + layout.upper().replace("T", "")
    if _is_list_of_images(data):
        frames = [grid(_images_in(item, layout and layout.upper().replace("T", ""))) for item in data]
    else:
        frames = [grid(clips) for clips in to_pixels(data, layout, VIDEO_LAYOUTS).swapaxes(0, 1)]
    if len(sizes := {frame.shape[:2] for frame in frames}) > 1:
        raise UnusableMedia(f"its frames differ in size, from {min(sizes)} to {max(sizes)}. Resize them to one")
    check_size(sum(frame.size for frame in frames))
    height, width = sizes.pop()
    return Content(
        _gif(frames, fps), "gif", {"width": width, "height": height, "frames": len(frames), "fps": float(fps)}
    )


def _gif(frames: list[Any], fps: float) -> bytes:
    """A GIF counts in hundredths of a second, and browsers take fewer than two for ten. So a fast clip skips frames."""
    shown = [frames[int(n * max(1, fps / 50))] for n in range(math.ceil(len(frames) * min(1, 50 / fps)))]
    starts = [round(n * 100 / min(fps, 50)) for n in range(len(shown) + 1)]
    first, *rest = (
        PIL.Image.fromarray(frame[:, :, 0])
        if frame.shape[2] == 1
        else PIL.Image.fromarray(frame[:, :, :3]).quantize(method=PIL.Image.Quantize.FASTOCTREE)
        for frame in shown
    )
    output, durations = io.BytesIO(), [10 * (end - start) for start, end in pairwise(starts)]
    first.save(output, "GIF", save_all=True, append_images=rest, duration=durations if rest else durations[0], loop=0)
    return output.getvalue()


def _are_alike(frames: Any) -> bool:
    """Whether they are arrays of one shape and type, each a single image."""
    kinds = {(tuple(getattr(frame, "shape", ())), str(getattr(frame, "dtype", ""))) for frame in frames}
    shape = next(iter(kinds))[0]
    check_size(len(frames) * math.prod(shape))
    return len(kinds) == 1 and len(shape) in (2, 3)


def _images_in(data: Any, layout: str | None) -> list[Any]:
    """Each as uint8 HWC."""
    if _is_list_of_images(data):
        return [image for item in data for image in _images_in(item, layout and layout.upper().replace("N", ""))]
    if is_instance(data, "reporting", "Image"):
        if data.problem:
            raise UnusableMedia(data.problem)
        data = data._content.data
    if is_instance(data, "matplotlib", "Figure") or is_instance(data, "matplotlib", "Axes"):
        drawn = io.BytesIO()
        data.figure.savefig(drawn, format="png", transparent=False, pil_kwargs={"compress_level": 0})
        data = _open(drawn.getvalue()).convert("RGB")
    if is_file(data):
        data = _open(read_given(data))
    if isinstance(data, PIL.Image.Image):
        data, layout = _array_of(data), "HWC"
    return list(to_pixels(data, layout, IMAGE_LAYOUTS))


def _is_list_of_images(data: Any) -> bool:
    """As against one image's rows."""
    if not isinstance(data, (list, tuple)) or not data:
        return False
    return not isinstance(data[0], (list, tuple, int, float)) and getattr(data[0], "ndim", 2) >= 2


def _open(data: bytes) -> Any:
    try:
        image = PIL.Image.open(io.BytesIO(data), formats=_READ_FORMATS)
        check_size(image.width * image.height)
        image.load()
    except (OSError, SyntaxError):
        raise UnusableMedia(f"its file is not a valid image. Give one of {', '.join(_READ_FORMATS)}") from None
    return image


def _array_of(image: Any) -> Any:
    if image.mode.startswith("I;16"):
        return np.atleast_3d(np.asarray(image) >> 8)
    if image.mode not in ("1", "L", "RGB", "RGBA", "I", "F"):
        image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    return np.atleast_3d(np.asarray(image))
