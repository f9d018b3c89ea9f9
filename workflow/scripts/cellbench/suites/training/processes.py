"""The processes that a command has started, from /proc. It needs only the standard library."""

import os
from contextlib import suppress
from pathlib import Path

_PARENT, _CPU_TICKS = 1, slice(11, 15)  # among the fields after a process's name


def descendants(root: int) -> dict[int, list[str]]:
    """With itself, parents first. Each has the fields of its status."""
    everyone = {}
    for file in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            everyone[int(file.parent.name)] = file.read_bytes().rpartition(b")")[2].decode().split()
    tree = [root] if root in everyone else []
    for pid in tree:
        tree += [child for child, fields in everyone.items() if int(fields[_PARENT]) == pid]
    return {pid: everyone[pid] for pid in tree}


def cpu_seconds(root: int) -> float:
    ticks = sum(int(text) for fields in descendants(root).values() for text in fields[_CPU_TICKS])
    return ticks / os.sysconf("SC_CLK_TCK")


def with_torch(root: int) -> list[tuple[int, int]]:
    """Those that have loaded it, each with its parent."""
    found = []
    for pid, fields in descendants(root).items():
        with suppress(OSError):
            if b"libtorch" in Path(f"/proc/{pid}/maps").read_bytes():
                found.append((pid, int(fields[_PARENT])))
    return found
