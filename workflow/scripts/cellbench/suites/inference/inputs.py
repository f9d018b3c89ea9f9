"""The user's real inputs and labels, as files. Nothing here loads a model."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from cellbench.suite import CellFailed, digest, hash_file

USUAL_TOKENS = 128  # of a generated text
_IMAGE_SUFFIXES = {".jpg", ".jpeg", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff", ".ppm"}
_TABLE_SUFFIXES = {".csv", ".tsv", ".json", ".jsonl", ".parquet"}
_KINDS = "a folder of images, a UTF-8 text file with one input on each line, or a .npz file"
_NUMBER = re.compile(r"\d+(\.\d*)?(e[+-]?\d+)?")
_NAMED_LABEL = re.compile(r'"?(?:\./)?(?P<file>.+?\.\w{3,4})"?\s*[,;\t ]\s*(?P<label>.+)')


def are_images(path: Path) -> bool:
    """A table or a single image is refused, or it would be read as text."""
    if not path.is_dir() and path.suffix.lower() in _TABLE_SUFFIXES | _IMAGE_SUFFIXES:
        raise CellFailed(f"{path} cannot serve as inputs; give {_KINDS}")
    return path.is_dir()


def are_arrays(path: Path) -> bool:
    return path.suffix.lower() in (".npz", ".npy")


def spread(count: int, most: int) -> list[int]:
    """Up to `most` places among `count`, at even distances."""
    return [at * count // min(count, most) for at in range(min(count, most))]


def list_images(folder: Path) -> list[str]:
    files = (file.relative_to(folder) for file in folder.rglob("*") if file.is_file())
    shown = (file for file in files if not any(part.startswith(".") for part in file.parts))
    names = sorted(file.as_posix() for file in shown if file.suffix.lower() in _IMAGE_SUFFIXES)
    if not names:
        raise CellFailed(f"{folder} holds no image; give {_KINDS}")
    return names


def read_lines(file: Path) -> list[str]:
    """Those that are not blank."""
    try:
        lines = file.read_text("utf-8-sig").split("\n")
    except UnicodeDecodeError:
        raise CellFailed(f"{file} is not text in UTF-8; save it as that") from None
    return [line.strip() for line in lines if line.strip()]


def identify(path: Path, most: int) -> str:
    if not are_images(path):
        return hash_file(path)
    names = list_images(path)
    return digest([names, [hash_file(path / names[at]) for at in spread(len(names), most)]])


def read_labels(
    file: Path, count: int, images: Sequence[str], classes: int, names: Mapping[str, int]
) -> list[int]:
    """One for each of `count` inputs. A label is a class's number or name."""
    known = {name.casefold(): at for name, at in names.items()}

    def read(text: str) -> int | None:
        if (label := text.strip('"').casefold()) not in known and _NUMBER.fullmatch(label):
            return int(float(label)) if float(label) in range(classes) else None
        return known.get(label)

    lines = _read_array(file) if file.suffix.lower() == ".npy" else read_lines(file)
    named = {one["file"]: one["label"] for one in map(_NAMED_LABEL.fullmatch, lines) if one}
    if named.keys() & images:
        if lacking := [name for name in images if name not in named]:
            raise CellFailed(f"{file} has no label for {lacking[0]}; add its line")
        lines = [named[name] for name in images]
    if len(lines) == count + 1 and read(lines[0]) is None:  # a heading
        lines = lines[1:]
    if all(line.startswith(f"{at},") for at, line in enumerate(lines)):  # a table's index
        lines = [line.partition(",")[2] for line in lines]
    labels = [read(line) for line in lines]
    if None in labels:
        at, example = (
            labels.index(None),
            f", or a name such as {next(iter(names))}" if names else "",
        )
        raise CellFailed(
            f"in {file}, label {at + 1}, {lines[at][:60]!r}, is no class of the model; write a "
            f"number from 0 to {classes - 1}{example}"
        )
    if len(labels) != count:
        raise CellFailed(f"{file} has {len(labels)} labels for {count} inputs; give one for each")
    return [label for label in labels if label is not None]


def _read_array(file: Path) -> list[str]:
    import numpy as np  # late: every job imports this module

    try:
        return list(map(str, np.load(file, allow_pickle=False).ravel()))
    except (ValueError, EOFError, AttributeError) as error:
        raise CellFailed(f"{file} cannot be read ({error}); save it with numpy.save") from None
