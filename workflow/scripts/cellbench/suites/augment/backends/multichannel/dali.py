"""DALI on H×W×C. A graph has one decoder, so a mixture of kinds comes from Python."""

from collections.abc import Iterator

import numpy as np
import torch
from nvidia.dali import fn, types

from cellbench.suites.augment.backends import dali as rgb
from cellbench.suites.augment.backends.readers import read_bands
from cellbench.suites.augment.context import Context
from cellbench.suites.augment.data.manifest import ImageFile
from cellbench.suites.augment.libraries import Library

EXTENDS = "dali"
REVISION = 1
DECODES = ("TIFF uint* last", "NPY uint* last", "NPY uint* first")
ONE_DECODER = True
OTHER_DECODER = ("tifffile or NumPy", "tifffile", "imagecodecs")


def build_batches(
    context: Context, files: list[ImageFile], on_device: bool
) -> Iterator[torch.Tensor]:
    return rgb.build_batches(context, files, on_device, read)


def read(context: Context, files: list[ImageFile], on_device: bool) -> rgb.Node:
    if Library("multichannel.dali", ()).foreign_kinds(context.kinds):
        images = rgb.from_python(lambda file: read_bands(file, context), context, files, "HWC")
        return images.gpu() if on_device else images
    container, dtype, end = context.kinds[0].split()
    if container == "TIFF":
        images = fn.decoders.image(
            rgb.encoded(files),
            device="mixed" if on_device else "cpu",
            output_type=types.ANY_DATA,
            dtype=getattr(types, dtype.upper()),
            adjust_orientation=False,
        )
    else:
        images = fn.decoders.numpy(rgb.encoded(files))
        images = images.gpu() if on_device else images
        images = fn.transpose(images, perm=(1, 2, 0)) if end == "first" else images
        images = fn.reshape(images, layout="HWC")
    return images * np.float32(1 / 65535) if context.is_float else images
