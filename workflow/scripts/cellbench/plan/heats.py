"""Which cells are measured together. A heat is the rows of one recipe, seed and batch."""

import functools
import math
import random
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from cellbench.core.cell import Cell
from cellbench.core.looks import Precision, first_seeds, looks_after
from cellbench.meters.memory import available_mib
from cellbench.plan.matrix import Matrix
from cellbench.storage.store import Store

MOST_ROWS = 13
_ROW_MIB = 1200  # with its workers and its parent


@dataclass(frozen=True)
class Race:
    """The rows that are ranked against each other, and may be given more seeds."""

    firsts: list[Cell]  # each at the first listed seed
    listed_seeds: list[int]

    def cells(self, count: int) -> list[list[Cell]]:
        seeds = first_seeds(self.listed_seeds, count)
        return [[replace(cell, seed=seed) for cell in self.firsts] for seed in seeds]

    @property
    def looks(self) -> list[int]:
        return looks_after(self.listed_seeds)


def ranked(matrix: Matrix, cells: Iterable[Cell]) -> list[Cell]:
    """Not pairs, nor a search's attempts, nor cells that time nothing."""

    @functools.cache
    def is_timed(family: str, implementation: str, recipe: str) -> bool:
        return matrix.family(family).demands(Cell(family, implementation, recipe, 0, 1)).is_timed

    return [cell for cell in cells if not cell.is_pair and is_timed(cell.family, *cell.row)]


def measuring_jobs(matrix: Matrix, due: Sequence[Cell]) -> dict[Cell, list[Cell]]:
    """Each job's cells, by its first. A seed's heats or pairs are one job, to share imports."""
    together = set(ranked(matrix, due) if matrix.takes_turns else ())
    jobs: dict[object, list[Cell]] = {}
    for cell in due:
        key = (matrix.family(cell.family).contest, cell.seed, cell.is_pair)
        jobs.setdefault(key if cell in together or cell.is_pair else cell, []).append(cell)
    return {cells[0]: cells for cells in jobs.values()}


def in_heats(matrix: Matrix, cells: Iterable[Cell]) -> list[list[Cell]]:
    heats: dict[Cell, list[Cell]] = {}
    for cell in cells:
        contest = matrix.family(cell.family).contest
        heats.setdefault(replace(cell, family=contest, implementation=""), []).append(cell)
    return list(heats.values())


def in_parts(heat: list[Cell], store: Store) -> list[list[Cell]]:
    """The rows of a sweep may not fit in memory together. One cell then links all the parts."""
    most = max(3, min(MOST_ROWS, int(available_mib()) // _ROW_MIB))
    if len(heat) <= most or len({cell.family for cell in heat}) == 1:
        return [heat]
    link = heat[-1] if store.has(heat[-1]) else heat[0]
    others = [cell for cell in heat if cell != link]
    count = math.ceil(len(others) / (most - 1))
    random.Random(link.seed).shuffle(others)  # so that a link's error falls on other rows each time
    return [[link, *others[at::count]] for at in range(count)]


def stored_rivals(matrix: Matrix, cell: Cell) -> list[Cell]:
    """Of the config's other implementations, in the same heat."""
    own = matrix.family(cell.family)
    rivals = (
        replace(cell, family=family.name, implementation=name)
        for family in dict.fromkeys([own, *matrix.rivals_of(own)])
        for name in family.implementations
        if not family.why_unsupported(name, cell.recipe)
    )
    return list(filter(matrix.store.has, rivals))


def races(matrix: Matrix, cells: Iterable[Cell]) -> list[Race]:
    """None unless the config asks for a precision."""
    if not matrix.config.shared.precision:
        return []
    firsts = (c for c in ranked(matrix, cells) if c.seed == matrix.family(c.family).seeds[0])
    heats = (heat for heat in in_heats(matrix, firsts) if len(heat) > 1)
    return [Race(heat, [*matrix.family(heat[0].family).seeds]) for heat in heats]


def precision_of(matrix: Matrix) -> Precision | None:
    shared = matrix.config.shared
    if not shared.precision:
        return None
    listed = (c for f in matrix.families if f.name not in matrix.broken for c in f.cells())
    count = sum(math.comb(len(race.firsts), 2) for race in races(matrix, listed))
    return Precision(shared.precision, count, shared.budget_seconds)
