"""The search job: the largest batches that fit. Each attempt depends on the last."""

from cellbench.core.capacity import Search, next_batch
from cellbench.jobs.measure import ensure_cell
from cellbench.plan.run_folder import RunFolder
from cellbench.plan.task import Task
from cellbench.storage.latest_request import read_latest_request


def search_capacities(run: RunFolder) -> None:
    for task in map(run.read_task, run.read_plan().first_attempts):
        if task.store.has(task.cell):  # else it has failed, in its own job
            _search(task)


def _search(task: Task) -> None:
    """It always starts from the first attempt, so a resumed search takes the same path."""
    store, first = task.store, task.cell
    search = Search(first, read_latest_request(store, first.family).searches[str(first.path)])
    attempts: dict[int, str] = {}
    while batch := next_batch(search, attempts):
        cell = search.attempt(batch)
        record = ensure_cell(task, cell, "search")
        attempts[batch] = record.outcome if record else store.last_failure(cell) or "no result"
