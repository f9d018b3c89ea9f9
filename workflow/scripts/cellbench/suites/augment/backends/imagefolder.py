"""What most people write, after PyTorch's tutorials: ImageFolder's Pillow images go through
torchvision's transforms, and then through ToTensor and Normalize, all in the workers.
"""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from torchvision.transforms import Normalize, ToTensor, v2

from cellbench.suites.augment.backends import torchvision
from cellbench.suites.augment.backends.torchvision import Transform
from cellbench.suites.augment.context import Context, Stage

REVISION = 1
FORM = "image"
DECODER = "pillow"
NORMALIZES = True
ONLY_WITH = {
    "Resize": {"antialias": [True]},
    "RandomResizedCrop": {"antialias": [True]},
    "SmallestMaxSize": {"antialias": [True]},
}
SIMILAR = {
    "RandAugment": "torchvision draws from 14 operations, with repeats, and fills with black",
    "TrivialAugment": "torchvision draws from 14 operations, and fills with black",
}


def _usual(name: str) -> Callable[[SimpleNamespace], Transform]:
    return torchvision.OPERATIONS[name]


OPERATIONS: dict[str, Callable[[SimpleNamespace], Transform]] = {
    "Resize": _usual("Resize"),
    "RandomCrop": _usual("RandomCrop"),
    "CenterCrop": _usual("CenterCrop"),
    "RandomResizedCrop": _usual("RandomResizedCrop"),
    "SmallestMaxSize": _usual("SmallestMaxSize"),
    "HorizontalFlip": _usual("HorizontalFlip"),
    "VerticalFlip": _usual("VerticalFlip"),
    "Rotate": _usual("Rotate"),
    "ColorJitter": _usual("ColorJitter"),
    "RandAugment": _usual("RandAugment"),
    "TrivialAugment": _usual("TrivialAugment"),
}


def build_step(stage: Stage, context: Context) -> Transform:
    return OPERATIONS[stage.name](context.arguments(stage))


def chain(steps: list[tuple[Transform, float]], mean: list[float], std: list[float]) -> Any:
    return v2.Compose([torchvision.chain(steps), ToTensor(), Normalize(mean, std)])
