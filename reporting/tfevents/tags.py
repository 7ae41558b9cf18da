"""Which metric of a run a tag is: `Loss/train` is `Loss` in the phase Train."""

from collections.abc import Collection, Container
from pathlib import Path

from .._text.messages import plain_text
from ..naming import split_phase


def free_metric(tag: str, default: str, others: Collection[str], taken: Container[tuple[str, str]]) -> tuple[str, str]:
    """A phase and a name for `tag` among the `others`. The phase is `default` unless it tells, and none is `taken`."""
    tag = plain_text(tag).removesuffix("/text_summary")
    told, name = split_phase(tag, others)
    phase = told or default
    if (phase, name) in taken:
        name = tag
    while (phase, name) in taken:
        name += "_"
    return phase, name


def curve_name(tag: str, folder: Path, log_dir: Path) -> str | None:
    """The key that `add_scalars(tag, ...)` made `folder` for, if it did."""
    name, start = "_".join(folder.relative_to(log_dir).parts), tag.replace("/", "_") + "_"
    return name.removeprefix(start) if name.startswith(start) else None
