"""A run's tags: those of its program, in `run.json`, and later changes, which come through its inbox."""

from collections.abc import Iterable, Mapping
from typing import Any

from ..errors import ReportingError
from .inbox import tag_changes
from .run import Run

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
    return changed_tags(run.info, tag_changes(run.dir))


def changed_tags(info: Mapping[str, Any], changes: Mapping[str, bool]) -> list[str]:
    """The tags in a run's `info`, with the `changes` that were made from outside its program."""
    given = info.get("tags")
    tags = {tag: True for tag in given if isinstance(tag, str)} if isinstance(given, list) else {}
    return [tag for tag, kept in {**tags, **changes}.items() if kept]
