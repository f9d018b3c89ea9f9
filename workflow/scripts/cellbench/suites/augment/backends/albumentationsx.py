"""AlbumentationsX on uint8 arrays. It has no reader, so simplejpeg and OpenCV decode for it."""

import math
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

import albumentations as ax
import cv2
import numpy as np
import torch

from cellbench.suites.augment.context import Context, Stage
from cellbench.suites.augment.translation import affine_matrix, colour_ranges, counter_clockwise

REVISION = 2
DECODES = ("JPEG RGB", "JPEG L", "JPEG CMYK")
FORM = "array"
DECODER = "simplejpeg"
FALLBACK = "opencv"
STEPS_HAVE_P = True
# It shears in another order, which only one fixed matrix can make up for.
ONLY_WITH = {"RandomAffine": {"shear_x": [[0, 0]], "shear_y": [[0, 0]]}}
OTHER_DECODER = ("OpenCV", "cv2")
ANTIALIASES = {
    "Resize": "AlbumentationsX shrinks with OpenCV's INTER_AREA",
    "RandomResizedCrop": "AlbumentationsX shrinks with OpenCV's INTER_AREA",
    "LongestMaxSize": "AlbumentationsX shrinks with OpenCV's INTER_AREA",
    "SmallestMaxSize": "AlbumentationsX shrinks with OpenCV's INTER_AREA",
}

QUARTER_TURNS = ("e", "r90", "r180", "r270")


def _only(value: float) -> tuple[float, float]:
    return value, value


def _affine(o: SimpleNamespace) -> Any:
    """It composes shear, turn and scale in another order, so the matrix is taken apart anew."""
    linear = affine_matrix(o, 0, 0)[:2, :2]
    # Whole quarter turns go to `rotate`. Shear and scale can then make up the rest.
    degrees = max((0, 90, 180, 270), key=lambda d: np.diag(linear @ counter_clockwise(-d)).min())
    rest = linear @ counter_clockwise(-degrees)
    scale_x, scale_y = np.diag(rest)[:: -1 if degrees % 180 else 1]
    return ax.Affine(
        scale={"x": _only(scale_x), "y": _only(scale_y)},
        keep_ratio=False,
        rotate=_only(degrees),
        shear={
            "x": _only(-math.degrees(math.atan(rest[0, 1] / rest[1, 1]))),
            "y": _only(-math.degrees(math.atan(rest[1, 0] / rest[0, 0]))),
        },
        translate_px={"x": _only(o.shift[0]), "y": _only(o.shift[1])},
        p=o.p,
    )


def _elastic(o: SimpleNamespace) -> Any:
    # Its warp is a spline. These give about the displacement and grain of smoothed noise.
    points = max(4, round(o.size / (1.6 * o.sigma)) + 1)
    displacement = 0.34 * o.alpha / (o.sigma * o.size)
    return ax.ElasticTransform(_only(displacement), (points, points), p=o.p)


def _erasing(o: SimpleNamespace) -> Any:
    # It lowers the area until the most extreme ratio fits, where others draw the ratio again.
    narrowest = min(1.001 * o.area[1], 1)
    low, high = np.clip(o.ratio, narrowest, 1 / narrowest).tolist()
    return ax.Erasing(o.area, (low, high), p=o.p)


def _with_channel(image: Any, **_: object) -> Any:
    return np.atleast_3d(image)


def _colorize(o: SimpleNamespace) -> Any:
    # It takes only one channel, whose axis ToGray drops.
    colours = ax.Colorize((o.black, o.black), (o.white, o.white), p=1)
    return ax.Sequential([ax.ToGray(1, p=1), ax.Lambda(image=_with_channel), colours], p=o.p)


def _resampling(interpolation: str, antialias: bool) -> dict[str, Any]:
    kernel = cv2.INTER_CUBIC if interpolation == "bicubic" else cv2.INTER_LINEAR
    return {"interpolation": kernel, "area_for_downscale": "image" if antialias else None}


def _minus_one(factors: tuple[float, float]) -> tuple[float, float]:
    return factors[0] - 1, factors[1] - 1


