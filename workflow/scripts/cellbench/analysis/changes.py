"""The runs at which a series moves to a new level."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

_SHORTEST_LEVEL = 3  # runs; fewer are taken for outliers
_PENALTY = 2.0
_FEW_RUNS = 15  # with fewer, the noise is poorly known, so a shift must be plainer
_SMALLEST_NOISE = 0.003  # or a series that hardly varies would shift at every rounding
_DEVIATION_OF_A_MAD = 1.4826  # for normal noise

Values = NDArray[np.float64]


def find_shifts(values: Sequence[float]) -> list[int]:
    """On the log scale, with absolute deviations, so that one bad night is no shift."""
    if len(values) < 2 * _SHORTEST_LEVEL or min(values) <= 0:
        return []
    logs = np.log(values)
    # Neighbours' differences show the noise, and hardly feel a step.
    steps = np.diff(logs)
    noise = _DEVIATION_OF_A_MAD * np.median(np.abs(steps - np.median(steps))) / math.sqrt(2)
    penalty = _PENALTY * math.log(len(logs)) * (1 + (_FEW_RUNS / len(logs)) ** 2)
    return best_split(logs / max(noise, _SMALLEST_NOISE), penalty)


def best_split(values: Values, penalty: float) -> list[int]:
    """The starts of levels that give the least absolute deviation, plus `penalty` for each.

    This is what ruptures' `Pelt("l1")` seeks, which takes a median for each possible level: half
    a million for 1,000 steady runs. A level's best height is one of the values, so a single pass
    can follow all heights at once.
    """
    heights, count = np.unique(values), len(values)
    least = np.full(count + 1, np.inf)  # the cost of the best split of the first n values
    least[0], last_height = 0, np.zeros(count + 1)
    # For each height: the deviations so far, and the least cost less those where a level may start.
    deviations, opened = [np.zeros(len(heights))], np.full(len(heights), np.inf)
    for end, value in enumerate(values, 1):
        deviations.append(deviations[-1] + np.abs(heights - value))
        if end >= _SHORTEST_LEVEL:
            np.minimum(opened, least[end - _SHORTEST_LEVEL] - deviations.pop(0), out=opened)
            costs = opened + deviations[-1]
            best = costs.argmin()
            least[end], last_height[end] = costs[best] + penalty, heights[best]
    starts = [count]
    while end := starts[0]:
        to_the_end = np.abs(values[:end] - last_height[end])[::-1].cumsum()[::-1]
        starts.insert(0, int((least[:end] + to_the_end)[: end - _SHORTEST_LEVEL + 1].argmin()))
    return starts[1:-1]
