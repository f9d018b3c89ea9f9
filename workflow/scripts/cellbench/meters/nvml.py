"""The one file that speaks to NVML. A query that fails gives a missing reading."""

import functools
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import pynvml

from cellbench.core.metrics import Missing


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


def list_gpus() -> list[Gpu] | Missing:
    """All GPUs, in the order of nvidia-smi."""
    try:
        _start()
        count = pynvml.nvmlDeviceGetCount()
        return [_describe(pynvml.nvmlDeviceGetHandleByIndex(index)) for index in range(count)]
    except pynvml.NVMLError as error:
        return Missing(f"NVML says: {error}")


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
