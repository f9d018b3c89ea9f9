"""A row's loss and its tail, each with bounds. Either bound holds with 95% confidence."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from cellbench.suite import Json, mean_ratio

WITHIN, BEYOND, UNDECIDED = "within", "beyond", "undecided"
_ERROR_RATE = 0.05  # of one bound


@dataclass(frozen=True)
class Bounded:
    value: float
    low: float
    high: float

    def against(self, limit: float) -> str:
        return WITHIN if self.high <= limit else BEYOND if self.low > limit else UNDECIDED


def share_of(count: int, total: int) -> Bounded:
    """With Clopper and Pearson's bounds."""
    low = special.betaincinv(count, total - count + 1, _ERROR_RATE) if count else 0
    high = special.betaincinv(count + 1, total - count, 1 - _ERROR_RATE) if count < total else 1
    return Bounded(count / total, float(low), float(high))


def losses_of(counts: Json) -> list[Bounded]:
    """The share of inputs that it loses. For embeddings, also by how much the cosine is below 1."""
    loss = share_of(counts["worse"], counts["inputs"])
    if "better" in counts:  # Newcombe's way to join the bounds of two shares
        gain = share_of(counts["better"], counts["inputs"])
        both, value = loss.value * gain.value, loss.value - gain.value
        link = both and math.sqrt(both / (1 - loss.value) / (1 - gain.value))
        down, up = (
            math.sqrt(one**2 + other**2 + 2 * link * one * other)
            for one, other in (
                (loss.value - loss.low, gain.high - gain.value),
                (loss.high - loss.value, gain.value - gain.low),
            )
        )
        return [Bounded(value, value - down, value + up)]
    if "cosine" not in counts:
        return [loss]
    gap = 1 - counts["cosine"]
    margin = counts["cosine_error"] * float(special.stdtrit(counts["inputs"] - 1, 1 - _ERROR_RATE))
    return [loss, Bounded(gap, gap - margin, gap + margin)]


def inputs_needed(counts: Json, limit: float, most: int) -> int | None:
    """About how many would show its share of lost inputs to be within the limit, at this rate."""
    for total in np.geomspace(counts["inputs"], max(most, counts["inputs"]), 200):
        scale = total / counts["inputs"]
        more: Json = {
            key: counts[key] * scale for key in ("inputs", "worse", "better") if key in counts
        }
        if losses_of(more)[0].high <= limit:
            return math.ceil(float(total))
    return None


def tail_of(seeds: Sequence[Sequence[float]], share: float, fewest_steps: int) -> Bounded:
    """A quantile of all the seeds' steps, which is NaN with too few.

    Its upper bound must hold for the steps, by their order, and for the seeds, which may differ.
    """
    steps = sorted(itertools.chain(*seeds))
    if not steps:
        return Bounded(math.nan, 0, math.inf)
    value = float(np.quantile(steps, share)) if len(steps) >= fewest_steps else math.nan
    high = _order_bounds(steps, share)[1]
    if len(seeds) > 1:
        high = max(high, mean_ratio([np.quantile(one, share) for one in seeds], 2 * _ERROR_RATE)[2])
    return Bounded(value, min(_order_bounds(sorted(one), share)[0] for one in seeds), float(high))


def _order_bounds(steps: list[float], share: float) -> tuple[float, float]:
    at_most = special.bdtr(np.arange(len(steps) + 1), len(steps), share)
    low, high = np.searchsorted(at_most, [_ERROR_RATE, 1 - _ERROR_RATE])
    return steps[low - 1] if low else 0, steps[high] if high < len(steps) else math.inf
