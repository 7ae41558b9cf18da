"""A run's media, and the text that it has reported. No file is read but those in its folder of media."""

from collections.abc import Sequence
from contextlib import suppress

from .._text.masking import mask_cells, mask_metrics, mask_text
from ..analysis.columns import METRIC, Key
from ..errors import ReportingError
from ..media import MediaFile
from ..media.content import MIME_TYPES
from .catalog import Catalog, Entry
from .cells import Json, finite, table, value_cell

_MOST_TEXTS = 5000


def strips(catalog: Catalog, series: str, runs: Sequence[int], most: int) -> list[Json]:
    """A strip for each of the first `most` `runs` that have media or text under `series`: its items, by tick."""
    found: list[Json] = []
    for entry in catalog.among(runs):
        with suppress(ReportingError):
            if len(found) < most and (strip := _strip(entry, series))["items"]:
                found.append(strip)
    return found


def _strip(entry: Entry, series: str) -> Json:
    def is_wanted(key: Key) -> bool:
        return "/".join(key[1:]) == series

    cache, items, left_out = entry.row.run.cache, list[Json](), 0
    for column in cache.media(is_wanted).values():
        items += [_item(tick, item) for tick, item in zip(column.ticks, column.values, strict=True) if item]
    for (*_, name), column in cache.columns(lambda key: key[0] == METRIC and is_wanted(key)).items():
        texts = [pair for pair in zip(column.ticks, column.values, strict=True) if isinstance(pair[1], str)]
        left_out = len(texts[:-_MOST_TEXTS])
        for tick, text in texts[left_out:]:
            items.append({"tick": finite(tick), "kind": "text", "text": mask_metrics({name: text})[name]})
    return {"run": entry.number, "items": sorted(items, key=lambda it: it["tick"]), "count": len(items) + left_out}


def _item(tick: float, item: MediaFile) -> Json:
    about = {"caption": item.caption and mask_text(item.caption), "about": item.summary()}
    return {"tick": finite(tick), "kind": item.kind, "type": item.mime_type, "file": item.relative_path, **about}


def media_file(entry: Entry, file: str, kinds: Sequence[str] = ("image", "audio", "video")) -> MediaFile:
    """The run's media item `file`. Raises ReportingError unless it is named like one and is a plain file in the run."""
    kind = next((kind for kind in kinds if file.rpartition(".")[2] in MIME_TYPES[kind]), None)
    try:
        return MediaFile.from_dict({"kind": kind, "file": file}, entry.row.run.fetch_media())
    except ValueError:
        raise ReportingError("The run has no such media.") from None


def histogram(catalog: Catalog, run: int, file: str) -> Json:
    bins = media_file(catalog[run], file, ["histogram"]).read_bins()
    return {"edges": bins.edges, "counts": bins.counts}


def cells(catalog: Catalog, run: int, file: str) -> Json:
    content = media_file(catalog[run], file, ["table"]).read_cells()
    rows = (mask_cells(content.columns, row) for row in content.rows)
    return table(
        content.columns, ([{"text": it} if isinstance(it, str) else value_cell(it) for it in row] for row in rows)
    )
