"""Weights & Biases, through its own client."""

import hashlib
import json
import netrc
import os
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from reporting import Hook, HookUnavailable, Record, ReportingError, Rewind, Run


class WandbHook(Hook):
    """Logs to Weights & Biases: online where an API key is set up, else offline. It never prompts."""

    shares_records = True
    requires = ("wandb",)
    wake_every = 1.0

    def __init__(
        self,
        run: Run,
        task: str,
        project: str | None = None,
        entity: str | None = None,
        mode: Literal["online", "offline"] | None = None,
        api_key: str | None = None,
        dir: Path | None = None,
    ) -> None:
        os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
        import wandb

        has_key = bool(api_key) or _has_stored_key()
        chosen = mode or os.environ.get("WANDB_MODE") or ("online" if has_key else "offline")
        if chosen == "online" and not has_key:
            raise ReportingError("online mode needs an API key. Run `wandb login`, or set WANDB_API_KEY.")
        if chosen == "offline" and not mode and not os.environ.get("WANDB_MODE"):
            run.warn("wandb has no API key, so it logs offline. `wandb sync` uploads the run later.")
        self._run = run
        self._wandb = wandb
        project = project or os.environ.get("WANDB_PROJECT") or "".join("_" if c in "/\\#?%:," else c for c in task)
        self._settings = wandb.Settings(
            mode=chosen,
            project=project,
            root_dir=str(dir or run.dir),
            **{key: value for key, value in {"entity": entity, "api_key": api_key}.items() if value},
            # It would take over the program's output, and store its arguments, secrets and all.
            console="off",
            silent=True,
            save_code=False,
            x_disable_meta=True,
            x_disable_stats=True,
            reinit="create_new",
            resume="allow" if chosen == "online" else None,
        )
        destination = json.dumps([chosen, entity, project, str(dir)]).encode()
        self._receipt = run.dir / f"wandb-{hashlib.sha1(destination, usedforsecurity=False).hexdigest()[:8]}.json"
        self._session: Any = None
        self._axes: set[str] = set()
        self._seq = 0
        # wandb buffers what it is given and tells nobody when it is safe, so only a clean finish counts.
        with suppress(OSError, ValueError, LookupError):
            self._seq = int(json.loads(self._receipt.read_text())["seq"])
        wandb.setup()  # now, so that its exit handler runs after the reporter's

    def connect(self) -> None:
        if self._session is None:
            run = self._run
            try:
                self._session = self._wandb.init(
                    id=run.id, name=run.name, config=run.info["config"], settings=self._settings
                )
            except self._wandb.Error as error:
                raise HookUnavailable(str(error).partition("\n")[0]) from error

    def steps(self, records: list[Record]) -> None:
        # wandb has one step counter, which must grow. It gets the seq, which also makes a repeat harmless, and
        # each stream's ticks become the x axis of its metrics.
        for record in records:
            stream = f"{record.phase}/{record.tick_type}"
            axis = f"tick/{stream}"
            if axis not in self._axes:
                self._session.define_metric(axis, hidden=True)
                # With step_sync, wandb overwrites an axis that has a dot in its name with 0.
                self._session.define_metric(f"{stream.replace('*', '_')}/*", step_metric=axis, step_sync=False)
                self._axes.add(axis)
            texts = {key: value for key, value in record.metrics.items() if isinstance(value, str)}
            row = {f"{stream}/{key}": value for key, value in {**record.numbers(), **texts}.items()}
            self._session.log({**row, axis: record.tick, "_timestamp": record.time}, step=record.seq, commit=True)
            self._seq = max(self._seq, record.seq)

    def note(self, facts: dict[str, Any]) -> None:
        self._session.summary.update({f"notes/{key}": value for key, value in facts.items()})

    def last_seq(self) -> int:
        return self._seq

    def rewind(self, rewind: Rewind) -> None:
        self._run.warn("wandb can't delete points, so it keeps those that a rewind superseded.")
        self._seq = rewind.first - 1

    def done(self, status: str) -> None:
        if self._session is not None:
            self._session.finish(exit_code=int(status not in ("finished", "running")))
            with suppress(OSError):
                self._receipt.write_text(json.dumps({"format": 1, "seq": self._seq}))


def _has_stored_key() -> bool:
    if os.environ.get("WANDB_API_KEY") or os.environ.get("WANDB_IDENTITY_TOKEN_FILE"):
        return True
    host = os.environ.get("WANDB_BASE_URL", "api.wandb.ai").rpartition("://")[2].partition("/")[0]
    try:
        return host in netrc.netrc(os.environ.get("NETRC")).hosts
    except (OSError, netrc.NetrcParseError):
        return False
