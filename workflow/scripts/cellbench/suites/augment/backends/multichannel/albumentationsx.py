"""AlbumentationsX on H×W×C arrays."""

from collections.abc import Sequence

import torch

from cellbench.suites.augment.backends import albumentationsx as rgb
from cellbench.suites.augment.backends.interface import BatchFunction, SampleFunction
from cellbench.suites.augment.backends.readers import frame_numbers, read_bands, read_clip
from cellbench.suites.augment.context import Context, Stage
from cellbench.suites.augment.data.manifest import ImageFile

EXTENDS = "albumentationsx"
REVISION = 1
DECODES = ()
OTHER_DECODER = ("tifffile or NumPy", "tifffile", "imagecodecs")
def build_sample(stages: Sequence[Stage], context: Context, on_device: bool) -> SampleFunction:
    transform = rgb.compose(stages, context, rgb.OPERATIONS, "image")
    return lambda file: transform(read_bands(file, context))
