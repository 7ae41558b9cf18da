"""Records as TensorBoard's events.

TensorBoard's writer takes a pure-Python checksum and its protobuf classes some microseconds a value, so scalars are
packed here from a template. The field numbers are those of its event.proto and summary.proto.
"""

import json
import math
import struct
import time
from collections.abc import Callable
from typing import Any

from reporting import Record

_LARGEST_FLOAT32 = 3.4028234e38
_SHORT_STEP = 1 << 28
_MOST_TEMPLATES = 256
_uint32 = struct.Struct("<I").pack

_Template = tuple[Callable[..., bytes], list[Any], bytes]
"""How to pack one set of metrics; the arguments for that, with gaps for time, step and values; and the frame's head."""


class Encoder:
    def __init__(self, warn: Callable[[str], None]) -> None:
        import google_crc32c

        self._crc: Callable[[bytes], int] = google_crc32c.value
        self._warn = warn
        self._templates: dict[tuple[str, ...], _Template] = {}

    def header(self) -> bytes:
        return self._event(time.time(), 0, _field(3, b"brain.Event:2"))

    def records(self, records: list[Record]) -> bytes:
        parts: list[bytes] = []
        crc, templates = self._crc, self._templates
        for record in records:
            metrics, step = record.metrics, record.tick
            if type(step) is int and 0 <= step < _SHORT_STEP:
                key = (record.phase, record.tick_type, *metrics)
                pack, arguments, head = templates.get(key) or self._template(key)
                arguments[1] = record.time
                # A varint, padded to four bytes so that the template has one length.
                arguments[3] = (
                    step & 0x7F | step << 1 & 0x7F00 | step << 2 & 0x7F0000 | step << 3 & 0x7F000000 | 0x808080
                )
                arguments[5::2] = metrics.values()
                try:
                    data = pack(*arguments)
                except (struct.error, OverflowError):
                    pass
                else:
                    check = crc(data)
                    parts += (head, data, _uint32((check >> 15 | check << 17) + 0xA282EAD8 & 0xFFFFFFFF))
                    continue
            parts.append(self._any_record(record))
        return b"".join(parts)

    def notes(self, facts: dict[str, Any]) -> bytes:
        values = [_text(f"notes/{key}", value) for key, value in facts.items()]
        return self._event(time.time(), 0, _field(5, b"".join(values)))

    def hparams(self, config: dict[str, Any], name: str, started: float) -> bytes:
        if not config:
            return b""
        from tensorboard.plugins.hparams.summary_v2 import hparams_pb

        values = {key: value if _is_hparam(value) else json.dumps(value) for key, value in config.items()}
        summary = hparams_pb(values, trial_id=name, start_time_secs=started)
        return self.header() + self._event(started, 0, _field(5, summary.SerializeToString()))

    def _any_record(self, record: Record) -> bytes:
        prefix = f"{record.phase}/{record.tick_type}/"
        values = [_text(prefix + key, value) for key, value in record.metrics.items() if isinstance(value, str)]
        for key, number in record.numbers().items():
            if _LARGEST_FLOAT32 < abs(number) < math.inf:
                self._warn(f"TensorBoard holds 32-bit floats, so values of '{key}' beyond 3.4e38 are left out of it.")
            else:
                values.append(_scalar_head(prefix + key) + struct.pack("<f", number))
        if not isinstance(record.tick, int):
            self._warn("TensorBoard's steps are whole numbers, so it shows fractional ticks rounded down.")
        return self._event(record.time, math.floor(record.tick), _field(5, b"".join(values)))

    def _template(self, key: tuple[str, ...]) -> _Template:
        phase, tick_type, *names = key
        heads = [_scalar_head(f"{phase}/{tick_type}/{name}") for name in names]
        if heads:
            heads[0] = b"\x2a" + _varint(sum(len(head) + 4 for head in heads)) + heads[0]
        layout = struct.Struct("<cdcI" + "".join(f"{len(head)}sf" for head in heads))
        arguments = [b"\x09", 0.0, b"\x10", 0, *(item for head in heads for item in (head, 0.0))]
        if len(self._templates) >= _MOST_TEMPLATES:
            self._templates.clear()
        template = self._templates[key] = (layout.pack, arguments, self._checked(struct.pack("<Q", layout.size)))
        return template

    def _event(self, wall_time: float, step: int, content: bytes) -> bytes:
        data = struct.pack("<cd", b"\x09", wall_time) + b"\x10" + _varint(step % 2**64) + content
        return self._checked(struct.pack("<Q", len(data))) + self._checked(data)

    def _checked(self, data: bytes) -> bytes:
        check = self._crc(data)
        return data + _uint32((check >> 15 | check << 17) + 0xA282EAD8 & 0xFFFFFFFF)


def _is_hparam(value: Any) -> bool:
    """Numbers are held as doubles, so a long seed goes as text."""
    return isinstance(value, (str, float)) or (isinstance(value, int) and abs(value) <= 2**53)


def _scalar_head(tag: str) -> bytes:
    """A Summary.Value with a simple_value, all but the number's four bytes."""
    return _field(1, _field(1, tag.encode()) + b"\x15....")[:-4]


def _text(tag: str, value: Any) -> bytes:
    """A Summary.Value for the text plugin. That renders Markdown, so the text goes as a code block."""
    block = "".join(f"    {line}\n" for line in str(value).splitlines())
    tensor = b"\x08\x07" + _field(2, b"") + _field(8, block.encode())  # a string, with no dimensions
    return _field(1, _field(1, tag.encode()) + _field(9, _field(1, _field(1, b"text"))) + _field(8, tensor))


def _field(number: int, content: bytes) -> bytes:
    return bytes([number << 3 | 2]) + _varint(len(content)) + content


def _varint(number: int) -> bytes:
    groups = []
    while number > 0x7F:
        groups.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*groups, number])
