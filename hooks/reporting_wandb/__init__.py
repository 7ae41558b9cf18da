"""Weights & Biases, through its own client."""

import os
import signal
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, Literal

from reporting import Hook, HookUnavailable, Record, Rewind, Run

from .client import check_key, choose_mode, escaped, import_wandb, init_error, is_set_up_by_program, upload_failure
from .media import media_row
from .receipt import Receipt, next_offline_step


class WandbHook(Hook):
    """Logs to Weights & Biases: online where an API key is set up, else offline. It never prompts."""

    requires = ("wandb",)
    takes_media = True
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
        self._run = run
        self._wandb = wandb = import_wandb()
        ambient = wandb.setup().settings  # set up here, so that wandb's exit handler runs after the reporter's
        chosen = choose_mode(ambient, mode, api_key, run.warn)
        self._check_key = partial(check_key, ambient, api_key)
        if chosen == "online":
            self._check_key()
        project = project or ambient.project or "".join("_" if c in "/\\#?%:," else c for c in task)
        self._given_id: str | None = ambient.run_id  # by WANDB_RUN_ID, as in a sweep
        self._root = dir or os.environ.get("WANDB_DIR")
        self._name = ambient.run_name or run.name
        self._settings = wandb.Settings(
            mode=chosen,
            project=project,
            **{key: value for key, value in {"entity": entity, "api_key": api_key}.items() if value},
            # By default wandb takes over the program's output, and stores its arguments, secrets and all.
            console="off",
            silent=True,
            save_code=False,
            x_disable_meta=True,
            x_disable_stats=True,
            reinit="create_new",
            resume="allow" if chosen == "online" else None,
            finish_timeout_raises=True,
            stop_fn=self._stop_job,
        )
        self._receipt = Receipt(run, [chosen, entity, project, str(dir), *filter(None, [self._given_id])])
        if run.info.get("again"):
            self._receipt.save(0, 0)
        self._seq, self._last_sample = self._receipt.seq, self._receipt.last_sample
        self._next_step: int | None = 0  # wandb has all earlier rows; online, known only after the first row
        self._last_repeat = 0  # the last seq of the kept records that a rewind delivers again; wandb still has them
        self._session: Any = None
        self._axes: set[str] = set()
        # Two writers of one run would overwrite each other, so use the program's own run if it has the given id.
        self._borrowed = wandb.run is not None and wandb.run.id == self._given_id
        if self._borrowed:
            self._session = wandb.run
            config = self._session.config
            config.update({key: value for key, value in escaped(run.info["config"]).items() if key not in config})

    @staticmethod
    def own_process() -> bool:
        """A login, settings or a run that the program has given wandb exist only in the program's process."""
        return not is_set_up_by_program()

    def connect(self) -> None:
        if self._session is not None:
            return
        run, wandb, receipt = self._run, self._wandb, self._receipt
        run_id, root = self._given_id or run.id, Path(self._root or run.subfolder("wandb").parent)
        is_online = self._settings.mode == "online"
        if is_online:
            self._check_key()
        elif not run.info.get("again"):
            self._next_step = next_offline_step(root, run_id)
        try:
            config = escaped(run.info["config"])
            session = wandb.init(id=run_id, name=self._name, dir=root, config=config, settings=self._settings)
        except Exception as error:
            if "is in use" not in str(error):  # by the program, whose run must go on
                with suppress(Exception):  # or the failed try would keep the id from all later ones
                    wandb.setup().ensure_service().inform_finish(run_id)
            raise init_error(wandb, error) from error
        # Or the program's own `wandb.init()` would get this run back, and in a notebook would finish it.
        wandb.setup().remove_active_run(session)
        self._session = session
        if session.resumed:
            session.config.update(config, allow_val_change=True)  # wandb has put back the earlier one
            self._next_step = None
        elif is_online:  # a new run on the server, so send everything
            self._seq = self._last_sample = 0
        if self._given_id and receipt.first_step is None:
            if session.resumed:
                session.log({}, commit=False)
            receipt.first_step = session.step
        receipt.save(self._seq, self._last_sample)

    def steps(self, records: list[Record]) -> None:
        for record in records:
            if record.seq > max(self._seq, self._last_repeat) and self._is_unsent(record):
                self._log_record(record)
            self._seq = max(self._seq, record.seq)

    def system(self, sample: Record) -> None:
        if sample.tick <= self._last_sample:
            return
        if "minutes" not in self._axes:
            self._session.define_metric("minutes", hidden=True)
            self._session.define_metric("System/SAMPLE/*", step_metric="minutes", step_sync=False)
            self._axes.add("minutes")
        self._last_sample = int(sample.tick)
        row = {f"System/SAMPLE/{key}": value for key, value in sample.metrics.items()}
        row |= {"minutes": (sample.time - self._run.info["created"]) / 60}
        if self._is_unsent(sample):
            self._log(row, sample)
        if self._seq == self._receipt.seq:  # after a kill this sample would not come again, and its step is taken
            self._receipt.save(self._seq, self._last_sample)

    def note(self, facts: dict[str, Any]) -> None:
        self._session.summary.update({f"notes/{key}": value for key, value in facts.items()})

    def update_params(self, params: dict[str, Any]) -> None:
        config = escaped(self._run.info["config"])  # wandb replaces a section whole
        self._session.config.update({key: config[key] for key in params}, allow_val_change=True)

    def last_seq(self) -> int:
        return self._seq

    def rewind(self, rewind: Rewind) -> None:
        self._run.warn("wandb can't delete points, so it keeps those that a rewind superseded.")
        self._last_repeat = rewind.last + rewind.kept if self._seq >= rewind.last else 0
        self._seq = rewind.first - 1

    def done(self, status: str) -> None:
        if self._session is None:
            return
        if not self._borrowed:
            self._session.finish(exit_code=int(status not in ("finished", "running")))
            if failure := upload_failure(self._session):
                raise HookUnavailable(f"it has stopped uploading: {failure}")
        self._receipt.save(self._seq, self._last_sample)

    def _log_record(self, record: Record) -> None:
        """wandb's step must grow, so it follows the seq. Each stream's ticks become the x axis of its metrics."""
        stream = f"{record.phase}/{record.tick_type}"
        axis = f"tick/{stream}"
        if axis not in self._axes:
            self._session.define_metric(axis, hidden=True)
            # With step_sync, wandb overwrites an axis that has a dot in its name with 0.
            self._session.define_metric(f"{stream.replace('*', '_')}/*", step_metric=axis, step_sync=False)
            self._axes.add(axis)
        texts = {key: value for key, value in record.metrics.items() if isinstance(value, str)}
        row = {f"{stream}/{key}": value for key, value in {**record.marked_numbers(), **texts}.items()}
        with media_row(record, self._run) as media:
            self._log({**media, **row, axis: record.tick}, record)

    def _log(self, row: dict[str, Any], record: Record) -> None:
        self._session.log({**row, "_timestamp": record.time}, step=self._step_of(record), commit=True)
        if self._next_step is None:
            self._next_step = self._session.step

    def _step_of(self, record: Record) -> int | None:
        return None if self._borrowed else self._receipt.step_of(record.seq, self._last_sample)

    def _is_unsent(self, record: Record) -> bool:
        return (self._step_of(record) or 0) >= (self._next_step or 0)

    def _stop_job(self) -> None:
        """For wandb's Stop button, which is Ctrl-C for the job: this process, or the companion's parent."""
        info = self._run.info
        if info["status"] == "running" and info["pid"] in (os.getpid(), os.getppid()):
            self._run.warn("the run was stopped on wandb's page.")
            os.kill(info["pid"], signal.SIGTERM if _ignores_ctrl_c(info["pid"]) else signal.SIGINT)


def _ignores_ctrl_c(pid: int) -> bool:
    """Whether the process ignores SIGINT, as one that a script starts with `&` does. Known only on Linux."""
    with suppress(OSError, IndexError):
        ignored = Path(f"/proc/{pid}/status").read_text().split("SigIgn:")[1].split()[0]
        return bool(int(ignored, 16) >> (signal.SIGINT - 1) & 1)
    return False
