"""The one object that says what a mirrored run is: its pieces, its `run.json`, its summary and its small files."""

import json
import os
import re
import time
import zlib
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from ..analysis.summary import UNREADABLE
from ..errors import ReportingError
from ..journal.lines import LATEST_FORMAT
from ..journal.reader import JournalFile
from ..runs.copies import as_copy
from ..runs.liveness import STALE_AFTER
from ..runs.repair import wrong_fields
from .remote_folder import RemoteFolder

MANIFESTS_DIR = "manifests"
WRITER = r"\d{8}-[0-9a-f]{8}"
"""A writer's name: its turn at the run, and random digits that settle a tie. The highest one has the run."""

_FORMAT = 1
_NAME = re.compile(rf"{WRITER}-\d{{10}}\.json\.gz")
_GZIP = 31  # zlib's `wbits`
_LARGEST = 2**28  # bytes, unpacked
_TRIES = 5


@dataclass
class Manifest:
    """A mirrored run at one moment.

    Attributes:
        writer: Who wrote this, and `count` how many manifests it has written.
        job: When the job that it mirrors started. A restarted companion is a new writer for the same job.
        alive_at: That job's last sign of life, and `every` the seconds between its uploads.
        info: The run's `run.json`.
        spans: For each stretch of the journal, its writer and the offset of its end.
        tail: The checksum of the journal's last bytes.
        recent: The names of the last pieces, which spare a reader that follows the run from listing all.
        summary: The run's summary as text, so that a list of runs needs no journal.
        files: The text of the hooks' cursors and other small files, by name.
    """

    writer: str = ""
    count: int = 0
    job: float = 0.0
    alive_at: float = 0.0
    every: float = 0.0
    info: dict[str, Any] = field(default_factory=dict)
    spans: list[tuple[str, int]] = field(default_factory=list)
    tail: int = 0
    recent: list[str] = field(default_factory=list)
    summary: str = ""
    files: dict[str, str] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return f"{self.writer}-{self.count:010d}.json.gz"

    @property
    def size(self) -> int:
        """The journal's."""
        return self.spans[-1][1] if self.spans else 0

    @property
    def status(self) -> str:
        is_silent = time.time() - self.alive_at > max(STALE_AFTER, 3 * self.every)
        return "crashed" if self.info["status"] == "running" and is_silent else str(self.info["status"])

    def info_as(self, name: str) -> dict[str, Any]:
        """`info` for a folder called `name` on this machine. A mirror under a name that is not its run's is a copy."""
        info = {key: value for key, value in self.info.items() if key != "folder"}
        if info["name"] == name:
            return info
        return as_copy(info, f"{info['id'][:16]}{zlib.crc32(name.encode()):08x}", name)

    def next_writer(self) -> str:
        return f"{int(self.writer[:8] or 0) + 1:08d}-{os.urandom(4).hex()}"

    def writer_before(self, offset: int) -> str | None:
        """Who wrote the journal's byte before `offset`."""
        return next((writer for writer, end in self.spans if offset <= end), None)

    def is_start_of(self, journal: JournalFile) -> bool:
        """Whether `journal` is the mirrored one, or goes on from it."""
        return journal.extent()[0] >= self.size and journal.fingerprint(self.size) == self.tail

    def save(self, run: RemoteFolder) -> None:
        packer = zlib.compressobj(wbits=_GZIP)
        data = packer.compress(json.dumps({"format": _FORMAT, **vars(self)}).encode()) + packer.flush()
        (run / MANIFESTS_DIR).write({self.name: data})


def manifest_sizes(run: RemoteFolder) -> dict[str, int]:
    """By name, the newest first."""
    files = (run / MANIFESTS_DIR).files(few=True)
    return {name: files[name] for name in sorted(filter(_NAME.fullmatch, files), reverse=True)}


def latest_manifest(run: RemoteFolder, known: Manifest | None = None) -> Manifest | None:
    """None if there is no such run. One that is `known` is not fetched again. Raises ReportingError."""
    for _ in range(_TRIES):  # a writer deletes each manifest once it has written the next
        if not (sizes := manifest_sizes(run)):
            return None
        for name, size in sizes.items():  # on a plain file system, the newest may be half written
            if known and known.name == name:
                return known
            (data,) = (run / MANIFESTS_DIR).read([(name, min(size, _LARGEST))]) if size else [None]
            if data and (manifest := _parsed(data, run)) and manifest.name == name:
                return manifest
    raise ReportingError(
        f"The mirror at {run} is damaged: its manifest can't be read. Delete its folder {MANIFESTS_DIR}, "
        "and mirror the run again with `reporting replay RUN --reporting mirror`."
    )


def _parsed(data: bytes, run: RemoteFolder) -> Manifest | None:
    """It may be anyone's, so each field is checked."""
    with suppress(zlib.error, *UNREADABLE):
        found = json.loads(zlib.decompressobj(_GZIP).decompress(data, _LARGEST))
        if found["format"] > _FORMAT or found["info"]["format"] > LATEST_FORMAT:
            raise ReportingError(f"{run} was written by a later version. Upgrade reporting-hooks.")
        manifest = Manifest(**{key: type(usual)(found[key]) for key, usual in vars(Manifest()).items()})
        manifest.spans = [(str(writer), int(end)) for writer, end in manifest.spans]
        ends = [0, *(end for _, end in manifest.spans)]
        texts = [*manifest.recent, *manifest.files.values()]
        is_sound = ends == sorted(ends) and 0 <= manifest.alive_at < 1e11 and all(type(text) is str for text in texts)
        if is_sound and not wrong_fields(manifest.info):
            return manifest
    return None
