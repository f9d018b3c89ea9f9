"""The one file that speaks to NVML. A query that fails gives a missing reading."""

import functools
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

import pynvml

from cellbench.core.metrics import Missing

# For each: its id, and the functions that lock and reset it.
CLOCKS = {
    "graphics": (
        pynvml.NVML_CLOCK_GRAPHICS,
        pynvml.nvmlDeviceSetGpuLockedClocks,
        pynvml.nvmlDeviceResetGpuLockedClocks,
    ),
    "memory": (
        pynvml.NVML_CLOCK_MEM,
        pynvml.nvmlDeviceSetMemoryLockedClocks,
        pynvml.nvmlDeviceResetMemoryLockedClocks,
    ),
}
_THROTTLES = {
    "the power cap": pynvml.nvmlClocksThrottleReasonSwPowerCap,
    "a hardware slowdown": pynvml.nvmlClocksThrottleReasonHwSlowdown,
    "heat": pynvml.nvmlClocksThrottleReasonSwThermalSlowdown
    | pynvml.nvmlClocksThrottleReasonHwThermalSlowdown,
    "the power brake": pynvml.nvmlClocksThrottleReasonHwPowerBrakeSlowdown,
}
_NO_NVIDIA_DRIVER = (pynvml.NVMLError_LibraryNotFound, pynvml.NVMLError_DriverNotLoaded)


@dataclass(frozen=True)
class Refusal(Missing):
    """Of a command to the GPU."""

    needs_root: bool
    is_unsupported: bool


@dataclass(frozen=True)
class Inventory:
    gpus: list["Gpu"]  # those that can be used, in the order of nvidia-smi
    faults: list[str]  # why others cannot


@dataclass(frozen=True)
class ClockState:
    mhz: dict[str, int]  # by the names of CLOCKS
    throttled_by: list[str]
    is_idle: bool
    celsius: int | None


