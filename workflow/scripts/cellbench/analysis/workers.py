"""How many workers are enough, from a sweep."""

import re
from dataclasses import dataclass

from cellbench.analysis.comparison import Comparison
from cellbench.core.spec import digest

CLOSE_TO_BEST = 0.05
_FOLLOW_FROM_WORKERS = ("workers", "warmup_batches", "measured_batches")


@dataclass(frozen=True)
class WorkerAdvice:
    family: str  # without the workers in its name
    implementation: str
    recipe: str
    batch: int
    device: str
    fewest: int
    throughputs: dict[int, float]  # by workers
    is_diagnostic: bool


def advise_workers(comparisons: list[Comparison]) -> list[WorkerAdvice]:
    """For rows that differ in nothing but their workers, the fewest within 5% of the best."""
    sweeps: dict[tuple[str, str, str, int, str, str], dict[int, tuple[float, str]]] = {}
    for comparison in (one for one in comparisons if one.records[0].suite == "augment"):
        family = re.sub(r"@workers\d+", "", comparison.family)
        for row in comparison.rankable.to_dict("records"):
            spec = comparison.record(row["implementation"], row["recipe"]).spec
            settings = spec.work["settings"]
            rest = {key: settings[key] for key in settings if key not in _FOLLOW_FROM_WORKERS}
            alike = digest([{**spec.work, "settings": rest}, spec.subject, spec.hardware])
            key = (family, row["implementation"], row["recipe"], row["batch"], row["device"], alike)
            if "workers" in settings:
                point = (row["throughput_median"], row["status"])
                sweeps.setdefault(key, {})[settings["workers"]] = point
    advice = []
    for key, points in sweeps.items():
        rates = {workers: points[workers][0] for workers in sorted(points)}
        enough = (1 - CLOSE_TO_BEST) * max(rates.values())
        fewest = min(workers for workers, rate in rates.items() if rate >= enough)
        is_diagnostic = any(status != "valid" for _, status in points.values())
        advice.append(WorkerAdvice(*key[:5], fewest, rates, is_diagnostic))
    return [one for one in advice if len(one.throughputs) > 1]
