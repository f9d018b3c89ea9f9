"""Ratios with 95% intervals, which are Student's on the log scale."""

import math

import numpy as np
import scipy
from numpy.typing import ArrayLike

CONFIDENCE = 0.95


def mean_ratio(ratios: ArrayLike) -> tuple[float, float, float]:
    """The geometric mean, and its interval's ends. With one ratio those are NaN."""
    logs = np.log(np.asarray(ratios, float))
    if len(logs) < 2:
        return math.exp(logs[0]) if len(logs) else math.nan, math.nan, math.nan
    half_width = scipy.stats.sem(logs) * scipy.stats.t.ppf((1 + CONFIDENCE) / 2, len(logs) - 1)
    ratio, low, high = np.exp(logs.mean() + np.array([0, -half_width, half_width]))
    return ratio, low, high


def interval_over_seeds(above: list[float], below: list[float]) -> tuple[float, float]:
    """Welch's, which is about the means. It is widened, if need be, to hold the medians' ratio."""
    if min(len(set(above)), len(set(below))) < 2:
        return math.nan, math.nan
    test = scipy.stats.ttest_ind(np.log(above), np.log(below), equal_var=False)
    low, high = map(math.exp, test.confidence_interval(CONFIDENCE))
    ratio = float(np.median(above) / np.median(below))
    return min(low, ratio), max(high, ratio)
