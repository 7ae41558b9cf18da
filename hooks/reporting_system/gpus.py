"""NVIDIA's GPUs, through NVML."""

from collections.abc import Callable, Container
from contextlib import suppress
from typing import Any

import pynvml

from .usage import MB

_NO_GPU = (pynvml.NVML_ERROR_LIBRARY_NOT_FOUND, pynvml.NVML_ERROR_DRIVER_NOT_LOADED)


class Gpus:
    """Every GPU that NVML sees, numbered as nvidia-smi does. `warn` is called if an installed driver fails."""

    def __init__(self, warn: Callable[[str], None]) -> None:
        self._devices: dict[str, Any] = {}
        self._is_open = False
        try:
            pynvml.nvmlInit()
            self._is_open = True
            for index in range(pynvml.nvmlDeviceGetCount()):
                with suppress(pynvml.NVMLError):  # a scheduler has given it to another job
                    self._devices[f"gpu{index}"] = device = pynvml.nvmlDeviceGetHandleByIndex(index)
                    self._devices |= {f"gpu{index}/mig{n}": part for n, part in _mig_devices(device).items()}
        except pynvml.NVMLError as error:
            if error.value not in _NO_GPU:
                warn(f"the system samples leave out the GPUs, since NVML failed ({error}). Check `nvidia-smi`.")

    def read(self, pids: Container[int]) -> dict[str, float]:
        """The metrics of every device. `pids` are the job's processes."""
        metrics = {}
        for prefix, device in self._devices.items():
            for query in (_load, _memory, _power, _temperature, lambda device: _job_memory(device, pids)):
                with suppress(pynvml.NVMLError):  # a MIG device reports no load, and some cards no power
                    metrics.update({f"{prefix}/{name}": value for name, value in query(device).items()})
        return metrics

    def close(self) -> None:
        if self._is_open:
            self._devices, self._is_open = {}, False
            with suppress(pynvml.NVMLError):
                pynvml.nvmlShutdown()  # NVML counts its users, so the program's own use goes on


def _mig_devices(device: Any) -> dict[int, Any]:
    """The MIG slices of a GPU. For a split GPU, only they report memory and processes to an ordinary user."""
    slices = {}
    for index in range(pynvml.nvmlDeviceGetMaxMigDeviceCount(device)):
        with suppress(pynvml.NVMLError):  # there is none at this index, or it is another job's
            slices[index] = pynvml.nvmlDeviceGetMigDeviceHandleByIndex(device, index)
    return slices


def _load(device: Any) -> dict[str, float]:
    return {"load_percent": pynvml.nvmlDeviceGetUtilizationRates(device).gpu}


def _memory(device: Any) -> dict[str, float]:
    memory = pynvml.nvmlDeviceGetMemoryInfo(device, pynvml.nvmlMemory_v2)  # whose `used` lacks what the driver reserves
    return {"memory_used_mb": memory.used / MB, "memory_percent": 100 * memory.used / max(1, memory.total)}


def _power(device: Any) -> dict[str, float]:
    return {"power_watts": pynvml.nvmlDeviceGetPowerUsage(device) / 1000}


def _temperature(device: Any) -> dict[str, float]:
    try:
        celsius = pynvml.nvmlDeviceGetTemperatureV(device, pynvml.NVML_TEMPERATURE_GPU)
    except pynvml.NVMLError_FunctionNotFound:  # an older driver
        celsius = pynvml.nvmlDeviceGetTemperature(device, pynvml.NVML_TEMPERATURE_GPU)
    return {"temperature_celsius": celsius}


def _job_memory(device: Any, pids: Container[int]) -> dict[str, float]:
    """The job's memory on `device`. Empty rather than 0, since in a container NVML may give the host's process ids."""
    processes = pynvml.nvmlDeviceGetComputeRunningProcesses(device)
    used = sum(process.usedGpuMemory or 0 for process in processes if process.pid in pids)
    return {"job_memory_mb": used / MB} if used else {}
