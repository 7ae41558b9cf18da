"""Reads and writes `run.json`. The journal holds a copy from each start, and the lock's file the ending."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from .._os.files import descriptor_inside, read_inside, replace_inside
from .._values.json_safe import strict
from ..errors import MALFORMED, ReportingError
from ..journal.lines import LATEST_FORMAT
from ..journal.reader import Reader
from .repair import repaired, wrong_fields
from .run import INFO_FILE, LOCK_FILE, glance_at_journal

_ENDING = ("status", "ended", "last_seq")
_IN_LOCK_FILE = (*_ENDING, "error", "attempt")
_ROOM_FOR_THE_ENDING = 64  # spaces at the file's end, so that a full disk takes the ending too
_WHERE_RUNS_ARE = "Runs are the folders in <base_dir>/runs/."


def load_info(directory: Path) -> dict[str, Any]:
    return read_info(directory)[0]


def info_if_any(directory: Path) -> dict[str, Any]:
    """`load_info`, or an empty dict where that would raise."""
    with suppress(ReportingError):
        return load_info(directory)
    return {}


def read_info(directory: Path) -> tuple[dict[str, Any], str | None]:
    """A run's info, with every field of the right type; and a sentence on what had to be repaired, if anything.

    Raises ReportingError if the folder is no run, is of a later format, or may not be read.
    """
    found, problem = _parsed(directory)
    if type(found.get("format")) is int and found["format"] > LATEST_FORMAT:
        raise ReportingError(
            f"{directory} has format {found['format']}, and this version reads up to {LATEST_FORMAT}. "
            "Upgrade reporting-hooks."
        )
    if not (wrong := wrong_fields(found)):
        return found, None
    backup, created = _from_the_journal(directory)
    if created is None and not os.path.lexists(directory / LOCK_FILE) and {"format", "id"} & set(wrong):
        if problem == "is missing":
            raise ReportingError(f"{directory} is not a run: it has no {INFO_FILE}. {_WHERE_RUNS_ARE}")
        if problem:
            raise ReportingError(f"{directory / INFO_FILE} is damaged: it {problem}. Restore it from a copy.")
        raise ReportingError(f"{directory / INFO_FILE} was not written by reporting-hooks. {_WHERE_RUNS_ARE}")
    remedy = "the journal's copy is used instead" if backup else "defaults are used instead"
    backup = {key: value for key, value in backup.items() if key not in _ENDING} | _saved_ending(directory)
    info = repaired(found, backup, directory.name, created or 0.0)
    return info, f"{INFO_FILE} {problem or 'has no valid ' + ', '.join(wrong)}; {remedy}."


def save_info(directory: Path, info: dict[str, Any]) -> None:
    """Replace `run.json` whole, or raise OSError and leave it as it was."""
    replace_inside(directory, INFO_FILE, [_encoded(info), b" " * _ROOM_FOR_THE_ENDING, b"\n"])


def save_ending_in_place(directory: Path, info: dict[str, Any]) -> bool:
    """Put the run's ending into `run.json` without taking new space, and return whether that worked."""
    with (
        suppress(OSError, ValueError, TypeError),
        open(descriptor_inside(directory, INFO_FILE, os.O_RDWR), "r+b", 0) as file,
    ):
        before = file.read()
        after = _encoded({**json.loads(before), **{key: info[key] for key in _ENDING}}).ljust(len(before) - 1) + b"\n"
        return os.pwrite(file.fileno(), after, 0) == len(after)
    return False


def save_ending(lock_fd: int, info: dict[str, Any] | None) -> None:
    """Keep a backup copy of the run's ending in the lock's file; or none, for a run that goes on."""
    with suppress(OSError):
        os.ftruncate(lock_fd, 0)
        if info is not None:
            os.pwrite(lock_fd, _encoded({key: info[key] for key in info.keys() & _IN_LOCK_FILE}), 0)


def _encoded(info: dict[str, Any]) -> bytes:
    return json.dumps(strict(info), indent=2).encode()


def _parsed(directory: Path) -> tuple[dict[str, Any], str | None]:
    try:
        found = json.loads(read_inside(directory, INFO_FILE))
    except (FileNotFoundError, NotADirectoryError):
        return {}, "is missing"
    except PermissionError as error:
        raise ReportingError(f"Cannot read {directory / INFO_FILE}: {error.strerror}.") from None
    except OSError as error:
        return {}, f"can't be read ({error.strerror})"
    except (ValueError, RecursionError):
        return {}, "is not valid JSON"
    return (found, None) if isinstance(found, dict) else ({}, "is not a JSON object")


def _from_the_journal(directory: Path) -> tuple[dict[str, Any], float | None]:
    """The journal's copy of the info, with 0.0. Without a copy: `{}`, and the first record's time if there is one."""
    with suppress(OSError), glance_at_journal(directory) as source:
        if backup := source.last_run_info():
            return backup, 0.0
        for entry in Reader(source).to_end():
            if isinstance(entry, list):
                return {}, entry[0].time
    return {}, None


def _saved_ending(directory: Path) -> dict[str, Any]:
    with suppress(OSError, *MALFORMED):
        saved = json.loads(read_inside(directory, LOCK_FILE))
        return {key: saved[key] for key in saved.keys() & _IN_LOCK_FILE}
    return {}
