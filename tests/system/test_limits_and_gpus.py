"""What this machine may lack: cgroups and network cards are files that the test lays out, NVML is a stand-in."""

import itertools
import os
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import psutil
import pynvml
import pytest

import support
from reporting import Reporter, read_run

GB = 2**30


def sample():
    reporter = Reporter(["system"], timeout=60)
    assert reporter.done()
    return read_run(reporter.run.dir).system()[0].metrics


def redirect(monkeypatch, folder, to):
    """Have pathlib find in the folder `to` what it looks for in `folder`."""
    join = Path.__truediv__
    monkeypatch.setattr(Path, "__truediv__", lambda path, name: join(Path(to) if path == Path(folder) else path, name))


@pytest.fixture
def limits(monkeypatch):
    """The gigabytes that are used and allowed, and the cores, on a machine that has 64 and uses 3 of its `memory`."""

    def limits(membership, mounts, files, memory=64):
        for name, text in {"proc/cgroup": membership, "proc/mountinfo": mounts.format(Path.cwd()), **files}.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(f"{text}\n")
        machine = SimpleNamespace(total=memory * GB, available=(memory - 3) * GB)
        monkeypatch.setattr(psutil, "virtual_memory", lambda: machine)
        metrics = sample()
        return metrics["memory_used_mb"] / 1024, metrics["memory_limit_mb"] / 1024, metrics["cpu_cores"]

    redirect(monkeypatch, f"/proc/{os.getpid()}", "proc")
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(64), raising=False)
    return limits


def test_version_2_has_the_least_limit_of_the_groups_above_without_the_cache(limits):
    files = {"fs/job/step/memory.max": "max", "fs/job/memory.max": 8 * GB, "fs/job/memory.current": 5 * GB}
    files |= {"fs/job/memory.stat": f"anon 1\ninactive_file {GB}"}
    files |= {"fs/job/step/cpu.max": "max 100000", "fs/job/cpu.max": "250000 100000"}
    groups = "0::/job/step", "30 1 0:26 / {0}/fs rw shared:4 - cgroup2 cgroup2 rw", files
    assert (limits(*groups), limits(*groups, memory=4)) == ((4, 8, 2.5), (3, 4, 2.5))


@pytest.mark.parametrize(("limit", "expected"), [(2 * GB, (1, 2, 64)), (9223372036854771712, (3, 64, 64))])
def test_version_1_in_a_container_whose_mount_begins_at_its_group(limits, limit, expected):
    mounts = (
        "1 1 0:1 /docker/a {0}/mem rw - cgroup cgroup rw,memory\n2 1 0:2 /docker/a {0}/cpu rw - cgroup cgroup rw,cpu"
    )
    files = {"mem/memory.limit_in_bytes": limit, "mem/memory.usage_in_bytes": GB, "mem/memory.stat": "cache 0"}
    files |= {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100000}
    assert limits("4:memory:/docker/a\n3:cpu,cpuacct:/docker/a\n0::/", mounts, files) == expected


@pytest.mark.parametrize(
    "links",
    [
        {"eth0": "device", "eth1": "device", "bond0": "lower_eth0", "bond0.7": "lower_bond0", "veth3": "master"},
        {"eth0": "iflink", "eth1": "iflink", "br0": "lower_eth0"},
    ],
    ids=["host", "container"],
)
def test_a_packet_counts_once(monkeypatch, links):
    for name, link in links.items():
        Path("net", name, link).mkdir(parents=True)
    redirect(monkeypatch, "/sys/class/net", "net")
    readings = itertools.count()

    def counters(pernic):
        """Each interface receives twice as much as the one before, and only the first sends."""
        size = next(readings) * 2**20
        names = enumerate([*links, "lo"])
        return {name: SimpleNamespace(bytes_recv=size << n, bytes_sent=size * (n == 0)) for n, name in names}

    monkeypatch.setattr(psutil, "net_io_counters", counters)
    metrics = sample()
    assert metrics["network_received_mb_per_sec"] / metrics["network_sent_mb_per_sec"] == pytest.approx(1 + 2)


def test_the_network_is_measured_in_megabytes_a_second(monkeypatch):
    Path("net/eth0/device").mkdir(parents=True)
    redirect(monkeypatch, "/sys/class/net", "net")
    seconds, read_at, monotonic = itertools.count(0, 4), {}, time.monotonic

    def counters(pernic):
        """Readings are 4 seconds apart, by the next look at the clock on their thread."""
        now = read_at[threading.get_ident()] = next(seconds)
        return {"eth0": SimpleNamespace(bytes_recv=3 * now * 2**20, bytes_sent=now * 2**19)}

    monkeypatch.setattr(psutil, "net_io_counters", counters)
    monkeypatch.setattr(time, "monotonic", lambda: read_at.pop(threading.get_ident(), monotonic()))
    metrics = sample()
    assert (metrics["network_received_mb_per_sec"], metrics["network_sent_mb_per_sec"]) == (3, 0.5)


