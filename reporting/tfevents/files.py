"""An event file is a sequence of events, each framed by its length and by checksums. This writes and reads them."""

import itertools
import os
import struct
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any

from google.protobuf.message import DecodeError
from google_crc32c import value as crc32c
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary

from .._text.messages import Warnings
from ..runs.run import host_name

Packer = Callable[[float, Any, Iterable[float]], bytes]

_HEAD_BYTES, _CHECKSUM_BYTES = 12, 4
_uint32, _uint64 = struct.Struct("<I").pack, struct.Struct("<Q").pack
_file_numbers = itertools.count()


def header() -> bytes:
    """What an event file begins with."""
    return frame(Event(wall_time=time.time(), file_version="brain.Event:2"))


def frame(event: Any) -> bytes:
    """An `Event` as a file holds it."""
    data = event.SerializeToString()
    return _with_checksum(_uint64(len(data))) + _with_checksum(data)


def frame_summary(values: Sequence[Any], step: int, walltime: float) -> bytes:
    """The event with these `Summary.Value`s at that `step` and `walltime`, as a file holds it."""
    return frame(Event(wall_time=walltime, step=step, summary=Summary(value=values)))


def scalar_packer(tags: Sequence[str]) -> Packer:
    """`pack(walltime, step, numbers)`, which gives what `frame_summary` would for `tags`, many times faster.

    It fills the gaps in one serialized event. It raises ValueError for what doesn't fit them.
    """
    values = [Summary.Value(tag=tag, simple_value=1.0) for tag in tags]
    parts = [Summary(value=[value]).SerializeToString() for value in values]  # each ends in its number
    parts[0] = Event(summary=Summary(value=values)).SerializeToString().removesuffix(b"".join(parts[1:]))
    layout = struct.Struct("<cdcI" + "".join(f"{len(part) - 4}sf" for part in parts))
    blank = [b"\x09", 0.0, b"\x10", 0, *(item for part in parts for item in (part, 0.0))]
    head = _with_checksum(_uint64(layout.size))

    def pack(walltime: float, step: Any, numbers: Iterable[float]) -> bytes:
        fields = blank.copy()
        try:
            if step >> 28:
                raise ValueError("the step needs more than four bytes")
            fields[1] = walltime
            # A varint, padded to four bytes so that the event has one length.
            fields[3] = step & 0x7F | step << 1 & 0x7F00 | step << 2 & 0x7F0000 | step << 3 & 0x7F000000 | 0x808080
            fields[5::2] = numbers
            return head + _with_checksum(layout.pack(*fields))
        except (struct.error, OverflowError, TypeError) as error:
            raise ValueError from error

    return pack


def read_events(
    path: Path, start: int = 0, on_damage: Callable[[str], None] = lambda message: None
) -> Iterator[tuple[Any, int]]:
    """Each whole `Event` at `path` from the byte `start` on, with the byte at which it ends.

    TensorBoard's own readers sample a file, or stop silently where it is damaged. This calls `on_damage`, and goes on
    if it can. A cut last event is no damage, since it may be being written.
    """
    with path.open("rb") as file:
        size, end = os.fstat(file.fileno()).st_size, file.seek(start)
        while len(head := file.read(_HEAD_BYTES)) == _HEAD_BYTES:
            if head != _with_checksum(head[:8]):
                on_damage(f"{path} is damaged at byte {end:,} of {size:,}; the rest of it is left out.")
                return
            length = int.from_bytes(head[:8], "little") + _CHECKSUM_BYTES
            start, end = end, end + _HEAD_BYTES + length
            if end > size:
                return
            try:
                if (data := file.read(length)) != _with_checksum(data[:-_CHECKSUM_BYTES]):
                    raise DecodeError
                yield Event.FromString(data[:-_CHECKSUM_BYTES]), end
            except DecodeError:
                on_damage(f"{path} has a damaged event at byte {start:,}, which is left out.")


def is_purge(event: Any) -> bool:
    """Whether TensorBoard drops the earlier events in this one's folder, from its step on."""
    return bool(event.session_log.status == SessionLog.START)


class EventFile:
    """Appends to a new file in `folder`, which the first write makes. A failed write warns, and doesn't raise."""

    def __init__(self, folder: Path, suffix: str, warnings: Warnings) -> None:
        self._folder, self._suffix, self._warnings = folder, suffix, warnings
        self._file: IO[bytes] | None = None

    def write(self, framed: bytes) -> None:
        """Append `framed` in one system call, so that threads and forked workers can share the file."""
        try:
            file = self._file or self._open()
            if (written := file.write(framed)) < len(framed):
                self._write_rest(file, framed[written:])
        except ValueError:  # another thread has closed it
            self._file = None
            self.write(framed)
        except OSError as error:
            self._warnings.once(
                f"cannot write to {self._folder} ({error.strerror}), so TensorBoard lacks what is logged until it can.",
                ("events", error.errno),
            )

    def purge(self, step: int) -> None:
        """Drop the events from `step` on. TensorBoard's Python server ignores a folder's first START, so write two."""
        self.write(2 * frame(Event(wall_time=time.time(), step=step, session_log={"status": SessionLog.START})))

    def close(self) -> None:
        """Close the file. A later write begins a new one."""
        file, self._file = self._file, None
        if file:
            file.close()

    def _write_rest(self, file: IO[bytes], rest: bytes) -> None:
        self._file = None  # if this fails, readers stop at the torn event, so later ones need another file
        while rest:
            rest = rest[file.write(rest) :]
        self._file = file

    def _open(self) -> IO[bytes]:
        """Create a file whose name sorts after earlier ones, since TensorBoard reads them in that order."""
        name = f"events.out.tfevents.{int(time.time()):010d}.{host_name()}.{os.getpid()}.{next(_file_numbers):06d}"
        self._folder.mkdir(parents=True, exist_ok=True)
        path = self._folder / (name + self._suffix)
        path.touch(exist_ok=False)
        file = path.open("ab", buffering=0)
        try:
            self._write_rest(file, header())
        except OSError:
            path.unlink()  # or a full disk would get an empty file for each event
            raise
        return file


def _with_checksum(data: bytes) -> bytes:
    check = crc32c(data)
    return data + _uint32((check >> 15 | check << 17) + 0xA282EAD8 & 0xFFFFFFFF)
