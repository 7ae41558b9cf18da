"""Values as TensorBoard's Summary.Value messages. The field numbers are those of its summary and histogram protos."""

import re
import struct
from typing import Any

from reporting import MediaFile
from reporting.media import Bins, Cells

_SHOWN_ROWS = 1000
# An underscore inside a word means nothing in Markdown.
_MARKUP = re.compile(r"[\\`*\[\]<>&|]|(?<![^\W_])_|_(?![^\W_])")


def scalar_head(tag: str) -> bytes:
    """A value with a simple_value, all but the number's four bytes."""
    return _value(tag, b"\x15....")[:-4]


def text(tag: str, value: Any) -> bytes:
    """The text plugin renders Markdown, so the text goes as a code block."""
    return _markdown(tag, "".join(f"    {line}\n" for line in str(value).splitlines()))


def media(tag: str, item: MediaFile) -> bytes:
    """The item, and beside it as text what its plugin has no place for. Raises ReportingError for a lost file."""
    remark = item.caption
    if item.kind == "histogram":
        bins = item.read_bins()
        value = _histogram(tag, bins) if bins.counts else b""
        remark = f"{bins.nan:,} NaN and {bins.inf:,} infinite values are in no bin" if bins.nan or bins.inf else None
    elif item.kind == "table":
        value = _markdown(tag, _table(item.read_cells()))
    elif item.kind == "audio":
        value = _audio(tag, item)
    elif item.mime_type.startswith("image"):  # a GIF plays there
        sizes = _number(1, item.details.get("height", 0)) + _number(2, item.details.get("width", 0))
        value = _value(tag, field(4, sizes + field(4, item.read_bytes())))
    else:
        value = text(tag, f"TensorBoard can't play this video. It is {item.relative_path} in the run's folder.")
    return value + text(f"{tag}/caption", remark) if remark else value


def field(number: int, content: bytes) -> bytes:
    return bytes([number << 3 | 2]) + varint(len(content)) + content


def varint(number: int) -> bytes:
    groups = []
    while number > 0x7F:
        groups.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*groups, number])


def _histogram(tag: str, bins: Bins) -> bytes:
    mean, std = bins.mean or 0.0, bins.std or 0.0
    moments = (bins.min, bins.max, bins.count, mean * bins.count, (std * std + mean * mean) * bins.count)
    fixed = b"".join(struct.pack("<Bd", number << 3 | 1, moment) for number, moment in enumerate(moments, 1))
    doubles = struct.Struct(f"<{len(bins.counts)}d").pack
    return _value(tag, field(5, fixed + field(6, doubles(*bins.edges[1:])) + field(7, doubles(*bins.counts))))


def _audio(tag: str, item: MediaFile) -> bytes:
    rate, seconds = item.details.get("sample_rate", 0), item.details.get("seconds", 0)
    sizes = struct.pack("<Bf", 0x0D, rate) + _number(2, item.details.get("channels", 0)) + _number(3, rate * seconds)
    return _value(tag, field(6, sizes + field(4, item.read_bytes()) + field(5, item.mime_type.encode())))


def _table(cells: Cells) -> str:
    def line(values: list[Any]) -> str:
        texts = (" ".join(("" if value is None else str(value)).splitlines()) for value in values)
        return "| " + " | ".join(_MARKUP.sub(lambda found: f"&#{ord(found[0])};", cell) for cell in texts) + " |\n"

    shown = line(cells.columns) + line(["---"] * len(cells.columns)) + "".join(map(line, cells.rows[:_SHOWN_ROWS]))
    return f"{shown}\nThe first {_SHOWN_ROWS:,} of {len(cells.rows):,} rows" if cells.rows[_SHOWN_ROWS:] else shown


def _markdown(tag: str, source: str) -> bytes:
    tensor = b"\x08\x07" + field(2, b"") + field(8, source.encode())  # a string, with no dimensions
    return _value(tag, field(9, field(1, field(1, b"text"))) + field(8, tensor))


def _value(tag: str, content: bytes) -> bytes:
    return field(1, field(1, tag.encode()) + content)


def _number(number: int, value: float) -> bytes:
    return bytes([number << 3]) + varint(round(value) % 2**63)
