"""The one object that says what a mirrored run is: its pieces, its `run.json`, its summary and its files."""

import gzip
import json
import os
import re
import time
import zlib
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ..errors import MALFORMED, ReportingError
from ..journal.lines import LATEST_FORMAT
from ..journal.reader import JournalFile
from ..records import LATEST_TIME
from ..runs.copies import as_copy
from ..runs.inbox import ENTRY_NAME
from ..runs.liveness import is_silent, without_job
from ..runs.repair import wrong_fields
from ..runs.state_file import StateFile
from .remote_folder import MirrorRefused, MirrorUnreachable, RemoteFolder

MANIFESTS_DIR = "manifests"
"""The folder of manifests. It also holds what others send to the run's inbox, so one listing shows all that is new."""

HOLDER_FILE = "mirror.holder"
WRITER = r"\d{8}-[0-9a-f]{8}"
"""The pattern of a writer's name: its turn at the run, and random digits that break a tie. The highest owns the run."""

_FORMAT = 2  # 1 had no holder, attached files or inbox, and no merged pieces
_NAME = re.compile(rf"{WRITER}-\d{{10}}\.json\.gz")
_GZIP = 31  # zlib's `wbits`
_LARGEST = 2**28  # bytes, unpacked
_TRIES = 5
_PAUSE = 0.2  # seconds


@dataclass
class Manifest:
    """A mirrored run at one moment.

    Attributes:
        writer: The name of this manifest's writer, and `count` how many manifests it has written.
        holder: The folder that it writes from, as `holder_of` names it. No other folder may add to the run.
        job: When the job that it mirrors started. A restarted companion is a new writer for the same job.
        alive_at: That job's last sign of life, and `every` the seconds between its uploads.
        info: The run's `run.json`.
        spans: For each stretch of the journal, its writer and the offset of its end.
        tail: The checksum of the journal's last bytes.
        summary: The run's summary as text, so that a list of runs needs no journal.
        files: The text of the hooks' cursors and other small files, by name.
        attached: For each larger file, by name: its object in `files/`, that object's size, and when it was changed.
        taken: The inbox's entries that the run has taken in, and that the store may still list.
    """

    writer: str = ""
    count: int = 0
    holder: str = ""
    job: float = 0.0
    alive_at: float = 0.0
    every: float = 0.0
    info: dict[str, Any] = field(default_factory=dict)
    spans: list[tuple[str, int]] = field(default_factory=list)
    tail: int = 0
    summary: str = ""
    files: dict[str, str] = field(default_factory=dict)
    attached: dict[str, tuple[str, int, float]] = field(default_factory=dict)
    taken: list[str] = field(default_factory=list)

    @property
    def name(self) -> str:
        return f"{self.writer}-{self.count:010d}.json.gz"

    @property
    def size(self) -> int:
        """The mirrored journal's size in bytes."""
        return self.spans[-1][1] if self.spans else 0

    @property
    def status(self) -> str:
        return str(self.true_info(self.info)["status"])

    def true_info(self, info: dict[str, Any]) -> dict[str, Any]:
        """The run's `info`; if its job has gone silent, with the final status that the job could not send."""
        return without_job(info, self.alive_at) if is_silent(self.alive_at, self.every) else info

    def info_as(self, name: str) -> dict[str, Any]:
        """`info` for a folder called `name` on this machine. A mirror under a name that is not its run's is a copy."""
        info = {key: value for key, value in self.info.items() if key != "folder"}
        if info["name"] == name:
            return info
        return as_copy(info, f"{info['id'][:16]}{zlib.crc32(name.encode()):08x}", name)

    def is_held_by(self, directory: Path, job: float) -> bool:
        """Whether the folder `directory`, whose attempt started at `job`, may write this run."""
        return self.job == job or (self.holder == holder_of(directory) if self.holder else self.job < job)

    def handed_to(self, directory: Path, job: float) -> "Manifest":
        """The first manifest of the run's next writer."""
        writer = f"{int(self.writer[:8] or 0) + 1:08d}-{os.urandom(4).hex()}"
        return replace(self, writer=writer, count=0, holder=holder_of(directory), job=job)

    def writer_before(self, offset: int) -> str | None:
        """Who wrote the journal's byte before `offset`."""
        return next((writer for writer, end in self.spans if offset <= end), None)

    def is_start_of(self, journal: JournalFile) -> bool:
        """Whether `journal` is the mirrored one, or goes on from it."""
        return journal.extent()[0] >= self.size and journal.fingerprint(self.size) == self.tail

    def save(self, run: RemoteFolder) -> None:
        data = json.dumps({"format": _FORMAT, **vars(self)}).encode()
        (run / MANIFESTS_DIR).write({self.name: gzip.compress(data, 6)})


