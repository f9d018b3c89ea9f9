"""The add_seeds job: more cells, until each comparison is decided or its time is spent."""

import time

from cellbench.analysis.pairs import is_open
from cellbench.core.cell import base_name
from cellbench.core.pairing import PairPlan
from cellbench.core.record import Record
from cellbench.jobs.measure import ensure_cell, measuring
from cellbench.jobs.precision import narrow_rankings
from cellbench.measure.parents import Parents
from cellbench.plan.run_folder import RunFolder

_MOST_FAILURES_OF_A_SEED = 3


def add_seeds(run: RunFolder) -> None:
    plan = run.read_plan()
    with measuring() as parents:
        _decide_pairs(run, plan.pairs, parents)
    if plan.races and plan.precision:
        narrow_rankings(run, plan.races, plan.precision)


def _decide_pairs(run: RunFolder, plans: list[PairPlan], parents: Parents) -> None:
    """One seed at a time, to the open comparison that has the fewest."""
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
        if record := ensure_cell(tasks[at], cell, "added seed", parents):
            records[at].append(record)
        failures[at] = 0 if record else failures[at] + 1
        spent_seconds[entry] = spent_seconds.get(entry, 0) + time.monotonic() - started
        if failures[at] == _MOST_FAILURES_OF_A_SEED or not is_open(plan, records[at]):
            waiting.remove(at)


def _entry(plan: PairPlan) -> tuple[str, str]:
    return base_name(plan.first.family), plan.first.implementation