OPERATIONS: dict[str, Callable[[SimpleNamespace], Any]] = {
    "Resize": lambda o: ax.Resize(*o.shape, **_resampling(o.interpolation, o.antialias)),
    "RandomCrop": lambda o: ax.RandomCrop(*o.shape, pad_if_needed=True),
    "CenterCrop": lambda o: ax.CenterCrop(*o.shape, pad_if_needed=True),
    "RandomResizedCrop": lambda o: ax.RandomResizedCrop(
        o.shape, o.area, o.ratio, **_resampling(o.interpolation, o.antialias)
    ),
    "Pad": lambda o: ax.Pad(o.pixels),
    "LongestMaxSize": lambda o: ax.LongestMaxSize(
        o.pixels, **_resampling(o.interpolation, o.antialias)
    ),
    "SmallestMaxSize": lambda o: ax.SmallestMaxSize(
        o.pixels, **_resampling(o.interpolation, o.antialias)
    ),
    "Crop": lambda o: ax.Sequential(
        [
            ax.PadIfNeeded(o.top + o.shape[0], o.left + o.shape[1], position="top_left"),
            ax.Crop(o.left, o.top, o.left + o.shape[1], o.top + o.shape[0]),
        ],
        p=1,
    ),
    "CropAndPad": lambda o: ax.CropAndPad(
        (-o.pixels, o.pixels, o.pixels, -o.pixels), keep_size=False, p=o.p
    ),
    "LetterBox": lambda o: ax.LetterBox(o.shape),
    "PadIfNeeded": lambda o: ax.PadIfNeeded(o.pixels, o.pixels, position="top_left"),
    "Scale": lambda o: ax.RandomScale(_minus_one(o.factor), p=1),
    "ChannelSwap": lambda o: ax.ChannelSwap(p=o.p),
    "Colorize": _colorize,
    "Dithering": lambda o: ax.Dithering(p=o.p),
    "Dilate": lambda o: ax.Morphological((3, 3), "dilation", p=o.p),
    "Emboss": lambda o: ax.Emboss(o.alpha, o.strength, p=o.p),
    "PixelSpread": lambda o: ax.PixelSpread(o.radius, p=o.p),
    "HorizontalFlip": lambda o: ax.HorizontalFlip(p=o.p),
    "VerticalFlip": lambda o: ax.VerticalFlip(p=o.p),
    "Rotate": lambda o: ax.Rotate(o.degrees, cv2.INTER_NEAREST, p=o.p),
    "Affine": _affine,
    "RandomAffine": lambda o: ax.Affine(
        scale=o.scale,
        keep_ratio=True,
        rotate=o.degrees,
        translate_px={"x": o.shift_x, "y": o.shift_y},
        p=o.p,
    ),
    "RandomGaussianBlur": lambda o: ax.GaussianBlur(_only(o.kernel), o.sigma, p=o.p),
    "Shear": lambda o: ax.Affine(shear={"x": o.degrees, "y": (0, 0)}, p=o.p),
    "Transpose": lambda o: ax.Transpose(p=o.p),
    "Rotate90": lambda o: ax.RandomRotate90(
        group_elements=QUARTER_TURNS[o.turns[0] : o.turns[1] + 1], p=o.p
    ),
    "Jigsaw": lambda o: ax.RandomGridShuffle((o.grid, o.grid), p=o.p),
    "Erasing": _erasing,
    "Brightness": lambda o: ax.RandomBrightnessContrast(_minus_one(o.factor), (0, 0), p=o.p),
    "Contrast": lambda o: ax.RandomBrightnessContrast((0, 0), _minus_one(o.factor), p=o.p),
    "Saturation": lambda o: ax.ColorJitter((1, 1), (1, 1), o.factor, (0, 0), p=o.p),
    "Hue": lambda o: ax.HueSaturationValue(
        (o.degrees[0] / 2, o.degrees[1] / 2), (0, 0), (0, 0), p=o.p
    ),
    "ColorJitter": lambda o: ax.ColorJitter(*colour_ranges(o), p=o.p),
    "PhotoMetricDistort": lambda o: ax.PhotoMetricDistort(*colour_ranges(o), o.step_p, p=o.p),
    "Gamma": lambda o: ax.RandomGamma((100 * o.exponent[0], 100 * o.exponent[1]), p=o.p),
    "Grayscale": lambda o: ax.ToGray(p=o.p),
    "Invert": lambda o: ax.InvertImg(p=o.p),
    "Posterize": lambda o: ax.Posterize(_only(o.bits), p=o.p),
    "Solarize": lambda o: ax.Solarize(_only((o.level - 0.5) / 255), p=o.p),
    "AutoContrast": lambda o: ax.AutoContrast(method="pil", p=o.p),
    "Equalize": lambda o: ax.Equalize(mode="pil", p=o.p),
    "ChannelShuffle": lambda o: ax.ChannelShuffle(p=o.p),
    "ChannelDropout": lambda o: ax.ChannelDropout(p=o.p),
    "RGBShift": lambda o: ax.RGBShift(*[(-o.levels, o.levels)] * 3, p=o.p),
    "GaussianNoise": lambda o: ax.GaussNoise(_only(o.std), per_channel=True, p=o.p),
    "SaltAndPepper": lambda o: ax.SaltAndPepper(o.amount, o.salt_share, p=o.p),
    "GaussianBlur": lambda o: ax.GaussianBlur(_only(o.kernel), _only(o.sigma), p=o.p),
    "Blur": lambda o: ax.Blur(_only(o.kernel), p=o.p),
    "MedianBlur": lambda o: ax.MedianBlur(_only(o.kernel), p=o.p),
    # With a lightness of 1, its kernel is Pillow's for this alpha.
    "Sharpen": lambda o: ax.Sharpen(_only((o.factor - 1) / 13), (1, 1), p=o.p),
    "EnhanceEdge": lambda o: ax.Enhance("edge", o.alpha, p=o.p),
    "EnhanceDetail": lambda o: ax.Enhance("detail", o.alpha, p=o.p),
    "UnsharpMask": lambda o: ax.UnsharpMask(
        _only(2 * round(3 * o.sigma) + 1), _only(o.sigma), o.amount, o.threshold, p=o.p
    ),
    "JpegCompression": lambda o: ax.ImageCompression("jpeg", o.quality, p=o.p),
    "Perspective": lambda o: ax.Perspective((o.scale / 2, o.scale), p=o.p),
    "Elastic": _elastic,
    "OpticalDistortion": lambda o: ax.OpticalDistortion((-o.limit, o.limit), mode="fisheye", p=o.p),
    "ThinPlateSpline": lambda o: ax.ThinPlateSpline(_only(o.scale), 2, p=o.p),
    "MotionBlur": lambda o: ax.MotionBlur(
        _only(o.kernel), angle_range=o.degrees, direction_range=o.direction, p=o.p
    ),
    "CLAHE": lambda o: ax.CLAHE(o.clip, (o.tiles, o.tiles), p=o.p),
    "PlanckianJitter": lambda o: ax.PlanckianJitter("blackbody", p=o.p),
    "LinearIllumination": lambda o: ax.Illumination("linear", o.gain, p=o.p),
    "CornerIllumination": lambda o: ax.Illumination("corner", o.gain, p=o.p),
    "GaussianIllumination": lambda o: ax.Illumination("gaussian", o.gain, p=o.p),
    "PlasmaBrightness": lambda o: ax.PlasmaBrightnessContrast(
        contrast_range=(0, 0), roughness=o.roughness, p=o.p
    ),
    "PlasmaContrast": lambda o: ax.PlasmaBrightnessContrast(
        brightness_range=(0, 0), roughness=o.roughness, p=o.p
    ),
    "PlasmaShadow": lambda o: ax.PlasmaShadow(roughness=o.roughness, p=o.p),
    "Rain": lambda o: ax.RandomRain(
        drop_length=o.drop_height, drop_width=o.drop_width, brightness_coefficient=1, p=o.p
    ),
    "Snow": lambda o: ax.RandomSnow(snow_point_range=_only(o.snow_point), p=o.p),
}


def build_step(stage: Stage, context: Context) -> Any:
    return OPERATIONS[stage.name](context.arguments(stage))


def chain(steps: list[Any], seed: int, target: str = "image") -> Callable[[Any], torch.Tensor]:
    """From an array with its channels last, to a tensor with them first."""
    cv2.setNumThreads(0)  # OpenCV ignores the thread variables
    transform = ax.Compose(steps, seed=seed, telemetry=False)

    def apply(values: Any) -> torch.Tensor:
        values = np.require(transform(**{target: values})[target], requirements=["C", "W"])
        return torch.from_numpy(values).movedim(-1, 0)

    return apply


def compose(
    stages: Sequence[Stage], context: Context, operations: dict[str, Any], target: str
) -> Callable[[Any], torch.Tensor]:
    steps = [operations[stage.name](context.arguments(stage)) for stage in stages]
    transform = chain(steps, context.seed, target)
    return (lambda values: transform(values).half()) if context.is_float else transform
