"""Pillow: its own decoders, and its operations on `Image` objects."""

import io
import math
import random
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageEnhance, ImageFilter, ImageOps

from cellbench.suites.augment.context import Context, Stage
from cellbench.suites.augment.translation import (
    affine_matrix,
    centred_padding,
    draw_affine,
    fitted,
    scaled,
)

REVISION = 2
FORM = "image"
DECODER = "pillow"
SIMILAR = {
    "GaussianBlur": "Pillow's Gaussian is made of box blurs, and has no cut-off",
    "RandomGaussianBlur": "Pillow's Gaussian is made of box blurs, and has no cut-off",
}
OTHER_CUBIC = "without antialiasing, Pillow's cubic kernel is not torchvision's"
UNUSUAL_RESIZE = (
    ("Resize", "RandomResizedCrop", "LongestMaxSize", "SmallestMaxSize"),
    "to match the others' pixels it resizes with Image.transform. The usual Image.resize "
    "antialiases, and is far slower on a large photograph; time that with antialias: true",
)

_BILINEAR = Image.Resampling.BILINEAR

Step = Callable[[Image.Image], Image.Image]


def _resize(image: Image.Image, shape: tuple[int, int], o: SimpleNamespace) -> Image.Image:
    size, resampling = (shape[1], shape[0]), Image.Resampling[o.interpolation.upper()]
    if o.antialias:
        return image.resize(size, resampling)
    # Image.resize always antialiases; a transform samples the nearest pixels.
    return image.transform(size, Image.Transform.EXTENT, (0, 0, *image.size), resampling)


def _scale(image: Image.Image, factor: float, o: SimpleNamespace) -> Image.Image:
    width, height = (max(1, round(side * factor)) for side in image.size)
    return _resize(image, (height, width), o)


def _crop(image: Image.Image, shape: tuple[int, int], place: Callable[[int], int]) -> Image.Image:
    """`place` gives the window's start, from the pixels that are spare."""
    pad_left, pad_top, _, _ = centred_padding(image.height, image.width, shape)
    left = place(max(image.width - shape[1], 0)) - pad_left
    top = place(max(image.height - shape[0], 0)) - pad_top
    return image.crop((left, top, left + shape[1], top + shape[0]))  # black outside the image


def _random_resized_crop(image: Image.Image, o: SimpleNamespace) -> Image.Image:
    for _ in range(10):
        area = image.width * image.height * random.uniform(*o.area)
        ratio = math.exp(random.uniform(*map(math.log, o.ratio)))
        width, height = round(math.sqrt(area * ratio)), round(math.sqrt(area / ratio))
        if 0 < width <= image.width and 0 < height <= image.height:
            left = random.randint(0, image.width - width)
            top = random.randint(0, image.height - height)
            break
    else:  # as the other libraries do: the largest central window of an allowed ratio
        width = max(1, min(image.width, round(image.height * o.ratio[1])))
        height = max(1, min(image.height, round(image.width / o.ratio[0])))
        left, top = (image.width - width) // 2, (image.height - height) // 2
    return _resize(image.crop((left, top, left + width, top + height)), o.shape, o)


def _affine(image: Image.Image, o: SimpleNamespace) -> Image.Image:
    inverse = np.linalg.inv(affine_matrix(o, image.width / 2, image.height / 2))
    return image.transform(
        image.size, Image.Transform.AFFINE, inverse[:2].ravel().tolist(), _BILINEAR
    )


def _shear(image: Image.Image, o: SimpleNamespace) -> Image.Image:
    slant = math.tan(math.radians(random.uniform(*o.degrees)))
    inverse = (1, slant, -slant * image.height / 2, 0, 1, 0)
    return image.transform(image.size, Image.Transform.AFFINE, inverse, _BILINEAR)


