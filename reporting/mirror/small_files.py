"""The files that a run needs besides its journal and media: tags, and how far each hook has come."""

import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from .._os.files import open_inside, replace_inside
from ..runs.run import CURSORS_DIR, INFO_FILE

_NAME = re.compile(rf"{CURSORS_DIR}/\w[\w.-]{{0,200}}|\w[\w.-]{{0,200}}\.json")
_LARGEST = 64 * 1024  # bytes; they are sent again with each manifest


def read_small_files(directory: Path) -> dict[str, str]:
    files = {}
    for path in [*directory.glob("*.json"), *directory.glob(f"{CURSORS_DIR}/*")]:
        if _is_mirrored(name := str(path.relative_to(directory))):
            with suppress(OSError, ValueError), open_inside(directory, name) as file:
                if len(data := file.read(_LARGEST + 1)) <= _LARGEST:
                    files[name] = data.decode()
    return files


def write_small_files(directory: Path, files: Mapping[str, str]) -> None:
    """Raises OSError. A name that a mirror would not have sent is passed over."""
    for name, text in files.items():
        if _is_mirrored(name):
            replace_inside(directory, name, [text.encode(errors="replace")])


def _is_mirrored(name: str) -> bool:
    return name != INFO_FILE and _NAME.fullmatch(name) is not None
