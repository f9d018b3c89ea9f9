"""An entry of the cache: a folder that is whole exactly when its manifest is there."""

import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from cellbench.core.errors import BadInput, say
from cellbench.storage.atomic import encode_json, replace_file
from cellbench.storage.lock import file_lock
from cellbench.storage.writable import why_unwritable

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Manifest = TypeVar("Manifest", bound="DataclassInstance")


def ensure_entry(
    path: Path,
    title: str,
    folders: list[Path],
    read_if_intact: Callable[[Path], Manifest | None],
    make: Callable[[], Manifest],
) -> Manifest:
    """The manifest at `path`. Unless it is intact, `make` fills the emptied `folders` anew."""
    if not os.path.lexists(path):
        _need_room(path.parent)
    with file_lock(path.with_name("lock"), "another run that is preparing data"):
        with suppress(OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError):
            if manifest := read_if_intact(path):
                return manifest
        _need_room(path.parent)
        say(f"Preparing {title} in {path.parent}")
        replace_file(path.with_name(".gitignore"), b"*\n")
        path.unlink(missing_ok=True)
        for folder in folders:
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
        manifest = make()
        replace_file(path, encode_json(asdict(manifest)))
        return manifest


def _need_room(folder: Path) -> None:
    if why := why_unwritable(folder):
        raise BadInput(
            f"the cache cannot be written: {why}. Name another with cache or CELLBENCH_CACHE."
        )
