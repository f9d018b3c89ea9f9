"""Decides, by content alone, whether a file is a whole image that every library can read."""

import io
import warnings
from contextlib import suppress
from pathlib import Path

import numpy as np
import simplejpeg
from numpy.typing import NDArray
from PIL import Image, UnidentifiedImageError
from PIL.ImageFile import ImageFile as ImageFileOfPillow

from cellbench.suites.augment.context import Context
from cellbench.suites.augment.data.manifest import Facts, ImageFile, UnusableFile
from cellbench.suites.augment.data.sample import Sample
from cellbench.suites.augment.settings import AugmentSettings

__all__ = ["Sample", "inspect", "write_picture"]

MAX_PIXELS = 80_000_000
_ORIENTATION = 0x0112
_PLAIN_MODES = ("L", "P", "RGB", "RGBA")
_TOO_LARGE = f"more than {MAX_PIXELS // 10**6} megapixels"


def write_picture(pixels: NDArray[np.uint8], stem: Path, context: Context) -> ImageFile:
    Image.fromarray(pixels).save(path := stem.with_suffix(".png"), compress_level=0)
    return ImageFile(str(path), "PNG RGB", "", 0, 0)


def inspect(path: Path, settings: AugmentSettings) -> Facts:
    """Its kind is the format and pixel layout, such as "JPEG RGB" or "PNG P"."""
    content = path.read_bytes()
    try:
        with warnings.catch_warnings(action="ignore"):
            return _facts(content, settings.more_formats)
    except UnidentifiedImageError:
        raise UnusableFile("not a JPEG, PNG or WebP image") from None
    except Image.DecompressionBombError:  # Pillow's own limit is above ours
        raise UnusableFile(_TOO_LARGE) from None
    except (OSError, SyntaxError, ValueError, EOFError, RuntimeError) as error:
        raise UnusableFile(f"truncated or damaged ({error})") from None


def _facts(content: bytes, more_formats: list[str]) -> Facts:
    image = Image.open(io.BytesIO(content), formats=["JPEG", "PNG", "WEBP", *more_formats])
    is_more = image.format in more_formats
    if is_more and (image.getexif().get(_ORIENTATION, 1) != 1):
        raise UnusableFile("it is stored turned, and not every decoder can leave it so")
    if is_more and (image.mode not in _PLAIN_MODES or "16" in str(image.tile[0].args)):
        raise UnusableFile("not 8 bits of gray or colour, which libraries reduce in different ways")
    kind = _decode(image, content)
    orientation = 1
    with suppress(Exception):  # damaged EXIF harms no pixel
        orientation = int(image.getexif().get(_ORIENTATION, 1))
    return Facts(kind, width=image.width, height=image.height, orientation=orientation)


def _decode(image: ImageFileOfPillow, content: bytes) -> str:
    if image.width * image.height > MAX_PIXELS:
        raise UnusableFile(_TOO_LARGE)
    if image.format in ("JPEG", "MPO"):
        # Pillow fills in damaged scans without a word, where other decoders stop.
        try:
            simplejpeg.decode_jpeg(content, strict=True)
        except ValueError as error:
            if "subsampling" not in str(error):
                raise
            image.load()
            return f"JPEG {image.mode} with unusual subsampling"
        return f"JPEG {image.mode}"
    if getattr(image, "is_animated", False):
        raise UnusableFile("an animation")
    layout = str(image.tile[0].args) if image.format == "PNG" and image.tile else image.mode
    if "16" in layout:
        raise UnusableFile("16 bits a channel, which libraries reduce in different ways")
    image.load()
    if image.format == "PNG":
        Image.open(io.BytesIO(content)).verify()  # checksums and the closing chunk
    return (
        f"{image.format} {layout}{' with a clear colour' if 'transparency' in image.info else ''}"
    )
