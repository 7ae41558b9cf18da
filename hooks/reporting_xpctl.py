"""The experiment database: SQLite, MongoDB, or an existing xpctl server."""

import shlex
from pathlib import Path
from typing import Any

from reporting import Record, ReportingError, Rewind, Run
from reporting.experiments import ExperimentWriter, archive_checkpoint, check_store


class XpctlHook:
    """Keeps the run's config and results in the xpctl database, and archives its model."""

    def __init__(
        self,
        run: Run,
        cred: str | dict[str, Any] | None = None,
        db: Path | None = None,
        host: str | None = None,
        label: str | None = None,
        user: str | None = None,
        save_model: bool = False,
        checkpoint_store: Path | str | None = None,
        checkpoint: Path | None = None,
    ) -> None:
        if save_model:
            check_store(checkpoint_store)
        self._run = run
        self._writer = ExperimentWriter(run, db=db, cred=cred, host=host, label=label, user=user)
        self.last_seq, self.note = self._writer.last_seq, self._writer.note
        self.flush = self.heartbeat = self._writer.write
        self._save_model = self.wait_for_done = save_model
        self._checkpoint_store = checkpoint_store
        self._checkpoint = checkpoint or Path(f"{run.dir.parent.parent}-{run.info['pid']}.zip")  # as in mead
        self._begun = False
        if checkpoint and not save_model:
            run.warn("xpctl has a checkpoint but no save_model, so the model will not be archived.")

    def connect(self) -> None:
        self._begun = True

    def steps(self, records: list[Record]) -> None:
        self._writer.add(records)

    def update_params(self, params: dict[str, Any]) -> None:
        self._writer.update_params()

    def rewind(self, rewind: Rewind) -> None:
        self._writer.rewind(rewind.first, rewind.last)

    def done(self, status: str, complete: bool) -> None:
        try:
            if self._begun:
                self._finish(status, complete)
        finally:
            self._writer.close()

    def _finish(self, status: str, complete: bool) -> None:
        try:
            self._writer.finish(status, complete)
        finally:
            # Also while the database is down: the checkpoint may be gone by the time of a replay.
            archive = self._archive() if self._save_model and status == "finished" else None
        if archive:
            self._writer.set_checkpoint(archive)

    def _archive(self) -> Path | str | None:
        try:
            return archive_checkpoint(self._run, self._checkpoint, self._checkpoint_store, self._writer.database)
        except ReportingError as error:
            command = shlex.join(["xpctl", "putmodel", self._run.info["task"], self._run.id, "PATH"])
            self._run.warn(f"xpctl did not save the model. {error} Set the option checkpoint, or run: {command}")
            return None
