"""A run's curves, thinned for display, and its latest media. They are saved, so a resume need not read the journal."""

import math
import time
from typing import Any

from reporting import Record, Run, StateFile
from reporting.thinning import Series

from .media import LatestMedia

_SAVE_EVERY = 60.0
_SYSTEM = "(System - minutes) "


class Curves:
    """What the windows should show, after the records up to `seq`."""

    def __init__(self, run: Run, max_points: int) -> None:
        self.series: dict[str, Series] = {}  # by the window's title
        self.media = LatestMedia()
        self.seq = 0
        self._run = run
        self._max_points = max_points
        self._save_at = math.inf
        self._file = StateFile(run, "visdom.json")
        with self._file.restoring() as saved:  # without it, they are built from the journal
            self._restore(saved)

    def add(self, records: list[Record]) -> set[str]:
        """Returns the curves whose earlier points have changed."""
        thinned = set()
        for record in records:
            if record.seq <= self.seq:
                continue
            prefix = f"({record.phase} - {record.tick_type}) "
            for key, value in record.marked_numbers().items():
                series = self.series.get(title := prefix + key) or self._new_series(title)
                if series.add(record.seq, record.tick, value):
                    thinned.add(title)
            if record.media:
                known = len(self.media.latest)
                self.media.add(prefix, record)
                if len(self.media.latest) > known:
                    self._save_at = 0.0
            self.seq = record.seq
        self._save_at = min(self._save_at, time.monotonic() + _SAVE_EVERY)
        return thinned

    def add_sample(self, sample: Record) -> set[str]:
        """As `add`. A sample's curves go by its tick, not by a seq, and are drawn over the minutes since the start."""
        thinned, number, minutes = set(), int(sample.tick), (sample.time - self._run.info["created"]) / 60
        for key, value in sample.metrics.items():
            series = self.series.get(title := _SYSTEM + key) or self._new_series(title)
            if (not series.points or number > series.points[-1][0]) and series.add(number, minutes, value):
                thinned.add(title)
        self._save_at = min(self._save_at, time.monotonic() + _SAVE_EVERY)
        return thinned

    def drop_from(self, first: int) -> None:
        """Go back to the start of the span that holds seq `first`: a superseded spike may have hidden a true one."""
        first = self.media.drop_from(first)
        of_records = [series for title, series in self.series.items() if not title.startswith(_SYSTEM)]
        width = max((series.width for series in of_records), default=1)
        self.seq = min(self.seq, max(0, first - first % width - 1))
        for series in of_records:
            series.points = [point for point in series.points if point[0] <= self.seq]
        self._save_at = 0.0

    def save_if_due(self) -> None:
        if time.monotonic() >= self._save_at:
            self.save()

    def save(self) -> None:
        self._save_at = math.inf
        curves = {
            title: {"width": series.width, "points": [(n, x, y if y - y == 0 else None) for n, x, y in series.points]}
            for title, series in self.series.items()
        }
        self._file.save({"seq": self.seq, "curves": curves, "media": self.media.to_dict()})

    def _new_series(self, title: str) -> Series:
        self._save_at = 0.0  # a later process must know of every trace, in case a rewind empties it
        return self.series.setdefault(title, Series(self._max_points))

    def _restore(self, saved: dict[str, Any]) -> None:
        loaded = {}
        for title, curve in saved["curves"].items():
            series = loaded[title] = Series(self._max_points)
            series.width = max(1, int(curve["width"]))
            series.points = [(int(n), x + 0, math.nan if y is None else float(y)) for n, x, y in curve["points"]]
        media = LatestMedia.from_dict(saved.get("media", {}), self._run.dir)
        self.series, self.media, self.seq = loaded, media, int(saved["seq"])
