"""The processes that a command has started. It needs only the standard library."""

import os
import re
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

_PROC = Path("/proc")
_PARENT, _CPU_TICKS = 1, slice(11, 15)  # among the fields after a process's name
_SECONDS_IN = (1, 60, 3600, 86400)  # the parts of ps's days-hours:minutes:seconds, from the end


class Process(NamedTuple):
    parent: int
    cpu_seconds: float


def descendants(root: int) -> dict[int, Process]:
    """With itself, parents first."""
    everyone = _from_proc() or _from_ps()
    tree = [root] if root in everyone else []
    for pid in tree:
        tree += [child for child, process in everyone.items() if process.parent == pid]
    return {pid: everyone[pid] for pid in tree}


def cpu_seconds(root: int) -> float:
    return sum(process.cpu_seconds for process in descendants(root).values())


def with_torch(root: int) -> list[tuple[int, int]]:
    """Those that have loaded it, each with its parent. Only Linux tells."""
    found = []
    for pid, process in descendants(root).items():
        with suppress(OSError):
            if b"libtorch" in (_PROC / f"{pid}/maps").read_bytes():
                found.append((pid, process.parent))
    return found


def _from_proc() -> dict[int, Process]:
    found = {}
    for file in _PROC.glob("[0-9]*/stat"):
        with suppress(OSError):
            fields = file.read_bytes().rpartition(b")")[2].split()
            seconds = sum(map(int, fields[_CPU_TICKS])) / os.sysconf("SC_CLK_TCK")
            found[int(file.parent.name)] = Process(int(fields[_PARENT]), seconds)
    return found


def _from_ps() -> dict[int, Process]:
    """As on macOS. Linux's own ps counts only whole seconds."""
    found = {}
    listed = subprocess.check_output(["ps", "-A", "-o", "pid=", "-o", "ppid=", "-o", "time="])
    for pid, parent, time in map(bytes.split, listed.splitlines()):
        parts = zip(reversed(re.split(b"[-:]", time)), _SECONDS_IN, strict=False)
        found[int(pid)] = Process(int(parent), sum(float(part) * unit for part, unit in parts))
    return found
