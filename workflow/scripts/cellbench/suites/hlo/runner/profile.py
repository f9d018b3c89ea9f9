"""The GPU's metrics, from the profile of one run, as OpenXLA computes them."""

import re
import statistics
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax

# A text stands for a missing reading, and says why.
Readings = dict[str, float | str]

GPU_METRICS = ("gpu_device_time", "gpu_device_memcpy_time", "peak_gpu_memory")


def profile_run(run: Callable[[], None]) -> Readings:
    options = jax.profiler.ProfileOptions()
    options.python_tracer_level = 0
    with tempfile.TemporaryDirectory() as folder:
        with jax.profiler.trace(folder, profiler_options=options):
            run()
        for file in Path(folder).rglob("*.xplane.pb"):
            return read_profile(jax.profiler.ProfileData.from_file(str(file)))
    return dict.fromkeys(GPU_METRICS, "the profiler wrote no profile")


def read_profile(profile: Any) -> Readings:
    devices = [
        [event for line in plane.lines if line.name.startswith("Stream #") for event in line.events]
        for plane in profile.planes
        if re.fullmatch(r"/device:GPU:\d+", plane.name)
    ]
    active = [events for events in devices if events]
    readings: Readings = dict.fromkeys(
        GPU_METRICS[:2], "the profile has no event of a GPU, as when CUPTI cannot be used"
    )
    if active:
        copies = [[e for e in events if "memcpy_details" in dict(e.stats)] for events in active]
        readings = {"gpu_device_time": _mean_ms(active), "gpu_device_memcpy_time": _mean_ms(copies)}
    return {**readings, "peak_gpu_memory": _peak_mib(profile)}


def _mean_ms(devices: list[list[Any]]) -> float:
    return statistics.fmean(sum(event.duration_ns for event in own) for own in devices) / 1e6


def _peak_mib(profile: Any) -> float | str:
    lines = (line for plane in profile.planes if plane.name == "/host:CPU" for line in plane.lines)
    events = (event for line in lines for event in line.events)
    peaks = [
        int(stats["peak_bytes_in_use"])
        for event in events
        if event.name in ("MemoryAllocation", "MemoryDeallocation")
        and "peak_bytes_in_use" in (stats := dict(event.stats))
        and "gpu" in (allocator := str(stats.get("allocator_name")).lower())
        and not re.search("host|cpu", allocator)
    ]
    return max(peaks) / 2**20 if peaks else "the profile has no event of a GPU's allocator"
