"""A run's tags: those of its program, in `run.json`, and later changes, which come through its inbox."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import orjson

from .._os.files import read_inside
from ..errors import ReportingError

TAGS_FILE = "tags.json"
_LONGEST = 100


def checked_tags(tags: object) -> list[str]:
    given = [] if tags is None else [tags] if isinstance(tags, str) or not isinstance(tags, Iterable) else list(tags)
    for tag in given:
        if not isinstance(tag, str) or not tag.strip() or not tag.isprintable() or "," in tag or len(tag) > _LONGEST:
            raise ReportingError(
                f"{tag!r} can't be a tag. A tag is printable text of up to {_LONGEST} characters, without a comma; "
                "give several as a list."
            )
    return list(dict.fromkeys(str(tag).strip() for tag in given))


def stored_changes(directory: Path) -> bytes:
    with suppress(OSError):
        return read_inside(directory, TAGS_FILE)
    return b""


def all_changes(entries: Iterable[Mapping[str, Any]], stored: str | bytes) -> dict[str, bool]:
    """Whether each tag was added or removed, by the file's `stored` text and then by the inbox's `entries`."""
    layers = [entry.get("changes") for entry in entries]
    with suppress(ValueError):
        layers.insert(0, orjson.loads(stored))
    return {tag: bool(kept) for layer in layers if isinstance(layer, dict) for tag, kept in layer.items()}


def tags_of(info: Mapping[str, Any], entries: Iterable[Mapping[str, Any]], stored: str | bytes) -> list[str]:
    """The tags in a run's `info`, with `all_changes`. Read the `entries` first, since they move to the file."""
    given = info.get("tags")
    tags = {tag: True for tag in given if isinstance(tag, str)} if isinstance(given, list) else {}
    return [tag for tag, kept in (tags | all_changes(entries, stored)).items() if kept]
