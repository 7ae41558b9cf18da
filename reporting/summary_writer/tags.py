"""Which metric of the run a TensorBoard tag is: `Loss/train` is `Loss` in the phase Train."""

import json
from contextlib import suppress
from pathlib import Path

from .._os.files import open_inside
from .._text.messages import plain_text
from ..naming import phase_named
from ..tfevents.tags import free_metric

TAGS_FILE = "tensorboard_tags.jsonl"
"""A line `[phase, name, tag]` for each tag. The hook `tensorboard` reads it, to write none of them a second time."""


class TagNames:
    """Gives each tag a phase and a name of its own, which it keeps for every later writer of `folder`."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._default_phase = phase_named(folder.name) or "Train"
        self._metrics: dict[str, tuple[str, str]] = {}
        self._taken: set[tuple[str, str]] = set()
        self._read_to = 0
        self._read()

    def __contains__(self, tag: str) -> bool:
        return tag in self._metrics

    def metric_of(self, tag: str) -> tuple[str, str]:
        """The phase and the name."""
        if tag not in self._metrics:
            self._read()
        if tag not in self._metrics:
            phase, name = self._metrics[tag] = free_metric(tag, self._default_phase, self._metrics, self._taken)
            self._taken.add((phase, name))
            with suppress(OSError), open_inside(self._folder, TAGS_FILE, "ab") as file:
                file.write(json.dumps([phase, name, tag]).encode() + b"\n")
        return self._metrics[tag]

    def _read(self) -> None:
        """Take in what other writers have added."""
        with suppress(OSError), open_inside(self._folder, TAGS_FILE) as file:
            file.seek(self._read_to)
            for line in file:
                with suppress(ValueError, TypeError):
                    phase, name, tag = map(str, json.loads(line))
                    self._taken.add(self._metrics.setdefault(tag, (plain_text(phase), plain_text(name))))
            self._read_to = file.tell()
