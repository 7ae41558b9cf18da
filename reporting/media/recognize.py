"""Tells media from other reported values."""

from .content import LONGEST_MEDIA_LIST, is_instance
from .values import Image, MediaValue, Table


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
