"""simplejpeg, which is libjpeg-turbo."""

from typing import Any

import simplejpeg

from cellbench.suites.augment.decoders.forms import Source, content_of


def decode_simplejpeg(source: Source) -> Any:
    return simplejpeg.decode_jpeg(content_of(source), colorspace="RGB")


def decode_simplejpeg_reduced(source: Source, least: tuple[int, int]) -> Any:
    """It shrinks in eighths as it decodes, but not below this height and width."""
    content = content_of(source)
    height, width, _, _ = simplejpeg.decode_jpeg_header(content)
    least_height, least_width = min(least[0], height), min(least[1], width)
    return simplejpeg.decode_jpeg(content, "RGB", min_height=least_height, min_width=least_width)
