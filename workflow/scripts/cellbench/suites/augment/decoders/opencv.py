"""OpenCV."""

from typing import Any

import cv2
import numpy as np

from cellbench.suites.augment.decoders.forms import Source, content_of


def decode_opencv(source: Source) -> Any:
    flags = cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION
    pixels = cv2.imdecode(np.frombuffer(content_of(source), np.uint8), flags)
    if pixels is None:
        raise ValueError("OpenCV cannot decode this file")
    return pixels
