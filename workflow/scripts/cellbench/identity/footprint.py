"""What a measuring process and its children touched, from the ledger that `watch/` keeps."""

import os
import time
from dataclasses import dataclass, field
from pathlib import Path

from cellbench import PACKAGE_ROOT
from cellbench.meters.energy import Span

WATCH_FOLDER = PACKAGE_ROOT / "worker" / "watch"
LEDGER_VARIABLE = "CELLBENCH_LEDGER"
_FIELDS = 5
# What an entry cost the process, at most. One of `events` stands for 256 calls of the hook.
_COST_SECONDS = {"events": 150e-6, "python": 1e-3}
_OTHER_COST_SECONDS = 30e-6
_NO_FILES = ("/proc/", "/sys/", "/dev/", f"{PACKAGE_ROOT}/")


@dataclass
class Footprint:
    started_ns: int = 0  # by the file system's clock
    modules: dict[str, str] = field(default_factory=dict)  # file → name
    main_modules: set[str] = field(default_factory=set)  # the files of the measuring process itself
    libraries: set[str] = field(default_factory=set)  # opened with ctypes
    read: dict[str, int | None] = field(default_factory=dict)  # file → when it last changed by then
    written: set[str] = field(default_factory=set)
    appended: set[str] = field(default_factory=set)
    listed: set[str] = field(default_factory=set)
    ports: set[str] = field(default_factory=set)
    costs: list[tuple[float, float]] = field(default_factory=list)  # Unix seconds, and seconds

    @property
    def made(self) -> set[str]:
        """The files that it changed. Native code writes unseen, but leaves a date."""
        dated = (path for path, changed_ns in self.read.items() if self._is_new(changed_ns))
        return {*self.written, *(self.appended & self.read.keys()), *dated}

    def changed_since_read(self, path: str) -> bool:
        seen_ns = self.read.get(path)
        return bool(seen_ns and Path(path).exists() and Path(path).stat().st_ctime_ns != seen_ns)

    def watch_share(self, window: Span) -> float:
        """How much of a window the watching itself may have taken."""
        start, end = window
        return sum(cost for at, cost in self.costs if start <= at <= end) / max(end - start, 1e-9)

    def _is_new(self, changed_ns: int | None) -> bool:
        return changed_ns is not None and self.started_ns < changed_ns <= time.time_ns()


def read_footprint(ledger: bytes, started_ns: int, main_pid: int, temporary: str) -> Footprint:
    """Without the standard library, which each Python's first entry names."""
    found, unseen = Footprint(started_ns), (f"{temporary}/", *_NO_FILES)
    standard: tuple[str, ...] = ()
    sets = {"write": found.written, "append": found.appended}
    sets |= {"list": found.listed, "bind": found.ports}
    offset_seconds = time.time() - time.perf_counter()
    fields = os.fsdecode(ledger).split("\0")[:-1]
    for kind, pid, at, target, detail in zip(*[iter(fields)] * _FIELDS, strict=False):
        cost_seconds = _COST_SECONDS.get(kind, _OTHER_COST_SECONDS)
        found.costs.append((float(at) + offset_seconds, cost_seconds))
        standard += (f"{target}/",) if kind == "python" and f"{target}/" not in standard else ()
        is_standard = f"{target}/".startswith(standard) and "-packages/" not in target
        is_unseen = f"{target}/".startswith(unseen) and not target.startswith("/dev/shm/")
        if not target or is_standard or is_unseen or "/__pycache__" in target:
            continue
        if kind in sets:
            sets[kind].add(target)
        elif kind == "module":
            found.modules[target] = detail
            found.main_modules.update([target] if int(pid) == main_pid else [])
        elif kind == "read":
            found.read.setdefault(target, int(detail) if detail else None)
        elif os.path.isfile(target):  # noqa: PTH113 (a word of a command may be too long a name)
            found.read.setdefault(target, Path(target).stat().st_ctime_ns)
            found.libraries.update([target] if kind == "library" else [])
    return found


def shared_between(one: Footprint, other: Footprint) -> list[str]:
    """The ports and files because of which the two cannot be alive together."""

    def touched(side: Footprint) -> set[str]:
        return {*side.written, *side.read, *side.modules}

    files = (one.made & touched(other)) | (other.made & touched(one))
    return [*sorted(one.ports & other.ports), *sorted(f for f in files if not f.endswith(".lock"))]
