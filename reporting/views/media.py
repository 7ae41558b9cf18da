"""The media of `reporting show`: a list of names, and how each histogram has changed."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from rich.console import Console, Group, RenderableType
from rich.text import Text

from ..display import format_tick, format_value
from ..errors import ReportingError
from ..media import Bins, MediaFile
from ..naming import metric_matches
from ..records import Record, Tick
from .rich_text import new_table, text_of

_UNASKED_NAMES, _UNASKED_COURSES = 20, 2
_COURSE_ROWS, _COURSE_COLUMNS = 8, 48
_MOST_KEPT = 64
_HEIGHTS, _ASCII_HEIGHTS = " ▁▂▃▄▅▆▇█", " .:-=+*#@"


class TickedItem(NamedTuple):
    """An item of media, and its record's tick."""

    tick: Tick
    item: MediaFile


@dataclass(slots=True)
class MediaSeries:
    """The items of one name in one stream: how many, the latest, and every `stride`th."""

    phase: str
    tick_type: str
    name: str
    latest: TickedItem
    count: int = 0
    stride: int = 1
    kept: list[TickedItem] = field(default_factory=list)

    def add(self, entry: TickedItem) -> None:
        if self.count % self.stride == 0:
            self.kept.append(entry)
            if len(self.kept) > _MOST_KEPT:
                self.kept, self.stride = self.kept[::2], 2 * self.stride
        self.latest, self.count = entry, self.count + 1

    def spread(self, most: int) -> list[TickedItem]:
        """Up to `most` items, evenly from the first to the latest."""
        entries = self.kept if self.kept[-1] is self.latest else [*self.kept, self.latest]
        if len(entries) <= most:
            return entries
        return [entries[round(n * (len(entries) - 1) / (most - 1))] for n in range(most)]


class MediaIndex:
    """A run's media by name, in memory that does not grow with the run's length."""

    def __init__(self) -> None:
        self._series: dict[tuple[str, str, str], MediaSeries] = {}

    def add(self, records: Iterable[Record]) -> None:
        for record in records:
            for name, item in record.media.items():
                key, entry = (record.phase, record.tick_type, name), TickedItem(record.tick, item)
                if key not in self._series:
                    self._series[key] = MediaSeries(*key, entry)
                self._series[key].add(entry)

    def select(self, patterns: Sequence[str]) -> list[MediaSeries]:
        """Those that any pattern matches, or all if there is none."""
        return [
            series
            for key, series in self._series.items()
            if not patterns or any(metric_matches(pattern, *key) for pattern in patterns)
        ]


def media_section(console: Console, indexes: Sequence[MediaIndex], patterns: Sequence[str]) -> list[RenderableType]:
    """What `show` prints of some runs' media; nothing if they have none."""
    found = [
        (f"#{number} " * (len(indexes) > 1), series)
        for number, index in enumerate(indexes, 1)
        for series in index.select(patterns)
    ]
    histograms = [entry for entry in found if entry[1].latest.item.kind == "histogram"]
    listed = found if patterns else sorted(found, key=lambda e: e[1].latest.item.kind == "histogram")[:_UNASKED_NAMES]
    drawn = histograms if patterns else histograms[:_UNASKED_COURSES]
    parts: list[RenderableType] = [Text(), _listing(listed)] if found else []
    parts += [_course(console, run, series) for run, series in drawn]
    if len(listed) < len(found) or len(drawn) < len(histograms):
        parts.append(Text(f"\nThere is media under {len(found):,} names. Choose among them with --metric.", "dim"))
    return parts


def _listing(found: list[tuple[str, MediaSeries]]) -> RenderableType:
    """A file's name has a line to itself, so that a narrow terminal does not fold it."""
    table = new_table("media", "kind", "items", "latest", right=("items",))
    for run, series in found:
        tick, item = series.latest
        about = ", ".join(filter(None, [format_tick(series.tick_type, tick), item.summary(), item.caption]))
        latest = Text("\n").join([text_of(about), Text(item.relative_path, "dim")])
        table.add_row(text_of(f"{run}{series.phase}/{series.name}"), Text(item.kind), Text(f"{series.count:,}"), latest)
    return table


def _course(console: Console, run: str, series: MediaSeries) -> RenderableType:
    """A row for each of some ticks, all on one axis. Each row is scaled to its own tallest column."""
    title = Text.assemble(
        text_of(f"{run}{series.phase}/{series.name}", "bold"), text_of(f" by {series.tick_type.lower()}", "dim")
    )
    try:
        rows = [(tick, item.read_bins()) for tick, item in series.spread(_COURSE_ROWS) if item.kind == "histogram"]
    except ReportingError as error:
        return Group(Text(), title, text_of(f"It can't be drawn: {error}.", "red"))
    low = min((bins.edges[0] for _, bins in rows if bins.counts), default=0.0)
    high = max((bins.edges[-1] for _, bins in rows if bins.counts), default=0.0)
    width = max(12, min(_COURSE_COLUMNS, console.width - 40))
    heights = _ASCII_HEIGHTS if console.options.ascii_only else _HEIGHTS
    table = new_table(" ", "  ", "mean", "std", "   ", right=(" ", "mean", "std"))
    for tick, bins in rows:
        columns = _columns(bins, low, high, width)
        tallest = max(columns) or 1
        bars = "".join(heights[math.ceil((len(heights) - 1) * (column / tallest))] for column in columns)
        odd = ", ".join(f"{count:,} {what}" for count, what in ((bins.nan, "NaN"), (bins.inf, "inf")) if count)
        moments = [text_of("" if value is None else value) for value in (bins.mean, bins.std)]
        table.add_row(text_of(tick, "dim"), Text(bars, "cyan", no_wrap=True), *moments, Text(odd, "red"))
    left = format_value(low)
    table.add_row(Text(), Text(f"{left} {format_value(high):>{max(0, width - len(left) - 1)}}", "dim"))
    return Group(Text(), title, table)


def _columns(bins: Bins, low: float, high: float, width: int) -> list[float]:
    """The counts, shared out among `width` equal columns from `low` to `high`."""
    columns = [0.0] * width
    span = high / 2 - low / 2  # halved, so that it can't overflow
    places = [width * ((edge / 2 - low / 2) / span if span else 0.5) for edge in bins.edges]
    for start, end, count in zip(places, places[1:], bins.counts, strict=False):
        first = min(int(start), width - 1)
        if end <= first + 1:
            columns[first] += count
            continue
        for n in range(first, min(math.ceil(end), width)):
            columns[n] += count * (min(end, n + 1) - max(start, n)) / (end - start)
    return columns
