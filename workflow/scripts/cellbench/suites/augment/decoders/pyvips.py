"""libvips."""

from typing import Any

import numpy as np
import pyvips

from cellbench.suites.augment.decoders.forms import Source, content_of


def decode_pyvips(source: Source) -> Any:
    pyvips.cache_set_max(0)  # no image comes twice
    image = pyvips.Image.new_from_buffer(content_of(source), "", access="sequential")
    if image.interpretation == "cmyk":  # by arithmetic as the others do, and not by a profile
        image = ((255 - image[:3]) * (255 - image[3]) / 255 + 0.5).cast("uchar")
    elif image.bands < 3:
        image = image[0].bandjoin([image[0], image[0]])
    return np.require((image[:3] if image.bands > 3 else image).numpy(), requirements="W")
