"""AlbumentationsX on H×W×C arrays."""

from collections.abc import Sequence

from cellbench.suites.augment.backends import albumentationsx as rgb
from cellbench.suites.augment.backends.interface import SampleFunction
from cellbench.suites.augment.backends.readers import read_bands
from cellbench.suites.augment.context import Context, Stage

EXTENDS = "albumentationsx"
REVISION = 1
DECODES = ()
OTHER_DECODER = ("tifffile or NumPy", "tifffile", "imagecodecs")


def build_sample(stages: Sequence[Stage], context: Context, on_device: bool) -> SampleFunction:
    transform = rgb.compose(stages, context, rgb.OPERATIONS, "image")
    return lambda file: transform(read_bands(file, context))
