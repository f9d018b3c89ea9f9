"""What is held against a baseline: one statistic of one metric. Both registries give these."""

import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from cellbench.config.yaml_file import KeyPath

EITHER, LESS, GREATER = DIRECTIONS = ("IMPROVEMENT_DIRECTION_UNSPECIFIED", "LESS", "GREATER")


def _percentile(values: Sequence[float], share: int) -> float:
    return statistics.quantiles(values, n=100, method="inclusive")[share - 1]


# In the order of the schema's numbers, and each as OpenXLA computes it.
STATISTICS: dict[str, Callable[[Sequence[float]], float]] = {
    "MEAN": statistics.fmean,
    "MEDIAN": statistics.median,
    "P90": partial(_percentile, share=90),
    "P95": partial(_percentile, share=95),
    "P99": partial(_percentile, share=99),
    "STDDEV": statistics.pstdev,
    "LAST_VALUE": lambda values: values[-1],
}


@dataclass(frozen=True)
class Baseline:
    value: float  # in ms or GB
    threshold: float


@dataclass(frozen=True)
class Limit:
    metric: str  # by the registry's name
    statistic: str = "MEDIAN"
    baseline: Baseline | None = None
    direction: str = LESS  # in which it improves
    keys: KeyPath = ()  # of its stat, if it stands in the registry
    fault: str = ""  # why it cannot be judged

    @property
    def name(self) -> str:
        return self.metric if self.statistic == "MEDIAN" else f"{self.metric} {self.statistic}"
