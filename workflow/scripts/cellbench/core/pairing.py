"""The plan by which one benchmark is compared before and after."""

from dataclasses import dataclass, field, replace

from cellbench.core.cell import Cell
from cellbench.core.looks import FEWEST_SEEDS, first_seeds, looks_after
from cellbench.core.spec import Json

USUAL_TURN_SECONDS = 0.06  # more would not remove what sets two processes apart
STEP_METRICS = ("wall_time", "throughput")  # of the median step, and of the mean
PROFILE = "profile"  # the untimed cell that explains a side of a pair; its recipe is profile-RECIPE
BY_LAUNCHES, UNBROKEN_PAIR, BORROWED = PAIR_NOTES = (
    "it is measured by whole launches, as",
    "each side has one unbroken window, as",
    "one side read",
)


def stall_seconds(benchmarks: int) -> float:
    """For which each is watched for rare stalls. A large suite cannot afford a second for each."""
    return max(0.1, 3 / max(benchmarks, 3))


@dataclass(frozen=True)
class PairPlan:
    """None of it is part of a cell's spec."""

    first: Cell
    listed_seeds: list[int]
    tolerances: dict[str, float]  # by metric
    watched: list[str]  # metrics that hold a verdict open only while they look worse
    comparisons: int  # in the whole matrix
    budget_seconds: float
    turn_seconds: float
    gate_limits: dict[str, float] = field(default_factory=dict)
    same_output: bool = False  # whether two sides that give different values fail
    fewest_seeds: int = FEWEST_SEEDS
    title: str = ""  # as its author wrote it
    is_accepted: bool = False  # whether it may be slower

    @classmethod
    def from_json(cls, content: Json) -> "PairPlan":
        return cls(**{**content, "first": Cell(**content["first"])})

    @property
    def looks(self) -> list[int]:
        return looks_after(len(self.listed_seeds), self.fewest_seeds)

    def cells(self, count: int) -> list[Cell]:
        return [replace(self.first, seed=seed) for seed in first_seeds(self.listed_seeds, count)]
