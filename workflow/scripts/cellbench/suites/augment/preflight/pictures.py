"""The inputs of the same_work gate."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from cellbench.core.spec import digest
from cellbench.suites.augment.data.manifest import ImageFile
from cellbench.suites.augment.data.photographs import open_photograph

PHOTOGRAPHS = ("astronaut.png", "coffee.png")
RAMP = "ramp"  # red rises to the right and green downwards, so a window's size shows in its colours

# Short of black and white, so that AutoContrast has work to do, and erased pixels can be told.
_DARKEST, _LIGHTEST = 8, 247


@dataclass(frozen=True)
class Picture:
    source: str
    width: int
    height: int
    window: tuple[int, int, int, int] | None = None  # left, top, right, bottom

    def file(self, folder: Path) -> ImageFile:
        """A JPEG, which any backend reads; but a window is a PNG, to keep the whole's pixels."""
        path = folder / f"{digest(vars(self))[:16]}.{'png' if self.window else 'jpg'}"
        if not path.exists() and self.window:
            Image.open(replace(self, window=None).file(folder).path).crop(self.window).save(path)
        elif not path.exists():
            self._draw().save(path, quality=100, subsampling="4:4:4")
        return ImageFile(str(path), "PNG RGB" if self.window else "JPEG RGB", "", 0, 0)

    def pixels(self, folder: Path) -> NDArray[np.int16]:
        return np.asarray(Image.open(self.file(folder).path), np.int16)

    def _draw(self) -> Image.Image:
        size = (self.width, self.height)
        if self.source == RAMP:
            down = Image.linear_gradient("L")
            bands = [
                down.transpose(Image.Transpose.TRANSPOSE),
                down,
                Image.new("L", down.size, 128),
            ]
            return Image.merge("RGB", bands).resize(size)
        photograph = ImageOps.fit(open_photograph(self.source), size, Image.Resampling.LANCZOS)
        return photograph.point(lambda level: _DARKEST + level * (_LIGHTEST - _DARKEST) // 255)
