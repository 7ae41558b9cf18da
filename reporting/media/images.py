"""Encodes images as PNG and frames as GIF: from any layout to 8-bit pixels, and from several images to a grid."""

import colorsys
import io
import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import PIL.Image

from .._foreign import is_instance
from . import png
from .arrays import clipped, to_numpy
from .content import Content, UnusableMedia, check_size, is_file, read_given, suffix_of

_KEPT_FORMATS = {"PNG": "png", "JPEG": "jpg", "MPO": "jpg", "GIF": "gif", "WEBP": "webp", "BMP": "bmp"}
_READ_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF", "PPM")
_IMAGE_LAYOUTS = ("HW", "HWC", "CHW", "NHWC", "NCHW")
_VIDEO_LAYOUTS = ("THW", "THWC", "TCHW", "NTHWC", "NTCHW")

_CHANNELS = (1, 3, 4)
_GAP, _GAP_GREY = 2, 128
_DARK = 64  # a picture of 0..255 with no pixel this bright is hard to tell from black
_FEW_CLASSES = 8


def encode_image(data: Any, layout: str | None) -> Content:
    if is_file(data):
        given = read_given(data)
        data = _open(given)
        if data.format in _KEPT_FORMATS:
            return Content(given, _KEPT_FORMATS[data.format], {"width": data.width, "height": data.height})
    pixels = _grid(_images_in(data, layout))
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
        frames = [_grid(_images_in(item, layout and layout.upper().replace("T", ""))) for item in data]
    else:
        frames = [_grid(clips) for clips in _to_pixels(data, layout, _VIDEO_LAYOUTS).swapaxes(0, 1)]
    if len(sizes := {frame.shape[:2] for frame in frames}) > 1:
        raise UnusableMedia(f"its frames differ in size, from {min(sizes)} to {max(sizes)}. Resize them to one")
    check_size(sum(frame.size for frame in frames))
    height, width = sizes.pop()
    return Content(
        _gif(frames, fps), "gif", {"width": width, "height": height, "frames": len(frames), "fps": float(fps)}
    )


def _gif(frames: list[Any], fps: float) -> bytes:
    """`frames` as a GIF. Above 50 fps some are skipped, since browsers play a delay under 20 ms as 100 ms."""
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
    """The images in `data`, each as uint8 HWC."""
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
    return list(_to_pixels(data, layout, _IMAGE_LAYOUTS))


def _is_list_of_images(data: Any) -> bool:
    """Whether `data` is a list of images, and not a list of one image's rows."""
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


def _to_pixels(data: Any, layout: str | None, usual: Sequence[str]) -> Any:
    """uint8 with the axes NHWC, or NTHWC if the `usual` layouts are a video's."""
    check_size(math.prod(getattr(data, "shape", ())))  # before a transfer from the device
    array = to_numpy(data)
    axes = usual[-2]
    layout = _guess_layout(array.shape, usual) if layout is None else _checked_layout(layout, array.shape, axes)
    layout += "".join(axis for axis in axes if axis not in layout)
    array = array.reshape(array.shape + (1,) * (len(axes) - array.ndim)).transpose([*map(layout.index, axes)])
    return _to_uint8(array)


def _grid(images: Sequence[Any]) -> Any:
    """HWC images, row by row, about as many across as down. They may differ in size and channels."""
    if len(images) == 1:
        return images[0]
    height, width, channels = (max(image.shape[axis] for image in images) for axis in range(3))
    across = math.ceil(math.sqrt(len(images)))
    shape = (math.ceil(len(images) / across) * (height + _GAP) - _GAP, across * (width + _GAP) - _GAP, channels)
    check_size(math.prod(shape))
    sheet = np.full(shape, _GAP_GREY, np.uint8)
    sheet[:, :, 3:] = 255
    for n, image in enumerate(images):
        top, left = n // across * (height + _GAP), n % across * (width + _GAP)
        sheet[top : top + image.shape[0], left : left + image.shape[1], : max(3, image.shape[2])] = image
    return sheet


def _to_uint8(array: Any) -> Any:
    if array.dtype.kind == "b":
        return array.astype(np.uint8) * np.uint8(255)
    greatest = array.max()
    if array.dtype.kind != "f" and _is_mask(array, greatest):
        return _class_colours(array)
    if array.dtype == np.uint8:
        return array
    white = 1 if array.dtype.kind == "f" and greatest < _DARK else 255
    array = clipped(array, 0, white, "pixels", "Undo the normalization, or scale them to 0..1")
    scaled = np.multiply(array, 255 / white, dtype=np.float32)
    scaled += 0.5
    return scaled.astype(np.uint8)


def _is_mask(array: Any, greatest: int) -> bool:
    """Whether whole numbers are classes, which as pixels would all be black. 255 is the usual mark for no class."""
    if array.shape[-1] > 1:
        return bool(array.dtype != np.uint8 and greatest == 1 and array.min() >= 0)
    if greatest >= _DARK and greatest != 255:
        return False
    last_class = array.max(initial=0, where=array != 255)
    if array.dtype != np.uint8:
        return bool(0 < last_class < _DARK or array.min() < 0 == greatest)
    # uint8 usually means pixels, so it counts as a mask only with very few values, or with flat regions.
    is_flat = last_class < _DARK and array.size > 64 and (array[..., 1:, :] == array[..., :-1, :]).mean() > 0.75
    return bool(array.min() < last_class and (greatest < _FEW_CLASSES or is_flat))


def _class_colours(mask: Any) -> Any:
    """0 is black and 1 is white. Each other class has the same colour in every mask, and unlabelled pixels are grey."""
    if mask.min() >= 0 and mask.max() <= 1:
        return mask.astype(np.uint8) * np.uint8(255)
    hues = [colorsys.hsv_to_rgb(n * 0.618 % 1, 0.9 - n % 2 * 0.35, 1 - n % 3 * 0.2) for n in range(2, _DARK)]
    palette = (np.array([(0, 0, 0), (1, 1, 1), *hues, (0.5, 0.5, 0.5)]) * 255).astype(np.uint8)
    return palette[np.where((mask < 0) | (mask >= _DARK), _DARK, mask)[..., 0]]


def _guess_layout(shape: tuple[int, ...], usual: Sequence[str]) -> str:
    fitting = [layout for layout in usual if _fits(layout, shape)]
    if len(fitting) == 1 or (fitting and set(shape[-3:]) == {1}):
        return fitting[0]
    if fitting:
        raise UnusableMedia(
            f'its shape {shape} could be {" or ".join(fitting)}. Say which, as in layout="{fitting[1]}"'
        )
    grey_batch = ', or layout="NHW" for a batch of grey images' if len(shape) == 3 else ""
    raise UnusableMedia(f"its shape is {shape}. Pass one of {', '.join(usual)} with 1, 3 or 4 channels{grey_batch}")


def _checked_layout(given: str, shape: tuple[int, ...], axes: str) -> str:
    layout = str(given).upper()
    if len(set(layout)) != len(layout) or not {"H", "W"} <= set(layout) <= set(axes) or not _fits(layout, shape):
        raise UnusableMedia(
            f"layout={given!r} does not fit its shape {shape}. Give each axis a letter of {axes}; C has size 1, 3 or 4"
        )
    return layout


def _fits(layout: str, shape: tuple[int, ...]) -> bool:
    return len(layout) == len(shape) and ("C" not in layout or shape[layout.index("C")] in _CHANNELS)
