"""DALI on T×H×W×3 sequences. Its own decoder has H.264 only on a GPU."""

from collections.abc import Iterator

import numpy as np
import torch
from nvidia.dali import fn

from cellbench.suites.augment.backends import dali as rgb
from cellbench.suites.augment.backends.readers import frame_numbers, read_clip
from cellbench.suites.augment.context import Context
from cellbench.suites.augment.data.manifest import ImageFile
from cellbench.suites.augment.libraries import Library

EXTENDS = "dali"
REVISION = 1
DECODES = ()
GPU_DECODES = ("h264 yuv420p", "hevc yuv420p", "mpeg4 yuv420p")
ONE_DECODER = True
OTHER_DECODER = ("PyAV", "av")


def build_batches(
    context: Context, files: list[ImageFile], on_device: bool
) -> Iterator[torch.Tensor]:
    return rgb.build_batches(context, files, on_device, read)


def read(context: Context, files: list[ImageFile], on_device: bool) -> rgb.Node:
    if Library("video.dali", (), on_device=on_device).foreign_kinds(context.kinds):
        clips = rgb.from_python(lambda file: read_clip(file, context), context, files, "FHWC")
        return clips.gpu() if on_device else clips
    numbers = rgb.from_python(
        lambda file: np.array(frame_numbers(file, context), np.int32), context, files, ""
    )
    return fn.decoders.video(rgb.encoded(files), device="mixed", frames=numbers)
