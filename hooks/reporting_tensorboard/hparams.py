"""The event file that holds a run's hyperparameters.

TensorBoard keeps the first hyperparameters that it reads for a run, and passes over later ones in any file. So changed
ones must take the place of the old, and only a restarted TensorBoard shows them.
"""

import os
import struct
from collections.abc import Callable
from pathlib import Path
from typing import Any

_LENGTH, _CHECKSUM = 8, 4  # in bytes. A record is its length, a checksum, its data and another checksum.


def write_hparams(path: Path, events: bytes, warn: Callable[[str], None]) -> None:
    """Put `events` in the file at once, unless it says the same already. Raises OSError."""
    earlier = _hparams_in(path.read_bytes()) if path.is_file() and not path.is_symlink() else None
    if earlier == _hparams_in(events):
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{os.urandom(6).hex()}.tmp")
    try:
        draft.write_bytes(events)
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)
    if earlier is not None:
        warn("the hyperparameters have changed. A running TensorBoard shows the old ones until it is restarted.")


def _hparams_in(events: bytes) -> Any:
    """Those of the event after the file's header, parsed, since the order of their bytes varies. None if damaged."""
    from tensorboard.compat.proto.event_pb2 import Event
    from tensorboard.plugins.hparams.metadata import parse_session_start_info_plugin_data

    try:
        (header,) = struct.unpack_from("<Q", events)
        framing = _LENGTH + 2 * _CHECKSUM
        event = Event.FromString(events[framing + header + _LENGTH + _CHECKSUM : -_CHECKSUM])
        return parse_session_start_info_plugin_data(event.summary.value[0].metadata.plugin_data.content)
    except Exception:  # struct, protobuf and TensorBoard each have their own
        return None
