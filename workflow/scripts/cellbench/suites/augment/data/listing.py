"""Which files of a folder are meant, and their labels. `cellbench code` prints these."""

import os
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path


def is_chosen(name: str, include: Sequence[str], exclude: Sequence[str]) -> bool:
    """A pattern matches a file or a folder at any depth, in any letter case."""

    def matches(pattern: str) -> bool:
        pattern = pattern.lower().removeprefix("./").replace("**/", "*").strip("/")
        return any(fnmatchcase(f"/{name.lower()}", f"*/{pattern}{end}") for end in ("", "/*"))

    return (not include or any(map(matches, include))) and not any(map(matches, exclude))


def labels_of(names: Iterable[str]) -> dict[str, int]:
    """Each folder that holds files is a class, numbered in sorted order."""
    folders = {name: name.rpartition("/")[0] for name in names}
    numbers = {folder: number for number, folder in enumerate(sorted(set(folders.values())))}
    return {name: numbers[folder] for name, folder in folders.items()}


def list_images(
    folder: str, endings: tuple[str, ...], include: Sequence[str], exclude: Sequence[str]
) -> list[tuple[str, int]]:
    """Each image's path and label."""
    names = []
    for parent, folders, files in os.walk(folder, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith(".")]
        within = Path(parent).relative_to(folder)
        names += [str(within / file) for file in files if Path(file).suffix.lower() in endings]
    chosen = sorted(name for name in names if is_chosen(name, include, exclude))
    return [(str(Path(folder, name)), label) for name, label in labels_of(chosen).items()]
