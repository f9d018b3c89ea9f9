"""The limits that a container or a cluster's job puts on this process."""

import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_ROOT = Path("/")


def memory_limit_bytes(root: Path = _ROOT) -> float:
    limits = [math.inf]
    for folder in _groups("memory", root):
        for name in ("memory.max", "memory.limit_in_bytes"):
            with suppress(OSError, ValueError):  # `max` is no limit
                limits.append(int((folder / name).read_text()))
    return min(limits)


def quota_cores(root: Path = _ROOT) -> float:
    """As `docker run --cpus` sets it. The process still sees every core."""
    quotas = [math.inf]
    for folder in _groups("cpu", root):
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            with suppress(OSError, ValueError):
                quota, period = map(int, " ".join((folder / n).read_text() for n in names).split())
                quotas += [quota / period] if quota > 0 else []
    return min(quotas)


def _groups(controller: str, root: Path) -> Iterator[Path]:
    """Its own and all above it, in either version of the interface."""
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                mount, own = root / "sys/fs/cgroup" / controllers, Path(group.lstrip("/"))
                yield from (mount / one for one in (own, *own.parents))
