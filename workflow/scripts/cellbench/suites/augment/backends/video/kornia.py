"""Kornia on float32 tensors, with a clip's frames as one batch that shares its draw."""

from collections.abc import Sequence
from dataclasses import replace

import torch

from cellbench.suites.augment.backends import kornia as rgb
from cellbench.suites.augment.backends.interface import BatchFunction, SampleFunction
from cellbench.suites.augment.backends.readers import read_clip
from cellbench.suites.augment.context import Context, Stage
from cellbench.suites.augment.data.manifest import ImageFile

EXTENDS = "kornia"
REVISION = 1
DECODES = ()
OTHER_DECODER = ("PyAV", "av")


def build_sample(stages: Sequence[Stage], context: Context, on_device: bool) -> SampleFunction:
    transform = rgb.compose(stages, replace(context, device="cpu"), _build_step)

    def sample(file: ImageFile) -> torch.Tensor:
        frames = torch.from_numpy(read_clip(file, context)).permute(0, 3, 1, 2)
        return rgb.to_send(transform(frames), context, on_device).transpose(0, 1)

    return sample


def build_batch(stages: Sequence[Stage], context: Context) -> BatchFunction:
    transform = rgb.compose(stages, context, _build_step)
    return lambda clips: torch.stack([transform(clip.transpose(0, 1)) for clip in clips]).transpose(
        1, 2
    )


def _build_step(stage: Stage, context: Context) -> rgb.Transform:
    if stage.name == "RandomCrop":
        return rgb.random_crop(context.arguments(stage), same_on_batch=True)
    module = rgb.build_step(stage, context)
    module.same_on_batch = True  # type: ignore[attr-defined]
    return module
