"""Which files of a folder are meant, and their labels. `cellbench code` prints these."""

import os
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath


def is_chosen(name: str, include: Sequence[str], exclude: Sequence[str]) -> bool:
    """A pattern matches a file or a folder at any depth, in any letter case."""

    def matches(pattern: str) -> bool:
        pattern = pattern.lower().removeprefix("./").replace("**/", "*").strip("/")
        return any(fnmatchcase(f"/{name.lower()}", f"*/{pattern}{end}") for end in ("", "/*"))

    return (not include or any(map(matches, include))) and not any(map(matches, exclude))


def classes_of(names: Iterable[str]) -> dict[str, str]:
    """As in ImageFolder, a class is a folder with all below it. One around all is no class."""
    folders = {name: PurePosixPath(name).parent.parts for name in names}
    depth = len(os.path.commonprefix([*folders.values()]))  # noqa: RUF071 (of parts)
    return {name: (*parts, ".")[depth] for name, parts in folders.items()}


def labels_of(names: Iterable[str]) -> dict[str, int]:
    classes = classes_of(names)
    numbers = {name: number for number, name in enumerate(sorted(set(classes.values())))}
    return {name: numbers[own] for name, own in classes.items()}


def refuse_splits(folder: str, classes: Iterable[str]) -> None:
    names = {name.lower(): name for name in classes}
    if "train" in names and (held := names.keys() & {"val", "valid", "validation", "test"}):
        raise ValueError(
            f"{folder} holds {names['train']} and {names[min(held)]}, which would be trained on "
            f"as classes. Name its folder {names['train']}"
        )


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
    refuse_splits(folder, classes_of(chosen).values())
    return [(str(Path(folder, name)), label) for name, label in labels_of(chosen).items()]
