"""Records as TensorBoard's events.

TensorBoard's writer takes a pure-Python checksum and its protobuf classes some microseconds a value, so scalars are
packed here from a template. The field numbers are those of its event.proto and summary.proto.
"""

import json
import math
import struct
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from reporting import TIMINGS, Record, ReportingError

from . import summaries
from .summaries import field, varint

_LARGEST_FLOAT32 = 3.4028234e38
_SHORT_STEP = 1 << 28
_MOST_TEMPLATES = 256
_MOST_TAGS_A_LIST = 100
_uint32 = struct.Struct("<I").pack

_Template = tuple[Callable[..., bytes], list[Any], bytes]
"""How to pack one set of metrics; the arguments for that, with gaps for time, step and values; and the frame's head."""


class Encoder:
    """Makes the framed events that an event file is a sequence of."""

    def __init__(self, warn: Callable[[str], None], timings_last: bool) -> None:
        import google_crc32c

        self._crc: Callable[[bytes], int] = google_crc32c.value
        self._warn = warn
        self._timings_last = timings_last
        self._templates: dict[tuple[str, ...], _Template] = {}

    def header(self) -> bytes:
        return self._event(time.time(), 0, field(3, b"brain.Event:2"))

    def records(self, records: list[Record]) -> bytes:
        """Their metrics."""
        parts: list[bytes] = []
        crc, templates = self._crc, self._templates
        for record in records:
            metrics, step = record.metrics, record.tick
            if not metrics:
                continue
            if type(step) is int and 0 <= step < _SHORT_STEP and not record.ranks_covered:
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

    def with_media(self, record: Record, run_dir: Path) -> bytes:
        """Its metrics, and an event for each item of media."""
        parts = [self.records([record])]
        for key, item in record.media.items():
            try:
                value = summaries.media(f"{record.phase}/{record.tick_type}/{key}", item.within(run_dir))
            except ReportingError as error:
                self._warn(f"TensorBoard lacks an item of '{key}': {error}.")
            else:
                parts.append(self._event(record.time, self._step(record), field(5, value)))
        return b"".join(parts)

    def notes(self, facts: dict[str, Any]) -> bytes:
        values = [summaries.text(f"notes/{key}", value) for key, value in facts.items()]
        return self._event(time.time(), 0, field(5, b"".join(values)))

    def hparams(self, config: dict[str, Any], name: str, started: float) -> bytes:
        if not config:
            return b""
        from tensorboard.plugins.hparams.summary_v2 import hparams_pb

        values = {key: value if _is_hparam(value) else json.dumps(value) for key, value in config.items()}
        summary = hparams_pb(values, trial_id=name, start_time_secs=started)
        return self.header() + self._event(started, 0, field(5, summary.SerializeToString()))

    def _any_record(self, record: Record) -> bytes:
        prefix = f"{record.phase}/{record.tick_type}/"
        values = [
            summaries.text(prefix + key, value) for key, value in record.metrics.items() if isinstance(value, str)
        ]
        for key, number in record.marked_numbers().items():
            if _LARGEST_FLOAT32 < abs(number) < math.inf:
                self._warn(f"TensorBoard holds 32-bit floats, so values of '{key}' beyond 3.4e38 are left out of it.")
            else:
                values.append(self._scalar_head(record.phase, record.tick_type, key) + struct.pack("<f", number))
        for key, value in record.metrics.items():
            if isinstance(value, list):
                self._check_list(key, value)
        return self._event(record.time, self._step(record), field(5, b"".join(values)))

    def _check_list(self, key: str, items: list[Any]) -> None:
        numbers = sum(isinstance(item, (int, float)) for item in items)
        if numbers > _MOST_TAGS_A_LIST:
            self._warn(
                f"the list '{key}' becomes more than {_MOST_TAGS_A_LIST} tags in TensorBoard, one for each item. "
                "To see it as one chart, report Histogram(values)."
            )
        elif items and (not numbers or any(isinstance(item, str) for item in items)):
            self._warn(
                f"TensorBoard shows only the numbers in a list, so items of '{key}' are left out of it. "
                "Join them into one text, or report a Table."
            )

    def _step(self, record: Record) -> int:
        if not isinstance(record.tick, int):
            self._warn("TensorBoard's steps are whole numbers, so it shows fractional ticks rounded down.")
        return math.floor(record.tick)

    def _scalar_head(self, phase: str, tick_type: str, name: str) -> bytes:
        """The HParams table shows the first five tags in the order of their characters, and capitals come first."""
        tag = f"{phase}/{tick_type}/{name}"
        if tick_type == "SAMPLE":
            return summaries.scalar_head(f"{phase.lower()}/{name}")
        return summaries.scalar_head(f"timing/{tag}" if self._timings_last and name in TIMINGS else tag)

    def _template(self, key: tuple[str, ...]) -> _Template:
        phase, tick_type, *names = key
        heads = [self._scalar_head(phase, tick_type, name) for name in names]
        heads[0] = b"\x2a" + varint(sum(len(head) + 4 for head in heads)) + heads[0]
        layout = struct.Struct("<cdcI" + "".join(f"{len(head)}sf" for head in heads))
        arguments = [b"\x09", 0.0, b"\x10", 0, *(item for head in heads for item in (head, 0.0))]
        if len(self._templates) >= _MOST_TEMPLATES:
            self._templates.clear()
        template = self._templates[key] = (layout.pack, arguments, self._checked(struct.pack("<Q", layout.size)))
        return template

    def _event(self, wall_time: float, step: int, content: bytes) -> bytes:
        data = struct.pack("<cd", b"\x09", wall_time) + b"\x10" + varint(step % 2**64) + content
        return self._checked(struct.pack("<Q", len(data))) + self._checked(data)

    def _checked(self, data: bytes) -> bytes:
        check = self._crc(data)
        return data + _uint32((check >> 15 | check << 17) + 0xA282EAD8 & 0xFFFFFFFF)


def _is_hparam(value: Any) -> bool:
    """The table holds finite doubles, so a long seed, an infinity and NaN go as text."""
    if isinstance(value, float):
        return math.isfinite(value)
    return isinstance(value, str) or (isinstance(value, int) and abs(value) <= 2**53)
