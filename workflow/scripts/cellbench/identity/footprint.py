"""What a measuring process and its children touched, from the ledger that its keeper writes."""

import bisect
import functools
import os
import re
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from cellbench import PACKAGE_ROOT
from cellbench.meters.energy import Span

_ENTRY_SECONDS = 60e-6  # what one costs the process, at most
_BETWEEN_STEPS = ("/proc/self/task", "/proc/thread-self")  # where a row looks for its own waits
_FEWEST_DATA_FILES = 16
_NO_FILES = re.compile(
    rf"/(proc|sys|dev(?!/shm/.))/|{re.escape(str(PACKAGE_ROOT))}/"
    r"|/dev/shm/cuda[._]"  # which NVIDIA's driver writes in every process
    r"|(?!.*-packages/).*/lib(64)?/python3[^/]*/"  # the standard library
)
# An import asks for its compiled file first, whether or not there is one.
_COMPILED = re.compile(r"(.*?)(?:/__pycache__)?/([^/.]+)\.(?:cpython|pypy)[^/]*\.pyc")
_INSTALLED = re.compile(r"-packages/|^/(usr/lib|lib|etc)")
_NATIVE = re.compile(r".*\.so(\.[\d.]+)?")


class _Entry(NamedTuple):
    kind: str
    thread: str
    unix_seconds: str
    target: str
    changed_ns: str  # empty if there was no such file


@dataclass
class Footprint:
    started_ns: int = 0  # by the file system's clock
    is_blind: bool = False  # if the system does not tell what a process opens
    modules: dict[str, str] = field(default_factory=dict)  # file → name, native libraries too
    main_modules: set[str] = field(default_factory=set)  # the files of the measuring process itself
    read: dict[str, int | None] = field(default_factory=dict)  # file → when it last changed by then
    written: set[str] = field(default_factory=set)
    appended: set[str] = field(default_factory=set)
    altered: set[str] = field(default_factory=set)  # under a guard: made, moved or removed
    listed: set[str] = field(default_factory=set)
    addresses: set[str] = field(default_factory=set)  # the ports and sockets that it bound
    refused: list[str] = field(default_factory=list)  # the writes that its guard stopped
    held_unix: list[float] = field(default_factory=list)  # when the watch held it up

    @functools.cached_property
    def made(self) -> set[str]:
        """The files that it changed. SQLite opens even those for writing that it only reads."""
        opened = self.written | (self.appended & self.read.keys())
        changed = {path for path in opened if self._is_new(_changed_ns(path) or time.time_ns())}
        return changed | {path for path, at_ns in self.read.items() if self._is_new(at_ns)}

    @property
    def refusals(self) -> str:
        """In words. The latest come first, as they may have ended it."""
        paths = list(dict.fromkeys(reversed(self.refused)))
        more = f" and {len(paths) - 3:,} more" if paths[3:] else ""
        return ", ".join(paths[:3]) and f"its guard refused to write {', '.join(paths[:3])}{more}"

    def data_folders(self) -> list[str]:
        """Those from which it read many files, and in which it changed nothing."""
        changed = map(Path, {*self.written, *self.appended, *self.altered})
        others = {one for path in (*changed, Path.cwd()) for one in (path, *path.parents)}
        by_top: dict[Path, list[Path]] = {}
        read = (path for path, changed_ns in self.read.items() if changed_ns)
        for file in (Path(path) for path in read if not _INSTALLED.search(path)):
            if top := next((one for one in reversed(file.parents) if one not in others), None):
                by_top.setdefault(top, []).append(file.parent)
        many = (folders for folders in by_top.values() if len(folders) >= _FEWEST_DATA_FILES)
        return sorted(map(os.path.commonpath, many))

    def is_untouched(self, path: str) -> bool:
        return not self._is_new(_changed_ns(path))

    def changed_since_read(self, path: str) -> bool:
        seen_ns = self.read.get(path)
        return bool(seen_ns and (_changed_ns(path) or seen_ns) != seen_ns)

    def watch_share(self, window: Span) -> float:
        """How much of a window the watching itself may have taken."""
        first, last = (bisect.bisect(self.held_unix, edge) for edge in window)
        return (last - first) * _ENTRY_SECONDS / max(window[1] - window[0], 1e-9)

    def _is_new(self, changed_ns: int | None) -> bool:
        return changed_ns is not None and self.started_ns < changed_ns <= time.time_ns()


