"""A run's one writer, which owns its folder, its lock and its journal."""

import os
import threading
import time
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .._os.clock import until_next
from .._os.files import is_at
from .._os.locks import FileLock
from .._text.messages import warn
from ..journal.lines import PARTIAL_MARKS_FORMAT
from ..journal.redoing import Redoing
from ..journal.writer import Journal
from ..records import Tick
from .attempts import end_attempt, is_training, note_rank_errors, own_facts, take_over
from .claim import claim_again, claim_folder, earlier_info, one_at_a_time
from .copies import place_of
from .inbox import INBOX_DIR, Inbox, drain, params_in, turn_to_write
from .info import resumed_info
from .info_file import save_ending, save_ending_in_place, save_info
from .liveness import HEARTBEAT_EVERY
from .params import with_params
from .progress import ProgressFile
from .provenance import gather
from .repair import right_fields
from .reruns import FinishedTraining
from .run import DIFF_FILE, INFO_FILE, JOURNAL_FILE, LOCK_FILE, PACKAGES_FILE, Run, attempt_file
from .stacks import answer_request, drop_request

if TYPE_CHECKING:
    from ..media import MediaValue
    from ..media.store import MediaStore

_INBOX_WAIT = 60.0  # seconds to wait for another process that is adding to a run without a job
_PROVENANCE_WAIT = 5.0  # seconds that the end waits for git, and all flushes together
_CHECK_WAIT = 5.0  # seconds to wait for the heartbeat's thread, which may need a lock that the caller holds


