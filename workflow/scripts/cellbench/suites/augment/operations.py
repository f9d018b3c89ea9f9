"""The operations. Each has one meaning, which every backend puts into its own arguments."""

from dataclasses import dataclass, field
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field


def _in_order(bounds: tuple[float, float]) -> tuple[float, float]:
    if bounds[0] > bounds[1]:
        raise ValueError("a range is [low, high]")
    return bounds


def _odd(number: int) -> int:
    if number % 2 == 0:
        raise ValueError("it should be odd")
    return number


def _twice(value: object) -> object:
    return value if isinstance(value, list) else [value, value]


def pair_of(kind: Any) -> Any:
    """Along x and along y. One number stands for both."""
    return Annotated[tuple[kind, kind], BeforeValidator(_twice)]


def range_of(kind: Any) -> Any:
    """Drawn uniformly for each sample. One number stands for itself, never for ± itself."""
    return Annotated[pair_of(kind), AfterValidator(_in_order)]


Positive = Annotated[float, Field(gt=0, le=100)]
Factor = Annotated[float, Field(ge=0, le=100)]
Share = Annotated[float, Field(gt=0, le=1)]
Degrees = Annotated[float, Field(ge=-360, le=360)]
Slant = Annotated[float, Field(gt=-90, lt=90)]
Kernel = Annotated[int, Field(ge=3, le=99), AfterValidator(_odd)]


@dataclass(frozen=True)
class Operation:
    meaning: str
    parameters: dict[str, Any] = field(default_factory=dict)  # name → type
    ranges: dict[str, Any] = field(default_factory=dict)  # name → type of either end
    draws: bool = False  # it is random even when every range is one number
    changes_size: bool = False
    gives_output_size: bool = False


OPERATIONS = {
    "Resize": Operation(
        "Bilinear resize to size × size, with pixel centres at half-integers. "
        "The aspect ratio is not kept.",
        {"antialias": bool},
        changes_size=True,
        gives_output_size=True,
    ),
    "RandomCrop": Operation(
        "A size × size window at a random place. A shorter side is first padded with black, "
        "equally at both ends.",
        draws=True,
        changes_size=True,
        gives_output_size=True,
    ),
    "RandomResizedCrop": Operation(
        "A window at a random place, with that share of the image's area and that ratio of width "
        "to height (drawn on a log scale), then Resize.",
        {"antialias": bool},
        {"area": Share, "ratio": Positive},
        draws=True,
        changes_size=True,
        gives_output_size=True,
    ),
    "HorizontalFlip": Operation("Mirrors left and right."),
    "VerticalFlip": Operation("Mirrors top and bottom."),
    "Rotate": Operation(
        "Turns counter-clockwise about the centre, taking the nearest pixel. Corners are black.",
        ranges={"degrees": Degrees},
    ),
    "Affine": Operation(
        "About the centre: shears along x and then y, scales, turns counter-clockwise, and "
        "shifts right and down by whole pixels. Bilinear, with black outside.",
        {"degrees": Degrees, "shift": pair_of(int), "scale": Positive, "shear": pair_of(Slant)},
    ),
    "GaussianBlur": Operation(
        "A Gaussian cut off at kernel × kernel, with the border reflected.",
        {"sigma": Positive, "kernel": Kernel},
    ),
    "Equalize": Operation("Flattens each channel's histogram, as Pillow does."),
    "Brightness": Operation("Multiplies by the factor, and clips.", ranges={"factor": Factor}),
    "Contrast": Operation(
        "Multiplies the distance from the image's mean gray by the factor, and clips.",
        ranges={"factor": Factor},
    ),
}
