"""The code that an attempt runs: its commit, the changes that are not committed, and the installed packages."""

import json
import os
import re
import sys
from contextlib import suppress
from pathlib import Path

from .._text.masking import mask_text
from .._text.messages import Warnings
from .run import DIFF_FILE, PACKAGES_FILE

_LARGEST_DIFF = 2**20  # bytes
_LONGEST_GIT = 20.0  # seconds
_DIFF = ("diff", "--no-color", "--no-ext-diff", "--no-textconv", "HEAD", "--")
_METADATA = {".dist-info": "METADATA", ".egg-info": "PKG-INFO"}

_warnings = Warnings()


def git_commit() -> str | None:
    """The commit checked out around the working directory."""
    if (top := _checkout(Path.cwd())) is None:
        return None
    with suppress(OSError, ValueError):  # CI and containers check out a bare commit, and often have no git
        if (head := (top / ".git/HEAD").read_text().strip()).isalnum():
            return head
        if (commit := (top / ".git" / head.removeprefix("ref: ")).read_text().strip()).isalnum():
            return commit
    with suppress(OSError):
        return _git(top, "rev-parse", "--verify", "--quiet", "HEAD").decode().strip()
    return None


def gather(cwd: Path, commit: str | None) -> dict[str, bytes]:
    """An attempt's files, by name. It is too slow for the loop's thread."""
    files = {PACKAGES_FILE: json.dumps(_packages(), indent=2).encode()}
    if commit and (top := _checkout(cwd)):
        try:
            diff = _git(top, *_DIFF)
        except OSError as error:
            _warnings.once(f"the run lacks the uncommitted changes in {top}, since git can't be run there ({error}).")
        else:
            if len(diff) > _LARGEST_DIFF:
                diff = diff[: diff.rfind(b"\n", 0, _LARGEST_DIFF) + 1] + b"[the rest, beyond 1 MB, is left out]\n"
            files[DIFF_FILE] = _masked(diff.decode(errors="backslashreplace")).encode()
    return files


def _masked(diff: str) -> str:
    """Mask secrets in each line, less its + or -. A search holds the GIL, so split the diff unless it has a key."""
    pieces = [diff] if "PRIVATE KEY-" in diff else re.findall(r"(?:.*\n|.+){1,100}", diff)
    unsigned = (re.sub(r"(?m)^[+-]", "\\g<0>\0\n", piece) for piece in pieces)
    return "".join(mask_text(piece, is_code=True) for piece in unsigned).replace("\0\n", "")


def _checkout(folder: Path) -> Path | None:
    return next((each for each in (folder, *folder.parents) if os.path.exists(each / ".git")), None)


def _git(top: Path, *arguments: str) -> bytes:
    """The output of a git command in the checkout `top`. Raises OSError."""
    import subprocess

    # Without optional locks it leaves the index alone, so that many jobs and their user can be in one checkout.
    command = ["git", "--no-optional-locks", *arguments]
    try:
        done = subprocess.run(command, cwd=top, stdin=subprocess.DEVNULL, capture_output=True, timeout=_LONGEST_GIT)
    except subprocess.TimeoutExpired:
        raise OSError(f"no answer in {_LONGEST_GIT:g} seconds") from None
    if done.returncode:
        raise OSError(done.stderr.decode(errors="replace").partition("\n")[0])
    return done.stdout


def _packages() -> dict[str, str]:
    """The installed versions. `importlib.metadata` would take a second of the GIL where torch is installed."""
    packages: dict[str, str] = {}
    for folder in list(sys.path):
        with suppress(OSError, TypeError):
            for entry in os.listdir(folder or "."):
                if leaf := _METADATA.get(os.path.splitext(entry)[1]):
                    with suppress(OSError, KeyError), open(os.path.join(folder, entry, leaf), "rb", 0) as file:
                        head = file.read(2048).decode(errors="replace")
                        fields = dict(reversed(re.findall(r"(?m)^(Name|Version): *(\S+)", head)))
                        packages.setdefault(fields["Name"], fields["Version"])
    return dict(sorted(packages.items(), key=lambda item: item[0].lower()))
