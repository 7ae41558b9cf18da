"""What a run's windows should show: thinned curves, and media. It is saved, so a resume need not read the journal."""

import math
import time
from bisect import bisect_left
from collections.abc import Iterator

from reporting import MediaFile, Record, ReportingError, Run, StateFile, read_run
from reporting.thinning import Series

_SAVE_EVERY = 60.0
_SYSTEM = "(System - minutes) "


class Windows:
    """By title, the `curves` and the seqs of the `media`, after the records up to `seq`."""

    def __init__(self, run: Run, max_points: int) -> None:
        self.curves: dict[str, Series] = {}
        self.media: dict[str, list[int]] = {}
        self.seq = 0
        self._run = run
        self._max_points = max_points
        self._last_media: dict[str, Record] = {}
        self._save_at = math.inf
        self._file = StateFile(run, "visdom.json")
        with self._file.restoring() as saved:  # without it, they are built from the journal
            curves = {}
            for title, curve in saved["curves"].items():
                series = curves[title] = Series(max_points)
                series.width = max(1, int(curve["width"]))
                series.points = [(int(n), x + 0, math.nan if y is None else float(y)) for n, x, y in curve["points"]]
            media = {title: list(map(int, seqs)) for title, seqs in saved.get("media", {}).items()}
            self.curves, self.media, self.seq = curves, media, int(saved["seq"])

    def add(self, records: list[Record]) -> Iterator[str]:
        """Yields the titles of the curves whose earlier points have changed."""
        for record in records:
            if record.seq <= self.seq:
                continue
            prefix = _prefix(record)
            for key, value in record.marked_numbers().items():
                series = self.curves.get(title := prefix + key) or self._new_curve(title)
                if series.add(record.seq, record.tick, value):
                    yield title
            for key in record.media:
                if (title := prefix + key) not in self.media:
                    self.media[title], self._save_at = [], 0.0
                self.media[title].append(record.seq)
                self._last_media[title] = record
            self.seq = record.seq
        self._save_at = min(self._save_at, time.monotonic() + _SAVE_EVERY)

    def add_sample(self, sample: Record) -> Iterator[str]:
        """As `add`. A sample's curves go by its tick, not by a seq, and are drawn over the minutes since the start."""
        number, minutes = int(sample.tick), (sample.time - self._run.info["created"]) / 60
        for key, value in sample.metrics.items():
            series = self.curves.get(title := _SYSTEM + key) or self._new_curve(title)
            if (not series.points or number > series.points[-1][0]) and series.add(number, minutes, value):
                yield title
        self._save_at = min(self._save_at, time.monotonic() + _SAVE_EVERY)

    def item(self, title: str, seq: int) -> tuple[str, MediaFile]:
        """The tick as text and the window's item, from the record `seq`. Raises ReportingError if it is lost."""
        known = self._last_media.get(title)
        for record in [known] if known and known.seq == seq else self._read(seq):
            if item := record.media.get(title.removeprefix(_prefix(record))):
                return f"{record.tick_type} {record.tick}", item.within(self._run.dir)
        raise ReportingError("the journal lacks its record")

    def drop_from(self, first: int) -> None:
        """Drop points from the start of the thinning span with seq `first`: a superseded spike may hide a true one."""
        of_records = [series for title, series in self.curves.items() if not title.startswith(_SYSTEM)]
        width = max((series.width for series in of_records), default=1)
        self.seq = min(self.seq, max(0, first - first % width - 1))
        for series in of_records:
            series.points = [point for point in series.points if point[0] <= self.seq]
        for seqs in self.media.values():
            del seqs[bisect_left(seqs, self.seq + 1) :]
        self._save_at = 0.0

    def save(self, only_if_due: bool = False) -> None:
        if only_if_due and time.monotonic() < self._save_at:
            return
        self._save_at = math.inf
        curves = {
            title: {"width": series.width, "points": [(n, x, y if y - y == 0 else None) for n, x, y in series.points]}
            for title, series in self.curves.items()
        }
        self._file.save({"seq": self.seq, "curves": curves, "media": self.media})

    def _new_curve(self, title: str) -> Series:
        self._save_at = 0.0  # a later process must know of every window, in case a rewind empties it
        return self.curves.setdefault(title, Series(self._max_points))

    def _read(self, seq: int) -> Iterator[Record]:
        return read_run(self._run.dir).records(superseded=True, first=seq, last=seq)


def _prefix(record: Record) -> str:
    return f"({record.phase} - {record.tick_type}) "
