"""Kornia: its augmentation modules on float32 tensors."""

from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

import kornia
import kornia.augmentation as ka
import numpy as np
import torch

from cellbench.suites.augment.backends.interface import BatchFunction
from cellbench.suites.augment.context import Context, Stage
from cellbench.suites.augment.translation import (
    affine_matrix,
    centred_padding,
    colour_ranges,
    draw_affine,
    in_turns,
    scaled,
)

REVISION = 3
DECODES = ("JPEG RGB", "JPEG L", "PNG RGB", "PNG RGBA", "PNG L", "WEBP RGB", "WEBP RGBA")
FORM = "tensor"
DECODER = "kornia"
FALLBACK = "pillow"
STEPS_HAVE_P = True
DEVICE_DETAIL = "name"
ONLY_WITH = {"RandAugment": {"p": [1]}, "TrivialAugment": {"p": [1]}}
SIMILAR = {
    "RandAugment": "Kornia draws from its own list, without repeats, and once for a whole batch",
    "TrivialAugment": "Kornia draws from its own list, and once for a whole batch",
    "Mixup": "Kornia draws a share for each sample, evenly from 0 to 1, and has no alpha",
    "CutMix": "Kornia draws a rectangle for each sample, where torchvision draws one for all",
}
OTHER_DECODER = ("Pillow", "PIL")
UNSUPPORTED = {"Pad": "it pads to a given size or inside its crop, not by a border"}
ANTIALIASES = {
    "Resize": "Kornia antialiases with a Gaussian blur before the resize",
    "RandomResizedCrop": "Kornia's has no antialiasing, so it runs without",
    "LongestMaxSize": "Kornia's has no antialiasing, so it runs without",
    "SmallestMaxSize": "Kornia's has no antialiasing, so it runs without",
}
SQUARE_ONLY = ("Rotate90", "Jigsaw")

Transform = Callable[[torch.Tensor], torch.Tensor]


class _Function(ka.IntensityAugmentationBase2D):  # type: ignore[misc]
    """Gives one of Kornia's plain functions its usual probability for each sample."""

    def __init__(self, function: Transform, p: float) -> None:
        super().__init__(p=p)
        self._function = function

    def apply_transform(self, input: torch.Tensor, *_: Any, **__: Any) -> torch.Tensor:
        return self._function(input)


def random_crop(o: SimpleNamespace, same_on_batch: bool = False) -> Transform:
    return _padded(ka.RandomCrop(o.shape, same_on_batch=same_on_batch), o.shape)


def _padded(crop: Transform, shape: tuple[int, int]) -> Transform:
    # pad_if_needed would put a small image at a random offset.
    def pad_and_crop(images: torch.Tensor) -> torch.Tensor:
        left, top, right, bottom = centred_padding(images.shape[-2], images.shape[-1], shape)
        if right or bottom:
            images = torch.nn.functional.pad(images, (left, right, top, bottom))
        return crop(images)

    return pad_and_crop


def _clipped(resize: Transform, interpolation: str) -> Transform:
    """A cubic overshoots."""
    return resize if interpolation == "bilinear" else lambda images: resize(images).clamp(0, 1)


def _affine(o: SimpleNamespace) -> Transform:
    # RandomAffine can only draw its shift, so the fixed matrix goes to the function beneath it.
    return _Function(lambda images: _warp(images, [o]), o.p)


def _random_affine(o: SimpleNamespace) -> Transform:
    # RandomAffine draws its shift only as a share of the sides, and evenly about zero.
    return _Function(lambda images: _warp(images, [draw_affine(o) for _ in images]), o.p)


def _warp(images: torch.Tensor, affines: list[SimpleNamespace]) -> Any:
    count, _, height, width = images.shape
    matrices = [affine_matrix(one, (width - 1) / 2, (height - 1) / 2)[:2] for one in affines]
    matrix = images.new_tensor(np.array(matrices)).expand(count, 2, 3)
    return kornia.geometry.warp_affine(images, matrix, (height, width))


def _pad_up_to(images: torch.Tensor, height: int, width: int) -> Any:
    return ka.PadTo((max(height, images.shape[-2]), max(width, images.shape[-1])))(images)


def _window(images: torch.Tensor, o: SimpleNamespace) -> Any:
    bottom, right = o.top + o.shape[0], o.left + o.shape[1]
    return _pad_up_to(images, bottom, right)[..., o.top : bottom, o.left : right]


def _dilate(images: torch.Tensor) -> Any:
    return kornia.morphology.dilation(images, images.new_tensor([[0, 1, 0], [1, 1, 1], [0, 1, 0]]))


def _gaussian_noise(o: SimpleNamespace) -> Transform:
    noise: Transform = ka.RandomGaussianNoise(std=o.std, p=o.p).to(o.device)
    return lambda images: noise(images).clamp_(0, 1)  # it does not clip by itself


