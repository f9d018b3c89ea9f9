"""Which cells are measured together. A race is the rows of one recipe, seed and batch."""

import functools
import math
import random
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from cellbench.core.cell import Cell, base_name
from cellbench.core.looks import Standard, first_seeds, looks_after
from cellbench.meters.memory import available_mib
from cellbench.plan.matrix import Matrix
from cellbench.storage.store import Store

MOST_ROWS = 13
_ROW_MIB = 1200  # with its workers and its parent


@dataclass(frozen=True)
class ContestPlan:
    """The rows that are ranked against each other, and may be given more seeds."""

    firsts: list[Cell]  # each at the first listed seed
    listed_seeds: list[int]

    def cells(self, count: int) -> list[list[Cell]]:
        seeds = first_seeds(self.listed_seeds, count)
        return [[replace(cell, seed=seed) for cell in self.firsts] for seed in seeds]

    @property
    def looks(self) -> list[int]:
        return looks_after(len(self.listed_seeds))


def ranked(matrix: Matrix, cells: Iterable[Cell]) -> list[Cell]:
    """Not pairs, nor a search's attempts, nor cells that time nothing."""

    @functools.cache
    def is_timed(family: str, implementation: str, recipe: str) -> bool:
        return matrix.family(family).demands(Cell(family, implementation, recipe, 0, 1)).is_timed

    return [cell for cell in cells if not cell.is_pair and is_timed(cell.family, *cell.row)]


def measured_together(matrix: Matrix, cells: Iterable[Cell]) -> list[Cell]:
    own = ranked(matrix, cells)
    if matrix.has_races:
        return own
    return [cell for cell in own if matrix.family(cell.family).demands(cell).shares_launch]


def measuring_jobs(matrix: Matrix, due: Sequence[Cell]) -> dict[Cell, list[Cell]]:
    """Each job's cells, by its first. A seed's races or pairs are one job, to share imports."""
    together = set(measured_together(matrix, due))
    jobs: dict[object, list[Cell]] = {}
    for cell in due:
        key = (matrix.family(cell.family).contest, cell.seed, cell.is_pair)
        jobs.setdefault(key if cell in together or cell.is_pair else cell, []).append(cell)
    return {cells[0]: cells for cells in jobs.values()}


def in_races(matrix: Matrix, cells: Iterable[Cell]) -> list[list[Cell]]:
    races: dict[Cell, list[Cell]] = {}
    for cell in cells:
        contest = matrix.family(cell.family).contest
        races.setdefault(replace(cell, family=contest, implementation=""), []).append(cell)
    return list(races.values())


def in_parts(race: list[Cell], store: Store) -> list[list[Cell]]:
    """The rows of a sweep may not fit in memory together. One cell then links all the parts."""
    most = max(3, min(MOST_ROWS, int(available_mib()) // _ROW_MIB))
    if len(race) <= most or len({cell.family for cell in race}) == 1:
        return [race]
    link = race[-1] if store.has(race[-1]) else race[0]
    others = [cell for cell in race if cell != link]
    count = math.ceil(len(others) / (most - 1))
    random.Random(link.seed).shuffle(others)  # so that a link's error falls on other rows each time
    return [[link, *others[at::count]] for at in range(count)]


def stored_rivals(matrix: Matrix, cell: Cell) -> list[Cell]:
    """Of the config's other implementations, in the same race."""
    own = matrix.family(cell.family)
    rivals = (
        replace(cell, family=family.name, implementation=name)
        for family in dict.fromkeys([own, *matrix.rivals_of(own)])
        for name in family.implementations
        if not family.why_unsupported(name, cell.recipe)
    )
    return list(filter(matrix.store.has, rivals))


def contests(matrix: Matrix, cells: Iterable[Cell]) -> list[ContestPlan]:
    own = ranked(matrix, (cell for cell in cells if matrix.family(cell.family).has_rivals))
    firsts = (cell for cell in own if cell.seed == matrix.family(cell.family).seeds[0])
    races = ((race, matrix.family(race[0].family)) for race in in_races(matrix, firsts))
    return [ContestPlan(race, [*own.seeds]) for race, own in races if race[1:] or own.beaten_below]


def open_contests(matrix: Matrix, cells: Iterable[Cell]) -> list[ContestPlan]:
    """Those to which seeds may be added."""
    return contests(matrix, (cell for cell in cells if adds_seeds(matrix, cell.family)))


def adds_seeds(matrix: Matrix, family: str) -> bool:
    config = matrix.config
    is_fixed = config.layers.is_set_by_user(base_name(family), "seeds")
    return bool(config.shared.precision) or not is_fixed


def standard_of(matrix: Matrix, family: str) -> Standard:
    shared, seeds = matrix.config.shared, matrix.family(family).seeds
    sizes = _contest_sizes(matrix, frozenset(matrix.broken))
    count = sum(math.comb(size, 2) for size in sizes) if shared.precision else len(sizes)
    open_seeds = len(seeds) if adds_seeds(matrix, family) else 0
    share = matrix.family(family).beaten_below if open_seeds and not shared.precision else 0
    return Standard(count, shared.tolerance, shared.precision or 0, open_seeds, share)


@functools.lru_cache(1)
def _contest_sizes(matrix: Matrix, broken: frozenset[str]) -> list[int]:
    listed = (cell for one in matrix.families if one.name not in broken for cell in one.cells())
    return [len(one.firsts) for one in contests(matrix, listed) if one.firsts[1:]]
