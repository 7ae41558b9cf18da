"""How anyone but a run's job adds to it: by a file in `inbox/`, which the job moves into the journal.

With no job alive, any writer or reader does the moving, in `drain`. An entry's line names its file, and `.taking`
holds the journal's offset from which lines may still have their files. So a kill loses and doubles nothing.
"""

import errno
import os
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import orjson

from .._os.files import advice_for, folder_inside, read_inside, replace_inside, take_after_parent
from .._os.locks import FileLock, is_locked
from .._text.messages import warn
from .._values.config import overlay
from ..errors import ReportingError
from ..journal.reader import JournalFile
from ..journal.state import State
from ..journal.writer import Journal, next_line
from ..records import TRAIN_STEP
from .attempts import note_rank_errors
from .claim import one_at_a_time
from .info_file import load_info, save_info
from .liveness import true_info
from .params import with_params
from .run import JOURNAL_FILE, LOCK_FILE
from .tags import TAGS_FILE, all_changes, stored_changes

INBOX_DIR = "inbox"
ENTRY_NAME = re.compile(r"\d{20}-[0-9a-f]{12}\.json")

_TAKING = f"{INBOX_DIR}/.taking"
_SOURCE = re.compile(rb'"from":"(%b)"' % ENTRY_NAME.pattern.encode())
_BATCH = 1000  # entries for each sync of the journal

Entry = dict[str, Any]
"""A change of tags, with the `kind` "tags" and its `changes`; or a line for the journal, without its `seq`."""

_last_stamp = 0


def new_name() -> str:
    """A new entry's file name. One process's names sort in the order in which they were made."""
    global _last_stamp
    _last_stamp = max(_last_stamp + 1, time.time_ns())
    return f"{_last_stamp:020d}-{os.urandom(6).hex()}.json"


def encoded(entry: Entry) -> bytes:
    return orjson.dumps({"time": time.time(), **entry})


def make_inbox(directory: Path) -> None:
    """Make the inbox if need be, writable for everyone who may write to the run's folder. Raises OSError."""
    with suppress(FileExistsError):
        os.mkdir(directory / INBOX_DIR)
        take_after_parent(directory / INBOX_DIR)


def post(directory: Path, entry: Entry) -> None:
    """Leave `entry` for the run in `directory`, whole or not at all. Raises OSError."""
    make_inbox(directory)
    replace_inside(directory, f"{INBOX_DIR}/{new_name()}", [encoded(entry)])


def post_now(directory: Path, entry: Entry) -> None:
    """`post` and `drain`, for a command. Raises ReportingError."""
    try:
        post(directory, entry)
    except OSError as error:
        raise ReportingError(f"Cannot add to {directory}: {error.strerror}. {advice_for(error)}.") from None
    drain(directory)


def waiting(directory: Path, kind: str) -> list[Entry]:
    """The entries of a kind that are still in the inbox, oldest first. Some may be in the journal too."""
    with suppress(OSError):
        return [entry for name in _names(directory) if (entry := _read(directory, name)) and entry["kind"] == kind]
    return []


class Inbox:
    """Moves the inbox's entries into `journal`, for that journal's writer. `on_line` gets each appended line."""

    def __init__(self, journal: Journal, on_line: Callable[[Entry], None] = lambda line: None) -> None:
        self._journal, self._on_line = journal, on_line
        self._lock = threading.RLock()
        self._is_closed = False

    def take_in(self, may_go_on: Callable[[], bool] = lambda: True) -> list[Entry]:
        """Move what waits into the journal, and return it. While the disk refuses, it goes on waiting."""
        entries: list[Entry] = []
        with self._lock:
            names = [] if self._is_closed else _names(self._journal.path.parent)
            try:
                if names and self._journal.is_writable:
                    self._take_all(names, entries, may_go_on)
            except OSError as error:
                self._journal.warnings.once(
                    f"what others add to {self._journal.path.parent} waits in its {INBOX_DIR}/ ({error.strerror}). "
                    f"{advice_for(error)}."
                )
        return entries

    def close(self) -> None:
        """Take no more entries: the run is ending, and its hooks would not get them."""
        with self._lock:
            self._is_closed = True

    def _take_all(self, names: list[str], entries: list[Entry], may_go_on: Callable[[], bool]) -> None:
        journal, directory = self._journal, self._journal.path.parent
        if (taken := _left_by_a_kill(journal)) is None:
            replace_inside(directory, _TAKING, [b"%d" % journal.extent()[0]], sync=True)
        for start in range(0, len(names), _BATCH):
            if not may_go_on():
                return
            batch = names[start : start + _BATCH]
            entries += self._append([name for name in batch if name not in (taken or ())])
            journal.sync()
            if journal.unwritten() or not journal.is_writable:
                return
            for name in batch:
                (directory / INBOX_DIR / name).unlink(missing_ok=True)
        (directory / _TAKING).unlink(missing_ok=True)

    def _append(self, names: list[str]) -> list[Entry]:
        directory, entries, tags = self._journal.path.parent, [], []
        for name in names:
            if (entry := _read(directory, name)) and entry["kind"] == "tags":
                tags.append(entry)
            elif entry and self._append_line({**entry, "from": name}):
                entries.append(entry)
            else:
                path = directory / INBOX_DIR / name
                os.rename(path, path.with_suffix(".damaged"))
                warn(f"{path} is damaged, or may not be read. It is left out, and renamed to .damaged.")
        if tags:
            changes = orjson.dumps(all_changes(tags, stored_changes(directory)), option=orjson.OPT_INDENT_2)
            replace_inside(directory, TAGS_FILE, [changes, b"\n"], sync=True)
        return entries

    def _append_line(self, line: Entry) -> bool:
        with self._journal.lock:
            if is_whole := self._journal.append_line(line := _with_tick(line, self._journal.state)):
                self._on_line(line)
        return is_whole


