"""An experiment from the files that a mead run leaves: its config, its log, and the index of datasets."""

import re
from pathlib import Path

from .._values.config import plain_data
from ..errors import ReportingError, suggestion
from ..importers.logs import LogStream
from ..importers.sources import NOTE
from ..records import Record, Stream, Tick, stream_of
from ..runs.info import new_info
from ..settings.documents import parse, read_document, read_text
from .event_selection import EventSelection
from .model import Experiment, dataset_of, experiment_of


def experiment_from_files(
    task: str, config_file: str, log: Path, datasets: Path | None, label: str | None, user: str | None
) -> Experiment:
    config = plain_data(read_document(config_file, "config"))
    if datasets is not None:
        config["dataset"] = _indexed_label(dataset_of(config), datasets)
    experiment = experiment_of(new_info(None, task, config, {}), label, user)
    experiment.git_commit = None  # the one checked out now says nothing about that run
    selection = EventSelection()
    ticks: dict[Stream, Tick] = {}
    try:
        with log.open("rb") as stream:
            for row in LogStream(stream, str(log)).rows({}):
                if row.tick_type == NOTE:
                    experiment.notes.update(row.metrics)
                    continue
                key = stream_of(plain_data(row.phase), row.tick_type)
                ticks[key] = ticks.get(key, 0) + 1 if row.tick is None else row.tick
                selection.add([Record(plain_data(row.metrics), ticks[key], *key, time=0.0, seq=selection.seq + 1)])
    except OSError as error:
        raise ReportingError(f"Cannot read the log {log}: {error.strerror}. Check the path.") from None
    experiment.events, experiment.seq = selection.events(), selection.seq
    experiment.progress = {**selection.progress(), "given": {"label": label} if label else {}}
    if not experiment.events:
        raise ReportingError(f"{log} holds no EPOCH or STEP record, so there is nothing to store. Check the path.")
    return experiment


def _indexed_label(name: str, index: Path) -> str:
    """The dataset that mead would take: the one with this label, else the newest of those labelled `name:...:DATE`."""
    entries = parse(read_text(index, "index of datasets"), str(index), untyped=True)
    if not isinstance(entries, list) or not all(isinstance(entry, dict) and "label" in entry for entry in entries):
        raise ReportingError(f'{index} is not an index of datasets. That is a list such as [{{"label": "trec"}}].')
    labels = [str(entry["label"]) for entry in entries]
    if name in labels:
        return name
    if dated := [label for label in labels if label.startswith(f"{name}:")]:
        return max(dated, key=lambda label: re.sub(r"\D", "", label.rpartition(":")[2]))
    raise ReportingError(f"{index} has no dataset '{name}'.{suggestion(name, labels)} Add it, or leave the index out.")
