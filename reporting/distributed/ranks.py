"""Which process of a job this is. Only rank 0 makes a run."""

import json
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .._text.messages import warn
from ..errors import MALFORMED, ReportingError, describe
from ..runs.info_file import info_if_any
from ..runs.run import Run, host_name, is_run

HAS_REPORTER = "reporting/has_reporter"  # a key in the process group's store
_TASK_KEY = "scheduler_task"  # in run.json

_LAUNCH_VARIABLES = ("SLURM_JOB_ID", "SLURM_STEP_ID", "SLURM_RESTART_COUNT", "PMIX_NAMESPACE")
_TASK_VARIABLES = ("OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "MV2_COMM_WORLD_RANK", "SLURM_PROCID")
_SIZE_VARIABLES = (
    "WORLD_SIZE", "HOROVOD_SIZE", "PADDLE_TRAINERS_NUM",
    "OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "MV2_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS",
)  # fmt: skip
_HOROVOD_MODULES = ("horovod.torch", "horovod.tensorflow", "horovod.mxnet")  # those for Keras load the second
_SERVER = 1  # a parameter server has no rank, and reports nothing, like rank 1


def find_rank(given: int | None) -> int | None:
    """This process's rank: `given`, else a framework's, else a launcher's. None if there is none."""
    if given is not None:
        if not isinstance(given, int) or isinstance(given, bool) or given < -1:
            raise ReportingError(f"rank must be a whole number from 0, not {given!r}.")
        return max(given, 0)  # torch's launchers say -1 for "not distributed"
    if place := _from_a_framework():
        return place[0]
    if ranks := dict(_from_launchers()):
        _warn_of_contradiction(ranks)
        return next(iter(ranks.values()))
    return None


@dataclass
class Task:
    """A process that srun or mpirun has started. Its `number` may be a rank, or that of an independent job.

    `launch` is the same for all tasks that were started together.
    """

    number: int
    launch: str

    @classmethod
    def of_this_process(cls) -> "Task | None":
        number = next((n for n in map(_number, _TASK_VARIABLES) if n is not None), None)
        return None if number is None else cls(number, ".".join(os.environ.get(name, "") for name in _LAUNCH_VARIABLES))

    def must_wait(self, folder: Path, resume: bool) -> bool:
        """Whether to `start` only at the first report, by which time the ranks of one job have joined their group."""
        is_decided = is_run(folder) and (not resume or _writer_of(folder).get("number") == self.number)
        return self.number > 0 and not is_decided

    def start(self, run: Run, open_run: Callable[[], None]) -> None:
        """Open the `run`, unless the tasks prove to be one job, and another of them writes it."""
        if self.number and find_rank(None):
            return announce_reporter()
        signs = [f"{name} is set" for name in ("MASTER_ADDR", "WORLD_SIZE") if os.environ.get(name, "1") != "1"]
        signs += ["it uses mpi4py"] if "mpi4py.MPI" in sys.modules else []
        if self.number and signs:
            return warn(f"task {self.number} reports nothing, as {signs[0]}. If it is a job of its own, pass rank=0.")
        if (other := self._other_writer(run.dir)) is None:
            run.info[_TASK_KEY] = vars(self)
            try:
                return open_run()
            except ReportingError:
                if (other := self._other_writer(run.dir)) is None:  # else it has just got there first
                    raise
        return warn(
            f"task {self.number} reports nothing, as task {other} writes the run '{run.name}'. "
            "If it is a job of its own, give it another name."
        )

    def _other_writer(self, folder: Path) -> Any:
        writer = _writer_of(folder)
        return writer.get("number") if writer.get("launch") == self.launch and writer != vars(self) else None


def _writer_of(folder: Path) -> dict[str, Any]:
    return task if isinstance(task := info_if_any(folder).get(_TASK_KEY), dict) else {}


def announce_reporter() -> None:
    """Tell rank 0 that this rank may open meters too. Nothing waits for an answer."""
    if distributed := torch_distributed():
        with suppress(Exception):
            default_store(distributed).set(HAS_REPORTER, "1")


def is_elastic_restart(run_id: str, asks: bool) -> bool:
    """Whether an earlier worker of this launch wrote the run, by the group's store, which outlives a restart.

    Each call leaves this worker's name in the store. Only a call with `asks` reads the store, and so waits for it.
    """
    key, worker, is_restart = f"reporting/writer/{run_id}", f"{host_name()}/{os.getpid()}", False
    if distributed := torch_distributed():
        with suppress(Exception):
            store = default_store(distributed)
            is_restart = asks and store.check([key]) and store.get(key).decode() != worker
            store.set(key, worker)
    return is_restart


def default_store(distributed: Any) -> Any:
    return distributed.distributed_c10d._get_default_store()


def torch_distributed() -> Any:
    """The module `torch.distributed`, if the program has initialised a process group; else None."""
    module = sys.modules.get("torch.distributed")
    return module if module and module.is_available() and module.is_initialized() else None


def launched_size() -> int:
    """How many processes the job has, according to a framework or the launcher; else 1."""
    if place := _from_a_framework():
        return place[1]
    with suppress(ValueError):
        if place := _from_tf_config():
            return place[1]
    return next(filter(None, map(_number, _SIZE_VARIABLES)), 1)


def _from_a_framework() -> tuple[int, int] | None:
    """The rank and the job's size, from a framework that the program has initialised. It imports no framework."""
    if distributed := torch_distributed():
        return distributed.get_rank(), distributed.get_world_size()
    with suppress(KeyError, AttributeError):
        # Any earlier, `process_index` would start the backend, and the program's `initialize` would then raise.
        if (jax := sys.modules["jax"]).distributed.is_initialized():
            return jax.process_index(), jax.process_count()
    for name in _HOROVOD_MODULES:
        with suppress(KeyError, AttributeError, ValueError):  # Horovod raises ValueError before its `init`
            return sys.modules[name].rank(), sys.modules[name].size()
    with suppress(KeyError, AttributeError, RuntimeError, DeprecationWarning):  # Ray raises outside a Train worker
        context = sys.modules["ray.train.v2.api.train_fn_utils"].get_context()  # the older one says 0 anywhere
        return context.get_world_rank(), context.get_world_size()
    return None


def _from_launchers() -> Iterator[tuple[str, int]]:
    """The ranks that launchers' variables give, each after its description for messages. The first one decides."""
    for variable in ("RANK", "HOROVOD_RANK"):
        if (rank := _number(variable)) is not None:
            yield f"{variable}={rank}", rank
    if os.environ.get("TRAINING_ROLE") == "PSERVER":
        yield "TRAINING_ROLE=PSERVER", _SERVER
    elif (rank := _number("PADDLE_TRAINER_ID")) is not None:
        yield f"PADDLE_TRAINER_ID={rank}", rank
    try:
        if place := _from_tf_config():
            yield "the task in TF_CONFIG", place[0]
    except ValueError as error:
        warn(f"TF_CONFIG can't be read ({error}), so this process's rank can't come from it. Fix it, or pass rank=.")
    # Lightning's own launcher sets no RANK. Its two numbers tell rank 0 from the rest, which is all that matters here.
    if local := _number("LOCAL_RANK"):
        yield f"LOCAL_RANK={local}", local
    elif local == 0 and (node := _number("NODE_RANK")):
        yield f"NODE_RANK={node}", node


def _from_tf_config() -> tuple[int, int] | None:
    """The rank and the job's size. Raises ValueError if the variable is not what TensorFlow expects."""
    try:
        config = json.loads(os.environ.get("TF_CONFIG", "").strip() or "{}")
        if not (task := config.get("task")):
            return None
        cluster = config.get("cluster") or {}
        chiefs, workers = len(cluster.get("chief") or cluster.get("master") or ()), len(cluster.get("worker") or ())
        kind, index = task["type"], int(task.get("index", 0))
    except MALFORMED as error:
        raise ValueError(describe(error)) from None
    if kind == "evaluator":  # it runs beside the job, as the chief of one of its own
        return index, 1
    rank = index if kind in ("chief", "master") else chiefs + index if kind == "worker" else _SERVER
    return rank, max(1, chiefs + workers)


def _warn_of_contradiction(ranks: dict[str, int]) -> None:
    """Warn if launchers disagree on whether this is rank 0, or if the rank in the job is below the local rank."""
    (first, rank), *others = ranks.items()
    for other, number in others:
        if (rank == 0) != (number == 0) or (other.startswith("LOCAL_RANK") and rank < number):
            outcome = "reports nothing" if rank else "makes a run, and others may too"
            warn(f"{other} contradicts {first}. By {first} this process {outcome}. Unset the wrong one, or pass rank=.")
            return


def _number(variable: str) -> int | None:
    value = os.environ.get(variable, "").strip()
    return int(value) if value.isdecimal() else None
