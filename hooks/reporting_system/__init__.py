"""Samples what the job and its machine use: processors, memory, disk, network and NVIDIA GPUs."""

import math
import time

from reporting import Hook, ReportingError, Run

_SHORTEST_INTERVAL = 0.1  # the kernel counts CPU time in hundredths of a second


class SystemHook(Hook):
    """Samples the job's and the machine's CPU, memory, disk, network and GPUs, each `every` seconds."""

    requires = ("psutil", "pynvml")
    resume_from = "now"

    def __init__(self, run: Run, every: float = 15.0) -> None:
        from .gpus import Gpus
        from .usage import Usage

        if not 0 < every < math.inf:
            raise ReportingError(f"every must be a number of seconds above 0, not {every}.")
        self.wake_every = self._every = max(every, _SHORTEST_INTERVAL)
        self._run = run
        self._gpus = Gpus(run.warn)
        self._usage = Usage(run.info["pid"])
        self._first_at = time.monotonic() + _SHORTEST_INTERVAL
        self._due_at = 0.0

    def sample_system(self) -> dict[str, float]:
        if time.monotonic() < self._due_at:
            return {}
        time.sleep(max(0.0, self._first_at - time.monotonic()))  # a rate needs some time since the first reading
        # A hook wakes at the clock's multiples of `wake_every`. Take the first that is half a period away or more.
        self._due_at = math.floor(time.monotonic() / self._every + 1.5) * self._every
        metrics = self._usage.read(self._run.dir)
        return metrics and metrics | self._gpus.read(self._usage.pids)

    def done(self) -> None:
        self._gpus.close()
