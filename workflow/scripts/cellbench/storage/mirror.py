"""Keeps a local results folder and its gs:// store alike.

Jobs read and write the local folder. The bucket decides which cells exist, but for those in the
outbox: measured here, and not uploaded yet. Other files are derived, and the latest one wins.
"""

import argparse
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath

from cellbench.core.cell import Cell
from cellbench.core.errors import say
from cellbench.storage.atomic import encode_json, replace_file
from cellbench.storage.bucket import (
    Bucket,
    BucketError,
    check_address,
    is_bucket_address,
    local_copy,
)
from cellbench.storage.lock import file_lock
from cellbench.storage.store import Store

_NOT_MIRRORED = ("logs", "paper", "retired", "runs")


def pull(store: Store) -> None:
    """Upload the outbox, then fetch what is new. Does nothing for a local store."""
    with _opened(store) as mirror:
        if mirror:
            mirror.send_cells()
            mirror.fetch()


def push(store: Store) -> None:
    """Upload the outbox, and the derived files that have changed."""
    with _opened(store) as mirror:
        if mirror:
            mirror.send_cells()
            mirror.send_derived()


def try_push(store: Store) -> None:
    """Between measurements: an outage must not cost the next one."""
    try:
        push(store)
    except BucketError as error:
        say(f"Warning: {error} The cell is safe in {store.root}, and goes up with the next.")


@contextmanager
def _opened(store: Store) -> Iterator["_Mirror | None"]:
    if not store.address:
        yield None
        return
    with file_lock(store.root / "logs" / "mirror.lock", "another job that is using the bucket"):
        mirror = _Mirror(store, Bucket(store.address))
        try:
            yield mirror
        finally:
            mirror.save_index()


class _Mirror:
    def __init__(self, store: Store, bucket: Bucket) -> None:
        self._store, self._local, self._bucket = store, Store(store.root), bucket
        self._index_file = store.root / "logs" / "mirror.json"
        # By name: the bucket's version, and the local file's time, when they were last alike.
        self._index: dict[str, tuple[str, int]] = {}
        with suppress(OSError, ValueError, TypeError):
            stored = dict(json.loads(self._index_file.read_bytes()))
            self._index = {name: (version, time) for name, (version, time) in stored.items()}

    def save_index(self) -> None:
        replace_file(self._index_file, encode_json(self._index))
        replace_file(self._store.root.parent / ".gitignore", b"*\n")

    def send_cells(self) -> None:
        for cell in self._store.unsent():
            if self._store.has(cell):
                own = self._store.path(cell).read_bytes()
                self._take(str(cell.path), self._bucket.create(str(cell.path), own), "")
                self._store.outbox_path(cell).unlink()

    def send_derived(self) -> None:
        for name in self._local_names():
            if not _cell(name) and self._is_changed(name):
                self._bucket.write({name: (self._store.root / name).read_bytes()})
                self._index[name] = "", self._modified_ns(name)

    def fetch(self) -> None:
        versions = {name: v for name, v in self._bucket.versions().items() if _is_mirrored(name)}
        local = set(self._local_names())
        # Another job may have added a cell meanwhile. Its mark is written before it.
        waiting = {str(cell.path) for cell in self._store.unsent()}
        if gone := [
            cell for name in sorted(local - {*versions} - waiting) if (cell := _cell(name))
        ]:
            folder = self._local.retire(gone)
            say(f"{len(gone)} cell(s) are not in {self._bucket.address}. Moved them to {folder}")

        def is_wanted(name: str) -> bool:
            if name not in local:
                return True
            if self._is_changed(name):
                return bool(_cell(name))
            return self._index[name][0] != versions[name]

        for name, content in self._bucket.read(list(filter(is_wanted, versions))).items():
            self._take(name, content, versions[name])

    def _take(self, name: str, content: bytes, version: str) -> None:
        path, cell = self._store.root / name, _cell(name)
        if not (path.is_file() and path.read_bytes() == content):
            if cell and self._store.has(cell):
                folder = self._local.retire([cell])
                say(f"The bucket has another {name}, which holds. This machine's is in {folder}")
            replace_file(path, content)
        self._index[name] = version, self._modified_ns(name)

    def _is_changed(self, name: str) -> bool:
        return name not in self._index or self._index[name][1] != self._modified_ns(name)

    def _modified_ns(self, name: str) -> int:
        return (self._store.root / name).stat().st_mtime_ns

    def _local_names(self) -> Iterator[str]:
        for top in self._store.root.iterdir():
            if top.name not in _NOT_MIRRORED:
                below = (Path(at, name) for at, _, names in os.walk(top) for name in names)
                paths = below if top.is_dir() else [top]
                names = (path.relative_to(self._store.root).as_posix() for path in paths)
                yield from filter(_is_mirrored, names)


def _is_mirrored(name: str) -> bool:
    parts = name.split("/")
    return parts[0] not in _NOT_MIRRORED and not parts[-1].startswith(".")


def _cell(name: str) -> Cell | None:
    return Cell.from_path(PurePosixPath(name)) if name.count("/") == 4 else None


def results_argument(text: str) -> Path:
    """A path, or the fresh local copy of a gs:// store."""
    if not is_bucket_address(text):
        return Path(os.path.expanduser(text))  # noqa: PTH111 (as a shell does, it keeps an unknown ~name)
    try:
        address = check_address(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
    pull(Store(local_copy(address), address))
    return local_copy(address)
