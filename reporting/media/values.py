"""The five kinds of media that a program can report, and the values that stand for one without a wrapper."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, ClassVar

from .._foreign import is_instance
from .._os.exits import is_user_interrupt
from .._text.masking import mask_text
from .._text.messages import plain_text
from ..errors import describe, install_hint
from . import markup
from .content import LONGEST_CAPTION, LONGEST_MEDIA_LIST, Content, UnusableMedia, check_size


class MediaValue:
    """What the five kinds share. Each is encoded when it is made, so later changes to its source don't reach it.

    Making one never raises. Bad input is kept as `problem`, which `step` warns of once, with the value's name.
    """

    kind: ClassVar[str]
    caption: str | None = None
    problem: str | None = None
    _content: Content | None = None

    @property
    def details(self) -> dict[str, float]:
        """Figures such as `width` or `mean`, as in `MediaFile.details`."""
        return {} if self._content is None else dict(self._content.details)

    def __repr__(self) -> str:
        about = self.problem or markup.summary(self.kind, self.details)
        return f"<{type(self).__name__}: {about}>"

    def _repr_html_(self) -> str | None:
        content = self._content
        return None if content is None else markup.to_html(self.kind, content.suffix, content.data, self.caption)

    def _encode(self, encode: Callable[[], Content], caption: object = None) -> None:
        try:
            if caption is not None:
                text = mask_text(plain_text(caption))
                self.caption = text if len(text) <= LONGEST_CAPTION else text[: LONGEST_CAPTION - 1] + "…"
            content = encode()
            check_size(len(content.data))
            self._content = content
        except UnusableMedia as error:
            self.problem = str(error)
        except ImportError as error:
            self.problem = f"it needs Pillow and numpy ({error}). {install_hint('media').removesuffix('.')}"
        except Exception as error:
            if is_user_interrupt(error):
                raise
            self.problem = f"reading it raised {describe(error)}. help({type(self).__name__}) says what it takes"


class Image(MediaValue):
    """A picture.

    Args:
        data: A PIL image, a matplotlib figure, a file's path or bytes, or an array or tensor: pixels in 0..1 or 0..255,
            or a mask's classes. Its shape is HW, HWC or CHW, with 1, 3 or 4 channels. A batch (NHWC or NCHW) or a list
            of images becomes a grid.
        caption: Text to show with it.
        layout: The axes' order, if the shape is ambiguous: "CHW", say, or "NHW" for a batch of grey images.
    """

    kind = "image"

    def __init__(self, data: Any, *, caption: str | None = None, layout: str | None = None) -> None:
        def encode() -> Content:
            from .images import encode_image

            return encode_image(data, layout)

        if caption is None and isinstance(data, (list, tuple)):
            captions = [item.caption if isinstance(item, Image) else None for item in data]
            caption = " | ".join(text or "-" for text in captions) if any(captions) else None
        self._encode(encode, caption)


class Histogram(MediaValue):
    """How values are distributed. Only the bins and the moments are kept; NaN and infinities are counted separately.

    Args:
        values: An array, tensor or list of any shape. A tensor is reduced on its own device.
        bins: How many bins of equal width lie between the least and the greatest value, 512 at most.
    """

    kind = "histogram"

    def __init__(self, values: Any, *, bins: int = 64) -> None:
        def encode() -> Content:
            from .histograms import count_values

            return count_values(values, bins)._content()

        self._encode(encode)

    @classmethod
    def from_bins(
        cls, edges: Sequence[float], counts: Sequence[float], *, mean: float | None = None, std: float | None = None
    ) -> "Histogram":
        """A histogram that is counted already. Beyond 512 bins, neighbours are joined.

        Args:
            edges: The bins' edges, rising, from the least value to the greatest: one more than `counts`.
            counts: How many values each bin holds.
            mean: The values' mean. By default it is estimated from the bins.
            std: Their standard deviation, likewise.
        """

        def encode() -> Content:
            from .histograms import given_bins

            return given_bins(edges, counts, mean, std)._content()

        histogram = cls.__new__(cls)
        histogram._encode(encode)
        return histogram


class Audio(MediaValue):
    """A sound.

    Args:
        data: Samples, as floats in -1..1 or as int16, with a second axis for several channels. Or the path or bytes of
            a WAV, MP3, FLAC, Ogg or M4A file.
        sample_rate: Samples a second. Samples need it; a file has its own.
        caption: Text to show with it.
    """

    kind = "audio"

    def __init__(self, data: Any, *, sample_rate: int | None = None, caption: str | None = None) -> None:
        def encode() -> Content:
            from .audio import encode_audio

            return encode_audio(data, sample_rate)

        self._encode(encode, caption)


class Video(MediaValue):
    """A clip. Frames are stored as a GIF.

    Args:
        frames: A list of images, or an array or tensor with pixels as for `Image`: THW, THWC or TCHW. A batch (NTHWC or
            NTCHW) becomes a grid. Or the path or bytes of a GIF, MP4, WebM, Ogg or AVI file.
        fps: Frames a second. Above 50, frames are skipped to keep the speed.
        caption: Text to show with it.
        layout: The axes' order, such as "TCHW", if the shape is ambiguous.
    """

    kind = "video"

    def __init__(self, frames: Any, *, fps: float = 4, caption: str | None = None, layout: str | None = None) -> None:
        def encode() -> Content:
            from .images import encode_video

            return encode_video(frames, fps, layout)

        self._encode(encode, caption)


class Table(MediaValue):
    """Rows and columns of numbers and text.

    Args:
        rows: Lists, dicts, an array of two dimensions, a dict of columns, or a DataFrame. A DataFrame's index becomes
            a column, unless it only numbers the rows.
        columns: The columns' names. With dicts or a DataFrame, the columns to keep.
    """

    kind = "table"

    def __init__(self, rows: Any, *, columns: Iterable[Any] | None = None) -> None:
        def encode() -> Content:
            from .tables import encode_table

            return encode_table(rows, columns)

        self._encode(encode)


def is_media(value: object) -> bool:
    if isinstance(value, (list, tuple)):
        if not 0 < len(value) <= LONGEST_MEDIA_LIST:
            return False
        return all(map(_is_picture, value)) or all(isinstance(item, MediaValue) for item in value)
    return isinstance(value, MediaValue) or _is_picture(value) or _is_data_frame(value)


def media_in(key: str, value: object) -> dict[str, MediaValue]:
    """The media that a value stands for, by name; nothing if it is no media.

    A list of images is one grid. A list of other media gives `key/0`, `key/1` and so on.
    """
    if not is_media(value):
        return {}
    if isinstance(value, (list, tuple)) and not all(map(_is_picture, value)):
        return {f"{key}/{n}": item for n, item in enumerate(value)}
    if isinstance(value, MediaValue):
        return {key: value}
    return {key: Table(value) if _is_data_frame(value) else Image(value)}


def _is_picture(value: object) -> bool:
    return isinstance(value, Image) or is_instance(value, "PIL", "Image") or is_instance(value, "matplotlib", "Figure")


def _is_data_frame(value: object) -> bool:
    return is_instance(value, "pandas", "DataFrame") or is_instance(value, "polars", "DataFrame")
