"""kornia-rs. kornia.io.load_image wraps the same decoders, but goes by the file's ending."""

from typing import Any

import kornia_rs
import numpy as np

from cellbench.suites.augment.decoders.forms import Source, content_of


def decode_kornia(source: Source) -> Any:
    content = content_of(source)
    if content.startswith(b"\xff\xd8"):
        try:
            return kornia_rs.io.decode_image_jpegturbo(content, "rgb")
        except Exception as error:  # it raises nothing narrower, as for CMYK
            raise ValueError(f"kornia-rs cannot decode this JPEG: {error}") from None
    pixels = np.array(kornia_rs.image.Image.decode(content, _mode_of(content)).data)
    return pixels.repeat(3, axis=2) if pixels.shape[2] == 1 else pixels[..., :3]


def _mode_of(content: bytes) -> str:
    """It must be told what a PNG or WebP holds."""
    if content[8:12] == b"WEBP":
        alpha_flags = {b"VP8X": content[20] & 0x10, b"VP8L": content[24] & 0x10}
        return "RGBA" if alpha_flags.get(content[12:16]) else "RGB"
    modes = {b"\x08\x00": "L", b"\x08\x02": "RGB", b"\x08\x06": "RGBA"}  # by depth and colour type
    is_plain = content.startswith(b"\x89PNG") and b"tRNS" not in content[: content.find(b"IDAT")]
    if not (is_plain and content[24:26] in modes):
        raise ValueError("kornia-rs cannot decode this kind of file")
    return modes[content[24:26]]
