"""Media as wandb's own types. They get files, since from arrays they need more libraries and misread floats."""

import hashlib
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from reporting import MediaFile, Record, Run

_LONGEST_KEY = 150
_UNSAFE_IN_A_PATH = re.compile(r"[^\w. /-]|^[./]|(?<=[./])[./]")
_MOST_ROWS = 10_000


@contextmanager
def media_row(record: Record, run: Run) -> Iterator[dict[str, Any]]:
    """The record's media by wandb's keys. Log it inside the block, while the files exist that wandb copies."""
    row: dict[str, Any] = {}
    if not record.media:
        yield row
        return
    with tempfile.TemporaryDirectory() as folder:
        for key, item in record.media.items():
            try:
                value = _value(key, item.within(run.dir), Path(folder), run)
            except Exception as error:  # its file is lost, or wandb won't have it
                run.warn(f"wandb lacks an item of '{key}': {error}.")
            else:
                row[_safe_key(f"{record.phase}/{record.tick_type}/{key}")] = value
        yield row


def _value(key: str, item: MediaFile, folder: Path, run: Run) -> Any:
    import wandb

    if item.kind == "histogram":
        bins = item.read_bins()
        if bins.nan or bins.inf:
            run.warn(f"wandb's histograms leave out the NaN and infinite values of '{key}'.")
        return wandb.Histogram(np_histogram=(bins.counts, bins.edges)) if bins.counts else None
    if item.kind == "table":
        cells = item.read_cells()
        if len(cells.rows) > _MOST_ROWS:
            run.warn(f"wandb shows only the first {_MOST_ROWS:,} rows of the table '{key}'.")
        return wandb.Table(columns=cells.columns, data=cells.rows[:_MOST_ROWS], allow_mixed_types=True)
    suffix = item.path.suffix[1:]
    if item.kind == "video" and suffix not in wandb.Video.EXTS:
        return f"wandb can't play this video. It is {item.relative_path} in the run's folder."
    copy = folder / item.path.name  # the run's own file may not be compressed yet
    copy.write_bytes(item.read_bytes())
    if item.kind == "video":
        return wandb.Video(str(copy), caption=item.caption, format=suffix)
    return (wandb.Image if item.kind == "image" else wandb.Audio)(str(copy), caption=item.caption)


def _safe_key(key: str) -> str:
    """A key that is safe as a path, since wandb makes one of it. A key that has to change gets a hash appended."""
    name = _UNSAFE_IN_A_PATH.sub("_", key).encode()[:_LONGEST_KEY].decode(errors="ignore")
    return key if name == key else f"{name}__{hashlib.sha1(key.encode(), usedforsecurity=False).hexdigest()[:10]}"
