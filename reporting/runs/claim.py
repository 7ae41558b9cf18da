"""Becoming a run's one writer, and staying so."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from .._os.files import make_shared_folder
from .._os.locks import FileLock
from .._text.messages import warn
from ..errors import ReportingError
from .info_file import info_if_any, read_info
from .liveness import last_heartbeat, may_be_running, still_beats
from .run import JOURNAL_FILE, LOCK_FILE, host_name, is_run

DEAD_HOST_WAIT = 180.0  # twice the time for which NFS keeps a dead host's locks
_CLAIM_FOLDER = "writer.claim"
_CLAIM_LASTS = 20.0


class RunTaken(ReportingError):
    """The run has a writer already."""


def lock_folder(directory: Path) -> FileLock:
    """Make the folder if need be, and lock it. Raises BlockingIOError if it has a writer, or another OSError."""
    make_shared_folder(directory.parent)
    directory.mkdir(exist_ok=True)
    lock = FileLock(directory / LOCK_FILE, patience=0.5)  # a reader holds it for an instant when it asks for the status
    if os.fstat(lock.fd).st_nlink > 1:  # `cp -al` has made it another folder's lock too
        try:
            os.unlink(directory / LOCK_FILE)
            return FileLock(directory / LOCK_FILE)
        finally:
            lock.release()
    return lock


def claim_folder(directory: Path, resume: bool) -> FileLock:
    """`lock_folder`, for a job that starts. To `resume`, it waits out the lock of a host whose heartbeat has stopped.

    Raises ReportingError if the folder is taken or can't be made, and OSError for a disk that refuses.
    """
    try:
        return lock_folder(directory)
    except (FileExistsError, NotADirectoryError):
        raise ReportingError(f"Cannot make {directory}: a file is in the way. Choose another base_dir.") from None
    except BlockingIOError:
        host = info_if_any(directory).get("host")
    if resume and host and host != host_name() and not still_beats(directory):
        warn(f"the run '{directory.name}' is locked by {host}, which has gone silent; waiting for it to expire.")
        beat, deadline = last_heartbeat(directory), time.monotonic() + DEAD_HOST_WAIT
        while time.monotonic() < deadline and last_heartbeat(directory) == beat:
            with suppress(BlockingIOError):
                return lock_folder(directory)
    raise _taken(directory)


def claim_again(directory: Path, started: float | None) -> FileLock:
    """`lock_folder`, for the job that `started` then and has lost its lock's file. Raises OSError."""
    with suppress(BlockingIOError):
        lock = lock_folder(directory)
        if not is_run(directory) or info_if_any(directory).get("started", 0) == started:
            return lock
        lock.release()
    raise OSError(0, "another job has taken the folder")


def earlier_info(directory: Path, lock: FileLock | None, resume: bool) -> dict[str, Any] | None:
    """The info of the run already in the claimed `directory`, if any. Raises ReportingError unless it can go on."""
    if not is_run(directory):
        return None
    if not resume:
        raise ReportingError(
            f"The run '{directory.name}' already exists in {directory.parent}. "
            "Pass resume=True to continue it, or choose another name."
        )
    info, damage = read_info(directory)
    is_trusted = lock is not None and lock.enforced and info["host"] in (host_name(), "")
    if may_be_running(info) and not is_trusted and still_beats(directory):
        raise _taken(directory)
    journal = directory / JOURNAL_FILE
    if journal.is_symlink() or (journal.exists() and not journal.is_file()):
        raise ReportingError(f"{journal} is not a regular file. Put the journal itself there, or remove it.")
    if damage:
        warn(f"in {directory}, {damage}")
    return info


@contextmanager
def one_at_a_time(directory: Path, lock: FileLock | None) -> Iterator[None]:
    """Where locks are not enforced, jobs that start together take turns, since making a folder is atomic everywhere."""
    claim, made = directory / _CLAIM_FOLDER, False
    deadline = time.monotonic() + _CLAIM_LASTS
    while lock is not None and not lock.enforced and not made:
        try:
            claim.mkdir()
            made = True
        except FileExistsError:
            time.sleep(0.02)
            made = time.monotonic() > deadline  # its maker was killed
        except OSError:
            break
    try:
        yield
    finally:
        if made:
            with suppress(OSError):
                claim.rmdir()


def _taken(directory: Path) -> ReportingError:
    info = info_if_any(directory)
    writer = f"process {info['pid']} on {info['host']}" if info.get("host") else "another process"
    fix = "Stop that job"
    if (info.get("pid"), info.get("host")) == (os.getpid(), host_name()):
        writer, fix = "this very process", "Call done() on its reporter and pass resume=True"
    return RunTaken(
        f"The run '{directory.name}' in {directory.parent} is being written by {writer}, and a run has one writer. "
        f"{fix}, or choose another name."
    )