def holder_of(directory: Path) -> str:
    """A name for a run's folder that no copy of it has, on this machine or another."""
    file = StateFile(directory, HOLDER_FILE)
    if not (token := file.load().get("token")):
        file.save({"token": (token := os.urandom(8).hex())})
        file.close()
    return f"{token}-{directory.stat().st_ino}"


class Listing:
    """What the store lists for `run` at this moment: its `manifests`, the newest first, and its `inbox`, with sizes."""

    def __init__(self, run: RemoteFolder) -> None:
        self.files = (run / MANIFESTS_DIR).files(few=True)
        self.manifests = {name: self.files[name] for name in sorted(filter(_NAME.fullmatch, self.files), reverse=True)}
        self.inbox = {
            name: min(self.files[name], _LARGEST) for name in sorted(filter(ENTRY_NAME.fullmatch, self.files))
        }


def certain_manifest(run: RemoteFolder) -> Manifest | None:
    """`latest_manifest` for a writer, which must be sure that None means that there is no run.

    A missing bucket and a proxy's 404 both list as empty. So only a listing that shows an object just written counts.
    """
    folder, probe = run / MANIFESTS_DIR, f"probe-{os.urandom(4).hex()}"
    for tries_left in reversed(range(_TRIES)):
        try:
            if manifest := latest_manifest(run):
                return manifest
            folder.write({probe: b""})
            listing = Listing(run)
        except MirrorRefused:
            if not tries_left:
                raise
            time.sleep(_PAUSE)
            continue
        with suppress(MirrorUnreachable):  # the job may have no right to delete
            folder.remove(probe)
        if probe in listing.files and not listing.manifests:
            return None
    raise MirrorUnreachable(f"Cannot reach {run}: it does not list what it holds")


def latest_manifest(
    run: RemoteFolder, known: Manifest | None = None, listing: Listing | None = None
) -> Manifest | None:
    """The run's newest manifest, or None if there is no run. The `known` one isn't refetched. Raises ReportingError."""
    for tried in range(_TRIES):
        if not (sizes := (listing if listing and not tried else Listing(run)).manifests):
            return None
        for name, size in sizes.items():  # on a plain file system, the newest may be half written
            if known and known.name == name:
                return known
            (data,) = (run / MANIFESTS_DIR).read([(name, min(size, _LARGEST))]) if size else [b""]
            if data is None:  # a writer deletes each manifest once it has written the next
                break
            if (manifest := _parsed(data, run)) and manifest.name == name:
                return manifest
    raise ReportingError(
        f"The mirror at {run} is damaged: its manifest can't be read. Delete its folder {MANIFESTS_DIR}, "
        "and mirror the run again with `reporting replay RUN --reporting mirror`."
    )


def unpacked(data: bytes) -> bytes:
    """Gunzip `data`, up to a size that none of our objects reaches. Raises zlib.error."""
    return zlib.decompressobj(_GZIP).decompress(data, _LARGEST)


def _parsed(data: bytes, run: RemoteFolder) -> Manifest | None:
    """The manifest in `data`, or None if it is damaged. Anyone may have written it, so each field is checked."""
    with suppress(zlib.error, *MALFORMED):
        found = json.loads(unpacked(data))
        if found["format"] > _FORMAT or found["info"]["format"] > LATEST_FORMAT:
            raise ReportingError(f"{run} was written by a later version. Upgrade reporting-hooks.")
        manifest = Manifest(**{key: type(usual)(found.get(key, usual)) for key, usual in vars(Manifest()).items()})
        manifest.spans = [(str(writer), int(end)) for writer, end in manifest.spans]
        manifest.attached = {name: (str(key), int(n), float(at)) for name, (key, n, at) in manifest.attached.items()}
        ends = [0, *(end for _, end in manifest.spans)]
        texts = [*manifest.taken, *manifest.files.values()]
        is_sound = (
            ends == sorted(ends) and 0 <= manifest.alive_at < LATEST_TIME and all(type(text) is str for text in texts)
        )
        if is_sound and not wrong_fields(manifest.info):
            return manifest
    return None
