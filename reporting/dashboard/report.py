"""The report: the dashboard's page, with the answers to its questions in one file that is small enough to mail."""

import io
import time
from collections import deque
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import Any

import PIL.Image

from .._text.masking import mask_text
from .._values.json_safe import map_values
from ..analysis.comparison import Comparison
from ..analysis.curves import TICK, TIME
from ..analysis.rows import RunRow, telling_metrics
from ..errors import ReportingError
from ..media.markup import data_uri
from ..naming import metric_matches
from ..views.formats import writing
from .catalog import Catalog, Entry
from .cells import Json
from .media import media_file
from .overview import run_facts
from .page import document, packed
from .questions import answer
from .ranking import groups_of, ranking_of

_MOST_DRAWN_RUNS, _MOST_CURVES, _MOST_COLUMNS, _MOST_DIFFERING_RUNS = 200, 2400, 40, 4
_ALL_POINTS, _LEAST_POINTS, _MOST_POINTS = 120_000, 48, 4000
_MEDIA_ROOM, _LARGEST_FILE, _LARGEST_UNTOUCHED_IMAGE = 5_000_000, 2_000_000, 100_000  # bytes
_SHRUNK_PIXELS = (768, 768)
_MOST_GALLERIES, _MOST_PANELS, _MOST_TICKS = 48, 24, 50


def save_report(
    path: Path,
    rows: Sequence[RunRow],
    patterns: Sequence[str] = (),
    comparison: Comparison | None = None,
    conditions: Sequence[str] = (),
    x: str = TICK,
    smooth: float = 0.0,
    with_code_and_output: bool = False,
) -> None:
    """Write the report of `rows`, which `conditions` chose. `patterns` choose among the metrics and media.

    It opens on the `comparison` if there is one, with the axis `x` and the smoothing `smooth`.
    """
    report = _Report(rows, patterns)
    entries = list(report.catalog.entries.values())
    ranking = ranking_of(comparison, entries) if comparison else report.ask("ranking", runs=report.numbers)
    groups = groups_of(comparison, entries) if comparison else report.ask("groups", runs=report.numbers)
    report.answers |= {("ranking",): ranking, ("groups",): groups}
    groups = groups if isinstance(groups, list) else []
    # Of too many runs, those of the best settings are drawn.
    drawn = ([run for group in groups for run in group["runs"]] if comparison else report.numbers)[:_MOST_DRAWN_RUNS]
    smoothings = sorted({0.9, smooth, *((0.6, 0.99) if len(rows) <= 8 else ())} - {0})
    report.add_curves(drawn, groups, list(dict.fromkeys([TICK, TIME, x])), smoothings, ranking.get("charts", []))
    report.add_media(drawn)
    report.add_runs(groups, with_code_and_output)
    start = {
        "page": "compare" if comparison else "run" if len(rows) == 1 else "curves",
        "run": None if comparison or len(rows) > 1 else rows[0].name,
        "grouped": bool(comparison) and len(groups) < len(rows),
        "only": [rows[number].name for number in drawn] if len(drawn) < len(rows) else None,
        "x": None if x == TICK else x,
        "smoothing": smooth,
    }
    data = {"answers": list(report.answers.items()), "start": start, "conditions": conditions, "smoothings": smoothings}
    page, _ = document(_masked(data) | {"files": report.files, "made": time.strftime("%Y-%m-%d %H:%M %Z")})
    with writing(path):
        path.write_text(page, encoding="utf-8")


