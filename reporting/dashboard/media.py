"""A run's images, audio, video, histograms and tables. No file is read but those that its journal names as media."""

from collections.abc import Sequence
from contextlib import suppress

from .._text.masking import mask_cells, mask_text
from ..analysis.columns import MEDIA
from ..errors import ReportingError
from ..media import MediaFile
from ..media.content import MIME_TYPES
from ..records import Tick
from .catalog import Catalog, Entry
from .cells import Json, finite, table, value_cell


def strips(catalog: Catalog, series: str, runs: Sequence[int], most: int) -> list[Json]:
    """The items under the name `series`, of the first `most` of the `runs` that have any."""
    found: list[Json] = []
    for entry in catalog.among(runs):
        if len(found) < most and (items := items_of(entry, series)):
            found.append(strip_of(entry, items, len(items)))
    return found


def items_of(entry: Entry, series: str) -> list[tuple[Tick, MediaFile]]:
    """In the order of their ticks."""
    cache, items = entry.row.run.cache, list[tuple[Tick, MediaFile]]()
    with suppress(ReportingError):
        for column in cache.columns(lambda key: key[0] == MEDIA and "/".join(key[1:]) == series).values():
            items += [(tick, item) for tick, item in zip(column.ticks, cache.media_items(column), strict=True) if item]
    return sorted(items, key=lambda pair: pair[0])


def strip_of(entry: Entry, items: Sequence[tuple[Tick, MediaFile]], count: int) -> Json:
    told = [
        {"tick": finite(tick), "kind": item.kind, "type": item.mime_type, "file": item.relative_path}
        | {"caption": item.caption and mask_text(item.caption), "about": item.summary()}
        for tick, item in items
    ]
    return {"run": entry.number, "items": told, "count": count}


def media_file(entry: Entry, file: str, kinds: Sequence[str] = ("image", "audio", "video")) -> MediaFile:
    """Raises ReportingError unless `file` has the form of an item's name, and is a plain file inside the run."""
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
