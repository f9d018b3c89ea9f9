"""The entries that commits have in the cache: their names, what they share, and their bound."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from cellbench.core.spec import Json, digest
from cellbench.storage.cache import ensure_folder, entries_in, notes_of, read_sealed
from cellbench.storage.lock import machine_lock
from cellbench.storage.marks import Marks, read_mark, remove

MOST_BYTES = 5 * 2**30
_IN_USE_SECONDS = 6 * 3600


@dataclass(frozen=True)
class Earlier:
    """An entry whose files a new one may share."""

    folder: Path = Path()
    marks: Marks = field(default_factory=dict)

    def lend(self, name: str, content: str, mode: int, target: Path) -> bool:
        """Puts its file at the target, if that file has this content and mode today."""
        if (known := self.marks.get(name)) and known[:2] == (content, mode):
            with suppress(OSError):  # it is gone, or the disk has no hard links
                if read_mark(f"{self.folder}/{name}", known)[:2] == known[:2]:
                    os.link(self.folder / name, link := target.with_name(os.urandom(8).hex()))
                    link.replace(target)
                    return True
        return False


def ensure(
    root: Path,
    kind: str,
    key: object,
    make: Callable[[Path], Json],
    line: object = None,
    *,
    keeps_bytecode: bool = False,
) -> tuple[Path, Json]:
    """Its folder, and what `make` told of it. All names of a kind are equally long.

    Entries of one `line` may share files.
    """
    folder = root / f"{_prefix(kind, line)}{digest(key)[:16]}"
    is_new = not folder.exists()
    with machine_lock(exclusive=False):  # so no cell of another run is using it
        facts = ensure_folder(folder, lambda: make(folder), keeps_bytecode=keeps_bytecode).facts
        if is_new:
            evict(root, MOST_BYTES)
    return folder, facts


def latest(root: Path, kind: str, line: object) -> Earlier:
    for _, folder in _by_last_use(root):
        if folder.name.startswith(_prefix(kind, line)) and (sealed := read_sealed(folder)):
            return Earlier(folder, sealed.marks)
    return Earlier()


def evict(root: Path, most_bytes: int) -> None:
    """The least recently used go first. Another run may still need the latest."""
    kept: dict[int, int] = {}  # sizes by inode, so that a shared file counts once
    for used, folder in _by_last_use(root):
        sealed = read_sealed(folder)  # none if its build failed or was cut off
        own = {mark.inode: mark.size_bytes for mark in sealed.marks.values()} if sealed else {}
        fits = sealed and sum((kept | own).values()) <= most_bytes
        if fits or time.time() - used <= _IN_USE_SECONDS:
            kept |= own
        else:
            remove(notes_of(folder))
            remove(folder)


def _prefix(kind: str, line: object) -> str:
    return f"{kind}-{digest(line)[:8]}"


def _by_last_use(root: Path) -> list[tuple[float, Path]]:
    """The latest first."""
    used: dict[Path, float] = {}
    for path in entries_in(root):
        with suppress(OSError):  # another run has deleted it
            folder = path.with_suffix("")
            used[folder] = max(used.get(folder, 0), path.stat().st_mtime)
    return sorted(((when, folder) for folder, when in used.items() if "-" in folder.name))[::-1]
