"""How much of the machine other programs took while a cell was timed."""

import os
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

import psutil

from cellbench.meters.machine import usable_cores

_TICK_SECONDS = 1 / os.sysconf("SC_CLK_TCK")


@dataclass(frozen=True)
class LoadSnapshot:
    wall_seconds: float
    cores: int
    unused_seconds: float  # idle or serving interrupts, summed over the cores
    own_seconds: float  # the cell's processes and the meters
    own_processes: int


def take_snapshot(tree: Iterable[psutil.Process]) -> LoadSnapshot:
    own = []
    for process in tree:
        with suppress(psutil.Error):
            times = process.cpu_times()
            own.append(times.user + times.system + times.children_user + times.children_system)
    by_core = psutil.cpu_times(percpu=True)
    # A container may number its cores otherwise than its /proc/stat does.
    usable = usable_cores()
    cores = [by_core[core] for core in usable] if max(usable) < len(by_core) else by_core
    # The kernel counts idle time exactly but busy time by sampling, so busy is what is left.
    # That leaves in the time that a hypervisor gave to other guests.
    unused = sum(
        getattr(times, state, 0.0)
        for times in cores
        for state in ("idle", "iowait", "irq", "softirq")
    )
    return LoadSnapshot(
        time.monotonic(), len(cores), unused, sum(own) + time.process_time(), len(own)
    )


def foreign_share(before: LoadSnapshot, after: LoadSnapshot) -> float:
    """The share of the cores that surely went to others, given the counters' resolution."""
    capacity = (after.wall_seconds - before.wall_seconds) * after.cores
    busy = capacity - (after.unused_seconds - before.unused_seconds)
    foreign = busy - (after.own_seconds - before.own_seconds)
    resolution = _TICK_SECONDS * (after.cores + after.own_processes)
    return min(1.0, max(0.0, (foreign - resolution) / capacity))
