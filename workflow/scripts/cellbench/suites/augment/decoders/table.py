"""The decoders. Nothing here imports one until it is used."""

import fnmatch
import importlib
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

OWN = "own"
_EIGHT_BITS = ("JPEG *", "PNG *", "WEBP *")
_USUAL_JPEGS = ("JPEG RGB", "JPEG L", "JPEG CMYK")


@dataclass(frozen=True)
class Decoder:
    module: str  # also its extra
    form: str  # what it gives: an `image` of Pillow's, an H×W×3 `array`, or a 3×H×W `tensor`
    imports: tuple[str, ...]
    reads: tuple[str, ...] = ("*",)  # patterns of the kinds of file
    is_reduced: bool = False  # whether it may give fewer pixels, down to the `least` it is told

    @property
    def function_name(self) -> str:
        return f"decode_{self.module}{'_reduced' * self.is_reduced}"

    @property
    def module_name(self) -> str:
        return f"{__package__}.{self.module}"

    def load(self) -> Callable[..., Any]:
        found: Callable[..., Any] = getattr(
            importlib.import_module(self.module_name), self.function_name
        )
        return found

    def unread(self, kinds: Collection[str]) -> list[str]:
        return [kind for kind in kinds if not any(fnmatch.fnmatchcase(kind, p) for p in self.reads)]


CHOICES = {
    "pillow": Decoder("pillow", "image", ("PIL",)),
    "torchvision": Decoder("torchvision", "tensor", ("torchvision",), _EIGHT_BITS),
    "torchcodec": Decoder("torchcodec", "tensor", ("torchcodec", "PIL"), (*_EIGHT_BITS, "AVIF *")),
    "opencv": Decoder("opencv", "array", ("cv2",)),
    "simplejpeg": Decoder("simplejpeg", "array", ("simplejpeg",), _USUAL_JPEGS),
    "pyvips": Decoder("pyvips", "array", ("pyvips",), (*_EIGHT_BITS, "TIFF *")),  # its AVIFs differ
    "pillow_reduced": Decoder("pillow", "image", ("PIL",), is_reduced=True),
    "simplejpeg_reduced": Decoder("simplejpeg", "array", ("simplejpeg",), _USUAL_JPEGS, True),
}
DECODERS = CHOICES | {"kornia": Decoder("kornia", "array", ("kornia_rs",))}
