"""Appends events to a TensorBoard event file, each with one write, and never with an exception from the disk."""

import itertools
import os
import struct
import time
import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

from google_crc32c import value as crc32c
from tensorboard.compat.proto.event_pb2 import Event, SessionLog

from .._text.messages import Warnings
from ..runs.run import host_name

SHORT_STEP = 1 << 28
"""A template holds the steps from 0 up to this one."""

_VERSION = "brain.Event:2"
_uint32 = struct.Struct("<I").pack
_file_numbers = itertools.count()


class ScalarTemplate(NamedTuple):
    """A tag's event with gaps for the time, the step and the value. Filling them is far faster than protobuf."""

    pack: Callable[..., bytes]
    summary: bytes  # all but the value's four bytes
    length: bytes  # with its checksum


def scalar_template(tag: str) -> ScalarTemplate:
    summary = Event(summary={"value": [{"tag": tag, "simple_value": 1.0}]}).SerializeToString()[:-4]
    layout = struct.Struct(f"<cdcI{len(summary)}sf")
    return ScalarTemplate(layout.pack, summary, _checked(struct.pack("<Q", layout.size)))


class EventFile:
    """One writer's events in `folder`, with the methods of torch's `FileWriter`. The first event makes the file."""

    def __init__(self, folder: str, suffix: str, warnings: Warnings) -> None:
        self._folder, self._suffix, self._warnings = folder, suffix, warnings
        self._file: _OpenFile | None = None

    def get_logdir(self) -> str:
        """The file's folder."""
        return self._folder

    def begin(self, purge_step: int | None) -> None:
        """Make the file. With `purge_step`, TensorBoard drops the folder's earlier events from that step on."""
        self._write(b"")
        if purge_step is not None:
            self.add_event(Event(file_version=_VERSION), purge_step)
            self.add_event(Event(session_log=SessionLog(status=SessionLog.START)), purge_step)

    def add_scalar(self, template: ScalarTemplate, value: float, step: int, walltime: float) -> None:
        """Write a `value` that a 32-bit float holds, at a `step` below SHORT_STEP."""
        pack, summary, length = template
        varint = step & 0x7F | step << 1 & 0x7F00 | step << 2 & 0x7F0000 | step << 3 & 0x7F000000 | 0x808080
        data = pack(b"\x09", walltime, b"\x10", varint, summary, value)
        check = crc32c(data)
        self._write(length + data + _uint32((check >> 15 | check << 17) + 0xA282EAD8 & 0xFFFFFFFF))

    def add_summary(self, summary: Any, global_step: Any = None, walltime: float | None = None) -> None:
        """Write a `Summary` message, of TensorBoard's class or of tensorboardX's."""
        event = Event()
        event.summary.MergeFromString(summary.SerializeToString())
        self.add_event(event, global_step, walltime)

    def add_event(self, event: Any, step: Any = None, walltime: float | None = None) -> None:
        """Write an `Event` message."""
        event.wall_time = time.time() if walltime is None else walltime
        if step is not None:
            event.step = int(step)
        self._write(_framed(event))

    def flush(self) -> None:
        """Nothing is held back, so there is nothing to do."""

    def close(self) -> None:
        """Let go of the file. A later event begins a new one."""
        self._file = None

    def _write(self, data: bytes) -> None:
        try:
            file = self._file or self._open()
            if (written := os.write(file.fd, data)) < len(data):
                self._write_rest(file, data[written:])
        except OSError as error:
            self._warnings.once(
                f"cannot write to {self._folder} ({error.strerror}), so TensorBoard lacks what is logged until it can.",
                ("events", error.errno),
            )

    def _write_rest(self, file: "_OpenFile", rest: bytes) -> None:
        self._file = None  # if this fails, readers stop at the torn event, so later ones need another file
        while rest:
            rest = rest[os.write(file.fd, rest) :]
        self._file = file

    def _open(self) -> "_OpenFile":
        """TensorBoard reads a folder's files in the order of their names."""
        name = f"events.out.tfevents.{int(time.time()):010d}.{host_name()}.{os.getpid()}.{next(_file_numbers):06d}"
        os.makedirs(self._folder, exist_ok=True)
        path = os.path.join(self._folder, name + self._suffix)
        file = _OpenFile(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL | os.O_APPEND, 0o666))
        try:
            self._write_rest(file, _framed(Event(wall_time=time.time(), file_version=_VERSION)))
        except OSError:
            os.unlink(path)  # or a full disk would get an empty file for each event
            raise
        return file


class _OpenFile:
    """Closes `fd` when the last user lets go, so that no thread writes to a number that has been reused."""

    def __init__(self, fd: int) -> None:
        self.fd = fd
        weakref.finalize(self, os.close, fd).atexit = False


def _framed(event: Any) -> bytes:
    data = event.SerializeToString()
    return _checked(struct.pack("<Q", len(data))) + _checked(data)


def _checked(data: bytes) -> bytes:
    check = crc32c(data)
    return data + _uint32((check >> 15 | check << 17) + 0xA282EAD8 & 0xFFFFFFFF)
