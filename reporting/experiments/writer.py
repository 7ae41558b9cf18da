"""Keeps one run's experiment up to date in a store."""

import math
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from .._text.messages import plain_text
from ..analysis.stored import StoredRun
from ..errors import HookUnavailable, LoginRefused, Refused, ReportingError
from ..records import TRAIN_STEP, Record
from ..runs.run import Run
from ..settings.documents import Document
from .event_selection import EventSelection
from .locate import open_sink
from .model import FINISHED, HEARTBEAT_EVERY, INCOMPLETE, RUNNING, Experiment, experiment_of
from .store import StoreUnreachable

_RESET_AT_RESUME = ("sha1", "dataset", "config", "hostname", "run_dir", "git_commit", "goals")


class ExperimentWriter:
    """Keeps the experiment of `run` up to date in a database.

    The database is `db`, a SQLite file or its folder; or `cred`, a cred file, its keys as a mapping, or a mongodb://
    URI; or `host`, an xpctl server. By default it is $XPCTL_DB, else ~/.xpctl/xpctl.db. `label` and `user` are stored
    with the experiment, in place of a label made from the config and of the login name. `database` is then its name.

    Construction raises ReportingError for a mistake in the set-up, and writes nothing. After that a failure of the
    database is a HookUnavailable, and `last_seq` finds out what it holds.
    """

    def __init__(
        self,
        run: Run,
        *,
        db: Path | None = None,
        cred: Document | None = None,
        host: str | None = None,
        label: str | None = None,
        user: str | None = None,
    ) -> None:
        self._run = run
        given = {"label": label, "username": user}
        self._given = {name: plain_text(value) for name, value in given.items() if value}
        self._experiment = experiment_of(run.info, self._given.get("label"), self._given.get("username"))
        self._experiment.run_dir = plain_text(run.dir)
        self._selection = EventSelection()
        self._stored: Experiment | None = None  # None until the store has been asked, and after a failure
        self._notes: dict[str, Any] = {}  # all notes of this process, in case the experiment is written anew
        self._registered = False  # whether this process has put its own fields into the stored experiment
        self._finished_elsewhere = False  # by another writer, such as a replay, since the run ended
        self._written_at = -math.inf
        if isinstance(cred, str) and not os.path.exists(cred) and os.path.isfile(there := Path(run.info["cwd"], cred)):
            cred = there  # a replay from another folder
        self._sink = open_sink(db, cred, host)
        self.database = self._sink.name
        try:
            with suppress(StoreUnreachable):
                self._sink.check(self._experiment.task)
                if run.info.get("unsigned"):
                    self._look_up()
        except BaseException:
            self._sink.close()
            raise

    def last_seq(self) -> int:
        """The seq of the last record that the store accounts for. What was added after that is forgotten."""
        with self._using_store():
            self._catch_up()
        return self._selection.seq

    def add(self, records: list[Record]) -> None:
        """Take the run's next `records`, for the next `write`."""
        if not self._registered:
            self.last_seq()
        self._selection.add(records)

    def note(self, facts: dict[str, Any]) -> None:
        """Take `facts` that were given to `note`, for the next `write`."""
        self._notes.update(facts)

    def update_params(self) -> None:
        """Store the run's config again, and what follows from it."""
        was = self._experiment
        now = experiment_of(self._run.info, self._given.get("label"))
        names = ["config", "sha1", "dataset", *(["label"] if now.label != was.label else [])]
        fields = {name: getattr(now, name) for name in names}
        with self._using_store():
            if self._registered:
                self._sink.update(was.task, was.eid, **fields)
        self._experiment = replace(was, **fields)

    def write(self) -> None:
        """Write what has changed. With nothing to show, write only now and then, as a sign of life."""
        if (stored := self._stored) is None:
            return
        is_urgent = self._selection.lasting or stored.notes | self._notes != stored.notes
        wait = 0 if is_urgent else self._sink.pause if self._selection.latest else HEARTBEAT_EVERY
        if time.monotonic() - self._written_at >= wait:
            with self._using_store():
                self._apply(stored, RUNNING)

    def rewind(self, first: int, last: int | None = None) -> None:
        """Remove the records from the seq `first` on, unless records after the rewind's `last` have been added."""
        with self._using_store():
            stored = self._stored or self._catch_up()
            if last is None or self._selection.seq <= last:
                self._selection.rewind(first)
                self._selection.add_train_steps(_last_train_steps(self._run, self._selection.seq))
                self._apply(stored, RUNNING)

    def finish(self, status: str, complete: bool) -> None:
        """Write the rest, and the run's `status`. `complete` means that every record has been added."""
        with self._using_store():
            stored = self._stored or self._catch_up()
            if complete or not self._finished_elsewhere:
                self._apply(stored, INCOMPLETE if status == FINISHED and not complete else status)
            if complete:
                self._sink.publish(self._run)

    def set_checkpoint(self, path: Path | str) -> None:
        """Note the `path` of the run's archived model."""
        with self._using_store():
            self._sink.set_model(self._experiment.task, self._experiment.eid, plain_text(path))

    def close(self) -> None:
        """Let go of the database, without writing."""
        self._sink.close()

    def _look_up(self) -> Experiment | None:
        """The run's stored experiment, or None. Raises if an unsigned run claims the id of one from another folder."""
        ours = self._experiment
        stored = self._sink.get(ours.task, ours.eid)
        if stored and self._run.info.get("unsigned") and stored.run_dir != ours.run_dir:
            raise ReportingError(
                f"{self._sink.name} already has the experiment {ours.eid}, from another folder, and this run does not "
                "carry your signature. If it is the same run, add --trust."
            )
        return stored

    def _catch_up(self) -> Experiment:
        ours, stored = self._experiment, self._look_up()
        if stored is None:
            stored = replace(ours, status=RUNNING, heartbeat=time.time(), progress={"given": self._given})
            self._sink.put(stored)
        elif not self._registered:
            # A label that was changed in the database stays, unless this process was given a new one.
            earlier = stored.progress.get("given", {})
            fields: dict[str, Any] = {name: value for name, value in self._given.items() if value != earlier.get(name)}
            fields |= {name: getattr(ours, name) for name in _RESET_AT_RESUME}
            if self._run.info.get("status") == RUNNING:
                fields |= {"status": RUNNING, "heartbeat": time.time()}
            self._sink.update(ours.task, ours.eid, **fields)
        if not self._registered:
            self._registered, self._written_at = True, time.monotonic() - self._sink.pause
        ended = self._run.info.get("ended") or math.inf
        self._finished_elsewhere = stored.status == FINISHED and (stored.heartbeat or 0) > ended
        self._selection, self._stored = EventSelection(stored.seq, stored.progress), stored
        return stored

    def _apply(self, stored: Experiment, status: str) -> None:
        selection, self._finished_elsewhere = self._selection, False
        change = replace(stored, status=status, heartbeat=time.time(), seq=selection.seq, events=selection.events())
        change.progress = {**stored.progress, **selection.progress(), "given": self._given}
        change.notes = stored.notes | self._notes
        try:
            self._sink.apply(change, stored.seq)
        except Refused as error:
            self._run.warn(f"xpctl: {error} The run's latest notes are left out.")
            self._notes, change.notes = {}, stored.notes
            self._sink.apply(change, stored.seq)
        selection.lasting, selection.latest = [], None
        self._stored, self._written_at = change, time.monotonic()

    @contextmanager
    def _using_store(self) -> Iterator[None]:
        try:
            yield
        except ReportingError as error:
            self._stored = None
            kind = LoginRefused if isinstance(error, LoginRefused) else HookUnavailable
            raise kind(str(error).removesuffix(".")) from None
        finally:
            while self._sink.remarks:
                self._run.warn(f"xpctl: {self._sink.remarks.pop()}")


def _last_train_steps(run: Run, until: int) -> list[Record]:
    """Some Train STEPs that end with the last one up to the seq `until`. Only the journal still has them."""
    reach = 1000
    with suppress(ReportingError):  # without its folder, the next STEP takes the place
        while until > 0:
            records = StoredRun(run.dir).records(first=max(1, until - reach), last=until)
            if steps := [record for record in records if record.stream == TRAIN_STEP]:
                return steps
            until, reach = until - reach - 1, 4 * reach
    return []
