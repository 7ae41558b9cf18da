"""The media of `reporting show`: a list of names, and how each histogram has changed."""

import math
from collections.abc import Sequence

from .._text.layout import aligned, styled
from ..analysis.columns import MEDIA, Key
from ..analysis.rows import RunRow
from ..display import format_tick, format_value
from ..errors import ReportingError
from ..media import Bins, MediaFile
from ..naming import metric_matches
from ..records import Tick
from .cells import value_text
from .terminal_charts import Screen

_DEFAULT_NAME_COUNT, _DEFAULT_HISTORY_COUNT = 20, 2
_HISTORY_ROWS, _HISTORY_COLUMNS = 8, 48
_HEIGHTS, _ASCII_HEIGHTS = " ▁▂▃▄▅▆▇█", " .:-=+*#@"

Items = list[tuple[Tick, MediaFile]]


def media_series(row: RunRow, patterns: Sequence[str]) -> dict[tuple[str, str, str], Items]:
    """The items of each phase, tick type and name that a pattern matches, or of all if there is none."""

    def is_wanted(key: Key) -> bool:
        return not patterns or any(metric_matches(pattern, *key[1:]) for pattern in patterns)

    columns = row.run.cache.media(is_wanted) if any(key[0] == MEDIA for key in row.keys) else {}
    series = {
        key[1:]: [pair for pair in zip(it.ticks, it.values, strict=True) if pair[1]] for key, it in columns.items()
    }
    return {key: items for key, items in series.items() if items}


def media_section(screen: Screen, rows: Sequence[RunRow], patterns: Sequence[str]) -> list[str]:
    """What `show` prints of some runs' media; nothing if they have none."""
    found = [
        (format_value(f"#{number} {phase}/{name}" if len(rows) > 1 else f"{phase}/{name}"), tick_type, items)
        for number, row in enumerate(rows, 1)
        for (phase, tick_type, name), items in media_series(row, patterns).items()
    ]
    histograms = [entry for entry in found if entry[2][-1][1].kind == "histogram"]
    listed = found if patterns else sorted(found, key=lambda it: it[2][-1][1].kind == "histogram")[:_DEFAULT_NAME_COUNT]
    drawn = histograms if patterns else histograms[:_DEFAULT_HISTORY_COUNT]
    lines = _listing(listed) if found else []
    for name, tick_type, items in drawn:
        lines += ["", styled(name, "bold") + value_text(f" by {tick_type.lower()}", "dim"), *_history(screen, items)]
    if len(listed) < len(found) or len(drawn) < len(histograms):
        lines += ["", styled(f"There is media under {len(found):,} names. Choose among them with --metric.", "dim")]
    return lines


def _listing(found: list[tuple[str, str, Items]]) -> list[str]:
    """The table of media. A file's name has a line to itself, so that a narrow terminal does not wrap it."""
    table = [[styled(word, "dim") for word in ("media", "kind", "items", "latest")]]
    for name, tick_type, items in found:
        tick, item = items[-1]
        about = ", ".join(filter(None, [format_tick(tick_type, tick), item.summary(), item.caption]))
        table += [[name, format_value(item.kind), f"{len(items):,}", format_value(about)]]
        table += [["", "", "", value_text(item.relative_path, "dim")]]
    return [line.rstrip() for line in aligned(table, right=[2])]


def _history(screen: Screen, items: Items) -> list[str]:
    """A histogram over time: a row for each of some ticks, on one axis. Each is scaled to its own tallest bar."""
    places = sorted({round(n * (len(items) - 1) / (_HISTORY_ROWS - 1)) for n in range(_HISTORY_ROWS)})
    try:
        rows = [(items[n][0], items[n][1].read_bins()) for n in places if items[n][1].kind == "histogram"]
    except ReportingError as error:
        return [value_text(f"It can't be drawn: {error}.", "red")]
    low = min((bins.edges[0] for _, bins in rows if bins.counts), default=0.0)
    high = max((bins.edges[-1] for _, bins in rows if bins.counts), default=0.0)
    width = max(12, min(_HISTORY_COLUMNS, screen.width - 40))
    heights = _HEIGHTS if screen.unicode else _ASCII_HEIGHTS
    table = [["", "", styled("mean", "dim"), styled("std", "dim")]]
    for tick, bins in rows:
        columns = _columns(bins, low, high, width)
        tallest = max(columns) or 1
        bars = "".join(heights[math.ceil((len(heights) - 1) * (column / tallest))] for column in columns)
        odd = ", ".join(f"{count:,} {what}" for count, what in ((bins.nan, "NaN"), (bins.inf, "inf")) if count)
        moments = [value_text("" if value is None else value) for value in (bins.mean, bins.std)]
        table.append([value_text(tick, "dim"), styled(bars, "cyan"), *moments, styled(odd, "red")])
    left = format_value(low)
    table.append(["", styled(f"{left} {format_value(high):>{max(0, width - len(left) - 1)}}", "dim")])
    return [line.rstrip() for line in aligned(table, right=(0, 2, 3))]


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
