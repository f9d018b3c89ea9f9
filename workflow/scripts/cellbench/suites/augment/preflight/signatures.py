"""What is left to compare, in levels, of an output whose draw no parameter pins.

Each takes the outputs (copies × [D ×] H × W × C), the input, and the stage's parameters.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cellbench.core.spec import Json

Levels = NDArray[Any]
Signature = Callable[[Levels, Levels, Json], Levels]


def pixels(outputs: Levels, source: Levels, params: Json) -> Levels:
    return outputs


def _any_channel_order(outputs: Levels, source: Levels, params: Json) -> Levels:
    return np.sort(outputs, axis=-1)


def _any_tile_order(outputs: Levels, source: Levels, params: Json) -> Levels:
    grid, side = params["grid"], len(source) // params["grid"]
    tiles = outputs.reshape(-1, grid, side, grid, side, outputs.shape[-1]).swapaxes(2, 3)
    return np.sort(tiles.reshape(len(outputs), grid * grid, -1), axis=1)


def _any_place_on_a_ramp(outputs: Levels, source: Levels, params: Json) -> Levels:
    centred: Levels = outputs - outputs.mean(axis=(1, 2), keepdims=True)
    return centred


def _erased_share(outputs: Levels, source: Levels, params: Json) -> Levels:
    """The share of black as a level, plus any other change."""
    is_black = (outputs == 0).all(axis=-1, keepdims=True)
    return np.array([np.where(is_black, 255, np.abs(outputs - source)).mean()])


def _dropped_channels(outputs: Levels, source: Levels, params: Json) -> Levels:
    is_dropped = (outputs == 0).all(axis=(1, 2), keepdims=True)
    return np.array([np.where(is_dropped, 255, np.abs(outputs - source)).mean()])


def _salt_and_pepper(outputs: Levels, source: Levels, params: Json) -> Levels:
    is_white, is_black = ((outputs == level).all(axis=-1) for level in (255, 0))
    other_change = np.abs(outputs - source)[~(is_white | is_black)].sum() / outputs.size
    return np.array([255 * share.mean() + other_change for share in (is_white, is_black)])


def _noise(outputs: Levels, source: Levels, params: Json) -> Levels:
    """Its strength, and how far it differs between channels."""
    change = outputs - source
    axis = -1 if change.shape[-1] > 1 else 1  # for a volume, between slices
    return np.array([np.abs(change).mean(), np.abs(np.diff(change, axis=axis)).mean()])


def _shift_residue(outputs: Levels, source: Levels, params: Json) -> Levels:
    """What is left when each channel's shift, if within the limit, is taken out."""
    is_clipped = (outputs == 0) | (outputs == 255)
    shifts = np.ma.masked_array(outputs - source, is_clipped).mean(axis=(1, 2), keepdims=True)
    shifts = np.clip(shifts.filled(0), -params["levels"], params["levels"])
    residue: Levels = outputs - np.clip(source + shifts, 0, 255)
    return residue


def _away_from_the_border(outputs: Levels, source: Levels, params: Json) -> Levels:
    margin = round(4 * params["sigma"])
    return outputs[:, margin:-margin, margin:-margin, margin:-margin]


SIGNATURES: dict[str, Signature] = {
    "RandomResizedCrop": _any_place_on_a_ramp,
    "ChannelShuffle": _any_channel_order,
    "PhotoMetricDistort": _any_channel_order,
    "Jigsaw": _any_tile_order,
    "Erasing": _erased_share,
    "ChannelDropout": _dropped_channels,
    "SaltAndPepper": _salt_and_pepper,
    "GaussianNoise": _noise,
    "Dropout3D": _erased_share,
    "GaussianBlur3D": _away_from_the_border,
    "RGBShift": _shift_residue,
}
