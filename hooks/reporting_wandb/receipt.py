"""How much of a run one wandb destination holds."""

import hashlib
import json
import struct
from contextlib import suppress
from pathlib import Path

from reporting import Run, StateFile

_BLOCK, _HEADER = 32_768, 7  # of a .wandb file; its own header and each chunk's are that long
_WHOLE, _FIRST, _LAST = 1, 2, 4


class Receipt:
    """The last seq and system sample that a destination had at its last clean end. They give wandb's one step."""

    def __init__(self, run: Run, destination: list[str | None]) -> None:
        if run.info.get("copy_of"):  # it came with its original's receipts
            destination = [*destination, run.id]
        digest = hashlib.sha1(json.dumps(destination).encode(), usedforsecurity=False).hexdigest()
        self._id, self._file = run.id, StateFile(run, f"wandb-{digest[:8]}.json")
        self.seq = 0
        self.last_sample = 0  # the tick of the last system sample
        self.first_step: int | None = None  # the starting step of an adopted run; wandb drops earlier rows
        with self._file.restoring() as stored:
            if stored.get("id", run.id) == run.id:
                self.seq, self.last_sample = int(stored["seq"]), int(stored.get("last_sample", 0))
                self.first_step = int(stored["first_step"])

    def step_of(self, seq: int, last_sample: int) -> int:
        """wandb's step for the record `seq`. System samples take steps too, so each moves the later steps up."""
        return (self.first_step or 0) + seq + last_sample

    def save(self, seq: int, last_sample: int) -> None:
        self.seq, self.last_sample = seq, last_sample
        self._file.save({"id": self._id, "seq": seq, "first_step": self.first_step, "last_sample": last_sample})


def next_offline_step(root: Path, run_id: str) -> int:
    """The step after the last that the run's offline files hold. A kill may have left any of them short."""
    last = -1
    for path in root.glob("wandb/offline-run-*/*.wandb"):
        with suppress(OSError):
            if path.name == f"run-{run_id}.wandb" and path.is_file():
                last = max(last, _last_step(path))
    return last + 1


def _last_step(path: Path) -> int:
    """The step of the last row in a .wandb file, or -1. It reads ever earlier blocks until it finds a row."""
    from google.protobuf.message import DecodeError
    from wandb.proto.wandb_internal_pb2 import Record

    step, block, reach = -1, path.stat().st_size // _BLOCK + 1, 1
    while step < 0 and block > 0:
        block, reach = max(0, block - reach), 2 * reach
        with path.open("rb") as file:
            file.seek(block * _BLOCK)
            data, at, message = file.read(), 0 if block else _HEADER, None
        while at + _HEADER <= len(data):
            length, kind = struct.unpack_from("<4xHB", data, at)
            chunk, at = data[at + _HEADER : at + _HEADER + length], at + _HEADER + length
            message = chunk if kind in (_WHOLE, _FIRST) else None if message is None else message + chunk
            if message and kind in (_WHOLE, _LAST) and at <= len(data):
                with suppress(DecodeError):
                    if (record := Record.FromString(message)).HasField("history"):
                        step = record.history.step.num
            at += -at % _BLOCK if -at % _BLOCK < _HEADER else 0
    return step
