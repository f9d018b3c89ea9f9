"""AlbumentationsX on D×H×W×1 arrays. Its z, y and x are axes 0, 1 and 2."""

from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

import albumentations as ax

from cellbench.suites.augment.backends import albumentationsx as rgb
from cellbench.suites.augment.backends.interface import SampleFunction
from cellbench.suites.augment.backends.readers import read_volume, to_unit_range
from cellbench.suites.augment.context import Context, Stage

EXTENDS = "albumentationsx"
REVISION = 1
ONLY_WITH = {"Resize": {"antialias": [False], "interpolation": ["bilinear"]}}
DECODES = ()
SQUARE_ONLY = ("Dropout3D",)
OTHER_DECODER = ("NiBabel or NumPy", "nibabel")


def _random_crop(o: SimpleNamespace) -> Any:
    # pad_if_needed would put a small volume at a random offset.
    return ax.Sequential([ax.PadIfNeeded3D((o.size,) * 3), ax.RandomCrop3D((o.size,) * 3)], p=1)


def _quarter_turns(o: SimpleNamespace) -> Any:
    elements = rgb.QUARTER_TURNS[o.turns[0] : o.turns[1] + 1]
    return ax.OneOf(
        [ax.RandomRotate90_3D(axis_pair=(0, 1), group_element=e) for e in elements], p=o.p
    )


def _affine(o: SimpleNamespace) -> Any:
    degrees = {"x": o.degrees, "y": (0, 0), "z": (0, 0)}
    return ax.Affine3D(degrees, dict.fromkeys("xyz", (o.scale, o.scale)), p=o.p)


def _blur(o: SimpleNamespace) -> Any:
    kernel = 2 * round(4 * o.sigma) + 1
    return ax.GaussianBlur((kernel, kernel), (o.sigma, o.sigma), o.p, volume_mode="3d")


OPERATIONS: dict[str, Callable[[SimpleNamespace], Any]] = {
    "RandomCrop": _random_crop,
    "Resize": lambda o: ax.Resize3D((o.size,) * 3),
    "Pad": lambda o: ax.Pad3D(o.pixels),
    "Flip3D": lambda o: ax.Flip3D(flip_axes=(o.axis,), p=o.p),
    "Rotate90": _quarter_turns,
    "Affine3D": _affine,
    "GaussianBlur3D": _blur,
    "GaussianNoise": rgb.OPERATIONS["GaussianNoise"],
    "Gamma": rgb.OPERATIONS["Gamma"],
    "Brightness": rgb.OPERATIONS["Brightness"],
    "Dropout3D": lambda o: ax.CoarseDropout3D((1, 1), *[(o.side, o.side)] * 3, p=o.p),
}


def build_sample(stages: Sequence[Stage], context: Context, on_device: bool) -> SampleFunction:
    transform = rgb.compose(stages, context, OPERATIONS, "volume")
    return lambda file: transform(to_unit_range(read_volume(file), context)[..., None])
