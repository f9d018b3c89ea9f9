"""Kornia on float32 tensors. kornia-rs reads TIFF only as gray or RGB."""

from collections.abc import Sequence
from dataclasses import replace

import torch

from cellbench.suites.augment.backends import kornia as rgb
from cellbench.suites.augment.backends.interface import SampleFunction
from cellbench.suites.augment.backends.readers import read_bands
from cellbench.suites.augment.context import Context, Stage
from cellbench.suites.augment.data.manifest import ImageFile

EXTENDS = "kornia"
REVISION = 1
DECODES = ()
OTHER_DECODER = ("tifffile or NumPy", "tifffile", "imagecodecs")

build_batch = rgb.build_batch


def build_sample(stages: Sequence[Stage], context: Context, on_device: bool) -> SampleFunction:
    transform = build_batch(stages, replace(context, device="cpu"))

    def sample(file: ImageFile) -> torch.Tensor:
        image = torch.from_numpy(read_bands(file, context)).permute(2, 0, 1)
        return rgb.to_send(transform(image[None])[0], context, on_device)

    return sample
