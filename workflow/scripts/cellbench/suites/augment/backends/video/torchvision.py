"""torchvision's v2 transforms on T×3×H×W tensors."""

from collections.abc import Sequence

import torch

from cellbench.suites.augment.backends import torchvision as rgb
from cellbench.suites.augment.backends.interface import BatchFunction, SampleFunction
from cellbench.suites.augment.backends.readers import read_clip
from cellbench.suites.augment.context import Context, Stage
from cellbench.suites.augment.data.manifest import ImageFile

EXTENDS = "torchvision"
REVISION = 1
DECODES = ()
OTHER_DECODER = ("PyAV", "av")


def build_sample(stages: Sequence[Stage], context: Context, on_device: bool) -> SampleFunction:
    transform = rgb.compose(stages, context)

    def sample(file: ImageFile) -> torch.Tensor:
        frames = torch.from_numpy(read_clip(file, context)).permute(0, 3, 1, 2)
        return transform(frames).transpose(0, 1)

    return sample


def build_batch(stages: Sequence[Stage], context: Context) -> BatchFunction:
    transform = rgb.build_batch(stages, context)
    return lambda clips: transform(clips.transpose(1, 2)).transpose(1, 2)
