"""Decides a comparison from one ratio for each seed, however often it is looked at.

The 5% chance of a false alarm is split evenly over the matrix's comparisons and over the looks,
which are fixed beforehand. So all the intervals hold together, whichever look ends the matter.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy

FALSE_ALARM_RATE = 0.05


@dataclass(frozen=True)
class Estimate:
    outcome: str
    ratio: float  # the candidate over the baseline
    low: float | None
    high: float | None
    seeds: int


def decide(
    ratios: Sequence[float],
    tolerance: float,
    more_is_better: bool,
    looks: Sequence[int],
    comparisons: int,
) -> Estimate:
    """At the first look that decides it, or else at the last that the seeds reach."""
    logs = np.log(ratios)
    estimate = Estimate("unconfirmed", math.exp(logs.mean()), None, None, len(logs))
    for count in (look for look in looks if look <= len(logs)):
        quantile = scipy.stats.t.isf(FALSE_ALARM_RATE / comparisons / len(looks) / 2, count - 1)
        half_width = quantile * logs[:count].std(ddof=1) / math.sqrt(count)
        ratio, low, high = np.exp(
            logs[:count].mean() + np.array([0, -half_width, half_width])
        ).tolist()
        estimate = Estimate(
            _outcome(ratio, low, high, tolerance, more_is_better), ratio, low, high, count
        )
        if estimate.outcome != "unconfirmed":
            break
    return estimate


def direction(ratio: float, more_is_better: bool) -> str:
    return "improvement" if (ratio > 1) == more_is_better else "regression"


def _outcome(ratio: float, low: float, high: float, tolerance: float, more_is_better: bool) -> str:
    if abs(ratio - 1) > tolerance and not low <= 1 <= high:
        return direction(ratio, more_is_better)
    return "same" if 1 - tolerance <= low and high <= 1 + tolerance else "unconfirmed"
