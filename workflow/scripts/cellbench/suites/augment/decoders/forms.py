"""From what a decoder gives to what a library takes. Each copies only where it must."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch

Source = str | bytes
Decode = Callable[[Source], Any]


def content_of(source: Source) -> bytes:
    return Path(source).read_bytes() if isinstance(source, str) else source


def with_fallback(usual: Decode, other: Decode) -> Decode:
    """The other decoder reads the kinds of file that the usual one refuses."""

    def decode(source: Source) -> Any:
        try:
            return usual(source)
        except (OSError, RuntimeError, ValueError):
            return other(source)

    return decode


def image_to_array(image: Any) -> Any:
    return np.array(image)


def image_to_tensor(image: Any) -> Any:
    return torch.from_numpy(np.array(image)).permute(2, 0, 1)


def array_to_tensor(array: Any) -> Any:
    return torch.from_numpy(array).permute(2, 0, 1)


def array_to_image(array: Any) -> Any:
    from PIL import Image

    return Image.fromarray(array)


def tensor_to_array(tensor: Any) -> Any:
    return tensor.permute(1, 2, 0).contiguous().numpy()


def tensor_to_image(tensor: Any) -> Any:
    return array_to_image(tensor_to_array(tensor))
