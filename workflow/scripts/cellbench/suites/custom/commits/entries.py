"""The cache of commits' builds, and its bound."""

import json
import os
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from cellbench.core.spec import Json, digest
from cellbench.storage.atomic import encode_json, replace_file
from cellbench.storage.lock import file_lock

MOST_BYTES = 5 * 2**30
_IN_USE_SECONDS = 6 * 3600
_MANIFEST = "entry.json"


def ensure(root: Path, kind: str, key: object, make: Callable[[Path], Json]) -> tuple[Path, Json]:
    """Its folder, and what `make` told of it. All names of a kind are equally long."""
    folder = root / f"{kind}-{digest(key)[:16]}"
    manifest = folder / _MANIFEST
    with file_lock(root / "locks" / folder.name, "another run that is building a commit"):
        with suppress(OSError, ValueError, KeyError):
            facts: Json = json.loads(manifest.read_bytes())["facts"]
            manifest.touch()
            return folder, facts
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        facts = make(folder)
        files = (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)
        replace_file(
            manifest, encode_json({"facts": facts, "bytes": sum(f.lstat().st_size for f in files)})
        )
    evict(root, MOST_BYTES)
    return folder, facts


def evict(root: Path, most_bytes: int) -> None:
    """The least recently used go first. Another run may still need the latest."""
    entries = []
    for folder in root.glob("*-*"):
        with suppress(OSError, ValueError, KeyError):
            manifest = folder / _MANIFEST
            if manifest.exists():
                entries.append(
                    (manifest.stat().st_mtime, json.loads(manifest.read_bytes())["bytes"], folder)
                )
            else:  # a build that failed or was cut off
                entries.append((folder.stat().st_mtime, most_bytes + 1, folder))
    total = 0
    for used, size_bytes, folder in sorted(entries, reverse=True):
        is_old = time.time() - used > _IN_USE_SECONDS
        if is_old and total + size_bytes > most_bytes:
            (folder / _MANIFEST).unlink(missing_ok=True)
            shutil.rmtree(folder, ignore_errors=True)
        elif size_bytes <= most_bytes:
            total += size_bytes
