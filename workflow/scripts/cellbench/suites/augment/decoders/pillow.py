"""Pillow."""

import io

from PIL import Image

from cellbench.suites.augment.decoders.forms import Source


def decode_pillow(source: Source) -> Image.Image:
    return _as_rgb(_open(source))


def decode_pillow_reduced(source: Source, least: tuple[int, int]) -> Image.Image:
    """A JPEG shrinks by 2, 4 or 8 as it is decoded, but not below this height and width."""
    image = _open(source)
    image.draft("RGB", (least[1], least[0]))
    return _as_rgb(image)


def _open(source: Source) -> Image.Image:
    return Image.open(source if isinstance(source, str) else io.BytesIO(source))


def _as_rgb(image: Image.Image) -> Image.Image:
    image.load()
    return image if image.mode == "RGB" else image.convert("RGB")  # convert would copy an RGB one
