"""The jobs whose next cell depends on the last: a capacity search, and adding seeds to pairs."""

import time
from dataclasses import asdict

from cellbench.core.atomic import encode_json, replace_file
from cellbench.core.capacity import Search, find_limit, next_batch
from cellbench.core.cell import Cell, base_name
from cellbench.core.census import read_census
from cellbench.core.errors import say
from cellbench.core.lock import machine_lock
from cellbench.core.pairing import PairPlan
from cellbench.core.record import Record
from cellbench.jobs.measure import attempt
from cellbench.jobs.run_folder import RunFolder
from cellbench.jobs.task import Task

_MOST_FAILURES_OF_A_SEED = 3


def search_capacity(run: RunFolder, first: Cell) -> None:
    """It always starts from the first attempt, so a resumed search takes the same path."""
    task = run.read_task(first)
    store = task.store
    search = Search(first, read_census(store, first.family).searches[str(first.path)])
    attempts: dict[int, str] = {}
    while batch := next_batch(search, attempts):
        cell = search.attempt(batch)
        record = _ensure(task, cell, "search")
        attempts[batch] = record.outcome if record else store.last_failure(cell) or "no result"
    limit = find_limit(attempts, search.ceiling)
    replace_file(run.limit_file(first.path), encode_json(asdict(limit)))


def add_seeds(run: RunFolder) -> None:
    """One seed at a time, to the open comparison that has the fewest."""
    from cellbench.analysis.pairs import is_open  # late: SciPy is slow to load

    plans = run.read_pair_plans()
    tasks = [run.read_task(plan.first) for plan in plans]
    records: list[list[Record]] = [[] for _ in plans]
    spent_seconds: dict[tuple[str, str], float] = {}  # by entry of `compare`
    failures = [0] * len(plans)
    waiting = set(range(len(plans)))
    while waiting:
        at = min(waiting, key=lambda index: (len(records[index]), index))
        plan, entry = plans[at], _entry(plans[at])
        cell = plan.cells(len(records[at]) + 1)[-1]
        is_free = tasks[at].store.has(cell)
        has_failed = len(records[at]) < len(plan.listed_seeds)  # in its own job
        if not is_free and (has_failed or spent_seconds.get(entry, 0) >= plan.budget_seconds):
            waiting.remove(at)
            continue
        started = time.monotonic()
        if record := _ensure(tasks[at], cell, "added seed"):
            records[at].append(record)
        failures[at] = 0 if record else failures[at] + 1
        spent_seconds[entry] = spent_seconds.get(entry, 0) + time.monotonic() - started
        if failures[at] == _MOST_FAILURES_OF_A_SEED or not is_open(plan, records[at]):
            waiting.remove(at)
    seeds = {str(plan.first.path): len(own) for plan, own in zip(plans, records, strict=True)}
    replace_file(run.seeds_file, encode_json(seeds))


def _entry(plan: PairPlan) -> tuple[str, str]:
    return base_name(plan.first.family), plan.first.implementation


def _ensure(task: Task, cell: Cell, label: str) -> Record | None:
    """A cell like the task's own, from the store or measured now. None if it failed."""
    store = task.store
    with machine_lock(exclusive=True) as lock_descriptor:
        if not store.has(cell):
            say(f"[{label}] {cell}: {attempt(task.at(cell), store, lock_descriptor)}")
    return store.read(cell) if store.has(cell) else None
