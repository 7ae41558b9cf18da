"""What a run has sent that can't be sent twice without harm, noted in the run's folder."""

from contextlib import suppress
from pathlib import Path

from ..delivery.signatures import sign
from ..errors import ReportingError
from ..runs.info_file import load_info
from ..runs.state_file import StateFile


class SendReceipt:
    """What the run `run_id`, in the folder `run_dir`, has sent to `destination`: its `fields`, if anything.

    Anyone can write that file, so what it names may be changed or deleted only if it `is_own`: signed by this user,
    for this run.
    """

    def __init__(self, run_dir: Path, run_id: str, destination: str) -> None:
        self._file, self._run_id = StateFile(run_dir, "xpctl.json"), run_id
        self._key = f"{destination} {run_id}" if _is_copy(run_dir, run_id) else destination
        saved = self._file.load().get(self._key)
        self.fields = {name: str(text) for name, text in saved.items()} if isinstance(saved, dict) else {}
        self.is_own = self.fields.pop("signature", None) == sign([self._key, run_id, self.fields])

    def save(self, **fields: str) -> None:
        signed = {**fields, "signature": sign([self._key, self._run_id, fields])}
        self._file.save({**self._file.load(), self._key: signed})


def _is_copy(run_dir: Path, run_id: str) -> bool:
    """A copy of a run's folder holds its original's receipts, which say nothing about the copy."""
    with suppress(ReportingError):
        info = load_info(run_dir)
        return bool(info["id"] != run_id or info.get("copy_of"))
    return False