class RunWriter:
    """Claims a run's folder and writes it. If the disk refuses, it goes on without a folder and keeps trying.

    A thread keeps the heartbeat, moves the inbox into the journal and syncs it. It follows a moved folder, and remakes
    a deleted one if the job reports again. `hooks_seq` returns the last seq that any hook has had from a folder.

    Attributes:
        finished: The training that the run had finished, while this attempt may yet turn out to start it again.
        on_params: Gets the hyperparameters that come through the inbox.
    """

    def __init__(self, directory: Path, info: dict[str, Any], resume: bool, hooks_seq: Callable[[Path], int]) -> None:
        self.finished: FinishedTraining | None = None
        self.on_params: Callable[[dict[str, Any]], None] | None = None
        self._lock: FileLock | None = None
        self._made = not os.path.exists(directory)
        self._ending = threading.Event()
        self._saving, self._checking = threading.RLock(), threading.Lock()
        self._heartbeat = threading.Thread(target=self._beat_and_sync, name="reporting-journal", daemon=True)
        self._gatherer = threading.Thread(target=self._save_provenance, name="reporting-provenance", daemon=True)
        self._unsaved = self._ending_unsaved = self._is_deleted = self._is_ending = False
        self._imported: dict[str, Any] = {}  # the facts that an imported run gets at its end
        self._media: list[MediaStore] = []  # made for the first media; two only if threads race for that
        if resume:
            drain(directory)
        try:
            self._lock, disk_error = claim_folder(directory, resume), None
        except OSError as error:
            disk_error = error
        try:
            if os.path.isdir(directory / INBOX_DIR):
                with suppress(OSError), turn_to_write(directory, _INBOX_WAIT):
                    pass
            with one_at_a_time(directory, self._lock):
                self._earlier = earlier = earlier_info(directory, self._lock, resume)
                self._saved_start: float | None = earlier["started"] if earlier else None  # as run.json has it
                self.journal = journal = Journal(directory / JOURNAL_FILE, disk_error)
                self._lost = max(0, hooks_seq(directory) - journal.state.seq) if earlier else 0
                if earlier:
                    info = resumed_info(directory, earlier, info, journal.state.seq + 1)
                journal.state.seq += self._lost
                self.run = Run(directory, info, resumed=earlier is not None)
                self.progress = ProgressFile(self.run)
                self._beat()
                self.save()
        except BaseException:
            self._release()
            raise

    def begin(self) -> None:
        journal, info = self.journal, self.run.info
        if self._lock is not None:
            save_ending(self._lock.fd, None)
        journal.on_partial_mark = self._upgrade_format
        journal.begin(info, self._lost)
        has_finished = bool(self._earlier) and info["before"]["status"] == "finished"
        self.redoing = Redoing(journal, has_finished)
        self._inbox = Inbox(journal, self.redoing.after_posted)
        self.take_in()
        drop_request(self.run.dir)  # it was meant for an earlier process
        self._heartbeat.start()
        self._gatherer.start()
        self._begun_at = time.monotonic()
        if self._earlier and info.get("finished_seq") and journal.state.last_current:
            self.finished = FinishedTraining(journal, info, self._earlier)
        if self._earlier and os.path.isdir(self.run.dir / "media"):
            self._media_store().resume()

    def add(self, line: dict[str, Any]) -> None:
        self.journal.append_line(line)

    def take_in(self) -> None:
        """Move what others have left in the inbox into the journal."""
        entries = self._inbox.take_in()
        for params in params_in(entries):
            if self.on_params:
                self.on_params(params)
        if note_rank_errors(self.run.info, entries):
            self.save()

    @property
    def is_settled(self) -> bool:
        """Whether this attempt is known to train and to continue the run, so that later records need no check."""
        return bool(self.run.info["attempt"]["trained"]) and not (self.finished and self.finished.is_in_doubt)

    def take_over_by(self, phase: str, names: Collection[str] = (), tick: Tick | None = None) -> None:
        """Before a record of `phase` with these `names`: make this attempt the run's, if it trains or none has."""
        info, state = self.run.info, self.journal.state
        trains = is_training(phase, state) and not self.redoing.only_evaluates(names, tick)
        is_resumed = "before" in info
        is_first_result = is_resumed and not any(is_training(earlier, state) for earlier, _ in state.ticks)
        if (trains or is_first_result) and not info["attempt"]["trained"]:
            with self._saving:
                info["attempt"]["trained"] = trains
                take_over(info)
                self.save()
            if is_resumed:
                self.journal.append_run("params", info)

    def rewind(self, tick: Tick | None, epoch: Tick | None) -> None:
        """Rewind the journal. That counts as training, unless the run has finished and nothing is superseded."""
        self.take_in()
        before, finished, self.finished = self.journal.state.last_current, self.finished, None
        self.redoing.rewind(tick, epoch)
        if not finished or self.journal.state.last_current != before:
            self.take_over_by("Train")

    def disown(self, facts: Mapping[str, Any]) -> None:
        """For an imported run: drop this process's commit, diff and packages, and store the other program's `facts`."""
        self._gatherer.join()
        for name in (DIFF_FILE, PACKAGES_FILE):
            with suppress(OSError):
                (self.run.dir / attempt_file(self.run.attempt.number, name)).unlink()
        known = {"git_commit": None, **right_fields(dict(facts))}
        self.finished, self._imported = None, {key: known.pop(key) for key in ("host", "ended") if known.get(key)}
        self.run.info.update(known)
        self.save()

    def keep_sample(self, metrics: dict[str, float]) -> None:
        if os.path.lexists(self.journal.path):  # a sample is no reason to bring a deleted folder back
            with self.journal.lock:
                if not self._is_ending:  # a hook that has ended could not get it
                    self.add({"kind": "system", "metrics": metrics})

    def save_media(self, media: Mapping[str, "MediaValue"] | None) -> dict[str, Any]:
        """Write the files, and return what the journal is to hold of them."""
        if not media:
            return {}
        if not os.path.lexists(self.journal.path):  # moved or deleted since the last heartbeat
            self._check_folder(is_reporting=True)
        return self._media_store().save(media)

    def save_config(self, config: dict[str, Any]) -> None:
        own = own_facts(self.run.info)
        own.update(with_params(own, config))
        self.save()
        self.journal.append_run("params", self.run.info)

    def settle(self, deadline: float) -> None:
        """Let the folder come to rest, so that the program may copy it, or delete it for good."""
        self._wait_for_provenance(min(deadline, self._begun_at + _PROVENANCE_WAIT))
        if not self._is_ending:  # another thread may have ended the run meanwhile
            self._check_folder()

    def complete_files(self, deadline: float) -> None:
        """Wait for the provenance and media files, so that a hook that copies files has them before it ends."""
        self._wait_for_provenance(deadline)
        for store in self._media:
            store.catch_up(deadline)

    def abandon(self) -> None:
        """Leave things as they were: the set-up failed before anything was reported."""
        self.journal.close()
        with suppress(OSError):
            if self._earlier is not None and self._lock:
                save_info(self.run.dir, self._earlier)
            elif self._made and self._lock:
                import shutil

                shutil.rmtree(self.run.dir, ignore_errors=True)
            elif self._lock:
                (self.run.dir / INFO_FILE).unlink()
        self._release()

    def save(self) -> None:
        """Write `run.info` to `run.json`; or later, if the disk refuses."""
        with self._saving:
            self._unsaved = True
            with suppress(OSError, RuntimeError):  # another thread may be changing `info`
                if self._lock is not None and is_at(self._lock.fd, self.run.dir / LOCK_FILE):
                    self.run.info["folder"] = place_of(self.run.dir)
                    save_info(self.run.dir, self.run.info)
                    self._unsaved, self._saved_start = False, self.run.info["started"]

    def end(self, status: str, error: dict[str, Any] | None) -> None:
        """Store how the attempt ended, and start the last sync."""
        self._is_ending = True
        self._check_folder()
        self.take_in()
        self._inbox.close()
        self.on_params = None
        with self._saving:
            self.run.info["last_seq"] = self.journal.state.seq
            end_attempt(self.run.info, status, time.time(), error)
            self.run.info.update(self._imported)
        self.save()
        if self._lock is not None and not self.journal.gone and not self._is_deleted:
            self._ending_unsaved = self._unsaved and not save_ending_in_place(self.run.dir, self.run.info)
            save_ending(self._lock.fd, self.run.info)
        self._ending.set()

    def close(self, deadline: float) -> bool:
        """Let go of the run, and return whether the journal has every record."""
        self._heartbeat.join(max(0.05, deadline - time.monotonic()))
        self._check_folder()
        self.journal.stop()
        self.journal.on_partial_mark = self.journal.before_record = None  # or they would keep each other alive
        if self._ending_unsaved and self._unsaved:
            warn(f"cannot write {self.run.dir / INFO_FILE}, so it does not say that the run has ended.")
        self._release()
        if not self._is_deleted:
            drain(self.run.dir, 0)  # what came while the hooks were ending
        for store in () if self._is_deleted else self._media:
            store.close(deadline)
        if lost := self.journal.unwritten():
            dropped = self.journal.dropped
            warn(
                f"{lost:,} of this run's records could not be written to {self.journal.path} and are lost to it."
                + (f" {dropped:,} of them outgrew memory, so a hook that was behind missed those." if dropped else "")
            )
        return not lost

    def _media_store(self) -> "MediaStore":
        if not self._media:
            from ..media.store import MediaStore  # a job of plain numbers loads none of that code

            run = self.run
            self._media.append(MediaStore(lambda: run.dir))
        return self._media[0]

    def _wait_for_provenance(self, deadline: float) -> None:
        self._gatherer.join(min(_PROVENANCE_WAIT, max(0.0, deadline - time.monotonic())))

    def _save_provenance(self) -> None:
        attempt = self.run.attempt
        for name, data in gather(Path(self.run.info["cwd"]), attempt.git_commit).items():
            with suppress(OSError):
                self.run.replace_file(attempt_file(attempt.number, name), data)

    def _upgrade_format(self) -> None:
        if self.run.info["format"] < PARTIAL_MARKS_FORMAT:
            self.run.info["format"] = PARTIAL_MARKS_FORMAT
            self.save()

    def _beat_and_sync(self) -> None:
        while not self._ending.wait(until_next(HEARTBEAT_EVERY)):
            self._check_folder()
            self._beat()
            self.progress.save()
            answer_request(self.run.dir)
            self.take_in()
            self.journal.sync()
        self.journal.sync()

    def _beat(self) -> None:
        if self._lock is not None and not self._is_deleted:
            with suppress(OSError, ValueError):
                os.utime(self._lock.fd)

    def _check_folder(self, is_reporting: bool = False) -> None:
        """Follow the folder if it was moved, and put back what was deleted from it."""
        if not self._checking.acquire(timeout=_CHECK_WAIT):
            return
        try:
            if self._lock is None or not is_at(self._lock.fd, self.run.dir / LOCK_FILE):
                self._is_deleted = not is_reporting and self._is_left_deleted()
                if self._is_deleted:
                    return
                self._find_or_remake()
            if self._unsaved or not os.path.exists(self.run.dir / INFO_FILE):
                self.save()
            self.journal.keep_in_place()
        except OSError as error:
            self.journal.lose_if_misplaced(error)
        finally:
            self._checking.release()

    def _is_left_deleted(self) -> bool:
        """Whether nothing was reported since the folder was deleted, which is when the lock's file last changed."""
        if self._lock is None or self._lock.current_path() or self.journal.is_in_place():
            return False
        return not self.journal.was_written_since(os.fstat(self._lock.fd).st_ctime_ns)

    def _find_or_remake(self) -> None:
        """Follow a moved folder, or claim it again. Raises OSError if the disk refuses or another job has taken it."""
        directory, old = self.run.dir, self._lock
        if old is not None and (moved := old.current_path()) and moved.name == LOCK_FILE:
            self.run.dir = moved.parent
            self.journal.path = moved.with_name(JOURNAL_FILE)
            warn(f"{directory} was moved, and the run continues in {moved.parent}.")
        else:
            self._lock = claim_again(directory, self._saved_start)
            if old is not None:
                old.release()
        self._unsaved = True

    def _release(self) -> None:
        if self._lock is not None:
            self._lock.release()
