"""A run's curves, thinned for display. They are saved in its folder, so that a resume need not read the journal."""

import json
import math
import os
import time
from contextlib import suppress
from pathlib import Path

from reporting import Record
from reporting.thinning import Series

_FORMAT = 1
_SAVE_EVERY = 60.0


class Curves:
    def __init__(self, path: Path, max_points: int) -> None:
        self.series: dict[str, Series] = {}  # by the window's title
        self.seq = 0
        self._path = path
        self._max_points = max_points
        self._save_at = math.inf
        with suppress(OSError, ValueError, LookupError, TypeError):  # they are then built from the journal
            self._load()

    def add(self, records: list[Record]) -> set[str]:
        """Returns the curves whose earlier points have changed."""
        thinned = set()
        for record in records:
            if record.seq <= self.seq:
                continue
            prefix = f"({record.phase} - {record.tick_type}) "
            for key, value in record.numbers().items():
                series = self.series.get(title := prefix + key)
                if series is None:
                    series = self.series[title] = Series(self._max_points)
                    self._save_at = 0.0  # a later process must know of every trace, in case a rewind empties it
                if series.add(record.seq, record.tick, value):
                    thinned.add(title)
            self.seq = record.seq
        self._save_at = min(self._save_at, time.monotonic() + _SAVE_EVERY)
        return thinned

    def drop_from(self, first: int) -> None:
        """Go back to the start of the span that holds seq `first`: a superseded spike may have hidden a true one."""
        width = max((series.width for series in self.series.values()), default=1)
        self.seq = max(0, first - first % width - 1)
        for series in self.series.values():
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
        draft = self._path.with_suffix(f".{os.getpid()}.tmp")
        with suppress(OSError):
            try:
                draft.write_text(json.dumps({"format": _FORMAT, "seq": self.seq, "curves": curves}))
                os.replace(draft, self._path)
            finally:
                draft.unlink(missing_ok=True)

    def _load(self) -> None:
        saved = json.loads(self._path.read_bytes())
        loaded = {}
        for title, curve in saved["curves"].items():
            series = loaded[title] = Series(self._max_points)
            series.width = curve["width"]
            series.points = [(seq, x, math.nan if y is None else y) for seq, x, y in curve["points"]]
        if saved["format"] == _FORMAT:
            self.series, self.seq = loaded, saved["seq"]
