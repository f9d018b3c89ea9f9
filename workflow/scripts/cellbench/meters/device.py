"""From the `device` setting to one GPU, or to the CPU. `cuda` never falls back."""

import functools
import os

from cellbench.core.errors import BadInput, say
from cellbench.core.metrics import Missing
from cellbench.meters import nvml


def device_kind(device: str) -> str:
    """`cpu` or `cuda`. Only `auto` looks at the machine, so any host can list a CUDA matrix."""
    if device != "auto":
        return device.partition(":")[0]
    if not isinstance(_visible_gpus(), Missing):
        return "cuda"
    found = nvml.list_gpus()
    is_hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if not isinstance(found, Missing) and found.faults and not is_hidden:
        _warn_of_fallback("; ".join(found.faults))
    return "cpu"


def select_gpu(device: str) -> nvml.Gpu | None:
    return None if device_kind(device) == "cpu" else select_gpus(device)[0]


def select_gpus(device: str) -> list[nvml.Gpu]:
    """The one that the setting names, then the later ones of its model."""
    gpus = _visible_gpus()
    if isinstance(gpus, Missing):
        raise BadInput(
            f"device: {device} needs a GPU, and none is visible ({gpus.reason}). "
            "Run on a machine with an NVIDIA GPU and driver, or set device: cpu."
        )
    index = int(device.partition(":")[2] or 0)
    if index >= len(gpus):
        raise BadInput(
            f"device: {device} does not exist, as {len(gpus)} GPU(s) are visible. "
            f"Choose from cuda:0 to cuda:{len(gpus) - 1}."
        )
    return [gpu for gpu in gpus[index:] if gpu.model == gpus[index].model]


@functools.cache  # once for each process
def _warn_of_fallback(faults: str) -> None:
    say(
        f"Warning: device: auto takes the CPU, as a GPU cannot be used ({faults}). "
        "Check nvidia-smi, or set device: cpu."
    )


def _visible_gpus() -> list[nvml.Gpu] | Missing:
    """NVML ignores CUDA_VISIBLE_DEVICES, so it is applied here, to the GPUs that can be used."""
    found = nvml.list_gpus()
    if isinstance(found, Missing):
        return found
    gpus, variable = found.gpus, os.environ.get("CUDA_VISIBLE_DEVICES")
    if variable is None:
        return gpus or Missing("; ".join(found.faults) or "NVML lists no GPU")
    visible = []
    for entry in variable.split(","):
        gpu = _match(entry.strip(), gpus)
        if gpu is None:  # CUDA ignores everything from the first entry that names no GPU
            break
        visible.append(gpu)
    return visible or Missing("; ".join([f"CUDA_VISIBLE_DEVICES is '{variable}'", *found.faults]))


def _match(entry: str, gpus: list[nvml.Gpu]) -> nvml.Gpu | None:
    if entry.isdecimal():
        return gpus[int(entry)] if int(entry) < len(gpus) else None
    if entry.startswith("MIG-"):
        found = nvml.find_gpu(entry)
        return None if isinstance(found, Missing) else found
    matches = [gpu for gpu in gpus if entry.startswith("GPU-") and gpu.uuid.startswith(entry)]
    return matches[0] if len(matches) == 1 else None
