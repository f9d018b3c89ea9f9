"""What a video pipeline must show, whatever any other library does."""

from functools import partial

import numpy as np

from cellbench.suites.augment.context import Context
from cellbench.suites.augment.preflight.pictures import (
    LEVELS_PER_FRAME,
    NUMBERED,
    PHOTOGRAPHS,
    Gallery,
    Picture,
)
from cellbench.suites.augment.preflight.signatures import Levels
from cellbench.suites.augment.preflight.trials import CROP, Rule, Trial, chain

_CLIP_LENGTHS = (40, 5)
_COPIES = 24  # of two frames each, so that a coin tossed for each frame shows even at p: 0.9
_KEEP_A_FLAT_GRAY = (
    "Resize",
    "RandomCrop",
    "RandomResizedCrop",
    "HorizontalFlip",
    "VerticalFlip",
    "GaussianBlur",
    "Grayscale",
    "ChannelShuffle",
    "Rotate",
    "Shear",
)


def can_tell_frames(context: Context) -> bool:
    """Whether a frame's number survives the whole recipe, as a user's function runs it."""
    return all(stage.name in _KEEP_A_FLAT_GRAY for stage in context.recipe.stages)


def clip_rules(context: Context, gallery: Gallery, *, is_library: bool) -> list[Rule]:
    side = context.size + context.size % 2
    still = Picture(PHOTOGRAPHS[0], side + 64, side + 32)
    rules = [Rule(Trial(context.recipe, still, context.size, _COPIES), _draws_anew)]
    if is_library or can_tell_frames(context):
        recipe, size = (chain(CROP), 64) if is_library else (context.recipe, context.size)
        for length in _CLIP_LENGTHS:
            clip = Picture(NUMBERED, size + size % 2, size + size % 2, depth=length)
            fault = partial(_picks_other_frames, gallery.pixels(clip)[:, 0, 0, 0])
            rules.append(Rule(Trial(recipe, clip, size), fault))
    return rules


def _draws_anew(clips: Levels) -> str | None:
    """Of a clip in which nothing moves."""
    worst = np.abs(clips - clips[:, :1]).mean(axis=(2, 3, 4)).max()
    return (
        f"it draws anew for each frame: a still clip's are {worst:.1f} of 255 apart"
        if worst > 0.1
        else None
    )


def _picks_other_frames(levels: Levels, clips: Levels) -> str | None:
    centre = clips.shape[2] // 2
    found = np.round((clips[0, :, centre, centre, 1] - int(levels[0])) / LEVELS_PER_FRAME).astype(
        int
    )
    wanted = np.floor(np.linspace(0, len(levels) - 1, len(found)) + 0.5 + 1e-9).astype(int)
    if (found == wanted).all():
        return None
    return f"of {len(levels)} frames it picks {found.tolist()}, and not {wanted.tolist()}"
