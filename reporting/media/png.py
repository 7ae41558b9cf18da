"""PNGs in two stages: one without compression, which is quick to write, and later an ordinary one."""

import io
import struct
import zlib
from typing import Any

_END = b"\0\0\0\0IEND\xaeB`\x82"
HEAD_SIZE = 41
"""How many of a file's first bytes `is_uncompressed` needs."""

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_MARK = b"raWZ"  # an empty private chunk, which viewers pass over
_COLOR_TYPES = {1: 0, 3: 2, 4: 6}


def uncompressed(pixels: Any) -> bytes:
    """A PNG of uint8 HWC pixels, in a fifth of the time that Pillow takes at its lowest level."""
    import numpy as np

    height, width, channels = pixels.shape
    lines = np.zeros((height, 1 + width * channels), np.uint8)  # each starts with its filter, and 0 is none
    if pixels.flags.c_contiguous:
        lines[:, 1:] = pixels.reshape(height, -1)
    else:
        for channel in range(channels):  # several times as fast as transposing
            lines[:, 1 + channel :: channels] = pixels[:, :, channel]
    header = struct.pack(">IIBBBBB", width, height, 8, _COLOR_TYPES[channels], 0, 0, 0)
    body = zlib.compress(lines.data, 0)
    return b"".join([_SIGNATURE, *_chunk(b"IHDR", header), *_chunk(_MARK, b""), *_chunk(b"IDAT", body), _END])


def is_uncompressed(data: bytes) -> bool:
    return data.startswith(_SIGNATURE) and data[HEAD_SIZE - len(_MARK) : HEAD_SIZE] == _MARK


def is_whole(data: bytes) -> bool:
    """Whether it is a PNG in which each chunk has its checksum, up to the last."""
    start = len(_SIGNATURE)
    while data.startswith(_SIGNATURE) and start < len(data) - len(_END):
        end = start + 8 + int.from_bytes(data[start : start + 4], "big")
        if struct.pack(">I", zlib.crc32(data[start + 4 : end])) != data[end : end + 4]:
            return False
        start = end + 4
    return data[start:] == _END


def compressed(data: bytes) -> bytes:
    """The same pixels as an ordinary PNG. Pillow lets other threads run meanwhile."""
    import PIL.Image

    output = io.BytesIO()
    PIL.Image.open(io.BytesIO(data), formats=["PNG"]).save(output, "PNG")
    return output.getvalue()


def _chunk(name: bytes, body: bytes) -> tuple[bytes, ...]:
    return struct.pack(">I", len(body)), name, body, struct.pack(">I", zlib.crc32(body, zlib.crc32(name)))