def _blend_filter(image: Image.Image, builtin: Any, o: SimpleNamespace) -> Image.Image:
    """Blending the kernels takes one pass, and clips once."""
    size, scale, _, weights = builtin.filterargs
    alpha = random.uniform(*o.alpha)
    kernel = [alpha * weight / scale for weight in weights]
    kernel[len(kernel) // 2] += 1 - alpha
    return image.filter(ImageFilter.Kernel(size, kernel, scale=1))


def _sampled(image: Image.Image, shape: tuple[int, int]) -> Image.Image:
    return image.transform(shape[::-1], Image.Transform.EXTENT, (0, 0, *image.size), _BILINEAR)


def _window(image: Image.Image, left: int, top: int, shape: tuple[int, int]) -> Image.Image:
    return image.crop((left, top, left + shape[1], top + shape[0]))


def _emboss(image: Image.Image, o: SimpleNamespace) -> Image.Image:
    alpha, strength = random.uniform(*o.alpha), random.uniform(*o.strength)
    edge, corner = alpha * strength, alpha * (1 + strength)
    kernel = [0, edge, corner, -edge, 1, edge, -corner, -edge, 0]  # Pillow's rows run upwards
    return image.filter(ImageFilter.Kernel((3, 3), kernel, scale=1))


def _jpeg(image: Image.Image, o: SimpleNamespace) -> Image.Image:
    encoded = io.BytesIO()
    image.save(encoded, "JPEG", quality=random.randint(*o.quality))
    return Image.open(encoded)


OPERATIONS: dict[str, Callable[..., Image.Image]] = {
    "Resize": lambda image, o: _resize(image, o.shape, o),
    "RandomCrop": lambda image, o: _crop(image, o.shape, lambda spare: random.randint(0, spare)),
    "CenterCrop": lambda image, o: _crop(image, o.shape, lambda spare: spare // 2),
    "RandomResizedCrop": _random_resized_crop,
    "HorizontalFlip": lambda image, o: ImageOps.mirror(image),
    "VerticalFlip": lambda image, o: ImageOps.flip(image),
    "Rotate": lambda image, o: image.rotate(random.uniform(*o.degrees), Image.Resampling.NEAREST),
    "Affine": _affine,
    "RandomAffine": lambda image, o: _affine(image, draw_affine(o)),
    "RandomGaussianBlur": lambda image, o: image.filter(
        ImageFilter.GaussianBlur(random.uniform(*o.sigma))
    ),
    "GaussianBlur": lambda image, o: image.filter(ImageFilter.GaussianBlur(o.sigma)),
    "Equalize": lambda image, o: ImageOps.equalize(image),
    "Brightness": lambda image, o: ImageEnhance.Brightness(image).enhance(
        random.uniform(*o.factor)
    ),
    "Contrast": lambda image, o: ImageEnhance.Contrast(image).enhance(random.uniform(*o.factor)),
    "Pad": lambda image, o: ImageOps.expand(image, o.pixels),
    "LongestMaxSize": lambda image, o: _scale(image, o.pixels / max(image.size), o),
    "SmallestMaxSize": lambda image, o: _scale(image, o.pixels / min(image.size), o),
    "Crop": lambda image, o: _window(image, o.left, o.top, o.shape),
    "CropAndPad": lambda image, o: _window(image, o.pixels, o.pixels, image.size[::-1]),
    "LetterBox": lambda image, o: _crop(
        _sampled(image, fitted(image.height, image.width, o.shape)), o.shape, lambda spare: 0
    ),
    "PadIfNeeded": lambda image, o: ImageOps.expand(
        image, (0, 0, max(o.pixels - image.width, 0), max(o.pixels - image.height, 0))
    ),
    "Scale": lambda image, o: _sampled(image, scaled(image.height, image.width, o.factor)),
    "ChannelSwap": lambda image, o: Image.merge("RGB", image.split()[::-1]),
    "Colorize": lambda image, o: ImageOps.colorize(image.convert("L"), o.black, o.white),
    "Dithering": lambda image, o: image.convert("1").convert("RGB"),
    "Emboss": _emboss,
    "PixelSpread": lambda image, o: image.effect_spread(2 * o.radius + 1),
    "Shear": _shear,
    "Transpose": lambda image, o: image.transpose(Image.Transpose.TRANSPOSE),
    "Rotate90": lambda image, o: image.rotate(90 * random.randint(*o.turns), expand=True),
    "Saturation": lambda image, o: ImageEnhance.Color(image).enhance(random.uniform(*o.factor)),
    "Grayscale": lambda image, o: ImageOps.grayscale(image).convert("RGB"),
    "Invert": lambda image, o: ImageOps.invert(image),
    "Posterize": lambda image, o: ImageOps.posterize(image, o.bits),
    "Solarize": lambda image, o: ImageOps.solarize(image, o.level),
    "AutoContrast": lambda image, o: ImageOps.autocontrast(image),
    "Blur": lambda image, o: image.filter(ImageFilter.BoxBlur(o.kernel // 2)),
    "MedianBlur": lambda image, o: image.filter(ImageFilter.MedianFilter(o.kernel)),
    "Sharpen": lambda image, o: ImageEnhance.Sharpness(image).enhance(o.factor),
    "EnhanceEdge": lambda image, o: _blend_filter(image, ImageFilter.EDGE_ENHANCE(), o),
    "EnhanceDetail": lambda image, o: _blend_filter(image, ImageFilter.DETAIL(), o),
    "UnsharpMask": lambda image, o: image.filter(
        ImageFilter.UnsharpMask(o.sigma, round(100 * random.uniform(*o.amount)), o.threshold)
    ),
    "JpegCompression": _jpeg,
}


def build_step(stage: Stage, context: Context) -> Step:
    return partial(OPERATIONS[stage.name], o=context.arguments(stage))


def chain(steps: list[tuple[Step, float]]) -> Callable[[Image.Image], torch.Tensor]:
    """Each step comes with its probability."""

    def transform(image: Image.Image) -> torch.Tensor:
        for step, p in steps:
            if random.random() < p:
                image = step(image)
        return torch.from_numpy(np.array(image)).permute(2, 0, 1)

    return transform
