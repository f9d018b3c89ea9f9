"""The search job: the largest batches that fit, and a suite's own searches.

Each attempt depends on the last.
"""

from dataclasses import replace
from typing import cast

from cellbench.core.capacity import Search, next_batch
from cellbench.core.cell import Cell
from cellbench.core.record import Record
from cellbench.jobs.measure import ensure_cell
from cellbench.jobs.validate import task_on_demand
from cellbench.plan.capabilities import Explores
from cellbench.plan.family import Dataset
from cellbench.plan.run_folder import RunFolder
from cellbench.plan.task import Task
from cellbench.storage.latest_request import read_latest_request


def search_capacities(run: RunFolder) -> None:
    for task in map(run.read_task, run.read_plan().first_attempts):
        if task.store.has(task.cell):  # else it has failed, in its own job
            _search(task)
    if datasets := cast(dict[str, Dataset], run.load("explored")):
        _explore(run, datasets)


def _explore(run: RunFolder, datasets: dict[str, Dataset]) -> None:
    request = run.read_invocation().request()
    store, checked = request.matrix.store, {*request.cells, *request.explored()}
    tasks: dict[Cell, Task] = {}  # by row and batch

    def measure(cell: Cell) -> Record | None:
        if cell in checked and store.has(cell):
            return store.read(cell)
        if cell in request.cells:  # it has failed, in its own job
            return None
        key = replace(cell, seed=0)
        if key not in tasks or store.has(cell):
            tasks[key] = task_on_demand(request, cell, datasets)
        checked.add(cell)
        return ensure_cell(tasks[key], cell, "search")

    for name in datasets:
        with request.containing(family := request.matrix.family(name)):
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
