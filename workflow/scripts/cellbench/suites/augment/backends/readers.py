"""The usual readers of each format, for libraries that have none. Each imports only its own.

A change that would alter a number raises the REVISION of every backend that imports this.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cellbench.suites.augment.context import Context
from cellbench.suites.augment.data.manifest import ImageFile


def read_bands(file: ImageFile, context: Context) -> NDArray[Any]:
    """H×W×C: uint8, or if any file has 16 bits, float32 from 0 to the type's largest as 1."""
    container, _, end = file.kind.split()[:3]
    if container == "NPY":
        values = np.load(file.path)
    else:
        import tifffile

        values = tifffile.imread(file.path, maxworkers=1)
    values = np.moveaxis(values, 0, -1) if end == "first" else np.atleast_3d(values)
    if not context.is_float:
        return np.ascontiguousarray(values)
    share = np.float32(1 / np.iinfo(values.dtype).max)
    values = np.maximum(values, 0) if values.dtype.kind == "i" else values
    scaled: NDArray[np.float32] = np.multiply(values, share, dtype=np.float32, order="C")
    return scaled


def frame_numbers(file: ImageFile, context: Context) -> list[int]:
    """Evenly spaced by number, from the first to the last. A short clip repeats frames."""
    steps = context.frames - 1
    return [(2 * at * (file.frames - 1) + steps) // (2 * steps) for at in range(context.frames)]


def read_clip(file: ImageFile, context: Context) -> NDArray[np.uint8]:
    """T×H×W×3, by PyAV. Only the chosen frames are converted."""
    import av

    numbers, converter = frame_numbers(file, context), av.video.reformatter.VideoReformatter()
    with av.open(file.path, metadata_errors="ignore") as container:
        container.streams.video[0].thread_count = 1
        chosen = {
            number: converter.reformat(frame, format="rgb24", threads=1).to_ndarray()
            for number, frame in enumerate(container.decode(video=0))
            if number in numbers
        }
    clip: NDArray[np.uint8] = np.stack([chosen[number] for number in numbers])
    return clip


def read_volume(file: ImageFile) -> NDArray[Any]:
    if file.kind.startswith("NPY"):
        return np.asarray(np.load(file.path))
    import nibabel

    return np.asarray(nibabel.load(file.path).get_fdata(dtype=np.float32))


def to_unit_range(values: NDArray[Any], context: Context) -> NDArray[np.float32]:
    """A volume's three axes as float32 from 0 to 1. It is the same step for every library."""
    values = np.squeeze(values)
    low, high = context.value_range or (float(values.min()), float(values.max()))
    scaled = np.subtract(values, low, dtype=np.float32, order="C")
    scaled *= 1 / (high - low or 1)
    return np.asarray(scaled.clip(0, 1, out=scaled))
