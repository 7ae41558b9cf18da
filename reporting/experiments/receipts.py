"""What a run has sent that can't be sent twice without harm, noted in the run's folder."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from .._os.files import read_inside, replace_inside
from ..errors import ReportingError
from ..runs.info_file import load_info

_FILE = "xpctl.json"


def receipt_key(run_dir: Path, destination: str, run_id: str) -> str:
    """A copy of a run's folder holds its original's receipts, which it must not act on."""
    with suppress(ReportingError):
        info = load_info(run_dir)
        if info["id"] != run_id or info.get("copy_of"):
            return f"{destination} {run_id}"
    return destination


def load_receipt(run_dir: Path, key: str) -> dict[str, str]:
    receipt = _load(run_dir).get(key)
    return receipt if isinstance(receipt, dict) and all(isinstance(text, str) for text in receipt.values()) else {}


def save_receipt(run_dir: Path, key: str, receipt: dict[str, str]) -> None:
    with suppress(OSError):  # at worst, a replay sends it again
        replace_inside(run_dir, _FILE, [json.dumps({**_load(run_dir), key: receipt}).encode()])


def _load(run_dir: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(read_inside(run_dir, _FILE)))
    except (OSError, ValueError, TypeError, RecursionError):
        return {}
