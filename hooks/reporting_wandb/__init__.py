"""Weights & Biases, through its own client."""

import os
from pathlib import Path
from typing import Any, Literal

from reporting import Hook, HookUnavailable, Record, Rewind, Run

from .media import media_row
from .receipt import Receipt
from .setup import choose_mode, import_wandb, is_set_up_by_program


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
        ambient = wandb.setup().settings  # now, so that wandb's exit handler runs after the reporter's
        chosen = choose_mode(ambient, mode, api_key, run.warn)
        project = project or ambient.project or "".join("_" if c in "/\\#?%:," else c for c in task)
        self._given_id: str | None = ambient.run_id  # by WANDB_RUN_ID, as in a sweep
        self._root = dir or os.environ.get("WANDB_DIR")
        self._name = ambient.run_name or run.name
        self._settings = wandb.Settings(
            mode=chosen,
            project=project,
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
        self._receipt = Receipt(run, [chosen, entity, project, str(dir), *filter(None, [self._given_id])])
        self._seq, self._last_sample = self._receipt.seq, self._receipt.last_sample
        self._session: Any = None
        self._axes: set[str] = set()
        # Two writers of one run would overwrite each other, so the program's is used if it is the one that was given.
        self._borrowed = wandb.run is not None and wandb.run.id == self._given_id
        if self._borrowed:
            self._session = wandb.run
            config = self._session.config
            config.update({key: value for key, value in run.info["config"].items() if key not in config})

    @staticmethod
    def own_process() -> bool:
        """A login, settings or a run that the program has given wandb exist only in the program's process."""
        return not is_set_up_by_program()

    def connect(self) -> None:
        if self._session is not None:
            return
        run = self._run
        try:
            root = self._root or run.subfolder("wandb").parent
            session = self._wandb.init(
                id=self._given_id or run.id,
                name=self._name,
                dir=root,
                config=run.info["config"],
                settings=self._settings,
            )
            # Or the program's own `wandb.init()` would get this run back, and in a notebook would finish it.
            self._wandb.setup().remove_active_run(session)
            self._session = session
            if self._given_id and self._receipt.first_step is None:
                self._receipt.first_step = session.step
                self._receipt.save()
        except (self._wandb.Error, OSError) as error:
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
            row = {f"{stream}/{key}": value for key, value in {**record.marked_numbers(), **texts}.items()}
            with media_row(record, self._run) as media:
                row = {**media, **row, axis: record.tick, "_timestamp": record.time}
                self._session.log(row, step=self._step_of(record), commit=True)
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
        row |= {"minutes": (sample.time - self._run.info["created"]) / 60, "_timestamp": sample.time}
        self._session.log(row, step=self._step_of(sample), commit=True)
        if self._seq == self._receipt.seq:  # after a kill this sample would not come again, and its step is taken
            self._receipt.last_sample = self._last_sample
            self._receipt.save()

    def note(self, facts: dict[str, Any]) -> None:
        self._session.summary.update({f"notes/{key}": value for key, value in facts.items()})

    def update_params(self, params: dict[str, Any]) -> None:
        config = self._run.info["config"]  # wandb replaces a section whole
        self._session.config.update({key: config[key] for key in params}, allow_val_change=True)

    def last_seq(self) -> int:
        return self._seq

    def rewind(self, rewind: Rewind) -> None:
        self._run.warn("wandb can't delete points, so it keeps those that a rewind superseded.")
        self._seq = rewind.first - 1

    def done(self, status: str) -> None:
        if self._session is not None:
            if not self._borrowed:
                self._session.finish(exit_code=int(status not in ("finished", "running")))
            self._receipt.seq, self._receipt.last_sample = self._seq, self._last_sample
            self._receipt.save()

    def _step_of(self, record: Record) -> int | None:
        """System samples lie between the seqs, so each moves the later steps up."""
        return None if self._borrowed else (self._receipt.first_step or 0) + record.seq + self._last_sample
