"""The search job: the largest batch that fits. Each attempt depends on the last."""

from dataclasses import asdict

from cellbench.core.atomic import encode_json, replace_file
from cellbench.core.capacity import Search, find_limit, next_batch
from cellbench.core.cell import Cell
from cellbench.core.census import read_census
from cellbench.jobs.measure import ensure_cell
from cellbench.jobs.run_folder import RunFolder


def search_capacity(run: RunFolder, first: Cell) -> None:
    """It always starts from the first attempt, so a resumed search takes the same path."""
    task = run.read_task(first)
    store = task.store
    search = Search(first, read_census(store, first.family).searches[str(first.path)])
    attempts: dict[int, str] = {}
    while batch := next_batch(search, attempts):
        cell = search.attempt(batch)
        record = ensure_cell(task, cell, "search")
        attempts[batch] = record.outcome if record else store.last_failure(cell) or "no result"
    limit = find_limit(attempts, search.ceiling)
    replace_file(run.limit_file(first.path), encode_json(asdict(limit)))
