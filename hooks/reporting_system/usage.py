"""The resources that the job, with its children, and the machine use, from psutil and the cgroup."""

import os
import time
from contextlib import suppress
from pathlib import Path

import psutil

from .cgroups import Cgroups

MB = 2**20  # as nvidia-smi, Slurm and `free` count
_INTERFACES = Path("/sys/class/net")

# A process ends while it is read, a sandbox hides part of /proc, or the platform lacks the call.
_UNREADABLE = (psutil.Error, OSError, ValueError, AttributeError, NotImplementedError, RuntimeError)


class Usage:
    """Reads the job whose process is `pid`. A rate is over the time since the last reading, or since construction.

    `pids` are the job's processes at the last reading.
    """

    def __init__(self, pid: int) -> None:
        self.pids: set[int] = set()
        self._pid = pid
        self._cgroups = Cgroups(Path(f"/proc/{pid}"))
        self._counters: dict[str, tuple[float, float]] = {}  # each one's value, and when it was read
        self._machine_times = (0.0, 0.0)
        self.read(Path(os.sep))

    def read(self, folder: Path) -> dict[str, float]:
        """Whatever can be read, with the space on the disk of `folder`. Nothing once the job is gone."""
        metrics: dict[str, float] = {}
        with suppress(*_UNREADABLE):
            metrics = self._job()
        for part in (self._processors, self._memory, lambda: _disk_space(folder), self._network) if metrics else ():
            with suppress(*_UNREADABLE):
                metrics |= part()
        return metrics

    def _job(self) -> dict[str, float]:
        """The job's CPU, memory and disk use. A worker that has ended counts in the parent that waited for it."""
        job = psutil.Process(self._pid)
        processes = [job, *job.children(recursive=True)]
        self.pids = set()
        cpu_seconds, resident, transfers = 0.0, 0, []
        for process in processes:
            with suppress(*_UNREADABLE):
                times = process.cpu_times()
                cpu_seconds += times.user + times.system + times.children_user + times.children_system
                resident += process.memory_info().rss if len(processes) == 1 else _share_of_memory(process, job)
                self.pids.add(process.pid)
                transfers.append(process.io_counters())
        counters = {"cpu_percent": 100 * cpu_seconds}
        if transfers:
            counters["disk_read_mb_per_sec"] = sum(each.read_bytes for each in transfers) / MB
            counters["disk_write_mb_per_sec"] = sum(each.write_bytes for each in transfers) / MB
        return {"rss_mb": resident / MB, "processes": len(self.pids), **self._rates(counters)}

    def _processors(self) -> dict[str, float]:
        # `psutil.cpu_percent` keeps a baseline for each thread, which it would share with the program's own calls.
        times = psutil.cpu_times()._asdict()
        total = sum(times.values()) - times.get("guest", 0) - times.get("guest_nice", 0)  # which `user` includes
        busy = total - times["idle"] - times.get("iowait", 0)
        (last_busy, last_total), self._machine_times = self._machine_times, (busy, total)
        allowed = len(os.sched_getaffinity(self._pid)) if hasattr(os, "sched_getaffinity") else psutil.cpu_count()
        metrics = {"cpu_cores": min(allowed, self._cgroups.cpu_limit())}
        if total > last_total:
            metrics["machine_cpu_percent"] = min(100.0, max(0.0, 100 * (busy - last_busy) / (total - last_total)))
        return metrics

    def _memory(self) -> dict[str, float]:
        machine = psutil.virtual_memory()
        used, limit = self._cgroups.memory(machine.total) or (machine.total - machine.available, machine.total)
        return {"memory_used_mb": used / MB, "memory_limit_mb": limit / MB, "memory_percent": 100 * used / limit}

    def _network(self) -> dict[str, float]:
        counters = psutil.net_io_counters(pernic=True)
        cards = [counters[name] for name in _outermost(counters.keys() - {"lo", "lo0"})]
        received, sent = sum(card.bytes_recv for card in cards), sum(card.bytes_sent for card in cards)
        return self._rates({"network_received_mb_per_sec": received / MB, "network_sent_mb_per_sec": sent / MB})

    def _rates(self, counters: dict[str, float]) -> dict[str, float]:
        """Each counter's rate since the last reading. One that fell, as when a child leaves the job, is left out."""
        now, rates = time.monotonic(), {}
        for name, value in counters.items():
            last, read_at = self._counters.get(name, (value, now))
            if now > read_at and value > last - 1e-6:
                rates[name] = max(0.0, value - last) / (now - read_at)
            self._counters[name] = (value, now)
        return rates


def _share_of_memory(process: psutil.Process, job: psutil.Process) -> int:
    """Bytes that add up over the job's processes, so that a page which forked workers share counts once."""
    with suppress(psutil.AccessDenied):
        memory = process.memory_full_info()
        return int(getattr(memory, "pss", memory.rss if process == job else memory.uss))  # only Linux has shares
    return int(process.memory_info().rss)


def _outermost(interfaces: set[str]) -> set[str]:
    """The interfaces that count each packet once. A bond, bridge, VLAN or tunnel above them counts it again."""
    lowest = {name for name in interfaces if not any((_INTERFACES / name).glob("lower_*"))}
    return {name for name in lowest if (_INTERFACES / name / "device").exists()} or lowest  # a container has no card


def _disk_space(folder: Path) -> dict[str, float]:
    disk = psutil.disk_usage(os.fspath(folder))
    return {"disk_free_mb": disk.free / MB, "disk_used_percent": disk.percent}
