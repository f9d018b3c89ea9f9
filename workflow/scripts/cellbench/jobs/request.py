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
    config = load_config(arguments, FAMILIES)
    matrix = Matrix(config, FAMILIES, device_kind(config.shared.device))
    if not allow_problems:
        refuse(matrix.config_problems)
    return matrix


@dataclass(frozen=True)
class Request:
    matrix: Matrix
    cells: list[Cell]  # in the order of measurement
    named: list[Cell]

    @classmethod
    def of(cls, matrix: Matrix, paths: Sequence[Path], *, with_matrix: bool) -> "Request":
        named = [matrix.supported_cell(path) for path in paths]
        cells = dict.fromkeys([*(matrix.cells() if with_matrix else []), *named])
        return cls(matrix, list(cells), named)

    def by_family(self) -> dict[Family, list[Cell]]:
        groups: dict[Family, list[Cell]] = {}
        for cell in self.cells:
            groups.setdefault(self.matrix.family(cell.family), []).append(cell)
        return groups

    def command(self, *words: str) -> str:
        """A command line with this request's config, ready to paste."""
        return shlex.join([*words, *self.matrix.config.arguments.words()])
