"""What machine this is."""

import os
import platform
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from cellbench.core.spec import Json, digest
from cellbench.meters.cores import core_count
from cellbench.meters.nvml import Gpu


def hardware(gpu: Gpu | None) -> Json:
    """The part of the machine that belongs to a cell's spec."""
    return {"cpu": _cpu_model(), "cores": core_count(), "gpu": gpu.model if gpu else None}


def describe_machine(gpu: Gpu | None) -> Json:
    return {
        "host": platform.node(),
        "system": f"{platform.system()} {platform.release()} {platform.machine()}",
        "memory_mib": psutil.virtual_memory().total // 2**20,
        "gpu_uuid": gpu.uuid if gpu else None,
        "gpu_driver": gpu.driver if gpu else None,
    }


def session() -> str:
    if named := os.environ.get("CELLBENCH_SESSION") or os.environ.get("OPENNN_BENCH_SESSION"):
        return named
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text()
    except OSError:
        boot = str(psutil.boot_time())
    return digest([platform.node(), boot])[:12]


def _cpu_model() -> str:
    if sys.platform == "darwin":
        command = ["/usr/sbin/sysctl", "-n", "machdep.cpu.brand_string"]
        return subprocess.run(command, capture_output=True, text=True).stdout.strip()
    fields: dict[str, str] = {}
    with suppress(OSError), Path("/proc/cpuinfo").open() as file:
        for line in file:
            if not line.strip():  # the first core is enough
                break
            key, _, value = line.partition(":")
            fields[key.strip()] = value.strip()
    # Virtual machines give one name to several models, and Arm gives no name at all.
    keys = ("cpu family", "model", "CPU implementer", "CPU part")
    model = ", ".join(f"{key.split()[-1]} {fields[key]}" for key in keys if key in fields)
    name = fields.get("model name") or platform.machine()
    return f"{name} ({model})" if model else name
