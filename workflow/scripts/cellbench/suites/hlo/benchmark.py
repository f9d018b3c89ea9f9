"""One program on one hardware target in one workflow: what a config_id names."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace

from cellbench.suites.hlo.flags import Flags
from cellbench.suites.hlo.limits import Baseline, Limit


@dataclass(frozen=True)
class Benchmark:
    name: str
    input_format: str  # empty where its text tells
    artifact: str  # a path or an address
    category: str
    hosts: int
    devices: int  # on each host
    workflow: str
    metrics: tuple[str, ...]  # by the registry's names
    flags: Flags
    labels: tuple[str, ...]
    place: str  # where the artifact is named
    # Of the current registry, where one target may be in several workflows:
    environment: str = ""
    more_workflows: tuple[str, ...] = ()
    limits: tuple[Limit, ...] = ()
    xla_ref: str = ""
    why_not_run: str = ""  # on any machine

    @property
    def workflows(self) -> tuple[str, ...]:
        return (self.workflow, *self.more_workflows)

    def workflow_among(self, asked: Collection[str]) -> str:
        return next((name for name in self.workflows if name in asked), self.workflow)

    def limits_with(self, baselines: Mapping[str, Baseline]) -> list[Limit]:
        """A baseline file gives the medians' baselines that the registry does not."""
        own = list(self.limits) if self.environment else list(map(Limit, self.metrics))
        own += [Limit(name) for name in baselines if name not in (one.name for one in own)]
        return [replace(one, baseline=one.baseline or baselines.get(one.name)) for one in own]

    @property
    def config_id(self) -> str:
        if self.environment:
            return f"{self.name}_{self.environment}"
        hardware = self.category.partition("_")[2].lower()
        return f"{self.name}_{hardware}_{self.hosts}h{self.devices}d_{self.workflow}"

    @property
    def device_kind(self) -> str:
        return "cuda" if self.category.startswith("GPU_") else "cpu"


def usual_metrics(category: str) -> tuple[str, ...]:
    is_gpu = category.startswith("GPU_")
    return ("GPU_DEVICE_TIME", "GPU_DEVICE_MEMCPY_TIME") if is_gpu else ("CPU_TIME",)


def select(
    benchmarks: Iterable[Benchmark],
    workflows: Collection[str],
    names: Collection[str],
    labels: Collection[str],
) -> list[Benchmark]:
    """An empty filter lets all through. A config_id names its own workflow."""
    folded = {label.casefold() for label in labels}
    return [
        one
        for one in benchmarks
        if not labels or not folded.isdisjoint(map(str.casefold, one.labels))
        if one.config_id in names
        or ((not names or one.name in names) and (not workflows or {*one.workflows} & {*workflows}))
    ]
