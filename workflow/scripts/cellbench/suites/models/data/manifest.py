"""What `prepare` made for a family."""

import json
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Manifest:
    train: str  # the paths that a driver is given
    test: str
    arrays: str  # the folder that the built-in engines read
    samples: dict[str, int]  # by mode
    facts: dict[str, int]  # what the data decides about the model
    sha256: dict[str, str]  # of each file that a driver reads, by its path from the data root
    stamps: str  # a digest of the sizes and times of all the files


def read_manifest(path: Path) -> Manifest:
    return Manifest(**json.loads(path.read_bytes()))
