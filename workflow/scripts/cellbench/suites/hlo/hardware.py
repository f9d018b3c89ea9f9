"""Whether this machine is the hardware that a target names."""

import platform
import re
from dataclasses import dataclass

from cellbench.core.errors import BadInput
from cellbench.meters.device import select_gpus
from cellbench.suites.hlo.benchmark import Benchmark

_CPU_CATEGORIES = {"x86_64": "CPU_X86", "aarch64": "CPU_ARM64", "arm64": "CPU_ARM64"}
_BRAND_WORDS = ("NVIDIA", "TESLA", "GEFORCE")
_OTHER_CARD_WORDS = {"TI", "SUPER", "LAPTOP", "MIG", "ADA"}


@dataclass(frozen=True)
class Host:
    device_kind: str
    category: str | None  # None where a CUDA matrix is listed on a host with no GPU
    gpus: int
    hosts: str | None = None  # how it runs several: local or slurm

    def gpus_for(self, benchmark: Benchmark) -> int:
        return benchmark.devices * (benchmark.hosts if self.hosts == "local" else 1)

    def why_not(self, benchmark: Benchmark) -> str | None:
        if benchmark.why_not_run:
            return benchmark.why_not_run
        if benchmark.hosts > 1 and not self.hosts:
            return f"it needs {benchmark.hosts} hosts; run it on Slurm, or try it with hosts: local"
        if benchmark.device_kind != self.device_kind:
            return f"it is for {benchmark.category}, and the device is {self.device_kind}"
        if self.category and not _names_model(benchmark.category, self.category):
            return f"it is for {benchmark.category}, and this machine has {self.category}"
        if 0 < self.gpus < (needed := self.gpus_for(benchmark)):
            return f"it needs {needed} such GPUs, and this machine shows {self.gpus}"
        return None


def find_host(device: str, device_kind: str) -> Host:
    if device_kind == "cpu":
        machine = platform.machine()
        return Host(device_kind, _CPU_CATEGORIES.get(machine, f"CPU_{machine.upper()}"), 0)
    try:
        gpus = select_gpus(device)
    except BadInput:  # which validate reports
        return Host(device_kind, None, 0)
    return Host(device_kind, gpu_category(gpus[0].model), len(gpus))


def gpu_category(model: str) -> str:
    words = re.findall(r"[A-Z0-9]+", model.upper())
    return "_".join(["GPU", *(word for word in words if word not in _BRAND_WORDS)])


def _names_model(named: str, actual: str) -> bool:
    """GPU_H100 names an H100 of any memory. GPU_L4 names no L40, and GPU_RTX_4070 no 4070 Ti."""
    words, own = named.split("_")[1:], actual.split("_")[1:]
    is_within = any(own[at : at + len(words)] == words for at in range(len(own)))
    return is_within and _OTHER_CARD_WORDS.isdisjoint({*own} - {*words})
