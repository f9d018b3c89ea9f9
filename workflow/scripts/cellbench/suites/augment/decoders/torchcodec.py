"""TorchCodec, which always turns an image as its EXIF says."""

import io

import torch
import torchcodec.decoders
from PIL import Image

from cellbench.suites.augment.decoders.forms import Source, content_of


def without_exif(jpeg: bytes) -> bytes:
    """Hiding its orientation is quicker than undoing it."""
    return jpeg.replace(b"Exif\0\0", b"None\0\0")


def decode_torchcodec(source: Source) -> torch.Tensor:
    """As the pixels are stored. TorchCodec has no way to ignore the orientation in EXIF."""
    content, orientation = content_of(source), 1
    if content.startswith(b"\xff\xd8"):
        content = without_exif(content)
    elif b"eXIf" in content or b"EXIF" in content:
        orientation = Image.open(io.BytesIO(content)).getexif().get(0x0112, 1)
    image: torch.Tensor = torchcodec.decoders.decode_image(content, mode="RGB")
    if axes := {2: [2], 3: [1, 2], 4: [1], 6: [2], 7: [1, 2], 8: [1]}.get(orientation):
        image = image.flip(axes)
    return image.transpose(1, 2) if orientation in (5, 6, 7, 8) else image
