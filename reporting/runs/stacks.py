"""The stacks of a stalled job's threads.

Whoever notices the stall leaves a file in the run's folder, and the job's heartbeat thread answers it. That takes no
signal from the program, and works from another process or host.
"""

import os
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from .._os.files import open_inside, replace_inside
from .._text.masking import mask_text

STACKS_FILE = "stacks.txt"
_REQUEST_FILE = "stacks.request"
_LONGEST_READ = 32_000  # bytes


def request_stacks(run_dir: Path) -> None:
    with suppress(OSError):
        replace_inside(run_dir, _REQUEST_FILE, [])


def drop_request(run_dir: Path) -> bool:
    """Delete the request for stacks, and return whether there was one."""
    try:
        os.unlink(run_dir / _REQUEST_FILE)
    except OSError:
        return False
    return True


def answer_request(run_dir: Path) -> None:
    if os.path.lexists(run_dir / _REQUEST_FILE) and drop_request(run_dir):
        with suppress(OSError):
            replace_inside(run_dir, STACKS_FILE, [mask_text(_stacks()).encode(errors="backslashreplace")])


def read_stacks(run_dir: Path) -> tuple[float, str] | None:
    """When the stacks were taken, and the first thread's, which is the main one. None if there are none."""
    try:
        with open_inside(run_dir, STACKS_FILE) as file:
            threads = file.read(_LONGEST_READ).decode(errors="replace").split("\n\nThread ")
            return os.fstat(file.fileno()).st_mtime, threads[min(1, len(threads) - 1)].partition("\n")[2]
    except OSError:
        return None


def _stacks() -> str:
    import traceback

    names = {thread.ident: thread.name for thread in threading.enumerate()}
    frames = sys._current_frames()
    del frames[threading.get_ident()]
    parts = [f"Process {os.getpid()} at {time.strftime('%Y-%m-%d %H:%M:%S %Z')}\n"]
    for ident in sorted(frames, key=lambda ident: ident != threading.main_thread().ident):
        parts.append(f"\nThread {names.get(ident, ident)} (most recent call last):\n")
        parts += traceback.format_stack(frames[ident])
    return "".join(parts)
