"""torchvision: its native decoders and v2 transforms, on uint8 tensors as its guide advises."""

import random
from collections.abc import Callable, Sequence
from functools import partial
from types import SimpleNamespace

import torch
from torchvision.io import ImageReadMode, decode_image
from torchvision.transforms import InterpolationMode, v2
from torchvision.transforms.v2 import functional

from cellbench.suites.augment.backends.interface import BatchFunction, SampleFunction
from cellbench.suites.augment.context import Context, Stage
from cellbench.suites.augment.translation import centred_padding, colour_ranges, in_turns

REVISION = 1
NOT_ON_DEVICE = {"JpegCompression": "torchvision's JPEG transform runs on the CPU only"}

Transform = Callable[[torch.Tensor], torch.Tensor]


def _random_crop(o: SimpleNamespace) -> Transform:
    crop: Transform = v2.RandomCrop(o.size)

    # pad_if_needed would put a small image at a random offset.
    def pad_and_crop(image: torch.Tensor) -> torch.Tensor:
        padding = centred_padding(image.shape[-2], image.shape[-1], o.size)
        return crop(functional.pad(image, list(padding)) if any(padding) else image)

    return pad_and_crop


OPERATIONS: dict[str, Callable[[SimpleNamespace], Transform]] = {
    "Resize": lambda o: v2.Resize((o.size, o.size), antialias=o.antialias),
    "RandomCrop": _random_crop,
    "RandomResizedCrop": lambda o: v2.RandomResizedCrop(
        o.size, o.area, o.ratio, antialias=o.antialias
    ),
    "HorizontalFlip": lambda o: v2.RandomHorizontalFlip(p=1),
    "VerticalFlip": lambda o: v2.RandomVerticalFlip(p=1),
    "Rotate": lambda o: v2.RandomRotation(o.degrees, InterpolationMode.NEAREST),
    "Affine": lambda o: partial(
        functional.affine,
        angle=-o.degrees,
        translate=o.shift,
        scale=o.scale,
        shear=o.shear,
        interpolation=InterpolationMode.BILINEAR,
    ),
    "GaussianBlur": lambda o: v2.GaussianBlur(o.kernel, o.sigma),
    "Equalize": lambda o: v2.RandomEqualize(p=1),
    "Brightness": lambda o: v2.ColorJitter(brightness=o.factor),
    "Contrast": lambda o: v2.ColorJitter(contrast=o.factor),
    "Pad": lambda o: v2.Pad(o.pixels),
    "LongestMaxSize": lambda o: v2.Resize(None, max_size=o.pixels, antialias=False),
    "SmallestMaxSize": lambda o: v2.Resize(o.pixels, antialias=False),
    "Shear": lambda o: v2.RandomAffine(
        0, shear=o.degrees, interpolation=InterpolationMode.BILINEAR
    ),
    "Erasing": lambda o: v2.RandomErasing(1, o.area, o.ratio),
    "Saturation": lambda o: v2.ColorJitter(saturation=o.factor),
    "Hue": lambda o: v2.ColorJitter(hue=in_turns(o.degrees)),
    "ColorJitter": lambda o: v2.ColorJitter(*colour_ranges(o)),
    "PhotoMetricDistort": lambda o: v2.RandomPhotometricDistort(*colour_ranges(o), p=o.step_p),
    "Gamma": lambda o: lambda image: functional.adjust_gamma(image, random.uniform(*o.exponent)),
    "Grayscale": lambda o: v2.Grayscale(3),
    "Invert": lambda o: v2.RandomInvert(p=1),
    "Posterize": lambda o: v2.RandomPosterize(o.bits, p=1),
    "Solarize": lambda o: v2.RandomSolarize(o.level, p=1),
    "AutoContrast": lambda o: v2.RandomAutocontrast(p=1),
    "ChannelShuffle": lambda o: v2.RandomChannelPermutation(),
    "GaussianNoise": lambda o: v2.GaussianNoise(sigma=o.std),
    "Sharpen": lambda o: v2.RandomAdjustSharpness(o.factor, p=1),
    "JpegCompression": lambda o: v2.JPEG(o.quality),
    "Perspective": lambda o: v2.RandomPerspective(2 * o.scale, p=1),
    "Elastic": lambda o: v2.ElasticTransform(o.alpha, o.sigma),
}


def build_sample(stages: Sequence[Stage], context: Context, on_device: bool) -> SampleFunction:
    transform = compose(stages, context)
    return lambda file: transform(decode_image(file.path, mode=ImageReadMode.RGB))


def compose(stages: Sequence[Stage], context: Context) -> Transform:
    """It draws once for all that it is given."""
    transform: Transform = v2.Compose([_build(stage, context) for stage in stages])
    return transform


def build_batch(stages: Sequence[Stage], context: Context) -> BatchFunction:
    # A v2 transform draws once for a whole batch, so a random stage must loop over the samples.
    steps = [
        _for_each_sample(_build(stage, context)) if stage.is_random else _build(stage, context)
        for stage in stages
    ]
    transform: Transform = v2.Compose(steps)
    return transform


def _build(stage: Stage, context: Context) -> Transform:
    transform = OPERATIONS[stage.name](context.arguments(stage))
    return transform if stage.p == 1 else v2.RandomApply([transform], stage.p)


def _for_each_sample(transform: Transform) -> Transform:
    return lambda batch: torch.stack([transform(sample) for sample in batch])
