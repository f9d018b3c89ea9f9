"""Arithmetic that several backends need, to put one meaning into their own arguments."""

import math
import random
from types import SimpleNamespace

import numpy as np
from numpy.typing import NDArray


def centred_padding(height: int, width: int, shape: tuple[int, int]) -> tuple[int, int, int, int]:
    """Left, top, right and bottom, to bring the height and width up to `shape`."""
    across, down = max(shape[1] - width, 0), max(shape[0] - height, 0)
    return across // 2, down // 2, across - across // 2, down - down // 2


def fitted(height: int, width: int, shape: tuple[int, int]) -> tuple[int, int]:
    """The largest height and width of these proportions within `shape`."""
    factor = min(shape[0] / height, shape[1] / width)
    return max(1, round(height * factor)), max(1, round(width * factor))


def scaled(height: int, width: int, factors: tuple[float, float]) -> tuple[int, int]:
    factor = random.uniform(*factors)
    return max(1, int(height * factor)), max(1, int(width * factor))


def counter_clockwise(degrees: float) -> NDArray[np.float64]:
    """As it looks on screen, where y points down."""
    cosine, sine = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return np.array([[cosine, sine], [-sine, cosine]])


def affine_matrix(affine: SimpleNamespace, centre_x: float, centre_y: float) -> NDArray[np.float64]:
    """The 3×3 matrix of the Affine operation, from input to output coordinates."""
    slant_x, slant_y = (math.tan(math.radians(degrees)) for degrees in affine.shear)
    shear = np.array([[1, 0], [-slant_y, 1]]) @ np.array([[1, -slant_x], [0, 1]])
    centre = np.array([centre_x, centre_y])
    matrix = np.eye(3)
    matrix[:2, :2] = affine.scale * counter_clockwise(affine.degrees) @ shear
    matrix[:2, 2] = centre + affine.shift - matrix[:2, :2] @ centre
    return matrix


def draw_affine(o: SimpleNamespace) -> SimpleNamespace:
    """One Affine from the ranges of a RandomAffine."""
    return SimpleNamespace(
        degrees=random.uniform(*o.degrees),
        scale=random.uniform(*o.scale),
        shift=(random.randint(*o.shift_x), random.randint(*o.shift_y)),
        shear=(random.uniform(*o.shear_x), random.uniform(*o.shear_y)),
    )


def in_turns(degrees: tuple[float, float]) -> tuple[float, float]:
    return degrees[0] / 360, degrees[1] / 360


def colour_ranges(jitter: SimpleNamespace) -> tuple[tuple[float, float], ...]:
    """In the order and units of torchvision's ColorJitter, which others have copied."""
    return jitter.brightness, jitter.contrast, jitter.saturation, in_turns(jitter.hue)