def test_memory_that_forked_workers_share_counts_once():
    job = support.script("""
        import multiprocessing, time
        from reporting import Reporter

        data = b"x" * (200 * 2**20)
        for _ in range(3):
            multiprocessing.get_context("fork").Process(target=time.sleep, args=(60,), daemon=True).start()
        Reporter(["system"], name="a", timeout=60).done()
    """)
    assert support.run(job).returncode == 0
    assert 200 < read_run("runs/a").system()[0].metrics["rss_mb"] < 400


class Driver:
    """libnvidia-ml's functions, which nvidia-ml-py's own code calls. GPU 1 is another job's; GPU 2 is split."""

    def __init__(self, at_init=pynvml.NVML_SUCCESS, lacks=None):
        self.at_init, self.lacks, self.users = at_init, lacks, 0

    def function(self, name):
        if name == self.lacks:
            raise pynvml.NVMLError(pynvml.NVML_ERROR_FUNCTION_NOT_FOUND)
        return getattr(self, name.split("_")[0], lambda *arguments: pynvml.NVML_ERROR_NOT_SUPPORTED)

    def nvmlInitWithFlags(self, flags):
        self.users += 1
        return self.at_init

    def nvmlShutdown(self):
        self.users -= 1
        return 0

    def nvmlDeviceGetCount(self, count):
        return fill(count, value=3)

    def nvmlDeviceGetHandleByIndex(self, index, device):
        if index.value == 0:
            device._obj.contents = pynvml.struct_c_nvmlDevice_t()
        return pynvml.NVML_ERROR_NO_PERMISSION if index.value == 1 else 0

    def nvmlDeviceGetMemoryInfo(self, device, memory):
        reserved = 0 if hasattr(memory._obj, "reserved") else GB  # which the first version counts as used
        return fill(memory, used=20 * GB + reserved, total=80 * GB) if device else pynvml.NVML_ERROR_NO_PERMISSION

    def nvmlDeviceGetMaxMigDeviceCount(self, device, count):
        return fill(count, value=0 if device else 7)

    def nvmlDeviceGetMigDeviceHandleByIndex(self, device, index, part):
        part._obj.contents = pynvml.struct_c_nvmlDevice_t()
        return 0 if index.value == 3 else pynvml.NVML_ERROR_NOT_FOUND

    def nvmlDeviceGetTemperatureV(self, device, reading):
        return fill(reading, temperature=64) if device else pynvml.NVML_ERROR_GPU_IS_LOST

    def nvmlDeviceGetUtilizationRates(self, device, rates):
        return fill(rates, gpu=97) if device else pynvml.NVML_ERROR_NOT_SUPPORTED

    def nvmlDeviceGetPowerUsage(self, device, milliwatts):
        return fill(milliwatts, value=312_500) if device else pynvml.NVML_ERROR_NOT_SUPPORTED

    def nvmlDeviceGetTemperature(self, device, sensor, celsius):
        return fill(celsius, value=64) if device else pynvml.NVML_ERROR_GPU_IS_LOST

    def nvmlDeviceGetComputeRunningProcesses(self, device, count, processes):
        if device and processes is None:
            return fill(count, value=2) or pynvml.NVML_ERROR_INSUFFICIENT_SIZE
        for process, pid in zip(processes or (), (os.getpid(), 1), strict=False):
            process.pid, process.usedGpuMemory = pid, 3 * GB
        return fill(count, value=2 * bool(device))


def fill(reference, **fields):
    for name, value in fields.items():
        setattr(reference._obj, name, value)
    return pynvml.NVML_SUCCESS


def gpu_metrics(driver, monkeypatch):
    monkeypatch.setattr(pynvml, "_LoadNvmlLibrary", lambda: None)
    monkeypatch.setattr(pynvml, "_nvmlGetFunctionPointer", driver.function)
    return {name: value for name, value in sample().items() if "gpu" in name}


@pytest.mark.parametrize("lacks", ["nvmlDeviceGetTemperature", "nvmlDeviceGetTemperatureV"])
def test_each_gpu_tells_what_it_can(monkeypatch, caplog, lacks):
    metrics = gpu_metrics(driver := Driver(lacks=lacks), monkeypatch)
    assert {name: value for name, value in metrics.items() if "mig" not in name or "memory" in name} == {
        "gpu0/load_percent": 97,
        "gpu0/memory_used_mb": 20480,
        "gpu0/memory_percent": 25,
        "gpu0/power_watts": 312.5,
        "gpu0/temperature_celsius": 64,
        "gpu0/job_memory_mb": 3072,
        "gpu2/mig3/memory_used_mb": 20480,
        "gpu2/mig3/memory_percent": 25,
        "gpu2/mig3/job_memory_mb": 3072,
    }
    assert driver.users == 0 and not caplog.messages


@pytest.mark.parametrize(("error", "warnings"), [("DRIVER_NOT_LOADED", 0), ("LIB_RM_VERSION_MISMATCH", 1)])
def test_only_a_driver_that_is_there_and_fails_is_warned_of(error, warnings, monkeypatch, caplog):
    assert gpu_metrics(Driver(getattr(pynvml, f"NVML_ERROR_{error}")), monkeypatch) == {}
    assert len(caplog.messages) == warnings
