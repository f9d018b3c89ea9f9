"""What a command asks for: a config, and perhaps single cells by their paths."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cellbench.core.arguments import ConfigArguments
from cellbench.core.cell import Cell
from cellbench.core.config import load_config
from cellbench.core.errors import refuse
from cellbench.core.family import Family
from cellbench.core.matrix import Matrix
from cellbench.core.pairing import PairPlan
from cellbench.meters.device import device_kind
from cellbench.suites.registry import FAMILIES


def load_matrix(arguments: ConfigArguments, *, allow_problems: bool = False) -> Matrix:
    config = load_config(arguments, {name: kind.backends for name, kind in FAMILIES.items()})
    matrix = Matrix(config, FAMILIES, device_kind(config.shared.device))
    if not allow_problems:
        refuse(matrix.config_problems)
    return matrix


@dataclass(frozen=True)
class Request:
    matrix: Matrix
    cells: list[Cell]  # in the order of measurement
    named: list[Cell]
    first_attempts: list[Cell]  # of the capacity searches
    plans: list[PairPlan]
    share: str | None = None  # the cluster job to which it is narrowed

    @classmethod
    def of(cls, matrix: Matrix, paths: Sequence[Path], *, with_matrix: bool) -> "Request":
        named = [matrix.supported_cell(path) for path in paths]
        cells = dict.fromkeys([*(matrix.cells() if with_matrix else []), *named])
        families = matrix.families if with_matrix else []
        firsts = [search.first for family in families for search in family.searches(None)]
        return cls(matrix, list(cells), named, firsts, matrix.pairing.plans if with_matrix else [])

    @property
    def needs_valid_cells(self) -> bool:
        studies = [self.matrix.family(cell.family).study(cell.recipe) for cell in self.cells]
        return self.matrix.config.shared.accept == "valid" and not (studies and all(studies))

    def needing_preflight(self, cells: Sequence[Cell]) -> list[Cell]:
        return [cell for cell in cells if self.matrix.family(cell.family).needs_preflight(cell)]

    def shares(self) -> dict[str, list[Cell]]:
        """The cells of each cluster job."""
        shares: dict[str, list[Cell]] = {}
        for cell in self.cells:
            shares.setdefault(self.matrix.family(cell.family).share(cell), []).append(cell)
        return shares

    def narrowed(self, share: str | None) -> "Request":
        if share is None:
            return self
        cells = self.shares().get(share, [])
        own = set(cells)
        return Request(
            self.matrix,
            cells,
            [cell for cell in self.named if cell in own],
            [cell for cell in self.first_attempts if cell in own],
            [plan for plan in self.plans if plan.first in own],
            share,
        )

    def conda_environments(self) -> list[str]:
        names = (
            family.conda_environment(implementation)
            for family, cells in self.by_family().items()
            for implementation in {cell.implementation for cell in cells}
        )
        return sorted(set(filter(None, names)))

    @property
    def leaders(self) -> list[Cell]:
        """The cells from which a looping job goes on."""
        return [*self.first_attempts, *(plan.first for plan in self.plans)]

    def stored_followers(self) -> list[Cell]:
        """The attempts and added seeds that such jobs have stored."""
        store = self.matrix.store
        tried = (cell for first in self.first_attempts for cell in store.attempts_beside(first))
        added = (cell for plan in self.plans for cell in plan.cells(plan.looks[-1]))
        return list(filter(store.has, [*tried, *added]))

    def by_family(self) -> dict[Family, list[Cell]]:
        """A pair cell counts as its two sides."""
        groups: dict[Family, list[Cell]] = {}
        for cell in dict.fromkeys(side for one in self.cells for side in one.sides):
            groups.setdefault(self.matrix.family(cell.family), []).append(cell)
        return groups

    def command(self, *words: str) -> str:
        """A command line with this request's config, ready to paste."""
        return shlex.join([*words, *self.matrix.config.arguments.words()])
