"""What a cell's number depends on. A cell whose spec differs from today's is stale."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Json = dict[str, Any]


@dataclass(frozen=True)
class Spec:
    work: Json
    subject: Json
    hardware: Json

    @property
    def digest(self) -> str:
        return digest(vars(self))

    @property
    def setup(self) -> str:
        """Equal for cells that differ at most in the recipe and its inputs, on one hardware."""
        shared = {key: value for key, value in self.work.items() if key != "inputs"}
        return digest([{**shared, "recipe": None}, self.hardware])[:12]

    @property
    def implementation_version(self) -> str:
        return digest({key: value for key, value in self.subject.items() if key != "artifact"})

    @property
    def recipe_version(self) -> str:
        artifact = self.subject.get("candidate", self.subject).get("artifact")
        return recipe_version(self.work["recipe"], artifact)


def recipe_version(recipe: object, artifact: Json | None) -> str:
    return digest([recipe, artifact] if artifact else recipe)


def digest(value: object) -> str:
    """The SHA-256 of a JSON value, whatever its key order or white space."""
    text = json.dumps(value, sort_keys=True, separators=(",", ":"), allow_nan=False)
    return hashlib.sha256(text.encode()).hexdigest()


def hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def differences(stored: object, today: object, key: str = "") -> Iterator[str]:
    """One phrase for each leaf that differs."""
    if isinstance(stored, Mapping) and isinstance(today, Mapping):
        for name in sorted({*stored, *today}):
            yield from differences(stored.get(name), today.get(name), f"{key}.{name}".lstrip("."))
    elif isinstance(stored, list) and isinstance(today, list) and len(stored) == len(today):
        for index, (old, new) in enumerate(zip(stored, today, strict=True)):
            yield from differences(old, new, f"{key}[{index}]")
    elif stored != today:
        yield f"{key} was {_brief(stored)}, is now {_brief(today)}"


def _brief(value: object) -> str:
    if value is None:
        return "absent"
    text = value if isinstance(value, str) else json.dumps(value)
    is_hash = len(text) in (40, 64) and text.isalnum()  # git's, or SHA-256
    return f"{text[:12]}…" if is_hash else text
