"""Reads one TensorBoard event file, whole. Its own readers sample a file, or stop silently where it is damaged."""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import google_crc32c
from google.protobuf.message import DecodeError
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.plugins.hparams.plugin_data_pb2 import HParamsPluginData
from tensorboard.util.tensor_util import make_ndarray

from .._text.messages import Warnings
from ..media import Audio, Histogram, Image

_HEAD = struct.Struct("<QI")
_CHECK = struct.Struct("<I")


def read_events(path: Path, warnings: Warnings, holding: bytes = b"") -> Iterator[Any]:
    """The events in the file at `path` that are `holding` those bytes. `warnings` tells of any that are damaged."""
    size = path.stat().st_size
    with path.open("rb") as file:
        while (start := file.tell()) < size:
            head = file.read(_HEAD.size)
            length, check = _HEAD.unpack(head.ljust(_HEAD.size, b"\0"))
            if check != _checksum(head[:8]) or file.tell() + length + _CHECK.size > size:
                warnings.once(f"{path} is cut or damaged at byte {start:,} of {size:,}; the rest of it is left out.")
                return
            data = file.read(length)
            check_of_data = file.read(_CHECK.size)
            if holding not in data:
                continue
            try:
                if check_of_data != _CHECK.pack(_checksum(data)):
                    raise DecodeError
                event = Event.FromString(data)
            except DecodeError:
                warnings.once(f"{path} has a damaged event at byte {start:,}; such events are left out.", path)
            else:
                yield event


def hyperparameters(value: Any) -> dict[str, Any]:
    """Those in a summary's `value` of the plugin `hparams`. TensorBoard holds every number as a float."""
    given = HParamsPluginData.FromString(value.metadata.plugin_data.content).session_start_info.hparams
    found = {name: getattr(item, item.WhichOneof("kind") or "string_value") for name, item in sorted(given.items())}
    return {name: int(item) if type(item) is float and item.is_integer() else item for name, item in found.items()}


def content_of(value: Any, plugin: str) -> Any:
    """A summary's `value` as a number, text or media. None if `plugin`, its tag's, is one with no such form."""
    kind = value.WhichOneof("value")
    if kind == "simple_value":
        return value.simple_value
    if kind == "image":
        return Image(value.image.encoded_image_string)
    if kind == "audio":
        return Audio(value.audio.encoded_audio_string)
    if kind == "histo":
        return _histogram(value.histo)
    return _from_tensor(make_ndarray(value.tensor), plugin) if kind == "tensor" else None


def _from_tensor(array: Any, plugin: str) -> Any:
    if plugin in ("scalars", "") and array.size == 1 and array.dtype.kind in "fiub":
        return array.item()
    if plugin == "text":
        return "\n".join(item.decode(errors="replace") for item in array.reshape(-1))
    if plugin == "images":  # its width and height come first
        return [Image(data) for data in array[2:]]
    if plugin == "audio":
        return [Audio(data) for data, _ in array]
    if plugin == "histograms":
        return Histogram.from_bins([array[0, 0], *array[:, 1]], list(array[:, 2]))
    return None


def _histogram(histo: Any) -> Histogram:
    """Its limits are right edges only, and the outer ones may lie far beyond the values."""
    edges = [histo.min, *(min(max(limit, histo.min), histo.max) for limit in histo.bucket_limit)]
    mean = histo.sum / histo.num
    std = max(histo.sum_squares / histo.num - mean * mean, 0.0) ** 0.5
    return Histogram.from_bins(edges, list(histo.bucket), mean=mean, std=std)


def _checksum(data: bytes) -> int:
    crc: int = google_crc32c.value(data)
    return (crc >> 15 | crc << 17) + 0xA282EAD8 & 0xFFFFFFFF
