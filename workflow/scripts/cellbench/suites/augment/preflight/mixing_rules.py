"""What Mixup and CutMix must show, on a batch of two pictures."""

from functools import partial

import numpy as np

from cellbench.suites.augment.context import Context
from cellbench.suites.augment.preflight.pictures import PHOTOGRAPHS, Gallery, Picture
from cellbench.suites.augment.preflight.signatures import Levels
from cellbench.suites.augment.preflight.trials import CROP, Rule, Trial, chain, pin, with_params

_SIDE, _COPIES = 96, 16
_EVEN_ALPHA = 20.0  # its shares lie near a half, so a mixture shows
_LIMIT_LEVELS = 1.0


def mixing_rules(context: Context, gallery: Gallery) -> list[Rule]:
    first, second = (Picture(name, _SIDE, _SIDE) for name in PHOTOGRAPHS)
    return [
        Rule(
            Trial(
                chain(CROP, with_params(pin(stage, 0), alpha=_EVEN_ALPHA)),
                first,
                _SIDE,
                _COPIES,
                other=second,
            ),
            partial(
                _fault, stage.name, *(gallery.pixels(one).astype(float) for one in (first, second))
            ),
        )
        for stage in context.recipe.batch_stages
    ]


def _fault(name: str, first: Levels, second: Levels, outputs: Levels) -> str | None:
    apart = [np.abs(outputs - one) for one in (first, second)]
    if np.minimum(*(one.mean(axis=(1, 2, 3)) for one in apart)).max() < _LIMIT_LEVELS:
        return f"{name} leaves the batch unchanged"
    residue = np.minimum(*(one.mean(axis=3) for one in apart))
    if name == "Mixup":
        span = second - first
        shares = ((outputs - first) * span).sum(axis=(1, 2, 3), keepdims=True) / (span**2).sum()
        residue = np.abs(outputs - first - shares.clip(0, 1) * span)
    is_off = residue.mean() > _LIMIT_LEVELS
    return f"{name} is {residue.mean():.1f} of 255 from any such mixture" if is_off else None