@dataclass(frozen=True)
class Gpu:
    uuid: str
    model: str
    driver: str

    def used_bytes(self) -> int | Missing:
        """Memory in use on the whole device, by anyone."""
        try:
            return int(pynvml.nvmlDeviceGetMemoryInfo(_handle(self.uuid)).used)
        except pynvml.NVMLError as error:
            return Missing(f"NVML cannot read the device's memory: {error}")

    def sizes_by_process(self) -> list[tuple[int, int | None]] | Missing:
        try:
            listed = pynvml.nvmlDeviceGetComputeRunningProcesses(_handle(self.uuid))
        except pynvml.NVMLError as error:
            return Missing(f"NVML cannot list the GPU's processes: {error}")
        return [(process.pid, process.usedGpuMemory) for process in listed]

    def process_bytes(self, pids: Collection[int]) -> int | Missing:
        listed = self.sizes_by_process()
        if isinstance(listed, Missing):
            return listed
        sizes = [size or 0 for pid, size in listed if pid in pids]
        if not sizes:
            return Missing(
                "NVML lists none of this cell's processes, as happens in a container "
                "that does not share the host's process ids"
            )
        if not all(sizes):
            return Missing("NVML lists this cell's process but gives no size for it")
        return sum(sizes)

    def shares_by_process(self, after_unix: float) -> dict[int, float] | Missing:
        """The share of the GPU's time that each process took since a time."""
        after_us = round(after_unix * 1e6)
        try:
            samples = pynvml.nvmlDeviceGetProcessUtilization(_handle(self.uuid), after_us)
        except pynvml.NVMLError_NotFound:  # none did any work
            return {}
        except pynvml.NVMLError as error:
            return Missing(f"NVML cannot tell who works on the GPU: {error}")
        # Some drivers leave the end of the list unfilled.
        return {one.pid: one.smUtil / 100 for one in samples if one.pid and one.smUtil <= 100}

    def power_samples(self, after_unix: float) -> list[tuple[float, float]] | Missing:
        """The board's own readings since a time, as Unix seconds and watts."""
        after_us, kind = round(after_unix * 1e6), pynvml.NVML_TOTAL_POWER_SAMPLES
        try:
            _, samples = pynvml.nvmlDeviceGetSamples(_handle(self.uuid), kind, after_us)
        except pynvml.NVMLError_NotFound:  # none is new
            return []
        except pynvml.NVMLError as error:
            return Missing(f"NVML gives no power samples: {error}")
        return sorted(
            (sample.timeStamp / 1e6, sample.sampleValue.uiVal / 1e3)
            for sample in samples
            if sample.timeStamp > after_us
        )

    def total_joules(self) -> float | Missing:
        """Since the driver was loaded. Cards before Volta have no such counter."""
        try:
            return int(pynvml.nvmlDeviceGetTotalEnergyConsumption(_handle(self.uuid))) / 1e3
        except pynvml.NVMLError as error:
            return Missing(f"NVML cannot read the energy counter: {error}")

    def clock_state(self) -> ClockState | Missing:
        try:
            handle = _handle(self.uuid)
            mhz = {name: pynvml.nvmlDeviceGetClockInfo(handle, c[0]) for name, c in CLOCKS.items()}
            reasons = pynvml.nvmlDeviceGetCurrentClocksThrottleReasons(handle)
        except pynvml.NVMLError as error:
            return Missing(f"NVML cannot read the clocks: {error}")
        try:
            celsius = pynvml.nvmlDeviceGetTemperature(handle, pynvml.NVML_TEMPERATURE_GPU)
        except pynvml.NVMLError:
            celsius = None
        throttles = [name for name, bits in _THROTTLES.items() if reasons & bits]
        is_idle = bool(reasons & pynvml.nvmlClocksThrottleReasonGpuIdle)
        return ClockState(mhz, throttles, is_idle, celsius)

    def lock_clock(self, clock: str, mhz: int) -> Refusal | None:
        return self._command(CLOCKS[clock][1], mhz, mhz)

    def reset_clock(self, clock: str) -> Refusal | None:
        refusal = self._command(CLOCKS[clock][2])
        return None if refusal and refusal.is_unsupported else refusal  # it then has no lock

    def _command(self, function: Callable[..., None], *arguments: int) -> Refusal | None:
        try:
            function(_handle(self.uuid), *arguments)
        except pynvml.NVMLError as error:
            return Refusal(
                f"NVML says: {error}",
                needs_root=isinstance(error, pynvml.NVMLError_NoPermission),
                is_unsupported=isinstance(error, pynvml.NVMLError_NotSupported),
            )
        return None


def list_gpus() -> Inventory | Missing:
    """Missing on a machine with no driver. NVML also counts GPUs that it cannot reach."""
    try:
        _start()
        count = pynvml.nvmlDeviceGetCount()
    except _NO_NVIDIA_DRIVER as error:
        return Missing(f"NVML says: {error}")
    except pynvml.NVMLError as error:
        return Inventory([], [f"NVML says: {error}"])
    gpus, faults = [], []
    for index in range(count):
        try:
            gpus.append(_describe(pynvml.nvmlDeviceGetHandleByIndex(index)))
        except pynvml.NVMLError as error:
            faults.append(f"NVML says of GPU {index}: {error}")
    return Inventory(gpus, faults)


def find_gpu(uuid: str) -> Gpu | Missing:
    """A GPU or a MIG slice, by its whole UUID."""
    try:
        return _describe(_handle(uuid))
    except pynvml.NVMLError as error:
        return Missing(f"NVML says of {uuid}: {error}")


@functools.cache
def _start() -> None:
    pynvml.nvmlInit()


@functools.cache
def _handle(uuid: str) -> Any:
    _start()
    return pynvml.nvmlDeviceGetHandleByUUID(uuid)


def _describe(handle: Any) -> Gpu:
    return Gpu(
        uuid=pynvml.nvmlDeviceGetUUID(handle),
        model=pynvml.nvmlDeviceGetName(handle),
        driver=pynvml.nvmlSystemGetDriverVersion(),
    )
