"""From an array in any layout to 8-bit pixels, and from several images to a grid."""

import colorsys
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .arrays import clipped, to_numpy
from .content import UnusableMedia, check_size

IMAGE_LAYOUTS = ("HW", "HWC", "CHW", "NHWC", "NCHW")
VIDEO_LAYOUTS = ("THW", "THWC", "TCHW", "NTHWC", "NTCHW")

_CHANNELS = (1, 3, 4)
_GAP, _GAP_GREY = 2, 128
_DARK = 64  # a picture of 0..255 with no pixel this bright is hard to tell from black
_DARK_UINT8 = 8  # that type is made for pixels, so it takes more to doubt it


def to_pixels(data: Any, layout: str | None, usual: Sequence[str]) -> Any:
    """uint8 with the axes NHWC, or NTHWC if the `usual` layouts are a video's."""
    check_size(math.prod(getattr(data, "shape", ())))  # before a transfer from the device
    array = to_numpy(data)
    axes = usual[-2]
    layout = _guess_layout(array.shape, usual) if layout is None else _checked_layout(layout, array.shape, axes)
    layout += "".join(axis for axis in axes if axis not in layout)
    array = array.reshape(array.shape + (1,) * (len(axes) - array.ndim)).transpose([*map(layout.index, axes)])
    return _to_uint8(array)


def grid(images: Sequence[Any]) -> Any:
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
    if array.dtype == np.uint8:
        return bool(array.shape[-1] == 1 and greatest < _DARK_UINT8 and array.min() < greatest)
    if array.shape[-1] > 1:
        return bool(greatest == 1 and array.min() >= 0)
    return bool(0 < array.max(initial=0, where=array != 255) < _DARK or array.min() < 0 == greatest)


def _class_colours(mask: Any) -> Any:
    """0 is black and 1 is white. Each other class has the same colour in every mask, and no class is grey."""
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
