"""Decides, by content alone, whether a file is a whole image that every library can read."""

import io
import warnings

import simplejpeg
from PIL import Image, UnidentifiedImageError

MAX_FILE_BYTES = 256 * 2**20
MAX_PIXELS = 80_000_000


class NotAnImage(Exception):
    """Why a file is left out."""


def image_kind(content: bytes) -> str:
    """The format and pixel layout, such as "JPEG RGB" or "PNG P"."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return _decode(content)
    except UnidentifiedImageError:
        raise NotAnImage("not a JPEG, PNG or WebP image") from None
    except (OSError, SyntaxError, ValueError, EOFError, Image.DecompressionBombError) as error:
        raise NotAnImage(f"truncated or damaged ({error})") from None


def _decode(content: bytes) -> str:
    image = Image.open(io.BytesIO(content), formats=["JPEG", "PNG", "WEBP"])
    if image.width * image.height > MAX_PIXELS:
        raise NotAnImage(f"more than {MAX_PIXELS // 10**6} megapixels")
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
        raise NotAnImage("an animation")
    layout = str(image.tile[0].args) if image.format == "PNG" and image.tile else image.mode
    if "16" in layout:
        raise NotAnImage("16 bits a channel, which libraries reduce in different ways")
    image.load()
    if image.format == "PNG":
        Image.open(io.BytesIO(content)).verify()  # checksums and the closing chunk
    return (
        f"{image.format} {layout}{' with a clear colour' if 'transparency' in image.info else ''}"
    )
