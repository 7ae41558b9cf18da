"""A run's tags: those of its program, in `run.json`, and later changes, in a file that its writer leaves alone."""

import json
from collections.abc import Iterable
from contextlib import suppress

from .._os.files import read_inside, replace_inside
from ..errors import ReportingError
from .cache_files import RunLike

_FILE = "tags.json"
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


def tags_of(run: RunLike) -> list[str]:
    given = run.info.get("tags")
    tags = {tag: True for tag in given if isinstance(tag, str)} if isinstance(given, list) else {}
    return [tag for tag, kept in (tags | _changes(run)).items() if kept]


def change_tags(run: RunLike, tags: Iterable[str], keep: bool) -> None:
    """Add `tags`, or without `keep` remove them."""
    changes = _changes(run) | dict.fromkeys(tags, keep)
    try:
        replace_inside(run.dir, _FILE, [json.dumps(changes, indent=2).encode(), b"\n"])
    except OSError as error:
        raise ReportingError(f"Cannot write {run.dir / _FILE}: {error.strerror}. The tags are as they were.") from None


def _changes(run: RunLike) -> dict[str, bool]:
    with suppress(OSError, ValueError, RecursionError):
        if isinstance(changes := json.loads(read_inside(run.dir, _FILE)), dict):
            return changes
    return {}