def _fisheye(o: SimpleNamespace) -> Any:
    centre = torch.tensor([-o.limit, o.limit])
    return ka.RandomFisheye(centre, centre, gamma=torch.tensor([0.9, 1.1]), p=o.p)


OPERATIONS: dict[str, Callable[[SimpleNamespace], Transform]] = {
    "Resize": lambda o: _clipped(
        ka.Resize(o.shape, resample=o.interpolation, align_corners=False, antialias=o.antialias),
        o.interpolation,
    ),
    "RandomCrop": random_crop,
    "CenterCrop": lambda o: _padded(ka.CenterCrop(o.shape), o.shape),
    "RandomResizedCrop": lambda o: _clipped(
        ka.RandomResizedCrop(o.shape, o.area, o.ratio, o.interpolation, align_corners=False),
        o.interpolation,
    ),
    "HorizontalFlip": lambda o: ka.RandomHorizontalFlip(p=o.p),
    "VerticalFlip": lambda o: ka.RandomVerticalFlip(p=o.p),
    "Rotate": lambda o: ka.RandomRotation(o.degrees, resample="nearest", p=o.p),
    "Affine": _affine,
    "RandomAffine": _random_affine,
    "RandomGaussianBlur": lambda o: ka.RandomGaussianBlur(o.kernel, o.sigma, p=o.p),
    "GaussianBlur": lambda o: ka.RandomGaussianBlur(o.kernel, (o.sigma, o.sigma), p=o.p),
    "Equalize": lambda o: ka.RandomEqualize(p=o.p),
    # RandomBrightness and RandomContrast use other formulas. `order` skips the unused steps.
    "Brightness": lambda o: ka.ColorJitter(brightness=o.factor, order=[0], p=o.p),
    "Contrast": lambda o: ka.ColorJitter(contrast=o.factor, order=[1], p=o.p),
    "LongestMaxSize": lambda o: _clipped(
        ka.LongestMaxSize(o.pixels, o.interpolation, align_corners=False), o.interpolation
    ),
    "SmallestMaxSize": lambda o: _clipped(
        ka.SmallestMaxSize(o.pixels, o.interpolation, align_corners=False), o.interpolation
    ),
    "Crop": lambda o: lambda images: _window(images, o),
    "PadIfNeeded": lambda o: lambda images: _pad_up_to(images, o.pixels, o.pixels),
    "Scale": lambda o: (
        lambda images: kornia.geometry.resize(
            images, scaled(images.shape[-2], images.shape[-1], o.factor), align_corners=False
        )
    ),
    "ChannelSwap": lambda o: _Function(kornia.color.rgb_to_bgr, o.p),
    "Dilate": lambda o: _Function(_dilate, o.p),
    "Shear": lambda o: ka.RandomShear((*o.degrees, 0, 0), p=o.p),
    "Rotate90": lambda o: ka.RandomRotation90(o.turns, resample="nearest", p=o.p),
    "Jigsaw": lambda o: ka.RandomJigsaw((o.grid, o.grid), p=o.p),
    "Erasing": lambda o: ka.RandomErasing(o.area, o.ratio, p=o.p),
    "Saturation": lambda o: ka.ColorJitter(saturation=o.factor, order=[2], p=o.p),
    "Hue": lambda o: ka.RandomHue(in_turns(o.degrees), p=o.p),
    "ColorJitter": lambda o: ka.ColorJitter(*colour_ranges(o), p=o.p),
    "Gamma": lambda o: ka.RandomGamma(o.exponent, p=o.p),
    "Grayscale": lambda o: ka.RandomGrayscale(p=o.p),
    "Invert": lambda o: ka.RandomInvert(p=o.p),
    # Given one number in place of a pair, these draw from a range.
    "Posterize": lambda o: ka.RandomPosterize((o.bits, o.bits), p=o.p),
    "Solarize": lambda o: ka.RandomSolarize([(o.level - 0.5) / 255] * 2, (0, 0), p=o.p),
    "Sharpen": lambda o: ka.RandomSharpness((o.factor, o.factor), p=o.p),
    "JpegCompression": lambda o: ka.RandomJPEG(o.quality, p=o.p),
    "AutoContrast": lambda o: ka.RandomAutoContrast(p=o.p),
    "ChannelShuffle": lambda o: ka.RandomChannelShuffle(p=o.p),
    "ChannelDropout": lambda o: ka.RandomChannelDropout(p=o.p),
    "RGBShift": lambda o: ka.RandomRGBShift(*[o.levels / 255] * 3, p=o.p),
    "GaussianNoise": _gaussian_noise,
    "SaltAndPepper": lambda o: ka.RandomSaltAndPepperNoise(o.amount, o.salt_share, p=o.p),
    "Blur": lambda o: ka.RandomBoxBlur((o.kernel, o.kernel), p=o.p),
    "MedianBlur": lambda o: ka.RandomMedianBlur((o.kernel, o.kernel), p=o.p),
    "Perspective": lambda o: ka.RandomPerspective(2 * o.scale, p=o.p),
    "Elastic": lambda o: ka.RandomElasticTransform(
        (int(8 * o.sigma) | 1,) * 2, (o.sigma,) * 2, (o.alpha / o.size,) * 2, p=o.p
    ),
    "OpticalDistortion": _fisheye,
    "ThinPlateSpline": lambda o: ka.RandomThinPlateSpline(o.scale, p=o.p),
    "MotionBlur": lambda o: ka.RandomMotionBlur(o.kernel, o.degrees, o.direction, "reflect", p=o.p),
    "CLAHE": lambda o: ka.RandomClahe(o.clip, (o.tiles, o.tiles), p=o.p),
    "PlanckianJitter": lambda o: ka.RandomPlanckianJitter("blackbody", p=o.p),
    "LinearIllumination": lambda o: ka.RandomLinearIllumination(o.gain, p=o.p),
    "CornerIllumination": lambda o: ka.RandomLinearCornerIllumination(o.gain, p=o.p),
    "GaussianIllumination": lambda o: ka.RandomGaussianIllumination(o.gain, p=o.p),
    "PlasmaBrightness": lambda o: ka.RandomPlasmaBrightness((o.roughness,) * 2, p=o.p),
    "PlasmaContrast": lambda o: ka.RandomPlasmaContrast((o.roughness,) * 2, p=o.p),
    "PlasmaShadow": lambda o: ka.RandomPlasmaShadow((o.roughness,) * 2, p=o.p),
    "Rain": lambda o: ka.RandomRain(
        drop_height=(o.drop_height,) * 2, drop_width=(o.drop_width,) * 2, p=o.p
    ),
    "Snow": lambda o: ka.RandomSnow((o.snow_point,) * 2, p=o.p),
    "RandAugment": lambda o: ka.auto.RandAugment(o.operations, o.magnitude),
    "TrivialAugment": lambda o: ka.auto.TrivialAugment(),
    "Mixup": lambda o: ka.RandomMixUpV2(p=o.p, data_keys=["input", "class"]),
    "CutMix": lambda o: ka.RandomCutMixV2(
        beta=o.alpha, p=o.p, data_keys=["input", "class"], use_correct_lambda=True
    ),
}


