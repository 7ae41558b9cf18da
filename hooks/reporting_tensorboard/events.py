"""A run's records, notes and hyperparameters as TensorBoard's events."""

import math
import os
import re
import time
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from reporting import TIMINGS, HookUnavailable, MediaFile, Record, ReportingError, Run, tfevents
from reporting.media import Cells

_LARGEST_FLOAT32 = 3.4028234e38
_MOST_TAGS_A_LIST = 100
_SHOWN_ROWS = 1000
# An underscore inside a word means nothing in Markdown.
_MARKUP = re.compile(r"[\\`*\[\]<>&|]|(?<![^\W_])_|_(?![^\W_])")


class Encoder:
    """Makes the framed events that an event file is a sequence of."""

    header = staticmethod(tfevents.header)

    def __init__(self, run: Run, timings_last: bool) -> None:
        self._run = run
        self._timings_last = timings_last
        self._writers_tags = tfevents.TagNames(run.dir)
        self._packer = lru_cache(256)(
            lambda phase, tick_type, *names: tfevents.scalar_packer([self._tag(phase, tick_type, n) for n in names])
        )

    def without_written(self, records: list[Record]) -> list[Record]:
        """`records`, less the metrics that a SummaryWriter on the run's folder has given TensorBoard already."""

        def rest(record: Record, values: dict[str, Any]) -> dict[str, Any]:
            return {
                key: values[key] for key in values if record.tick_type != "STEP" or (record.phase, key) not in taken
            }

        self._writers_tags.folder = self._run.dir  # which may have been moved
        if not (taken := self._writers_tags.taken()):
            return records
        return [replace(each, metrics=rest(each, each.metrics), media=rest(each, each.media)) for each in records]

    def records(self, records: list[Record]) -> bytes:
        """The events for the metrics of `records`, without their media."""
        parts = []
        for record in records:
            if record.ranks_covered:
                parts.append(self._general_event(record))
            elif metrics := record.metrics:
                try:
                    pack = self._packer(record.phase, record.tick_type, *metrics)
                    parts.append(pack(record.time, record.tick, metrics.values()))
                except ValueError:
                    parts.append(self._general_event(record))
        return b"".join(parts)

    def with_media(self, record: Record) -> bytes:
        """The events for the metrics of `record`, and one for each item of media."""
        parts = [self.records([record])]
        for key, item in record.media.items():
            try:
                values = _media(f"{record.phase}/{record.tick_type}/{key}", item.within(self._run.dir))
            except ReportingError as error:
                self._run.warn(f"TensorBoard lacks an item of '{key}': {error}.")
            else:
                parts.append(self._event(record, values))
        return b"".join(parts)

    def notes(self, facts: dict[str, Any]) -> bytes:
        return tfevents.frame_summary([_text(f"notes/{key}", value) for key, value in facts.items()], 0, time.time())

    def write_hparams(self, path: Path) -> None:
        """Write the hyperparameters, replacing the file `path`, since TensorBoard keeps the first that it reads."""
        run, draft = self._run, path.with_name(f".{os.urandom(6).hex()}.tmp")
        value = tfevents.trial_start(run.hyperparameters(), run.name, run.info["created"])
        try:
            events = tfevents.read_events(path) if path.is_file() and not path.is_symlink() else ()
            earlier = [tfevents.hparams_in(each) for event, _ in events for each in event.summary.value]
            if earlier == [tfevents.hparams_in(value)]:
                return
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                draft.write_bytes(self.header() + tfevents.frame_summary([value], 0, run.info["created"]))
                draft.replace(path)
            finally:
                draft.unlink(missing_ok=True)
        except OSError as error:
            raise HookUnavailable(f"cannot write {path}: {error.strerror}") from None
        if earlier:
            run.warn(
                "the hyperparameters have changed. A running TensorBoard shows the old ones until it is restarted."
            )

    def _general_event(self, record: Record) -> bytes:
        values = []
        for key, value in record.metrics.items():
            if isinstance(value, str):
                values.append(_text(f"{record.phase}/{record.tick_type}/{key}", value))
            elif isinstance(value, list):
                self._check_list(key, value)
        for key, number in record.marked_numbers().items():
            if _LARGEST_FLOAT32 < abs(number) < math.inf:
                self._run.warn(
                    f"TensorBoard holds 32-bit floats, so values of '{key}' beyond 3.4e38 are left out of it."
                )
            else:
                values.append(tfevents.scalar(self._tag(record.phase, record.tick_type, key), number))
        return self._event(record, values)

    def _check_list(self, key: str, items: list[Any]) -> None:
        numbers = sum(isinstance(item, (int, float)) for item in items)
        if numbers > _MOST_TAGS_A_LIST:
            self._run.warn(
                f"the list '{key}' becomes more than {_MOST_TAGS_A_LIST} tags in TensorBoard, one for each item. "
                "To see it as one chart, report Histogram(values)."
            )
        elif items and (not numbers or any(isinstance(item, str) for item in items)):
            self._run.warn(
                f"TensorBoard shows only the numbers in a list, so items of '{key}' are left out of it. "
                "Join them into one text, or report a Table."
            )

    def _event(self, record: Record, values: list[Any]) -> bytes:
        if not isinstance(record.tick, int):
            self._run.warn("TensorBoard's steps are whole numbers, so it shows fractional ticks rounded down.")
        return tfevents.frame_summary(values, math.floor(record.tick), record.time)

    def _tag(self, phase: str, tick_type: str, name: str) -> str:
        """A metric's tag. `timing/` sorts last, since the HParams table shows the first five tags, capitals first."""
        if tick_type == "SAMPLE":
            return f"{phase.lower()}/{name}"
        return f"{'timing/' if self._timings_last and name in TIMINGS else ''}{phase}/{tick_type}/{name}"


