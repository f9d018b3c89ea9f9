"""AlbumentationsX on T×H×W×3 arrays, read by the OpenCV that it is built on."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from cellbench.suites.augment.backends import albumentationsx as rgb
from cellbench.suites.augment.backends.interface import SampleFunction
from cellbench.suites.augment.backends.readers import frame_numbers
from cellbench.suites.augment.context import Context, Stage
from cellbench.suites.augment.data.manifest import ImageFile

EXTENDS = "albumentationsx"
REVISION = 1
DECODES = ()
OTHER_DECODER = ("OpenCV", "cv2")


def build_sample(stages: Sequence[Stage], context: Context, on_device: bool) -> SampleFunction:
    transform = rgb.compose(stages, context, rgb.OPERATIONS, "images")
    return lambda file: transform(_read_clip(file, context))


def _read_clip(file: ImageFile, context: Context) -> Any:
    numbers, chosen = frame_numbers(file, context), {}
    capture = cv2.VideoCapture(file.path, cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
    capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 0)  # the others take frames as they are stored
    for number in range(file.frames):
        if not capture.grab():
            raise RuntimeError(f"OpenCV found {number} of its {file.frames} frames")
        if number in numbers:
            chosen[number] = cv2.cvtColor(capture.retrieve()[1], cv2.COLOR_BGR2RGB)
    return np.stack([chosen[number] for number in numbers])