def read_footprint(
    ledger: bytes,
    started_ns: int,
    main_pids: Sequence[int],
    temporary: str,
    told_modules: Iterable[str],
    *,
    is_launcher: bool,
) -> Footprint:
    fields = iter(os.fsdecode(ledger).split("\0")[:-1])
    entries = list(map(_Entry._make, zip(*[fields] * len(_Entry._fields), strict=False)))
    timed = (e for e in entries if not (is_launcher and int(e.thread) in main_pids))
    held = [float(e.unix_seconds) for e in timed if not e.target.startswith(_BETWEEN_STEPS)]
    found = Footprint(started_ns, held_unix=held)
    found.is_blind = any(entry.kind == "blind" for entry in entries)
    found.refused = [e.target for e in entries if e.kind == "refused" and _is_data(e.target)]
    entries += [_Entry("module", str(main_pids[0]), "", file, "") for file in told_modules]
    entries = list(map(_as_module, entries))

    def is_seen(path: str) -> bool:
        return _is_data(path) and not (_NO_FILES.match(f"{path}/") or path.startswith(temporary))

    sets = {"write": found.written, "append": found.appended, "bind": found.addresses}
    sets["alter"] = found.altered
    for kind, thread, _, target, changed_ns in entries:
        if not is_seen(target):
            continue
        if kind in sets:
            sets[kind].add(target)
        elif kind == "module" and (target in found.modules or Path(target).is_file()):
            found.modules[target] = found.modules.get(target) or _module_name(Path(target))
            found.main_modules.update([target] if int(thread) in main_pids else [])
        elif kind == "read" or (kind == "run" and changed_ns):
            found.read.setdefault(target, int(changed_ns) if changed_ns else None)
    found.listed = set(filter(is_seen, _own_listings(entries, found.modules)))
    return found


def shared_between(one: Footprint, other: Footprint) -> list[str]:
    """The ports and files because of which the two cannot be alive together."""

    def touched(side: Footprint) -> set[str]:
        return {*side.written, *side.read, *side.modules}

    files = (one.made & touched(other)) | (other.made & touched(one))
    shared = sorted(one.addresses & other.addresses)
    return [*shared, *sorted(file for file in files if not file.endswith(".lock"))]


def _is_data(path: str) -> bool:
    return "/__pycache__" not in path and not re.search(r"\.pyc(\.\d+)?$", path)


def _changed_ns(path: str) -> int | None:
    with suppress(OSError):
        return Path(path).stat().st_ctime_ns
    return None


def _as_module(entry: _Entry) -> _Entry:
    if entry.kind == "read" and (compiled := _COMPILED.fullmatch(entry.target)):
        folder = compiled[1].removeprefix(os.environ.get("PYTHONPYCACHEPREFIX", "").rstrip("/"))
        return entry._replace(kind="module", target=f"{folder}/{compiled[2]}.py")
    is_native = entry.kind == "read" and _NATIVE.fullmatch(entry.target)
    return entry._replace(kind="module") if is_native else entry


def _module_name(file: Path) -> str:
    installed = [folder for folder in file.parents if folder.name.endswith("-packages")]
    plain = (folder for folder in file.parents if not (folder / "__init__.py").is_file())
    root = installed[0] if installed else next(plain, Path("/"))
    parts = [*file.parent.relative_to(root).parts, file.name.lstrip(".").partition(".")[0]]
    return ".".join(parts).removesuffix(".__init__")


def _own_listings(entries: list[_Entry], modules: Iterable[str]) -> Iterator[str]:
    """Not those of an import, which lists a folder of code once, and then loads a module."""
    of_code = {str(folder) for parent in {Path(file).parent for file in modules}
               for folder in (parent, *parent.parents)}  # fmt: skip
    of_code.add(str(Path.cwd()))
    listers: dict[str, set[str]] = {}  # by folder, the threads that know it as it is
    waiting: dict[str, dict[str, bool]] = {}  # by thread: folder → whether it was known
    for kind, thread, _, target, _ in entries:
        if kind == "read" and _NO_FILES.match(f"{target}/"):  # such as the zip on Python's path
            continue
        if kind != "list":
            folders = waiting.pop(thread, {}).items()
            yield from (folder for folder, was_known in folders if was_known or kind != "module")
            if kind in ("write", "append", "alter"):  # then an import lists it anew
                listers.pop(target.rpartition("/")[0], None)
        elif target.endswith("-packages"):  # all of Python's path is searched, as for a version
            waiting.pop(thread, None)
        elif target in of_code:
            waiting.setdefault(thread, {})[target] = thread in listers.setdefault(target, set())
            listers[target].add(thread)
        else:
            yield target
    for rest in waiting.values():
        yield from rest
