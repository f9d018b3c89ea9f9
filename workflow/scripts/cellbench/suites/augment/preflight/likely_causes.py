"""What can be said of a user's function from its outputs and a reference's, with no pin.

Each takes copies × [D ×] H × W × C, in levels.
"""

from collections import Counter

import numpy as np

from cellbench.core.metrics import describe_figure
from cellbench.suites.augment.context import Recipe
from cellbench.suites.augment.preflight.signatures import Levels

_PLAIN_COLOUR_LEVELS = 15
_VARYING_SHARE = 0.3
_LEAST_CROP_SPREAD = 0.02


def cause_of_difference(own: Levels, theirs: Levels, recipe: Recipe) -> str | None:
    """Of two outputs that should be alike."""
    if fault := _colour_fault(own, theirs):
        return fault
    own_detail, their_detail = (np.abs(np.diff(one, axis=-2)).mean() for one in (own, theirs))
    is_near = np.abs(own - theirs).mean() < their_detail
    settings = [stage.params["antialias"] for stage in recipe.stages if "antialias" in stage.params]
    if is_near and False in settings and own_detail < 0.97 * their_detail:
        return "it antialiases, as Image.resize does; if you mean to, set antialias: true"
    if is_near and True in settings and their_detail < 0.97 * own_detail:
        return "it does not antialias; if you mean that, set antialias: false"
    return None


def fault_of_draws(own: Levels, theirs: Levels, recipe: Recipe) -> str | None:
    """Of many draws from one picture."""
    if fault := _colour_fault(own, theirs):
        return fault
    if _varying_share(theirs) >= _VARYING_SHARE and not _varying_share(own):
        return f"all its {len(own)} draws from one picture are the same"
    crops = any(stage.is_random and stage.changes_size for stage in recipe.stages)
    spread = _crop_spread(theirs)
    if crops and spread > _LEAST_CROP_SPREAD and _crop_spread(own) < spread / 3:
        return "its crops hardly move, so it may not crop at a random place"
    return None


def _colour_fault(own: Levels, theirs: Levels) -> str | None:
    mine, right = (one.reshape(-1, one.shape[-1]).mean(0) for one in (own, theirs))
    distance = np.abs(mine - right).max()
    if distance > _PLAIN_COLOUR_LEVELS and np.abs(mine[::-1] - right).max() < distance / 3:
        return "its channels are in reverse order, as OpenCV's BGR is"
    scale = abs(mine.mean()) / max(right.mean(), 1)
    if right.mean() > _PLAIN_COLOUR_LEVELS and not 0.5 < scale < 2:
        return (
            f"its values are {describe_figure(scale, 2)} times the right ones in scale; "
            "give uint8 from 0 to 255, or floats from 0 to 1, and leave Normalize out"
        )
    return None


def _varying_share(outputs: Levels) -> float:
    return 1 - max(Counter(one.tobytes() for one in outputs).values()) / len(outputs)


def _crop_spread(outputs: Levels) -> float:
    """On a ramp, red against green tells a window's place, whatever its brightness or flip."""
    means = outputs.reshape(len(outputs), -1, outputs.shape[-1]).mean(1)
    red, green = means[:, 0], means[:, min(1, means.shape[1] - 1)]
    return float(np.std((red - green) / np.maximum(red + green, 1)))
