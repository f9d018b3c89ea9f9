"""The `sample` data: JPEGs with ImageNet's sizes, qualities and oddities."""

import functools
import random
from collections.abc import Callable
from pathlib import Path

from PIL import Image

from cellbench.suites.augment.data.photographs import COLOUR, GRAY, open_photograph
from cellbench.suites.augment.data.sources import Generated

# Shares follow a profile of 1,000 ImageNet files: median 500×375, 6.6% with a side under 224.
_SIZES = {
    (500, 375): 420,
    (500, 333): 190,
    (375, 500): 110,
    (333, 500): 70,
    (500, 500): 40,
    (400, 300): 54,
    (640, 480): 35,
    (1024, 768): 15,
    (200, 150): 36,
    (300, 200): 20,
    (120, 160): 10,
}
_QUALITIES = {96: 67, 90: 10, 85: 10, 75: 13}
_SUBSAMPLINGS = {"4:4:4": 76, "4:2:0": 20, "4:2:2": 4}
_GRAY_SHARE = 0.023
_EXIF_ORIENTATION = 0x0112
_ROTATED = "0999.jpg"


class Sample(Generated):
    def __init__(self, settings: object) -> None:
        super().__init__(".jpg", functools.partial(_write, functools.cache(open_photograph)))


def _write(photographs: Callable[[str], Image.Image], path: Path, draw: random.Random) -> None:
    [(width, height)] = draw.choices(list(_SIZES), list(_SIZES.values()))
    [quality] = draw.choices(list(_QUALITIES), list(_QUALITIES.values()))
    [subsampling] = draw.choices(list(_SUBSAMPLINGS), list(_SUBSAMPLINGS.values()))
    [source] = draw.choices(GRAY if draw.random() < _GRAY_SHARE else COLOUR)
    photograph = photographs(source)
    zoom = min(photograph.width / width, photograph.height / height) * draw.uniform(0.85, 1)
    left = draw.uniform(0, photograph.width - width * zoom)
    top = draw.uniform(0, photograph.height - height * zoom)
    box = (left, top, left + width * zoom, top + height * zoom)
    image = photograph.resize((width, height), Image.Resampling.LANCZOS, box)
    exif = Image.Exif()
    exif[_EXIF_ORIENTATION] = 6 if path.name == _ROTATED else 1
    image.save(path, "JPEG", quality=quality, subsampling=subsampling, exif=exif)
