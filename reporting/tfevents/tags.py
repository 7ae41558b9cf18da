"""Maps TensorBoard's tags to a run's metrics: `Loss/train` is `Loss` in the phase Train."""

import json
from collections.abc import Collection, Container
from contextlib import suppress
from pathlib import Path

from .._os.files import open_inside
from .._text.messages import plain_text
from ..naming import phase_named, split_phase
from ..records import Stream, stream_of
from ..runs.run import WRITER_TAGS_FILE


class TagNames:
    """Gives each tag of a SummaryWriter a metric of its own, which it keeps for every later writer of `folder`.

    A file there has a line `[phase, name, tag]` for each.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.metrics: dict[str, tuple[str, str]] = {}
        self._taken: set[tuple[str, str]] = set()
        self._read_to = 0
        self.taken()

    def metric_of(self, tag: str) -> tuple[str, Stream]:
        """The name and the stream for `tag`."""
        if tag not in self.metrics:
            metric = free_metric(tag, phase_named(self.folder.name) or "Train", self.metrics, self.taken())
            self._taken.add(self.metrics.setdefault(tag, metric))
            with suppress(OSError), open_inside(self.folder, WRITER_TAGS_FILE, "ab") as file:
                file.write(json.dumps([*self.metrics[tag], tag]).encode() + b"\n")
        phase, name = self.metrics[tag]
        return name, stream_of(phase, "STEP")

    def taken(self) -> Collection[tuple[str, str]]:
        """The phase and name of each tag that any writer has had so far."""
        with suppress(OSError), open_inside(self.folder, WRITER_TAGS_FILE) as file:
            file.seek(self._read_to)
            for line in file:
                with suppress(ValueError, TypeError):
                    phase, name, tag = map(str, json.loads(line))
                    self._taken.add(self.metrics.setdefault(tag, (plain_text(phase), plain_text(name))))
            self._read_to = file.tell()
        return self._taken


def free_metric(tag: str, default: str, others: Collection[str], taken: Container[tuple[str, str]]) -> tuple[str, str]:
    """A phase and a name for `tag` that are not `taken`. The phase is `default` unless the tag names one."""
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
