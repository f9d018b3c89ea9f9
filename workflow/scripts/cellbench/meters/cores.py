"""Which cores a measuring process gets."""

import os
from contextlib import suppress
from pathlib import Path

_SAME_SPEED_KHZ = 100_000
_CPUS = Path("/sys/devices/system/cpu")


def choose_cores(count: int | None, cpus: Path = _CPUS) -> list[int]:
    """One thread of each of the fastest physical cores. A larger count adds the others."""
    usable = usable_cores()
    top_khz = {core: int(_read(cpus, core, "cpufreq/cpuinfo_max_freq") or 0) for core in usable}
    physical = {_read(cpus, c, "topology/thread_siblings_list") or c: c for c in reversed(usable)}
    slowest_khz = max(top_khz.values()) - _SAME_SPEED_KHZ
    best = {core for core in physical.values() if top_khz[core] >= slowest_khz}
    ranked = sorted(usable, key=lambda core: (core not in best, core not in physical.values()))
    return sorted(ranked[: count or len(best)])


def lack_of_cores(threads: int | None, place: str) -> list[str]:
    cores = len(usable_cores())
    return [f"{place}: this machine has {cores} cores. Lower it."] if (threads or 0) > cores else []


def _read(cpus: Path, core: int, name: str) -> str | None:
    with suppress(OSError):  # most virtual machines have no cpufreq
        return (cpus / f"cpu{core}" / name).read_text().strip()
    return None


def usable_cores() -> list[int]:
    if hasattr(os, "sched_getaffinity"):
        return sorted(os.sched_getaffinity(0))
    return list(range(os.cpu_count() or 1))
