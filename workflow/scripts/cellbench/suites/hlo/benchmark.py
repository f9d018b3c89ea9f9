"""One program on one hardware target in one workflow: what a config_id names."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from cellbench.suites.hlo.flags import Flags


@dataclass(frozen=True)
class Benchmark:
    name: str
    input_format: str
    artifact: str  # a path or an address
    category: str
    hosts: int
    devices: int  # on each host
    workflow: str
    metrics: tuple[str, ...]  # by the registry's names
    flags: Flags
    labels: tuple[str, ...]
    place: str  # where the artifact is named

    @property
    def config_id(self) -> str:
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
        or ((not names or one.name in names) and (not workflows or one.workflow in workflows))
    ]
