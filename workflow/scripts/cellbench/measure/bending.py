"""Whether taking turns changes a step's time, as it does for code that watches the clock.

A rate limiter's next slot comes while its process is stopped, and a cache expires.
"""

import statistics
from collections.abc import Callable

_TRIALS = 6
_AGREEING = 5
# A step that waits is little moved by the machine's drift, so a small gain already shows.
_LEAST_GAIN = {True: 0.05, False: 0.15}
_LEAST_LOSS = 0.30  # each turn starts with cold caches and sleeping threads


def find_bend(trial: Callable[[], float], *, waits: bool) -> float | None:
    """A trial gives a step's time in turns ÷ its time unbroken. None if they are alike.

    Most steps take one trial. Noise does not keep to one side for long.
    """
    faster: list[float] = []
    slower: list[float] = []
    for count in range(1, _TRIALS + 1):
        bend = trial()
        if bend < 1 - _LEAST_GAIN[waits]:
            faster.append(bend)
        elif bend > 1 + _LEAST_LOSS:
            slower.append(bend)
        most = max(faster, slower, key=len)
        if len(most) == _AGREEING:
            return statistics.median(most)
        if not most or count - len(most) > _TRIALS - _AGREEING:
            break
    return None
