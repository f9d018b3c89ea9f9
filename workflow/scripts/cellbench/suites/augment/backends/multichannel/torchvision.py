"""torchvision's v2 transforms on C×H×W tensors."""

from collections.abc import Sequence

import torch

from cellbench.suites.augment.backends import torchvision as rgb
from cellbench.suites.augment.backends.interface import BatchFunction, SampleFunction
from cellbench.suites.augment.backends.readers import read_bands
from cellbench.suites.augment.context import Context, Stage
from cellbench.suites.augment.data.manifest import ImageFile

EXTENDS = "torchvision"
REVISION = 1
DECODES = ()
OTHER_DECODER = ("tifffile or NumPy", "tifffile", "imagecodecs")


def build_sample(stages: Sequence[Stage], context: Context, on_device: bool) -> SampleFunction:
    transform = rgb.compose(stages, context)

    def sample(file: ImageFile) -> torch.Tensor:
        image = transform(torch.from_numpy(read_bands(file, context)).permute(2, 0, 1))
        return image.half() if context.is_float else image

    return sample


def build_batch(stages: Sequence[Stage], context: Context) -> BatchFunction:
    transform = rgb.build_batch(stages, context)
    return lambda batch: transform(batch.float() if context.is_float else batch)
