"""What a run was asked. The Snakefile loads the config, and leaves it for the run's jobs."""

from dataclasses import dataclass
from pathlib import Path

from cellbench.config.shared import Config
from cellbench.core.cell import Cell
from cellbench.plan.matrix import Matrix
from cellbench.plan.request import Request

PUBLISHING = ("all", "compare", "plot", "gate")
_WHOLE_MATRIX = ("prepare", "build", "validate", "preflight", *PUBLISHING)
TARGETS = (*_WHOLE_MATRIX, "replot")


@dataclass(frozen=True)
class Invocation:
    config: Config
    device_kind: str
    targets: frozenset[str]
    paths: list[Path]  # of the cells that are targets too
    is_on_cluster: bool = False
    cluster_job: str | None = None  # in the workflow on a node

    def request(self, matrix: Matrix | None = None) -> Request:
        matrix = matrix or Matrix(self.config, self.device_kind)
        request = Request.of(matrix, self.paths, with_matrix=self.asks_for(*_WHOLE_MATRIX))
        return request.narrowed(self.cluster_job) if self.cluster_job else request

    def asks_for(self, *targets: str) -> bool:
        return not self.targets.isdisjoint(targets)

    @property
    def last_step(self) -> str:
        """The job that ends the run. A cluster job only measures."""
        if self.asks_for(*PUBLISHING) and not self.cluster_job:
            ends = {"gate": "gate", "all": "plot", "plot": "plot", "compare": "compare"}
            return next(job for target, job in ends.items() if target in self.targets)
        if self.paths or self.cluster_job or self.asks_for("preflight"):
            return "finish"
        return next(filter(self.asks_for, ("validate", "build")), "prepare")

    def needs(self, *steps: str) -> bool:
        """Whether one of these steps is a target, or the run goes on to measure."""
        return bool(self.paths) or self.asks_for(*steps, *PUBLISHING)

    def to_measure(self, request: Request) -> list[Cell]:
        """Those of the missing cells that the targets need."""
        cells = request.sound(request.cells if self.asks_for(*PUBLISHING) else request.named)
        return [cell for cell in cells if not request.matrix.store.has(cell)]