class _JournalAndInbox(JournalFile):
    """Reads as if the entries with these `names` had been moved in."""

    def __init__(self, path: Path, names: list[str]) -> None:
        super().__init__(path)
        self._end, self._added = JournalFile.extent(self)[0], b""
        state, taken = self.current_state(), _left_by_a_kill(self) or ()
        entries = (_read(path.parent, name) for name in names if name not in taken)
        lines = [next_line(state, _with_tick(entry, state)) for entry in entries if entry]
        self._end, self._added = self.whole_size(), b"".join(lines)

    def extent(self) -> tuple[int, int]:
        return self._end + len(self._added), 0

    def pread(self, length: int, offset: int) -> bytes:
        stored = super().pread(max(0, min(length, self._end - offset)), offset)
        return stored + self._added[max(0, offset - self._end) : max(0, offset + length - self._end)]


def journal_to_read(directory: Path) -> JournalFile:
    """The run's journal. If it has no job, this includes the inbox's entries, for a reader who can't `drain`."""
    if (names := _names(directory)) and not has_job(directory):
        with suppress(OSError):
            return _JournalAndInbox(directory / JOURNAL_FILE, names)
    return JournalFile(directory / JOURNAL_FILE)


def drain(directory: Path, patience: float = 2.0, before: str = "~") -> bool:
    """If no job is alive, move the inbox into the journal. Returns whether no entry named before `before` is left.

    It waits `patience` seconds for another process that is doing the same.
    """
    if _names(directory) and not has_job(directory) and os.access(directory / JOURNAL_FILE, os.W_OK):
        with suppress(OSError, ReportingError), turn_to_write(directory, patience):
            if not has_job(directory):
                _stand_in_for_job(directory)
    return all(name >= before for name in _names(directory))


def _stand_in_for_job(directory: Path) -> None:
    with closing(Journal(directory / JOURNAL_FILE)) as journal:
        try:
            journal.open()
            journal.finish_rewind()
            entries = Inbox(journal).take_in(lambda: not has_job(directory))
            if any(entry["kind"] in ("config", "error") for entry in entries):
                info = load_info(directory)
                for params in params_in(entries):
                    info.update(with_params(info, overlay(info["config"], params)))
                note_rank_errors(info, entries)
                save_info(directory, info)
        finally:
            journal.stop()


def params_in(entries: list[Entry]) -> list[dict[str, Any]]:
    """The changes that other processes have given to `update_params`."""
    return [each["changes"] for each in entries if each["kind"] == "config" and isinstance(each.get("changes"), dict)]


@contextmanager
def turn_to_write(directory: Path, patience: float) -> Iterator[None]:
    """Hold the inbox's lock, as `drain` does. A starting job takes it once; then the run's lock keeps others out.

    Raises OSError if the lock is not free within `patience` seconds.
    """
    inbox = folder_inside(directory, INBOX_DIR)
    lock = FileLock(inbox / ".lock", patience)
    take_after_parent(inbox / ".lock")
    try:
        with one_at_a_time(inbox, lock):
            yield
    finally:
        lock.release()


def has_job(directory: Path) -> bool:
    try:
        return (
            bool(is_locked(directory / LOCK_FILE)) or true_info(directory, load_info(directory))["status"] == "running"
        )
    except ReportingError:  # its job is making it
        return True


def _with_tick(line: Entry, state: State) -> Entry:
    """`line`, with the next tick if it is an extra record without one and the run has no Train STEP of its own."""
    is_alone = "extra" in line and line.get("tick") is None and TRAIN_STEP not in state.ticks
    return {**line, "tick": (state.peak or 0) + 1} if is_alone else line


def _names(directory: Path) -> list[str]:
    inbox = directory / INBOX_DIR
    try:
        newest = max(filter(ENTRY_NAME.fullmatch, os.listdir(inbox)), default="")
        if not newest or inbox.is_symlink():
            return []
        # A listing may have an entry that was made meanwhile, and lack the one before it.
        return sorted(name for name in os.listdir(inbox) if name <= newest and ENTRY_NAME.fullmatch(name))
    except OSError:
        return []


def _read(directory: Path, name: str) -> Entry | None:
    """The entry `name`, or None if it is damaged, gone or unreadable. Raises OSError for trouble that may pass."""
    try:
        return {"kind": None, **orjson.loads(read_inside(directory, f"{INBOX_DIR}/{name}"))}
    except (ValueError, TypeError):
        return None
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.EACCES, errno.EISDIR, errno.ELOOP):
            return None
        raise


def _left_by_a_kill(source: JournalFile) -> set[str] | None:
    """The entries that are in the journal, and whose files may still be there. None if the last move finished."""
    try:
        offset = max(0, int(read_inside(source.path.parent, _TAKING)))
    except FileNotFoundError:
        return None
    except ValueError:
        offset = 0
    names: set[str] = set()
    while chunk := source.lines_at(offset, source.extent()[0]):
        names.update(name.decode() for name in _SOURCE.findall(chunk))
        offset += len(chunk)
    return names
