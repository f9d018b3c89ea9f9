"""ImageNet's validation set, for `cnn`: a folder of square JPEGs for each class."""

import itertools
import math
import re
import tarfile
import zlib
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import IO

import numpy as np
from PIL import Image, ImageOps

from cellbench.suites.models.data.arrays import array_path
from cellbench.suites.models.data.source import STAND_IN_SEED, BadData, Source, new_file
from cellbench.suites.models.settings import CnnSettings

_FOLDER = "imagenet_subset/train"
_SUFFIXES = (".jpeg", ".jpg", ".png", ".bmp")
_PUBLIC_PER_CLASS, _STAND_IN_PER_CLASS = 50, 2
_SELECTION_SEED = 42

Classes = dict[str, list[str]]  # the names of each class's images


def _generate(settings: CnnSettings, root: Path) -> None:
    """Each class is a blurred patchwork of its own colours, under noise."""
    random, size = np.random.RandomState(STAND_IN_SEED), settings.image_size
    for label in range(min(settings.classes, settings.samples or settings.classes)):
        colours = random.uniform(40, 215, (4, 4, 3))
        for index in range(_per_class(settings, _STAND_IN_PER_CLASS)):
            pixels = colours.repeat(4, 0).repeat(4, 1) + random.uniform(-40, 40, (16, 16, 3))
            image = Image.fromarray(pixels.astype(np.uint8))
            _save(
                image.resize((size, size), Image.Resampling.BILINEAR),
                root,
                f"n{label:08}",
                str(index),
            )


def _convert(settings: CnnSettings, raw: Path, root: Path) -> None:
    if raw.is_dir():
        _convert_images(settings, _classes_in(raw), lambda name: (raw / name).open("rb"), root)
        return
    try:
        with tarfile.open(raw) as archive:
            names = sorted(m.name for m in archive if m.isfile() and _is_image(m.name))
            classes = _classes_by_label(names, settings.labels)
            members = {member.name: member for member in archive}
            _convert_images(settings, classes, lambda n: archive.extractfile(members[n]), root)
    except (tarfile.TarError, EOFError, zlib.error):
        raise BadData(f"{raw} is not a whole tar archive") from None


def _convert_images(
    settings: CnnSettings,
    classes: Classes,
    open_image: Callable[[str], IO[bytes] | None],
    root: Path,
) -> None:
    random, size = np.random.RandomState(_SELECTION_SEED), settings.image_size
    short_side = round(size * 256 / 224)
    for label, names in itertools.islice(sorted(classes.items()), settings.classes):
        for index in random.permutation(len(names))[: _per_class(settings, _PUBLIC_PER_CLASS)]:
            image = _open(open_image(names[index]), names[index])
            image = ImageOps.cover(image, (short_side, short_side), Image.Resampling.BILINEAR)
            left, top = ((side - size) // 2 for side in image.size)
            crop = image.crop((left, top, left + size, top + size))
            _save(crop, root, label, PurePosixPath(names[index]).stem)


def _classes_by_label(names: list[str], labels: Path | None) -> Classes:
    if labels is None or not labels.is_file():
        raise BadData(
            "the archive has no classes, so 'labels' must name LOC_val_solution.csv, or a file "
            "with each image's wnid on a line, in the order of their names"
        )
    lines = labels.read_text("utf-8-sig", errors="replace").splitlines()
    found = [m for line in lines if (m := re.match(r"\s*(?:([^,]+),)?\s*(n\d{8})\b", line))]
    stems = [PurePosixPath(name).stem for name in names]
    if found and found[0][1]:
        by_stem = {match[1]: match[2] for match in found}
    elif len(found) == len(names):
        by_stem = {stem: match[2] for stem, match in zip(stems, found, strict=True)}
    else:
        raise BadData(f"{labels} has {len(found):,} wnids for {len(names):,} images")
    classes: Classes = {}
    for name, stem in zip(names, stems, strict=True):
        if stem not in by_stem:
            raise BadData(f"{labels} gives no class for {name}")
        classes.setdefault(by_stem[stem], []).append(name)
    return classes


def _decode(settings: CnnSettings, root: Path, folder: Path) -> dict[str, int]:
    """In one shuffled order, which every built-in engine follows."""
    classes, size = _classes_in(root / _FOLDER), settings.image_size
    if len(classes) > settings.classes:
        raise BadData(f"{root / _FOLDER} has {len(classes)} class folders, more than 'classes'")
    files = [(label, name) for label, names in enumerate(classes.values()) for name in names]
    order = np.random.RandomState(_SELECTION_SEED).permutation(len(files))
    shape = (len(files), size, size, 3)
    images = np.lib.format.open_memmap(array_path(folder, "train", 0), "w+", np.uint8, shape)
    for row, index in enumerate(order):
        path = root / _FOLDER / files[index][1]
        image = _open(path.open("rb"), str(path))
        if image.size != (size, size):
            raise BadData(f"{path} is {image.width}×{image.height}, and image_size is {size}")
        images[row] = np.asarray(image)
    images.flush()
    np.save(array_path(folder, "train", 1), np.array([files[i][0] for i in order], np.int32))
    return {}


def _classes_in(folder: Path) -> Classes:
    classes: Classes = {}
    for path in sorted(folder.glob("*/*")):
        if _is_image(name := path.relative_to(folder).as_posix()):
            classes.setdefault(path.parent.name, []).append(name)
    if not classes:
        raise BadData(f"{folder} holds no folder of images")
    return classes


def _is_image(name: str) -> bool:
    is_hidden = any(part.startswith(".") for part in PurePosixPath(name).parts)
    return name.lower().endswith(_SUFFIXES) and not is_hidden


def _per_class(settings: CnnSettings, usual: int) -> int:
    return math.ceil(settings.samples / settings.classes) if settings.samples else usual


def _open(file: IO[bytes] | None, name: str) -> Image.Image:
    assert file
    try:
        with file, Image.open(file) as image:
            return image.convert("RGB")
    except Image.DecompressionBombError:
        raise BadData(f"{name} has too many pixels to decode safely") from None
    except (OSError, ValueError):
        raise BadData(f"{name} is not a whole image") from None


def _save(image: Image.Image, root: Path, label: str, stem: str) -> None:
    path = new_file(root, f"{_FOLDER}/{label}/{stem}.JPEG")
    if path.exists():
        raise BadData(f"the class {label} has two images named {stem}")
    image.save(path, quality=95)


SOURCE = Source(
    title="ILSVRC2012 validation set",
    address=None,  # its terms must be accepted first
    sha256="c7e06a6c0baccf06d8dbeb6577d71efff84673a5dbdd50633ab44f8ea0456ae0",
    train=_FOLDER,
    test=_FOLDER,
    generate=_generate,
    convert=_convert,
    decode=_decode,
    takes_folders=True,
)
