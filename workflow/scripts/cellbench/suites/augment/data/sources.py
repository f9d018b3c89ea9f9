"""Where candidate files come from: a folder or a tar archive."""

import hashlib
import os
import random
import re
import shutil
import stat
import tarfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Protocol

_HIDDEN_FOLDER = re.compile(r"(^|/)\.(?!\.?/)[^/]*/")
_NOT_PLAIN = "not a plain file"


class Source(Protocol):
    names: list[str]

    def fetch(self, names: list[str], destination: Path) -> Iterator[tuple[str, Path | str]]:
        """Each name with its file, made in `destination` if need be, or with why it has none."""


class Generated:
    """Each file depends on its name alone, so a smaller `limit` makes only the files it needs."""

    def __init__(self, ending: str, write: Callable[[Path, random.Random], None]) -> None:
        self.names = [f"{number:04}{ending}" for number in range(1000)]
        self._write = write

    def fetch(self, names: list[str], destination: Path) -> Iterator[tuple[str, Path | str]]:
        for name in names:
            self._write(destination / name, random.Random(name))
            yield name, destination / name


class Folder:
    def __init__(self, root: Path, skipped: list[Path], max_mib: int) -> None:
        self._root = root
        visited = {_identity(path) for path in skipped if path.exists()}
        self.stamps = dict(_walk(root, "", visited, max_mib))
        self.names = list(self.stamps)

    def fetch(self, names: list[str], destination: Path) -> Iterator[tuple[str, Path | str]]:
        for name in names:
            stamp = self.stamps[name]
            yield (
                name,
                stamp if isinstance(stamp, str) else _openable(self._root / name, destination),
            )


class Archive:
    """Members are unpacked under numbers, so that no name in it can reach outside the cache."""

    def __init__(self, archive: tarfile.TarFile, max_mib: int) -> None:
        self._max_mib = max_mib
        self._archive = archive
        self._members = {
            member.name.removeprefix("./"): member
            for member in archive
            if not member.isdir() and not _HIDDEN_FOLDER.search(member.name)
        }
        self.names = list(self._members)

    def fetch(self, names: list[str], destination: Path) -> Iterator[tuple[str, Path | str]]:
        # In the archive's own order: going back means decompressing from the start.
        for name in sorted(names, key=lambda name: self._members[name].offset):
            member = self._members[name]
            content = self._archive.extractfile(member) if member.isfile() else None
            if content is None or member.size > self._max_mib * 2**20:
                yield name, f"larger than {self._max_mib} MiB" if content else _NOT_PLAIN
                continue
            suffix = Path(name).suffix
            is_plain = len(suffix) < 8 and suffix.isascii() and suffix[1:].isalnum()
            path = destination / f"{member.offset}{suffix if is_plain else ''}"
            with path.open("wb") as file:
                shutil.copyfileobj(content, file)
            yield name, path


def _openable(path: Path, destination: Path) -> Path:
    """Native readers refuse a path that is not UTF-8, so such a file gets a link."""
    if str(path).isprintable():
        return path
    link = destination / hashlib.sha256(bytes(path)).hexdigest()
    link.symlink_to(path)
    return link


def _walk(
    root: Path, prefix: str, visited: set[tuple[int, int]], max_mib: int
) -> Iterator[tuple[str, tuple[int, ...] | str]]:
    """Each file's stamp, or why it cannot be used. Links are followed, but not round a loop."""
    visited.add(_identity(root))
    for name in sorted(os.listdir(root)):  # noqa: PTH208 (a million Path objects are slow)
        try:
            status = (root / name).stat()
            if stat.S_ISDIR(status.st_mode):
                if not name.startswith(".") and (status.st_dev, status.st_ino) not in visited:
                    yield from _walk(root / name, f"{prefix}{name}/", visited, max_mib)
            elif not stat.S_ISREG(status.st_mode):
                yield prefix + name, _NOT_PLAIN
            elif status.st_size > max_mib * 2**20:
                yield prefix + name, f"larger than {max_mib} MiB"
            else:
                # The change time catches an edit whose modification time was put back.
                yield prefix + name, (status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        except OSError as error:
            yield prefix + name, f"cannot be read ({error.strerror})"


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino
