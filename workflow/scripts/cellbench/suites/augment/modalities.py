"""What sets one augmentation family apart. Loader, window, meters, gates and reports are shared."""

import importlib
from dataclasses import dataclass
from typing import Any

from cellbench.suites.augment import libraries
from cellbench.suites.augment.libraries import Library
from cellbench.suites.augment.operations import PICTURE_OPERATIONS

# What a module in data/ must have. data/__init__.py describes them.
_DATA_PARTS = ("Sample", "inspect", "write_picture")


@dataclass(frozen=True)
class Modality:
    noun: str  # for its files
    formats: str
    data: str  # its module in data/
    readers: tuple[str, ...]  # the modules that `data` needs, from the extra named as the family
    catalog: str  # the file in config/recipes/, of whose recipes it has those that it can
    operations: tuple[str, ...]
    libraries: dict[str, Library]
    references: tuple[str, ...]  # of the same_work gate, best first
    max_file_mib: int = 2048

    def load_data(self) -> Any:
        return importlib.import_module(f"{__package__}.data.{self.data}")

    def missing_parts(self) -> list[str]:
        parts = {
            **{f"data/{self.data}.py:{p}": hasattr(self.load_data(), p) for p in _DATA_PARTS},
            "operations": self.operations,
            "libraries": self.libraries,
            "a reference for the same_work gate": {*self.references} & {*self.libraries},
        }
        return [name for name, part in parts.items() if not part]


_GEOMETRY = (
    *("Resize", "RandomCrop", "RandomResizedCrop", "Pad", "HorizontalFlip", "VerticalFlip"),
    *("Rotate", "Affine", "Shear"),
)
_ON_ANY_CHANNELS = (*_GEOMETRY, "GaussianBlur", "Invert", "Gamma", "Erasing", "ChannelShuffle")

MODALITIES = {
    "rgb": Modality(
        noun="images",
        formats="JPEG, PNG or WebP image",
        data="images",
        readers=(),
        catalog="rgb",
        operations=tuple(PICTURE_OPERATIONS),
        libraries=libraries.LIBRARIES,
        references=("torchvision_cpu", "pillow_cpu", "kornia_cpu"),
        max_file_mib=256,
    ),
    "9ch": Modality(
        noun="multi-band images",
        formats="multi-band TIFF or .npy image",
        data="multichannel",
        readers=("tifffile", "imagecodecs"),
        catalog="rgb",
        operations=(
            *_ON_ANY_CHANNELS,
            *("LongestMaxSize", "SmallestMaxSize", "Rotate90", "Jigsaw", "Blur", "GaussianNoise"),
        ),
        libraries=libraries.MULTICHANNEL_LIBRARIES,
        references=("torchvision_cpu", "kornia_cpu", "albumentationsx_cpu"),
    ),
    "video": Modality(
        noun="clips",
        formats="MP4 or AVI clip",
        data="video",
        readers=("av",),
        catalog="rgb",
        operations=(*_ON_ANY_CHANNELS, "Brightness", "Saturation", "Grayscale", "Solarize"),
        libraries=libraries.VIDEO_LIBRARIES,
        references=("torchvision_cpu", "kornia_cpu", "albumentationsx_cpu"),
    ),
    "volume": Modality(
        noun="volumes",
        formats="NIfTI or .npy volume",
        data="volume",
        readers=("nibabel",),
        catalog="volume",
        operations=(
            *("RandomCrop", "Resize", "Pad", "Flip3D", "Rotate90", "Affine3D", "GaussianBlur3D"),
            *("GaussianNoise", "Gamma", "Brightness", "Dropout3D"),
        ),
        libraries=libraries.VOLUME_LIBRARIES,
        references=("albumentationsx_cpu", "torchio_cpu", "monai_cpu"),
    ),
}