def _text(tag: str, value: Any) -> Any:
    """The text plugin renders Markdown, so the text goes as a code block."""
    return tfevents.text(tag, "".join(f"    {line}\n" for line in str(value).splitlines()))


def _media(tag: str, item: MediaFile) -> list[Any]:
    """The item's summary, and a text for what its plugin can't show. Raises ReportingError for a lost file."""
    remark = item.caption
    if item.kind == "histogram":
        bins = item.read_bins()
        mean, std = bins.mean or 0.0, bins.std or 0.0
        moments = (bins.min, bins.max, bins.count, mean * bins.count, (std * std + mean * mean) * bins.count)
        values = [tfevents.histogram(tag, moments, bins.edges[1:], bins.counts)] if bins.counts else []
        remark = f"{bins.nan:,} NaN and {bins.inf:,} infinite values are in no bin" if bins.nan or bins.inf else None
    elif item.kind == "table":
        values = [tfevents.text(tag, _table(item.read_cells()))]
    elif item.kind == "audio":
        rate, channels, seconds = (item.details.get(key, 0) for key in ("sample_rate", "channels", "seconds"))
        values = [tfevents.audio(tag, item.read_bytes(), item.mime_type, rate, round(channels), round(rate * seconds))]
    elif item.mime_type.startswith("image"):
        height, width = (round(item.details.get(key, 0)) for key in ("height", "width"))
        values = [tfevents.image(tag, item.read_bytes(), height, width)]
    else:
        values = [_text(tag, f"TensorBoard can't play this video. It is {item.relative_path} in the run's folder.")]
    return [*values, _text(f"{tag}/caption", remark)] if remark else values


def _table(cells: Cells) -> str:
    def line(values: list[Any]) -> str:
        texts = (" ".join(("" if value is None else str(value)).splitlines()) for value in values)
        return "| " + " | ".join(_MARKUP.sub(lambda found: f"&#{ord(found[0])};", cell) for cell in texts) + " |\n"

    shown = line(cells.columns) + line(["---"] * len(cells.columns)) + "".join(map(line, cells.rows[:_SHOWN_ROWS]))
    return f"{shown}\nThe first {_SHOWN_ROWS:,} of {len(cells.rows):,} rows" if cells.rows[_SHOWN_ROWS:] else shown
