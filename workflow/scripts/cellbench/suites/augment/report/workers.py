"""How many workers are enough, from a sweep."""

import re
from dataclasses import dataclass

from cellbench.analysis.family import FamilyAnalysis
from cellbench.core.spec import Json, digest
from cellbench.report.rows import as_rows

CLOSE_TO_BEST = 0.05
_FOLLOW_FROM_WORKERS = ("workers", "warmup_batches", "measured_batches")


@dataclass(frozen=True)
class WorkerAdvice:
    family: str  # without the workers in its name
    implementation: str
    recipe: str
    batch: int
    device: str
    throughputs: dict[int, float]  # by workers
    feeding: list[int]  # the numbers of workers whose slowest seed meets the model's rate
    model_rate: float | None
    has_model: bool
    is_diagnostic: bool

    @property
    def fewest(self) -> int:
        """Of those within 5% of the best."""
        enough = (1 - CLOSE_TO_BEST) * max(self.throughputs.values())
        return min(workers for workers, rate in self.throughputs.items() if rate >= enough)

    @property
    def words(self) -> str:
        def at(workers: int) -> str:
            return f"{workers} ({self.throughputs[workers]:,.0f} samples/s)"

        if self.feeding:
            return f"{at(self.feeding[0])} is the fewest that keeps the model fed"
        short = "none keeps the model fed; " if self.has_model else ""
        if self.fewest == max(self.throughputs):
            return f"{short}still rising at {at(self.fewest)}, so try more"
        return f"{short}{at(self.fewest)} is the fewest within {CLOSE_TO_BEST:.0%} of the best"


def advise_workers(analyses: list[FamilyAnalysis]) -> list[WorkerAdvice]:
    """For rows that differ in nothing but their workers."""
    sweeps: dict[tuple[str, str, str, int, str, str], dict[int, Json]] = {}
    for analysis, comparison in ((own, one) for own in analyses for one in own.latest):
        family = re.sub(r"@workers\d+", "", comparison.family)
        for row in as_rows(comparison.rankable):
            spec = comparison.record(row["implementation"], row["recipe"]).spec
            settings = spec.work["settings"]
            rest = {key: settings[key] for key in settings if key not in _FOLLOW_FROM_WORKERS}
            alike = digest([{**spec.work, "settings": rest}, spec.subject, spec.hardware])
            key = (family, row["implementation"], row["recipe"], row["batch"], row["device"], alike)
            if "workers" in settings:
                point = {**row, "model_rate": analysis.view.get("model_rate")}
                sweeps.setdefault(key, {})[settings["workers"]] = point
    return [
        WorkerAdvice(
            *key[:5],
            {workers: points[workers]["throughput_median"] for workers in sorted(points)},
            [workers for workers in sorted(points) if points[workers]["feeds_model"] == "yes"],
            points[max(points)]["model_rate"],
            any(point["feeds_model"] for point in points.values()),
            any(point["status"] != "valid" for point in points.values()),
        )
        for key, points in sweeps.items()
        if len(points) > 1
    ]
