"""Numbers, text and media as `Summary.Value` messages, and such messages as numbers, text and media again."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary

from ..media import Audio, Histogram, Image, Video
from ..records import to_float


def scalar(tag: str, number: float, **metadata: str) -> Any:
    """The `number` under `tag`, as a 32-bit float. `metadata` may be a `display_name` and a `summary_description`."""
    return Summary.Value(tag=tag, simple_value=to_float(number), metadata=metadata if any(metadata.values()) else None)


def text(tag: str, markdown: str, shape: Sequence[int] = ()) -> Any:
    """The text `markdown` under `tag`. With the `shape` [1], TensorBoard shows it in a table's cell."""
    return of_plugin("text", tag, tensor("string", [markdown.encode(errors="backslashreplace")], shape))


def image(tag: str, encoded: bytes, height: int, width: int, channels: int = 0) -> Any:
    """An `encoded` image of that `height`, `width` and number of `channels`, under `tag`. A GIF plays."""
    sizes = {"height": height, "width": width, "colorspace": channels}
    return Summary.Value(tag=tag, image={**sizes, "encoded_image_string": encoded})


def audio(tag: str, encoded: bytes, mime_type: str, rate: float, channels: int, frames: int) -> Any:
    """An `encoded` sound of that `mime_type`, sample `rate` and number of `channels` and `frames`, under `tag`."""
    sizes = {"sample_rate": rate, "num_channels": channels, "length_frames": frames}
    return Summary.Value(tag=tag, audio={**sizes, "encoded_audio_string": encoded, "content_type": mime_type})


def histogram(tag: str, moments: Sequence[Any], limits: Sequence[Any], counts: Sequence[Any]) -> Any:
    """Bins with right edges `limits` and these `counts`, under `tag`.

    `moments` are the least and the greatest value, the number of values, their sum, and that of their squares.
    """
    if len(limits) != len(counts):
        raise ValueError(f"it has {len(limits)} bucket_limits and {len(counts)} bucket_counts. Pass as many of each")
    named = dict(zip(("min", "max", "num", "sum", "sum_squares"), map(float, moments), strict=True))
    return Summary.Value(tag=tag, histo={**named, "bucket_limit": map(float, limits), "bucket": map(float, counts)})


def tensor(kind: str, items: Sequence[Any], shape: Sequence[int] | None = None) -> dict[str, Any]:
    """A `TensorProto`'s fields. `kind` is "string", "float" or "double". Some plugins read only this unpacked form."""
    dimensions = None if shape is None else {"dim": [{"size": size} for size in shape]}
    return {"dtype": f"DT_{kind.upper()}", f"{kind}_val": items, "tensor_shape": dimensions}


def of_plugin(plugin: str, tag: str, held: Any, about: bytes = b"") -> Any:
    return Summary.Value(tag=tag, tensor=held, metadata={"plugin_data": {"plugin_name": plugin, "content": about}})


def event_of(summary: Any) -> Any:
    """An `Event` with that `Summary`, which may be of tensorboardX's class."""
    return Event(summary=Summary.FromString(summary.SerializeToString()))


def contents(
    event: Any, plugins: dict[str, str], unreadable: Callable[[str, Exception | None], None]
) -> Iterator[tuple[str, Any]]:
    """Each tag in `event` with its number, text or media. Hyperparameters are left to `hparams_in`.

    Only a tag's first event need name its plugin, so `plugins` keeps them. `unreadable` is called for a tag that has no
    such form, such as a mesh's, with None, and for one that fails, with its error.
    """
    for value in event.summary.value:
        tag = value.tag
        if value.HasField("simple_value"):
            if tag != "hp_metric" or value.simple_value != -1:  # Lightning's placeholder
                yield tag, value.simple_value
            continue
        if plugin := value.metadata.plugin_data.plugin_name:
            plugins[tag] = plugin
        try:
            content = content_of(value, plugins.get(tag, ""))
        except Exception as error:  # the protocol allows any tensor under any plugin
            unreadable(tag, error)
            continue
        if isinstance(content, list):
            yield from ((f"{tag}/{n}" if content[1:] else tag, item) for n, item in enumerate(content))
        elif content is not None:
            yield tag, content
        elif plugins.get(tag) != "hparams":
            unreadable(tag, None)


def content_of(value: Any, plugin: str = "") -> Any:
    """`value` as a number, text, media or a list of media. None if `plugin`, its tag's, has no such form."""
    match value.WhichOneof("value"):
        case "image":
            return _picture(value.image.encoded_image_string)
        case "audio":
            return Audio(value.audio.encoded_audio_string)
        case "histo" if value.histo.num:
            return _from_buckets(value.histo)
        case "tensor" if plugin in ("", "scalars", "text", "images", "audio", "histograms"):
            return _from_tensor(value.tensor, plugin)
    return None


def _from_tensor(held: Any, plugin: str) -> Any:
    if plugin == "scalars" and len(held.float_val) == 1:  # the usual case, at a tenth of the cost
        return held.float_val[0]
    from tensorboard.util.tensor_util import make_ndarray

    array = make_ndarray(held)
    match plugin:
        case "text":
            return "\n".join(item.decode(errors="replace") for item in array.reshape(-1))
        case "images":  # its width and height come first
            return [_picture(data) for data in array[2:]]
        case "audio":
            return [Audio(data) for data, _ in array]
        case "histograms":
            return Histogram.from_bins([array[0, 0], *array[:, 1]], list(array[:, 2]))
    return array.item() if array.size == 1 and array.dtype.kind in "fiub" else None


def _picture(encoded: bytes) -> Image | Video:
    return Video(encoded) if encoded.startswith(b"GIF8") else Image(encoded)


def _from_buckets(histo: Any) -> Histogram:
    """A `HistogramProto` as a Histogram. It has right edges only, and the outer ones may lie far beyond the values."""
    edges = [histo.min, *(min(max(limit, histo.min), histo.max) for limit in histo.bucket_limit)]
    mean = histo.sum / histo.num
    std = max(histo.sum_squares / histo.num - mean * mean, 0.0) ** 0.5
    return Histogram.from_bins(edges, list(histo.bucket), mean=mean, std=std)
