"""Pillow: its own decoders, and its operations on `Image` objects."""

import math
import random
from collections.abc import Callable, Sequence
from types import SimpleNamespace

import numpy as np
import torch
from PIL import Image, ImageEnhance, ImageFilter, ImageOps

from cellbench.suites.augment.backends.interface import SampleFunction
from cellbench.suites.augment.context import Context, Stage
from cellbench.suites.augment.data.manifest import ImageFile
from cellbench.suites.augment.geometry import affine_matrix, centred_padding

REVISION = 1

_BILINEAR = Image.Resampling.BILINEAR


def _resize(image: Image.Image, o: SimpleNamespace) -> Image.Image:
    if o.antialias:
        return image.resize((o.size, o.size), _BILINEAR)
    # Image.resize always antialiases; a transform samples the four nearest pixels.
    return image.transform((o.size, o.size), Image.Transform.EXTENT, (0, 0, *image.size), _BILINEAR)


def _random_crop(image: Image.Image, o: SimpleNamespace) -> Image.Image:
    pad_left, pad_top, _, _ = centred_padding(image.height, image.width, o.size)
    left = random.randint(0, max(image.width - o.size, 0)) - pad_left
    top = random.randint(0, max(image.height - o.size, 0)) - pad_top
    return image.crop((left, top, left + o.size, top + o.size))  # black outside the image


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
    return _resize(image.crop((left, top, left + width, top + height)), o)


def _affine(image: Image.Image, o: SimpleNamespace) -> Image.Image:
    inverse = np.linalg.inv(affine_matrix(o, image.width / 2, image.height / 2))
    return image.transform(
        image.size, Image.Transform.AFFINE, inverse[:2].ravel().tolist(), _BILINEAR
    )


OPERATIONS: dict[str, Callable[[Image.Image, SimpleNamespace], Image.Image]] = {
    "Resize": _resize,
    "RandomCrop": _random_crop,
    "RandomResizedCrop": _random_resized_crop,
    "HorizontalFlip": lambda image, o: ImageOps.mirror(image),
    "VerticalFlip": lambda image, o: ImageOps.flip(image),
    "Rotate": lambda image, o: image.rotate(random.uniform(*o.degrees), Image.Resampling.NEAREST),
    "Affine": _affine,
    "GaussianBlur": lambda image, o: image.filter(ImageFilter.GaussianBlur(o.sigma)),
    "Equalize": lambda image, o: ImageOps.equalize(image),
    "Brightness": lambda image, o: ImageEnhance.Brightness(image).enhance(
        random.uniform(*o.factor)
    ),
    "Contrast": lambda image, o: ImageEnhance.Contrast(image).enhance(random.uniform(*o.factor)),
}


def read_image(file: ImageFile) -> Image.Image:
    image = Image.open(file.path)
    image.load()
    return image if image.mode == "RGB" else image.convert("RGB")  # convert would copy an RGB one


def build_sample(stages: Sequence[Stage], context: Context, on_device: bool) -> SampleFunction:
    steps = [(OPERATIONS[stage.name], context.arguments(stage)) for stage in stages]

    def sample(file: ImageFile) -> torch.Tensor:
        image = read_image(file)
        for operation, arguments in steps:
            if random.random() < arguments.p:
                image = operation(image, arguments)
        return torch.from_numpy(np.array(image)).permute(2, 0, 1)

    return sample
