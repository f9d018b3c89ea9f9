"""The search job: the attempts of one capacity search, each a cell of its own."""

import shlex
from dataclasses import asdict, replace
from pathlib import Path

from cellbench.core.atomic import encode_json, replace_file
from cellbench.core.capacity import Search, find_limit, next_batch
from cellbench.core.cell import Cell
from cellbench.core.census import read_census
from cellbench.core.errors import say
from cellbench.core.lock import machine_lock
from cellbench.core.store import Store
from cellbench.jobs.measure import attempt
from cellbench.jobs.run_folder import RunFolder


def search_capacity(run: RunFolder, first: Cell) -> None:
    """It always starts from the first attempt, so a resumed search takes the same path."""
    task = run.read_task(first)
    store = Store(Path(task.results))
    search = Search(first, read_census(store, first.family).searches[str(first.path)])
    attempts: dict[int, str] = {}
    while batch := next_batch(search, attempts):
        cell = search.attempt(batch)
        with machine_lock(exclusive=True) as lock_descriptor:
            if not store.has(cell):
                old, new = (shlex.quote(str(store.path(one))) for one in (first, cell))
                own_task = replace(task, cell=cell, command=task.command.replace(old, new, 1))
                outcome = attempt(own_task, store, lock_descriptor)
                say(f"[search] {cell}: {outcome}")
        failure = store.last_failure(cell) or "it gave no result"
        attempts[batch] = store.read(cell).outcome if store.has(cell) else failure
    limit = find_limit(attempts, search.ceiling)
    replace_file(run.limit_file(first.path), encode_json(asdict(limit)))
