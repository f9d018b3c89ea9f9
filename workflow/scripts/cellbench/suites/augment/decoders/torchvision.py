"""torchvision's own, which it has deprecated."""

import torch
import torchvision.io

from cellbench.suites.augment.decoders.forms import Source


def decode_torchvision(source: Source) -> torch.Tensor:
    given = (
        source
        if isinstance(source, str)
        else torch.frombuffer(bytearray(source), dtype=torch.uint8)
    )
    image: torch.Tensor = torchvision.io.decode_image(given, mode="RGB")
    return image
