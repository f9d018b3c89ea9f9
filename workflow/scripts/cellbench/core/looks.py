"""When a comparison that adds seeds may end, and which seeds it adds."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

from cellbench.core.cell import MAX_SEED

LOOKS = 8
FALSE_ALARM_RATE = 0.05
_FEWEST_SEEDS = 5
_GROWTH = 1.5


def looks_after(listed: Sequence[int]) -> list[int]:
    """The numbers of seeds at which it may be decided. They are fixed beforehand."""
    first = max(_FEWEST_SEEDS, len(listed))
    return [math.ceil(first * _GROWTH**look) for look in range(LOOKS)]


def first_seeds(listed: Sequence[int], count: int) -> list[int]:
    """The listed seeds, then the numbers after the highest."""
    later = (seed % (MAX_SEED + 1) for seed in itertools.count(max(listed) + 1))
    added = (seed for seed in later if seed not in listed)
    return list(itertools.islice(itertools.chain(listed, added), count))


@dataclass(frozen=True)
class Precision:
    """How narrow a ranking's intervals are to be."""

    share: float
    comparisons: int  # of two rows, in the whole matrix
    budget_seconds: float

    @property
    def error_rate(self) -> float:
        """Of one interval, so that all hold together, whichever look ends the matter."""
        return FALSE_ALARM_RATE / max(self.comparisons, 1) / LOOKS
