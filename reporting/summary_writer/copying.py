"""Writes stored records to an open run again: those that a purge spares, and those of other processes' writers."""

import os
import shutil
from pathlib import Path

from .._os.locks import is_locked
from .._text.messages import warn
from ..analysis.stored import read_local_run
from ..errors import ReportingError, describe
from ..journal.reader import Reader
from ..journal.state import covers
from ..records import Record, stream_of
from ..reporter import Reporter
from ..runs.liveness import status_of
from ..runs.run import LOCK_FILE, is_run
from ..runs.writer import RunWriter

OTHER_WRITERS = "other_writers"


def purge(reporter: Reporter, step: int) -> None:
    """Supersede the records from `step` on.

    A rewind supersedes all that was written after the first of those. TensorBoard keeps the earlier steps among them,
    such as a late evaluation's, so they are written again.
    """
    if (writer := reporter._writer) is None or not (before := writer.journal.current_state()).last_current:
        return
    reporter.rewind(step - 1)
    journal = writer.journal
    spared = [
        record
        for entry in Reader(journal, journal.offset_before(journal.current_state().last_current)).to_end()
        if isinstance(entry, list)
        for record in entry
        if record.tick_type == "STEP" and record.tick < step
        if covers(journal.state.superseded, record.seq) and not covers(before.superseded, record.seq)
    ]
    for record in spared:
        _append(writer, record)


def ended_writers(folder: Path) -> list[Path]:
    """The runs that other processes have left below `folder`, oldest first."""
    parent = folder / OTHER_WRITERS
    try:
        found = [] if parent.is_symlink() or not os.access(parent, os.W_OK) else list(parent.iterdir())
        runs = [path for path in found if is_run(path) and not path.is_symlink()]
        ended = [path for path in runs if status_of(path) != "running" and not is_locked(path / LOCK_FILE)]
        return sorted(ended, key=os.path.getmtime)
    except (OSError, ReportingError):  # the process that has the run is moving one
        return []


def merge_ended_writers(reporter: Reporter) -> None:
    """Move what `ended_writers` hold into the reporter's run."""
    if (writer := reporter._writer) is None:
        return
    for folder in ended_writers(reporter.run.dir):
        try:
            other = read_local_run(folder)
            for record in other.records():
                for item in record.media.values():
                    if item.path.exists():
                        writer.run.replace_file(item.relative_path, item.read_bytes())
                _append(writer, record)
            if other.info["config"]:
                reporter.update_params(other.info["config"])
            if notes := other.notes:
                writer.journal.note(notes)
            for alert in other.alerts():
                writer.journal.alert(alert.text, alert.level)
            if not writer.journal.unwritten():
                shutil.rmtree(folder)
        except (OSError, ReportingError) as error:
            warn(f"the run lacks some records of another writer ({describe(error)}). They are still in {folder}.")


def _append(writer: RunWriter, record: Record) -> None:
    place = (record.tick, stream_of(record.phase, record.tick_type), record.updates, record.time)
    if record.media:
        media = {name: item.to_dict() for name, item in record.media.items()}
        writer.journal.append_with_media(record.marked_metrics(), media, *place)
    else:
        writer.journal.append_plain(record.marked_metrics(), *place)
