"""Multi-band images. A kind reads "TIFF uint16 last": the container, the type, the bands' axis."""

import functools
import random
from pathlib import Path

import numpy as np
import tifffile
from numpy.typing import NDArray

from cellbench.suites.augment.context import Context
from cellbench.suites.augment.data.arrays import (
    check_size,
    decoding,
    describe_shape,
    first_bytes,
    is_npy,
    open_npy,
)
from cellbench.suites.augment.data.manifest import Facts, ImageFile, UnusableFile
from cellbench.suites.augment.data.photographs import COLOUR, open_photograph
from cellbench.suites.augment.data.sources import Generated
from cellbench.suites.augment.settings import MultichannelSettings

_TYPES = ("uint8", "uint16", "int16")
_USUAL_COMPRESSIONS = ("NONE", "LZW", "DEFLATE", "ADOBE_DEFLATE")
_MOST_BANDS_OF_DALI = 32
_SAMPLE_SIDE = 256


def inspect(path: Path, settings: MultichannelSettings) -> Facts:
    with decoding():
        if is_npy(path):
            container, axes, array = "NPY", "", open_npy(path)
            is_usual = (
                array.dtype.isnative and array.flags.c_contiguous and first_bytes(path)[6] == 1
            )
        elif first_bytes(path)[:2] in (b"II", b"MM"):
            with tifffile.TiffFile(path) as tiff:
                series, page = tiff.series[0], tiff.pages.first
                check_size(series.shape)
                container, axes, array = "TIFF", series.axes, series.asarray()
                is_plain = getattr(page.compression, "name", "") in _USUAL_COMPRESSIONS
                is_usual = (
                    is_plain
                    and settings.channels <= _MOST_BANDS_OF_DALI
                    and axes == "YXS"
                    and page.photometric == 1
                    and not page.is_tiled
                )
        else:
            raise UnusableFile("not a TIFF or .npy file")
    if array.dtype.name not in _TYPES:
        raise UnusableFile(f"it holds {array.dtype.name}, and not {', '.join(_TYPES)}")
    kind = f"{container} {array.dtype.name} {_band_axis(array.shape, axes, settings)}"
    return Facts(kind if is_usual and array.ndim == 3 else f"{kind} unusual")


def _band_axis(shape: tuple[int, ...], axes: str, settings: MultichannelSettings) -> str:
    ends = {"first": shape[0], "last": shape[-1]} if len(shape) == 3 else {}
    ends = {"last": 1} if len(shape) == 2 else ends
    fitting = [end for end, length in ends.items() if length == settings.channels]
    if not fitting:
        raise UnusableFile(f"it is {describe_shape(shape)}, and channels is {settings.channels}")
    if len(fitting) == 1:
        return fitting[0]
    if "S" in axes:  # TIFF's samples of a pixel
        return "first" if axes[0] == "S" else "last"
    if settings.bands == "auto":
        raise UnusableFile(f"it is {describe_shape(shape)}; set bands to first or last")
    return settings.bands


def write_picture(pixels: NDArray[np.uint8], stem: Path, context: Context) -> ImageFile:
    """In the data's commonest form, so that the gate tries the reader that is measured."""
    container, dtype, end = context.kinds[0].split()[:3]
    dtype = "uint16" if context.is_float and dtype == "uint8" else dtype
    values = np.round(pixels * (np.iinfo(dtype).max / 255)).astype(dtype)
    path = stem.with_suffix(".npy" if container == "NPY" else ".tif")
    _save(path, values, end)
    is_usual = len(context.kinds) == 1 and "unusual" not in context.kinds[0]
    return ImageFile(
        str(path), f"{container} {dtype} {end}{'' if is_usual else ' unusual'}", "", 0, 0
    )


def _save(path: Path, bands_last: NDArray[np.integer], end: str) -> None:
    values = np.ascontiguousarray(np.moveaxis(bands_last, -1, 0) if end == "first" else bands_last)
    if path.suffix == ".npy":
        np.save(path, values)
    else:
        planes = None if bands_last.shape[-1] == 1 else "separate" if end == "first" else "contig"
        tifffile.imwrite(path, values, photometric="minisblack", planarconfig=planes)


class Sample(Generated):
    """Tiles of 256×256 as uncompressed 16-bit TIFF. Each band blends a photograph's three."""

    def __init__(self, settings: MultichannelSettings) -> None:
        photograph = functools.cache(lambda name: np.asarray(open_photograph(name)))

        def write(path: Path, draw: random.Random) -> None:
            pixels = photograph(draw.choice(COLOUR))
            top, left = (draw.randrange(side - _SAMPLE_SIDE) for side in pixels.shape[:2])
            tile = pixels[top : top + _SAMPLE_SIDE, left : left + _SAMPLE_SIDE].astype(np.uint16)
            weights = [[draw.randrange(86) for _ in range(settings.channels)] for _ in range(3)]
            _save(path, tile @ np.array(weights, np.uint16), "last")

        super().__init__(".tif", write)
