"""What a run has sent that can't be sent twice without harm, noted in the run's folder."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

_FILE = "xpctl.json"


def load_receipt(run_dir: Path, key: str) -> dict[str, Any]:
    receipt = _load(run_dir).get(key)
    return receipt if isinstance(receipt, dict) else {}


def save_receipt(run_dir: Path, key: str, receipt: dict[str, Any]) -> None:
    draft = run_dir / f"{_FILE}.tmp"
    with suppress(OSError):  # at worst, a replay sends it again
        draft.write_text(json.dumps({**_load(run_dir), key: receipt}))
        os.replace(draft, run_dir / _FILE)


def _load(run_dir: Path) -> dict[str, Any]:
    try:
        return dict(json.loads((run_dir / _FILE).read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}
