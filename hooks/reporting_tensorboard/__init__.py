"""TensorBoard event files, with mead's tags. Neither torch nor TensorFlow is needed."""

import os
from contextlib import closing
from pathlib import Path
from typing import Any

from reporting import Hook, HookUnavailable, Record, RecordFile, ReportingError, Rewind, Run

from .events import Encoder
from .hparams import write_hparams


class TensorBoardHook(Hook):
    """Writes TensorBoard event files, by default into the run's folder."""

    shares_records = True
    stays_in_run = True
    takes_media = True
    requires = ("tensorboard", "google_crc32c")

    def __init__(self, run: Run, base_dir: str, log_dir: str | None = None, run_dir: str | None = None) -> None:
        self._run = run
        self._encoder = Encoder(run.warn)
        # TensorBoard reads files in the order of their names, which must not depend on a host or its clock.
        self._prefix = f"events.out.tfevents.{int(run.info['created'])}.{run.id}."
        self._folder = run.dir if log_dir is None and run_dir is None else self._choose(base_dir, log_dir, run_dir)
        self._hparams = self._encoder.hparams(run.hyperparameters(), run.name, run.info["created"])
        self._current: RecordFile | None = None
        self._needs_header = True
        self._seqs: dict[Path, int] = {}  # the last record in each file
        for path in sorted(self._folder.glob(f"{self._prefix}?????")):
            if path != self._path(0):
                with closing(RecordFile(path, run)) as file:  # which cuts what a kill has torn
                    self._seqs[path] = file.seq

    def connect(self) -> None:
        """Hyperparameters have the first file to themselves, where no rewind reaches them."""
        if self._hparams:
            try:
                write_hparams(self._path(0), self._hparams, self._run.warn)
            except OSError as error:
                raise HookUnavailable(f"cannot write {self._path(0)}: {error.strerror}") from None
            self._hparams = b""

    def steps(self, records: list[Record]) -> None:
        written = self.last_seq()  # a batch that has failed half way comes again
        records = [record for record in records if record.seq > written] if records[0].seq <= written else records
        start = 0
        # A record with media is written by itself, so that a backlog of images is never in memory at once.
        for end in [n for n, record in enumerate(records) if record.media]:
            data = self._encoder.records(records[start:end]) + self._encoder.with_media(records[end])
            self._write(data, records[end].seq)
            start = end + 1
        if rest := records[start:]:
            self._write(self._encoder.records(rest), rest[-1].seq)

    def note(self, facts: dict[str, Any]) -> None:
        self._write(self._encoder.notes(facts), None)

    def last_seq(self) -> int:
        return max(self._seqs.values(), default=0)

    def rewind(self, rewind: Rewind) -> None:
        self.done()
        for path in reversed([path for path, seq in self._seqs.items() if seq >= rewind.first]):
            with closing(RecordFile(path, self._run)) as file:
                file.rewind(rewind.first)
                self._seqs[path] = file.seq

    def done(self) -> None:
        if self._current is not None:
            self._current.close()
        self._current, self._needs_header = None, True

    def _write(self, data: bytes, seq: int | None) -> None:
        # A running TensorBoard keeps its offset in a file, so one that was cut back is never written again.
        if self._current is None:
            number = int(max(self._seqs, default=self._path(0)).suffix[1:]) + 1
            self._current = RecordFile(self._path(number), self._run)
        self._current.append(self._encoder.header() + data if self._needs_header else data, seq)
        self._seqs[self._current.path], self._needs_header = self._current.seq, False

    def _path(self, number: int) -> Path:
        return self._folder / f"{self._prefix}{number:05d}"

    def _choose(self, base_dir: str, log_dir: str | None, run_dir: str | None) -> Path:
        parent = Path(os.path.abspath(Path(base_dir, os.path.expanduser(log_dir or "runs"))))
        name = run_dir or self._run.name
        if os.path.isabs(name) or ".." in Path(name).parts:
            raise ReportingError(f"run_dir must be a folder inside log_dir, not {name!r}. Use log_dir to go elsewhere.")
        folder = parent / name
        if any(path.is_file() for path in (folder, *folder.parents)):
            raise ReportingError(f"{folder} can't be a folder: a file is in the way. Choose another log_dir.")
        events = [path.name for path in folder.glob("*tfevents*")]
        if events and not any(event.startswith(self._prefix) for event in events):
            return parent / f"{name}-{self._run.id[-8:]}"  # TensorBoard would join two runs into one curve
        return folder
