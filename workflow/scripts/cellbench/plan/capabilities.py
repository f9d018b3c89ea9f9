"""What a family may also do. It has a capability by having the method."""

from collections.abc import Sequence
from typing import Any, Protocol, runtime_checkable

from cellbench.core.capacity import Search
from cellbench.core.cell import Cell
from cellbench.core.finding import Finding, RowName
from cellbench.core.program import RunSteps
from cellbench.core.record import Record
from cellbench.core.verdict import Check
from cellbench.plan.family import Dataset, Family


@runtime_checkable
class Fetches(Protocol):
    def refresh(self) -> None:
        """Ask the network whether what was fetched has changed. Only the prepare job calls it."""


@runtime_checkable
class Builds(Protocol):
    def build(self, implementation: str) -> None:
        """Compile the implementation into the cache. Quick when it is there already."""


@runtime_checkable
class BuildsTogether(Protocol):
    def build_together(self, implementations: list[str], *, defers: bool) -> list[str]:
        """If it `defers`, it leaves out the slow builds, and gives their implementations."""


@runtime_checkable
class Preflights(Protocol):
    def preflight(
        self, cells: Sequence[Cell], dataset: Dataset, run_steps: RunSteps
    ) -> dict[RowName, Finding]:
        """Check what the output of each cell's row must satisfy. Nothing is timed."""


@runtime_checkable
class Searches(Protocol):
    def searches(self, dataset: Dataset | None) -> list[Search]:
        """For the largest batch that fits. The first attempt of each is among its cells."""


class Measure(Protocol):
    """Gives any supported cells, from the store or measured now. None stands for a failed one."""

    def __call__(self, cell: Cell) -> Record | None: ...

    def race(self, cells: Sequence[Cell]) -> list[Record | None]:
        """Together, after their preflight."""


@runtime_checkable
class Explores(Protocol):
    @property
    def explores(self) -> bool:
        """Whether the config asks for it."""

    def explore(self, measure: Measure) -> None:
        """Ask for cells, each chosen by those before it. It runs after the config's own."""

    def explored_cells(self) -> list[Cell]:
        """The stored ones that a result may rest on, so that they are checked like any other."""


@runtime_checkable
class Judges(Protocol):
    def judge(self, records: Sequence[Record]) -> list[Check]:
        """The family's own part of a verdict, beside the gates."""


@runtime_checkable
class Concludes(Protocol):
    def conclude(self, analysis: Any) -> list[Check]:
        """Like `judge`, for what follows from the family's whole `FamilyAnalysis`."""


def needs_preflight(family: Family, cell: Cell) -> bool:
    # By the method itself, since a protocol's check is slow and this is asked of every cell.
    return hasattr(family, "preflight") and not family.demands(cell.sides[0]).aside


def searches_of(family: Family, dataset: Dataset | None) -> list[Search]:
    return family.searches(dataset) if isinstance(family, Searches) else []