def build_step(stage: Stage, context: Context) -> Transform:
    return OPERATIONS[stage.name](context.arguments(stage))


def chain(steps: list[Transform], on_device: bool = False) -> Transform:
    transform = _in_order(steps)
    return lambda image: _for_sending(transform(image[None])[0], as_bytes=on_device)


def chain_on_device(steps: list[tuple[Transform, str]], device: str) -> Transform:
    return _in_order([_placed(step, operation, device) for step, operation in steps])


def chain_mixing(steps: list[Any]) -> Any:
    """It takes the images and their labels, as a share for each class, and gives both."""

    def mix(images: torch.Tensor, labels: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        for step in steps:
            images, drawn = step(images, torch.arange(len(images), device=images.device))
            _, other, share = drawn.reshape(len(images), 3).unbind(1)
            labels = labels.lerp(labels[other.long()], share[:, None].to(labels.dtype))
        return images, labels

    return mix


def to_send(sample: torch.Tensor, context: Context, on_device: bool) -> torch.Tensor:
    return _for_sending(sample, as_bytes=on_device and not context.is_float)


def _for_sending(sample: torch.Tensor, *, as_bytes: bool) -> torch.Tensor:
    """float16 would shift levels that later stages count, as Equalize does."""
    return (sample * 255).round_().byte() if as_bytes else sample.half()


def build_batch(stages: Sequence[Stage], context: Context) -> BatchFunction:
    return compose(stages, context, build_step)


def compose(
    stages: Sequence[Stage], context: Context, build: Callable[[Stage, Context], Transform]
) -> BatchFunction:
    return chain_on_device([(build(one, context), one.name) for one in stages], context.device)


def _in_order(steps: list[Transform]) -> Transform:
    @torch.inference_mode()
    def transform(batch: torch.Tensor) -> torch.Tensor:
        batch = batch.float() if batch.is_floating_point() else batch.float().div_(255)
        for step in steps:
            batch = step(batch)
        return batch

    return transform


def _placed(step: Transform, operation: str, device: str) -> Transform:
    """A module draws where it lies, not where its input does, and some draw whole images."""
    # Jigsaw draws only an order, and on a device it would wait for each sample's.
    if device == "cpu" or operation == "Jigsaw" or not isinstance(step, torch.nn.Module):
        return step
    step.to(device)
    if operation != "SaltAndPepper":
        return step

    # Its masks follow torch's default device alone. Under that default, MotionBlur would fail.
    def with_masks_on_device(batch: torch.Tensor) -> torch.Tensor:
        with torch.device(device):
            noisy: torch.Tensor = step(batch)
        return noisy

    return with_masks_on_device
