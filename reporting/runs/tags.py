"""A run's tags: those of its program, in `run.json`, and later changes, in a file that its writer leaves alone."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from .._os.files import read_inside, replace_inside
from ..errors import ReportingError
from .run import Run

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


def tags_of(run: Run) -> list[str]:
    return changed_tags(run.info, _stored(run))


def changed_tags(info: Mapping[str, Any], changes: str | bytes) -> list[str]:
    """The tags in a run's `info`, with the `changes` that its file of tags holds."""
    given = info.get("tags")
    tags = {tag: True for tag in given if isinstance(tag, str)} if isinstance(given, list) else {}
    return [tag for tag, kept in (tags | _parsed(changes)).items() if kept]


def change_tags(run: Run, tags: Iterable[str], keep: bool) -> None:
    """Add `tags`, or without `keep` remove them."""
    changes = _parsed(_stored(run)) | dict.fromkeys(tags, keep)
    try:
        replace_inside(run.dir, TAGS_FILE, [json.dumps(changes, indent=2).encode(), b"\n"])
    except OSError as error:
        raise ReportingError(
            f"Cannot write {run.dir / TAGS_FILE}: {error.strerror}. The tags are as they were."
        ) from None


def _stored(run: Run) -> bytes:
    with suppress(OSError):
        return read_inside(run.dir, TAGS_FILE)
    return b""


def _parsed(text: str | bytes) -> dict[str, bool]:
    with suppress(ValueError, RecursionError):
        if isinstance(changes := json.loads(text), dict):
            return changes
    return {}
