"""TensorBoard event files, with mead's tags. Neither torch nor TensorFlow is needed."""

import os
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from reporting import Hook, Record, ReportingError, Rewind, Run

from .files import EventFiles

if TYPE_CHECKING:
    from .events import Encoder


class TensorBoardHook(Hook):
    """Writes TensorBoard event files, by default into the run's folder."""

    takes_media = True
    requires = ("tensorboard", "google_crc32c")

    def __init__(
        self,
        run: Run,
        base_dir: str,
        log_dir: str | None = None,
        run_dir: str | None = None,
        timings_last: bool = False,
    ) -> None:
        self._run = run
        self._timings_last = timings_last
        folder = None if log_dir is None and run_dir is None else self._folder_from_options(base_dir, log_dir, run_dir)
        self._files = EventFiles(run, folder, lambda: self._encoder.header())
        self._is_in_run = folder is None
        self._hparams_are_due = True

    @cached_property
    def _encoder(self) -> "Encoder":
        """TensorBoard's protos are loaded on the hook's thread, so that `Reporter()` doesn't wait for them."""
        from .events import Encoder

        return Encoder(self._run, self._timings_last)

    def connect(self) -> None:
        """Load the protos now. Beside a busy loop that takes a second, for which the first records shouldn't wait."""
        self._encoder.header()

    def steps(self, records: list[Record]) -> None:
        self._write_hparams()
        written = self.last_seq()  # a batch that has failed half way comes again
        records = [record for record in records if record.seq > written] if records[0].seq <= written else records
        records = self._encoder.without_written(records) if self._is_in_run else records
        start = 0
        # A record with media is written by itself, so that a backlog of images is never in memory at once.
        for end in [n for n, record in enumerate(records) if record.media]:
            data = self._encoder.records(records[start:end]) + self._encoder.with_media(records[end])
            self._files.append(data, records[end].seq)
            start = end + 1
        if rest := records[start:]:
            self._files.append(self._encoder.records(rest), rest[-1].seq)

    def note(self, facts: dict[str, Any]) -> None:
        self._files.append(self._encoder.notes(facts), None)

    def system(self, sample: Record) -> None:
        self._files.append(self._encoder.records([sample]), None)

    def update_params(self, params: dict[str, Any]) -> None:
        self._hparams_are_due = True
        if self.last_seq():
            self._write_hparams()

    def last_seq(self) -> int:
        return self._files.seq

    def rewind(self, rewind: Rewind) -> None:
        self._files.rewind(rewind.first)

    def done(self) -> None:
        self._files.close()
        self._write_hparams()

    def _write_hparams(self) -> None:
        """Write hyperparameters if due. They wait for the first record: a running TensorBoard ignores changes."""
        if self._hparams_are_due and self._run.hyperparameters():
            self._encoder.write_hparams(self._files.path(0))
        self._hparams_are_due = False

    def _folder_from_options(self, base_dir: str, log_dir: str | None, run_dir: str | None) -> Path | None:
        """The folder that the options name, or None if that is the run's own."""
        parent = Path(os.path.abspath(Path(base_dir, os.path.expanduser(log_dir or "runs"))))
        name = run_dir or self._run.name
        if os.path.isabs(name) or ".." in Path(name).parts:
            raise ReportingError(f"run_dir must be a folder inside log_dir, not {name!r}. Use log_dir to go elsewhere.")
        folder = parent / name
        if folder == self._run.dir:
            return None
        if any(path.is_file() for path in (folder, *folder.parents)):
            raise ReportingError(f"{folder} can't be a folder: a file is in the way. Choose another log_dir.")
        events = [path.name for path in folder.glob("*tfevents*")]
        if events and not any(self._run.id in event for event in events):
            return parent / f"{name}-{self._run.id[-8:]}"  # TensorBoard would join two runs into one curve
        return folder
