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

    @classmethod
    def of(cls, matrix: Matrix, paths: Sequence[Path], *, with_matrix: bool) -> "Request":
        named = [matrix.supported_cell(path) for path in paths]
        cells = dict.fromkeys([*(matrix.cells() if with_matrix else []), *named])
        families = matrix.families if with_matrix else []
        firsts = [search.first for family in families for search in family.searches(None)]
        return cls(matrix, list(cells), named, firsts)

    def stored_attempts(self) -> list[Cell]:
        store = self.matrix.store
        tried = (cell for first in self.first_attempts for cell in store.attempts_beside(first))
        return list(filter(store.has, tried))

    def by_family(self) -> dict[Family, list[Cell]]:
        groups: dict[Family, list[Cell]] = {}
        for cell in self.cells:
            groups.setdefault(self.matrix.family(cell.family), []).append(cell)
        return groups

    def command(self, *words: str) -> str:
        """A command line with this request's config, ready to paste."""
        return shlex.join([*words, *self.matrix.config.arguments.words()])
