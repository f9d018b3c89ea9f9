"""When a question that adds seeds may end, and which seeds it adds."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

from cellbench.core.cell import MAX_SEED

ERROR_RATE = 0.05
USUAL_TOLERANCE = 0.05
FEWEST_SEEDS = 3
_LATER_LOOKS, _SECOND_LOOK, _GROWTH = 8, 5, 1.5


def looks_after(listed_count: int, fewest: int = FEWEST_SEEDS) -> list[int]:
    """The numbers of seeds at which it may be decided. They are fixed beforehand."""
    later = (max(_SECOND_LOOK, listed_count) * _GROWTH**look for look in range(_LATER_LOOKS))
    return sorted({max(fewest, listed_count), *map(math.ceil, later)})


def error_rate_at(seeds: int, looks: Sequence[int]) -> float:
    """Each look takes half of what the earlier ones have left, so looking again adds no risk."""
    return ERROR_RATE * 0.5 ** (1 + sum(look < seeds for look in looks))


def first_seeds(listed: Sequence[int], count: int) -> list[int]:
    """The listed seeds, then the numbers after the highest."""
    later = (seed % (MAX_SEED + 1) for seed in itertools.count(max(listed) + 1))
    added = (seed for seed in later if seed not in listed)
    return list(itertools.islice(itertools.chain(listed, added), count))


@dataclass(frozen=True)
class Standard:
    """To which the rankings of a run are held."""

    # That share the chance of an error. A winner must beat every rival, so its contest counts
    # once. With a precision, each two rows do.
    comparisons: int = 1
    tolerance: float = USUAL_TOLERANCE  # within which two rows are level
    precision: float = 0  # if any, how narrow the intervals are to be
    listed_seeds: int = 0  # where more are added
    beaten_below: float = 0  # if any, the share of the leader's speed that is clearly slower

    def error_rate(self, seeds: int) -> float:
        """Of one interval, so that all hold together, whichever look ends the matter."""
        looks = looks_after(self.listed_seeds)
        whole = error_rate_at(seeds, looks) if self.listed_seeds else ERROR_RATE
        return whole / max(self.comparisons, 1)
