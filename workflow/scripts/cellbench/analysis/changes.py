"""The runs at which a series moves to a new level."""

import math
from collections.abc import Sequence

import numpy as np
import ruptures
import scipy

_SHORTEST_LEVEL = 3  # runs; fewer are taken for outliers
_PENALTY = 2.0
_FEW_RUNS = 15  # with fewer, the noise is poorly known, so a shift must be plainer
_SMALLEST_NOISE = 0.003  # or a series that hardly varies would shift at every rounding


def find_shifts(values: Sequence[float]) -> list[int]:
    """PELT on the log scale, with absolute deviations, so that one bad night is no shift."""
    if len(values) < 2 * _SHORTEST_LEVEL or min(values) <= 0:
        return []
    logs = np.log(values)
    # Neighbours' differences show the noise, and hardly feel a step.
    noise = scipy.stats.median_abs_deviation(np.diff(logs), scale="normal") / math.sqrt(2)
    search = ruptures.Pelt("l1", min_size=_SHORTEST_LEVEL, jump=1)
    penalty = _PENALTY * math.log(len(logs)) * (1 + (_FEW_RUNS / len(logs)) ** 2)
    ends = search.fit_predict(logs / max(noise, _SMALLEST_NOISE), penalty)
    return list(map(int, ends[:-1]))
