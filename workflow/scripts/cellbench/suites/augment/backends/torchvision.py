"""torchvision: its v2 transforms, on uint8 tensors as its guide advises."""

import random
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

import torch
from torchvision.transforms import InterpolationMode, v2
from torchvision.transforms.v2 import functional

from cellbench.suites.augment.backends.interface import BatchFunction
from cellbench.suites.augment.context import Context, Stage
from cellbench.suites.augment.translation import (
    centred_padding,
    colour_ranges,
    draw_affine,
    fitted,
    in_turns,
    scaled,
)

REVISION = 2
DEVICE_DETAIL = "is_random"
FORM = "tensor"
DECODER = "torchvision"
DECODES = ("JPEG *", "PNG *", "WEBP *")
FALLBACK = "pillow"
OTHER_DECODER = ("Pillow", "PIL")
SIMILAR = {
    "RandAugment": "torchvision draws from 14 operations, with repeats, and fills with black",
    "TrivialAugment": "torchvision draws from 14 operations, and fills with black",
}
NOT_ON_DEVICE = {"JpegCompression": "torchvision's JPEG transform runs on the CPU only"}

Transform = Callable[[torch.Tensor], torch.Tensor]


def _padded(crop: Transform, shape: tuple[int, int]) -> Transform:
    # pad_if_needed would put a small image at a random offset.
    def pad_and_crop(image: torch.Tensor) -> torch.Tensor:
        height, width = functional.get_size(image)
        padding = centred_padding(height, width, shape)
        return crop(functional.pad(image, list(padding)) if any(padding) else image)

    return pad_and_crop


def _affine(image: torch.Tensor, o: SimpleNamespace) -> Any:
    return functional.affine(
        image, -o.degrees, o.shift, o.scale, o.shear, InterpolationMode.BILINEAR
    )


def _letter_box(image: torch.Tensor, shape: tuple[int, int]) -> Any:
    sides = fitted(image.shape[-2], image.shape[-1], shape)
    image = functional.resize(image, list(sides), antialias=False)
    return functional.pad(image, list(centred_padding(*sides, shape)))


def _pad_up_to(image: torch.Tensor, pixels: int) -> Any:
    down, across = (max(pixels - side, 0) for side in image.shape[-2:])
    return functional.pad(image, [0, 0, across, down]) if across or down else image


OPERATIONS: dict[str, Callable[[SimpleNamespace], Transform]] = {
    "Resize": lambda o: v2.Resize(
        o.shape, InterpolationMode(o.interpolation), antialias=o.antialias
    ),
    "RandomCrop": lambda o: _padded(v2.RandomCrop(o.shape), o.shape),
    "CenterCrop": lambda o: v2.CenterCrop(o.shape),
    "RandomResizedCrop": lambda o: v2.RandomResizedCrop(
        o.shape, o.area, o.ratio, InterpolationMode(o.interpolation), antialias=o.antialias
    ),
    "HorizontalFlip": lambda o: v2.RandomHorizontalFlip(p=1),
    "VerticalFlip": lambda o: v2.RandomVerticalFlip(p=1),
    "Rotate": lambda o: v2.RandomRotation(o.degrees, InterpolationMode.NEAREST),
    "Affine": lambda o: lambda image: _affine(image, o),
    # v2.RandomAffine draws its shift only as a share of the sides, and evenly about zero.
    "RandomAffine": lambda o: lambda image: _affine(image, draw_affine(o)),
    "RandomGaussianBlur": lambda o: v2.GaussianBlur(o.kernel, o.sigma),
    "GaussianBlur": lambda o: v2.GaussianBlur(o.kernel, o.sigma),
    "Equalize": lambda o: v2.RandomEqualize(p=1),
    "Brightness": lambda o: v2.ColorJitter(brightness=o.factor),
    "Contrast": lambda o: v2.ColorJitter(contrast=o.factor),
    "Pad": lambda o: v2.Pad(o.pixels),
    "LongestMaxSize": lambda o: v2.Resize(
        None, InterpolationMode(o.interpolation), max_size=o.pixels, antialias=o.antialias
    ),
    "SmallestMaxSize": lambda o: v2.Resize(
        o.pixels, InterpolationMode(o.interpolation), antialias=o.antialias
    ),
    "Crop": lambda o: lambda image: functional.crop(image, o.top, o.left, *o.shape),
    "CropAndPad": lambda o: (
        lambda image: functional.crop(image, o.pixels, o.pixels, *image.shape[-2:])
    ),
    "LetterBox": lambda o: lambda image: _letter_box(image, o.shape),
    "PadIfNeeded": lambda o: lambda image: _pad_up_to(image, o.pixels),
    "Scale": lambda o: (
        lambda image: functional.resize(
            image, list(scaled(image.shape[-2], image.shape[-1], o.factor)), antialias=False
        )
    ),
    "ChannelSwap": lambda o: lambda image: functional.permute_channels(image, [2, 1, 0]),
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
    "RandAugment": lambda o: v2.RandAugment(o.operations, o.magnitude),
    "TrivialAugment": lambda o: v2.TrivialAugmentWide(),
    "Mixup": lambda o: v2.MixUp(alpha=o.alpha),
    "CutMix": lambda o: v2.CutMix(alpha=o.alpha),
}


def build_step(stage: Stage, context: Context) -> Transform:
    return OPERATIONS[stage.name](context.arguments(stage))


def chain(steps: list[tuple[Transform, float]]) -> Any:
    """Each step comes with its probability."""
    return v2.Compose([step if p == 1 else v2.RandomApply([step], p) for step, p in steps])


def chain_on_device(steps: list[tuple[Transform, float, bool]]) -> Any:
    """A v2 transform draws once for a whole batch, so a random step must loop over the samples."""

    def for_each_sample(step: Transform) -> Transform:
        return lambda batch: torch.stack([step(sample) for sample in batch])

    built = [(chain([(step, p)]), is_random) for step, p, is_random in steps]
    return v2.Compose([for_each_sample(step) if is_random else step for step, is_random in built])


def chain_mixing(steps: list[tuple[Transform, float]]) -> Any:
    """It takes the images and their labels, as a share for each class, and gives both."""
    return chain(steps)


def compose(stages: Sequence[Stage], context: Context) -> Transform:
    """It draws once for all that it is given."""
    transform: Transform = chain([(build_step(stage, context), stage.p) for stage in stages])
    return transform


def build_batch(stages: Sequence[Stage], context: Context) -> BatchFunction:
    steps = [(build_step(stage, context), stage.p, stage.is_random) for stage in stages]
    transform: Transform = chain_on_device(steps)
    return transform
