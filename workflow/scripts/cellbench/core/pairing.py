"""The plan by which one benchmark is compared before and after."""

import itertools
import math
from dataclasses import dataclass, replace

from cellbench.core.cell import MAX_SEED, Cell
from cellbench.core.spec import Json

LOOKS = 8
USUAL_TURN_SECONDS = 0.4
_FEWEST_SEEDS = 5
_GROWTH = 1.5


@dataclass(frozen=True)
class PairPlan:
    """None of it is part of a cell's spec."""

    first: Cell
    listed_seeds: list[int]
    tolerances: dict[str, float]  # by metric
    watched: list[str]  # metrics that can fail a verdict, but never hold one open
    comparisons: int  # in the whole matrix
    budget_seconds: float
    turn_seconds: float

    @classmethod
    def from_json(cls, content: Json) -> "PairPlan":
        return cls(**{**content, "first": Cell(**content["first"])})

    @property
    def looks(self) -> list[int]:
        """The numbers of seeds at which it may be decided. They are fixed beforehand."""
        first = max(_FEWEST_SEEDS, len(self.listed_seeds))
        return [math.ceil(first * _GROWTH**look) for look in range(LOOKS)]

    def cells(self, count: int) -> list[Cell]:
        """The listed seeds, then the numbers after the highest."""
        later = (seed % (MAX_SEED + 1) for seed in itertools.count(max(self.listed_seeds) + 1))
        added = (seed for seed in later if seed not in self.listed_seeds)
        seeds = itertools.islice(itertools.chain(self.listed_seeds, added), count)
        return [replace(self.first, seed=seed) for seed in seeds]
