"""How much of a run one wandb destination holds."""

import hashlib
import json
from contextlib import suppress

from reporting import Run


class Receipt:
    """A file in the run's folder. wandb tells nobody when a record is safe, so only a clean finish moves `seq`."""

    def __init__(self, run: Run, destination: list[str | None]) -> None:
        if run.info.get("copy_of"):  # it came with its original's receipts
            destination = [*destination, run.id]
        digest = hashlib.sha1(json.dumps(destination).encode(), usedforsecurity=False).hexdigest()
        self._run, self._file = run, f"wandb-{digest[:8]}.json"
        self.seq = 0
        self.last_sample = 0  # the tick of the last system sample
        self.first_step: int | None = None  # where a run that we did not make stood; wandb drops rows before that
        with suppress(OSError, ValueError, LookupError, TypeError, OverflowError), run.open(self._file) as file:
            stored = dict(json.load(file))
            if stored.get("id", run.info.get("copy_of", {}).get("id", run.id)) == run.id:  # not a copy's original
                self.seq, self.last_sample = int(stored["seq"]), int(stored.get("last_sample", 0))
                self.first_step = int(stored["first_step"])

    def save(self) -> None:
        content = {"format": 1, "id": self._run.id, "seq": self.seq, "first_step": self.first_step}
        content["last_sample"] = self.last_sample
        with suppress(OSError):
            self._run.replace_file(self._file, json.dumps(content).encode())
