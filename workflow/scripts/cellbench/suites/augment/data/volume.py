"""Volumes. A kind reads "NIFTI int16": the container and the stored type."""

import gzip
import random
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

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
from cellbench.suites.augment.data.sources import Generated

_NIFTI_CLASSES = (nibabel.Nifti1Image, nibabel.Nifti2Image)


def inspect(path: Path, settings: object) -> Facts:
    with decoding():
        if is_npy(path):
            values = open_npy(path)
            facts = Facts(f"NPY {values.dtype.name}", ending=".npy")
        else:
            values, facts = _open_nifti(path)
        if sum(side > 1 for side in values.shape) != 3:
            raise UnusableFile(f"it is {describe_shape(values.shape)}, and not one volume")
        if values.dtype.kind not in "uifb":
            raise UnusableFile(f"it holds {values.dtype}, and not real numbers")
        if not np.isfinite(values.astype(np.float32)).all():
            raise UnusableFile("it holds NaN or infinite values")
    return facts


def _open_nifti(path: Path) -> tuple[NDArray[Any], Facts]:
    is_zipped = first_bytes(path).startswith(b"\x1f\x8b")
    with gzip.open(path) if is_zipped else path.open("rb") as file:
        start = file.read(544)
        form = next((c for c in _NIFTI_CLASSES if c.header_class.may_contain_header(start)), None)
        if form is None or not (b"n+1" in start or b"n+2" in start):
            raise UnusableFile("not a NIfTI or .npy file")
        file.seek(0)
        image = form.from_stream(file)
        check_size(image.shape)
        values = np.array(image.dataobj)
    # ITK reads only NIfTI-1, and only where the axes are at right angles.
    axes = image.affine[:3, :3] / np.linalg.norm(image.affine[:3, :3], axis=0)
    is_usual = form is nibabel.Nifti1Image and np.allclose(axes.T @ axes, np.eye(3), atol=1e-5)
    oddity = "" if is_usual and values.ndim == 3 else " unusual"
    kind = f"NIFTI {image.get_data_dtype().name}{oddity}"
    return values, Facts(kind, ending=".nii.gz" if is_zipped else ".nii")


def write_picture(pixels: NDArray[np.uint8], stem: Path, context: Context) -> ImageFile:
    """In the data's commonest container. NIfTI is written as scanners do: int16 with a scale."""
    low, high = context.value_range or (-1000, 1550)
    if context.kinds[0].startswith("NPY"):
        np.save(
            path := stem.with_suffix(".npy"), np.float32(low + pixels[..., 0] / 255 * (high - low))
        )
        return ImageFile(str(path), "NPY float32", "", 0, 0)
    _save_nifti(path := stem.with_suffix(".nii.gz"), pixels[..., 0], (high - low) / 255, low)
    return ImageFile(str(path), "NIFTI int16", "", 0, 0)


def _save_nifti(path: Path, stored: NDArray[Any], slope: float, intercept: float) -> None:
    image = nibabel.Nifti1Image(stored.astype(np.int16), np.diag([-0.8, 0.8, 2, 1]))
    image.header.set_slope_inter(slope, intercept)
    path.write_bytes(gzip.compress(image.to_bytes(), 1, mtime=0))


class Sample(Generated):
    """A noisy ellipsoid of smooth tissue in air, about 128×128×100, as int16 in .nii.gz."""

    def __init__(self, settings: object) -> None:
        super().__init__(".nii.gz", _write_phantom)


def _write_phantom(path: Path, draw: random.Random) -> None:
    shape = (128, 128, draw.randrange(88, 120, 4))
    noise = np.random.RandomState(draw.getrandbits(32))  # its stream is the same in every release
    coarse = noise.randint(800, 1400, [side // 4 for side in shape]).astype(np.float32)
    tissue = ndimage.uniform_filter(coarse.repeat(4, 0).repeat(4, 1).repeat(4, 2), 5)
    places = np.meshgrid(*(np.linspace(-1, 1, side) for side in shape), indexing="ij", sparse=True)
    is_inside = sum(place**2 for place in places) < draw.uniform(0.7, 1)
    _save_nifti(path, is_inside * (tissue + noise.randint(-20, 20, shape)), 1, -1024)
