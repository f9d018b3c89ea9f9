"""The search job: the largest batches that fit, and a suite's own searches.

Each attempt depends on the last.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

from cellbench.core.capacity import Search, next_batch
from cellbench.core.cell import Cell
from cellbench.core.record import Record
from cellbench.jobs.measure import ensure_cell, measure_together
from cellbench.jobs.progress import say_of_cell
from cellbench.jobs.validate import tasks_on_demand
from cellbench.measure.launch import measuring
from cellbench.plan.capabilities import Explores
from cellbench.plan.family import Dataset
from cellbench.plan.request import Request
from cellbench.plan.run_folder import RunFolder
from cellbench.plan.task import Task
from cellbench.storage.latest_request import read_latest_request


def search_capacities(run: RunFolder) -> None:
    for task in map(run.read_task, run.read_plan().first_attempts):
        if task.store.has(task.cell):  # else it has failed, in its own job
            _search(task)
    if datasets := cast(dict[str, Dataset], run.load("explored")):
        _explore(run, datasets)


class _OnDemand:
    def __init__(self, request: Request, datasets: dict[str, Dataset]) -> None:
        self._request, self._datasets, self._store = request, datasets, request.matrix.store
        self._checked = {*request.cells, *request.explored()}
        self._tasks: dict[Cell, Task] = {}  # by row and batch

    def __call__(self, cell: Cell) -> Record | None:
        if self._is_settled(cell):
            return self._read(cell)
        key = replace(cell, seed=0)
        if key not in self._tasks or self._store.has(cell):
            [self._tasks[key]] = tasks_on_demand(self._request, [cell], self._datasets)
        self._checked.add(cell)
        return ensure_cell(self._tasks[key], cell, "search")

    def race(self, cells: Sequence[Cell]) -> list[Record | None]:
        if not all(map(self._is_settled, cells)):
            tasks = tasks_on_demand(self._request, cells, self._datasets)
            self._checked.update(cells)
            with measuring() as parents:
                measure_together(
                    tasks, parents, lambda own, text, _: say_of_cell("search", own, text)
                )
        return list(map(self._read, cells))

    def _is_settled(self, cell: Cell) -> bool:
        """One of the config's own that is missing has failed, in its own job."""
        return cell in self._request.cells or (cell in self._checked and self._store.has(cell))

    def _read(self, cell: Cell) -> Record | None:
        return self._store.read(cell) if self._store.has(cell) else None


def _explore(run: RunFolder, datasets: dict[str, Dataset]) -> None:
    measure = _OnDemand(request := run.read_invocation().request(), datasets)
    for name in datasets:
        with request.containing(family := request.matrix.family(name)):
            request.exclude(family, datasets[name].excluded)
            cast(Explores, family).explore(measure)
    run.write_broken(run.read_broken() | request.matrix.broken)


def _search(task: Task) -> None:
    """It always starts from the first attempt, so a resumed search takes the same path."""
    store, first = task.store, task.cell
    search = Search(first, read_latest_request(store, first.family).searches[str(first.path)])
    attempts: dict[int, str] = {}
    while batch := next_batch(search, attempts):
        cell = search.attempt(batch)
        record = ensure_cell(task, cell, "search")
        attempts[batch] = record.outcome if record else store.last_failure(cell) or "no result"