class _Report:
    """Gathers `answers` by their subjects, and `files` as data URLs by their names."""

    def __init__(self, rows: Sequence[RunRow], patterns: Sequence[str]) -> None:
        self.catalog, self.numbers = Catalog(), list(range(len(rows)))
        for number, row in enumerate(rows):
            self.catalog.entries[number] = Entry(number, row, run_facts(row))
        self.answers: dict[tuple[Any, ...], Any] = {}
        self.files: dict[str, str] = {}
        columns = [f"{best}{name}" for name in list(telling_metrics(rows))[:_MOST_COLUMNS] for best in ("", "best.")]
        self.ask("news", columns=columns)
        self.ask("differing", runs=self.numbers)
        self._contents = self.ask("contents", runs=self.numbers)
        self._contents["columns"] = [name for name in self._contents["columns"] if name in columns]
        for kind in ("metrics", "media") if patterns else ():
            self._contents[kind] = [it for it in self._contents[kind] if _is_named(it, patterns)]

    def ask(self, *subject: Any, **options: Any) -> Any:
        self.answers[subject] = answer(self.catalog, subject, options)
        return self.answers[subject]

    def add_curves(
        self, runs: list[int], groups: list[Json], axes: list[str], smoothings: list[float], first: list[Json]
    ) -> None:
        """Add the runs' curves: the more curves, the fewer points of each. The metrics `first` are never left out."""
        metrics = self._keep("metrics", _MOST_CURVES // max(len(runs), 10), first)
        self._contents["axes"] = axes[2:]
        points = max(_LEAST_POINTS, min(_MOST_POINTS, _ALL_POINTS // max(1, len(runs) * len(metrics))))
        counted = [group["counted"] for group in groups]
        for series in metrics:
            for x in [TIME] if series["unit"] == "sample" else axes:
                for smoothing in (0, *smoothings):
                    self.ask("curves", series["id"], x, smoothing, runs=runs, points=points, superseded=True)
                    self.ask("means", series["id"], x, smoothing, groups=counted, points=points)

    def add_media(self, runs: list[int]) -> None:
        """Add media while there is room. Strips take turns, so each gets its latest tick before any gets a second."""
        turns: deque[tuple[Json, Iterator[list[Json]]]] = deque()
        for series in self._keep("media", _MOST_GALLERIES, []):
            for strip in self.ask("media", series["id"], runs=runs, most=_MOST_PANELS + 1):
                turns.append((strip, _by_importance(strip["items"])))
                strip["items"] = []
        room = _MEDIA_ROOM
        while turns:
            strip, ticks = turn = turns.popleft()
            if (items := next(ticks, None)) and (room > 0 or not strip["items"]):
                room -= sum(self._embed(strip["run"], item) for item in items) if room > 0 else 0
                strip["items"] = sorted(strip["items"] + items, key=lambda it: it["tick"])
                turns.append(turn)

    def add_runs(self, groups: list[Json], with_code_and_output: bool) -> None:
        """Add each run's page, and diffs between a few runs, of the best settings first. Call it after the others."""
        for number in self.numbers:
            details = self.ask("run", number, with_code_and_output=with_code_and_output)
            if "refusal" in details:
                continue
            own = details["contents"]
            own |= {
                kind: [it for it in own[kind] if it in self._contents[kind]] for kind in ("metrics", "media", "axes")
            }
            own |= {"columns": [], "remarks": self._contents.get("remarks", [])}
            for place, attempt in enumerate(details["attempts"], 1):
                if attempt["printed"]:
                    self.ask("output", number, place)
            if len(details["attempts"]) > 1:
                self.ask("diff", number, with_code_and_output=with_code_and_output)
        few = list(dict.fromkeys([*(group["runs"][0] for group in groups), *self.numbers]))[:_MOST_DIFFERING_RUNS]
        for pair in ((one, other) for one in few for other in few if one != other):
            self.ask("diff", *pair, with_code_and_output=with_code_and_output)

    def _keep(self, kind: str, most: int, first: list[Json]) -> list[Json]:
        found = self._contents[kind]
        self._contents[kind] = [it for place, it in enumerate(found) if place < most or it in first]
        if len(self._contents[kind]) < len(found):
            remark = f"Of {len(found):,} names of {kind}, this report has {most:,}. `reporting show -m` chooses others."
            self._contents.setdefault("remarks", []).append(remark)
        return list(self._contents[kind])

    def _embed(self, run: int, item: Json) -> int:
        """Embed an item, and return the bytes that it takes. If it is missing or too large, the page says so."""
        kind, file = item["kind"], item.get("file", "")
        if kind == "text":
            return len(item["text"])
        if kind in ("histogram", "table"):
            if (size := len(packed(self.ask(kind, run, file)))) > _LARGEST_FILE:
                self.answers[kind, run, file] = {"refusal": f"{file} is too large for this report."}
                return 0
            return size
        try:
            data, mime_type = media_file(self.catalog[run], file, [kind]).read_bytes(), item["type"]
        except ReportingError:
            return 0
        if kind == "image" and len(data) > _LARGEST_UNTOUCHED_IMAGE and len(small := _shrunk(data)) < len(data):
            data, mime_type, item["about"] = small, "image/webp", f"{item['about']}, reduced for this report"
        if len(data) > _LARGEST_FILE or file in self.files:
            return 0
        self.files[file] = data_uri(mime_type, data)
        return len(self.files[file])


def _is_named(series: Json, patterns: Sequence[str]) -> bool:
    return any(metric_matches(pattern, *series["id"].split("/", 2)) for pattern in patterns)


def _by_importance(items: Sequence[Json]) -> Iterator[list[Json]]:
    """The items tick by tick: the last, the first, then the middle of each gap, so that any number is well spread."""
    ticks = [list(same) for _, same in groupby(items, lambda item: item["tick"])]
    last = len(ticks) - 1
    halved = (last * part // parts for parts in (2**n for n in range(8)) for part in range(parts + 1))
    return (ticks[place] for place in list(dict.fromkeys([last, *halved]))[:_MOST_TICKS])


def _shrunk(data: bytes) -> bytes:
    """A smaller, lossy copy; or `data` itself, if Pillow can't read it."""
    small = io.BytesIO()
    try:
        image = PIL.Image.open(io.BytesIO(data), formats=["PNG", "JPEG", "GIF", "WEBP", "BMP"]).convert("RGBA")
        image.thumbnail(_SHRUNK_PIXELS)
        image.save(small, "WEBP", quality=80, method=2)
    except (OSError, ValueError, PIL.Image.DecompressionBombError):
        return data
    return small.getvalue()


def _masked(data: Json) -> Json:
    """`data` with all its text searched for secrets once more, since a report is sent to others."""
    masked = cache(mask_text)
    return dict(map_values(lambda value: masked(value) if isinstance(value, str) else value, data))
