"""Decides a comparison from one ratio for each seed, however often it is looked at.

The 5% chance of a false alarm is split evenly over the matrix's comparisons and over the looks,
which are fixed beforehand. So all the intervals hold together, whichever look ends the matter.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from cellbench.analysis.judge import Paired, judge
from cellbench.core.looks import FALSE_ALARM_RATE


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
        outcome = judge(Paired(ratio, low, high, more_is_better), tolerance)
        estimate = Estimate(outcome, ratio, low, high, count)
        if outcome != "unconfirmed":
            break
    return estimate
