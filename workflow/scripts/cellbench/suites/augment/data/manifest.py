"""The list of files that every implementation reads, and their order for a seed."""

import hashlib
import json
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple


class UnusableFile(Exception):
    """Why a file is left out."""


class Facts(NamedTuple):
    kind: str
    frames: int = 0
    ending: str = ""  # that some reader needs in the file's name
    width: int = 0  # of an image, as are the next two
    height: int = 0
    orientation: int = 1  # by EXIF


@dataclass(frozen=True)
class ImageFile:
    path: str  # empty for a sample that stays in its shard
    kind: str  # format and pixel layout by content, such as "JPEG CMYK"
    sha256: str
    size_bytes: int
    modified_ns: int
    frames: int = 0  # of a clip, as decoded
    width: int = 0
    height: int = 0
    orientation: int = 1
    label: int = 0

    def is_unchanged(self) -> bool:
        try:
            return self.has_status(Path(self.path).stat())
        except OSError:
            return False

    def has_status(self, status: os.stat_result) -> bool:
        return (status.st_size, status.st_mtime_ns) == (self.size_bytes, self.modified_ns)


@dataclass(frozen=True)
class Manifest:
    files: list[ImageFile]
    left_out: dict[str, str]  # name → why
    # The user's own shards: their `format`, `image` and `label`, and the `samples` in each.
    shards: dict[str, Any] = field(default_factory=dict)


def read_manifest(path: Path) -> Manifest:
    content = json.loads(path.read_bytes())
    return Manifest(**{**content, "files": [ImageFile(**file) for file in content["files"]]})


def shuffle_key(seed: int, name: object) -> bytes:
    """Sorting by this shuffles. Unlike a library's generator, it is the same in every release."""
    return hashlib.sha256(f"{seed}:{name}".encode(errors="surrogateescape")).digest()


def reading_order(files: list[ImageFile], seed: int, count: int) -> list[ImageFile]:
    """One permutation for the seed, repeated until it has `count` files."""
    order = sorted(range(len(files)), key=lambda index: shuffle_key(seed, index))
    return [files[order[position % len(files)]] for position in range(count)]


def check_unchanged(files: Iterable[ImageFile]) -> None:
    for file in set(files):
        if not file.is_unchanged():
            raise RuntimeError(f"{file.path} changed during the run; run again")
