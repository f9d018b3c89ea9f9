"""Baselines proposed from stored runs, and whether a benchmark is steady enough for a gate."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from scipy import stats

from cellbench.core.record import Record
from cellbench.suites.hlo.baselines import unit_of
from cellbench.suites.hlo.judging import values_of
from cellbench.suites.hlo.limits import Baseline, Limit

USUAL_THRESHOLDS = {"ms": 0.30, "GB": 0.10}
FEWEST_CELLS = 5
_CONFIDENCE = 0.99


@dataclass(frozen=True)
class Proposal:
    baseline: Baseline | None
    is_steady: bool
    detail: str


def propose(records: Sequence[Record], limit: Limit) -> Proposal:
    values, present = values_of(records, limit), limit.baseline
    if isinstance(values, str):
        return Proposal(None, False, values)
    threshold = present.threshold if present else USUAL_THRESHOLDS[unit_of(limit.metric)]
    baseline = Baseline(float(f"{statistics.median(values):.4g}"), threshold)
    if len(values) < FEWEST_CELLS:
        return Proposal(
            baseline, False, f"{len(values)} cell(s), and it takes {FEWEST_CELLS} to tell"
        )
    reach = noise_reach(values)
    detail = (
        f"{len(values)} cells; noise may reach {reach:+.0%}, and the threshold is {threshold:.0%}"
    )
    return Proposal(baseline, reach <= threshold, detail)


def noise_reach(values: Sequence[float]) -> float:
    """How far above the median one more process may read: a prediction bound on the log scale.

    It bounds one process, not a median of several, as a machine's slow spells last through a run.
    """
    if min(values) <= 0:
        return math.inf if max(values) else 0.0
    logs, count = list(map(math.log, values)), len(values)
    margin = stats.t.ppf(_CONFIDENCE, count - 1) * statistics.stdev(logs) * (1 + 1 / count) ** 0.5
    return math.exp(max(statistics.fmean(logs) + margin, *logs) - statistics.median(logs)) - 1
