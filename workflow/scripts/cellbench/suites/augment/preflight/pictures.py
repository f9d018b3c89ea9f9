"""The inputs of the same_work gate, in each family's own format."""

import functools
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from cellbench.core.spec import digest
from cellbench.suites.augment.context import Context
from cellbench.suites.augment.data.manifest import ImageFile
from cellbench.suites.augment.data.photographs import open_photograph
from cellbench.suites.augment.modalities import MODALITIES

PHOTOGRAPHS = ("astronaut.png", "coffee.png")
RAMP = "ramp"  # red rises to the right and green downwards, so a window's size shows in its colours
NUMBERED = "numbered"  # a clip whose frames are each of one gray, which tells their number
OWN_FILES = ("first own", "second own")  # of the user's data, whatever their size
LEVELS_PER_FRAME = 6

# Short of black and white, so that AutoContrast has work to do, and erased pixels can be told.
_DARKEST, _LIGHTEST = 8, 247

Pixels = NDArray[np.uint8]


@dataclass(frozen=True)
class Picture:
    source: str
    width: int
    height: int
    window: tuple[tuple[int, int], ...] = ()  # a start and an end for each axis
    depth: int = 0  # of a volume, or the frames of a numbered clip


class Gallery:
    """Draws pictures, and writes each once."""

    def __init__(self, folder: Path, context: Context, files: list[ImageFile]) -> None:
        self._folder, self._context = folder, context
        # Decoders agree best on these.
        plain = sorted(files, key=lambda file: not file.kind.endswith(" RGB"))
        self._own = dict(zip(OWN_FILES, plain * 2, strict=False))
        self.file = functools.cache(self._write)
        self.pixels = functools.cache(self._draw)

    def _write(self, picture: Picture) -> ImageFile:
        if picture.source in OWN_FILES:
            return self._own[picture.source]
        stem = self._folder / digest(vars(picture))[:16]
        if self._is_jpeg(picture):
            path = stem.with_suffix(".jpg")
            _photograph(picture).save(path, quality=100, subsampling="4:4:4")
            return ImageFile(str(path), "JPEG RGB", "", 0, 0)
        data = MODALITIES[self._context.family].load_data()
        file: ImageFile = data.write_picture(self.pixels(picture), stem, self._context)
        return file

    def _is_jpeg(self, picture: Picture) -> bool:
        """Any RGB backend reads one. A window must keep the whole's pixels."""
        return self._context.family == "rgb" and not picture.window

    def _draw(self, picture: Picture) -> Pixels:
        """With the channels last."""
        if picture.source in OWN_FILES:
            return np.empty(0, np.uint8)  # no check of a whole chain looks at its input
        if picture.window:
            whole = self.pixels(replace(picture, window=()))
            return whole[tuple(slice(*ends) for ends in picture.window)]
        if self._is_jpeg(picture):
            return np.asarray(Image.open(self.file(picture).path))
        if picture.source == NUMBERED:
            levels = _DARKEST + LEVELS_PER_FRAME * np.arange(picture.depth, dtype=np.uint8)
            return np.tile(levels[:, None, None, None], (1, picture.height, picture.width, 3))
        if picture.depth:
            return _volume(picture)
        colours = np.asarray(_photograph(picture))
        # Each further three bands are the first three, shifted, so that no two are alike.
        shift = 0 if picture.source == RAMP else 37
        bands = range(len(self._context.mean))
        return np.stack([np.roll(colours[..., k % 3], shift * (k // 3), 1) for k in bands], -1)


def _volume(picture: Picture) -> Pixels:
    """Each slice is the next window on a photograph."""
    depth = picture.depth
    larger = replace(picture, width=picture.width + depth, height=picture.height + depth)
    gray = np.asarray(_photograph(larger).convert("L"))
    slices = [
        gray[at : at + picture.height, at // 2 : at // 2 + picture.width] for at in range(depth)
    ]
    volume = np.stack(slices)[..., None]
    # In every window, so that scaling by a volume's own extremes changes no level.
    volume[depth // 2, picture.height // 2, picture.width // 2 :][:2, 0] = 0, 255
    return volume


def _photograph(picture: Picture) -> Image.Image:
    size = (picture.width, picture.height)
    if picture.source == RAMP:
        down = Image.linear_gradient("L")
        bands = [down.transpose(Image.Transpose.TRANSPOSE), down, Image.new("L", down.size, 128)]
        return Image.merge("RGB", bands).resize(size)
    photograph = ImageOps.fit(open_photograph(picture.source), size, Image.Resampling.LANCZOS)
    return photograph.point(lambda level: _DARKEST + level * (_LIGHTEST - _DARKEST) // 255)
