"""The add_seeds job: it asks whether each pair and each ranking is decided."""

import functools
from collections.abc import Callable

from cellbench.analysis.analyst import analyst_of
from cellbench.analysis.pairs import is_open
from cellbench.analysis.places import Rule, is_decided, places, speeds_by_seed
from cellbench.core.cell import Cell, base_name
from cellbench.core.looks import Standard
from cellbench.core.pairing import PairPlan
from cellbench.core.record import failed_work_gates
from cellbench.core.settling import Budget, Question, settle
from cellbench.jobs.measure import measure_together
from cellbench.jobs.progress import say_of_cell, seconds_by_cell
from cellbench.measure.launch import measuring
from cellbench.measure.parents import Parents
from cellbench.plan.races import ContestPlan, in_parts
from cellbench.plan.run_folder import RunFolder


def add_seeds(run: RunFolder) -> None:
    plan = run.read_plan()
    by_entry = {_entry(pair): Budget(pair.budget_seconds) for pair in plan.pairs}
    of_rankings = Budget(plan.ranking_seconds)
    with measuring() as parents:
        asker = _Asker(run, parents)
        pairs = [asker.of_pair(pair, by_entry[_entry(pair)]) for pair in plan.pairs]
        contests = [asker.of_contest(*one, of_rankings) for one in plan.contests]
        settle([question for question in (*pairs, *contests) if question])


def _entry(plan: PairPlan) -> tuple[str, str]:
    return base_name(plan.first.family), plan.first.implementation


class _Asker:
    """There is no question where a listed seed has failed, in its own job."""

    def __init__(self, run: RunFolder, parents: Parents) -> None:
        self._parents, self._seconds = parents, seconds_by_cell(run)
        self._task = functools.cache(run.read_task)

    def of_pair(self, plan: PairPlan, budget: Budget) -> Question | None:
        store = self._task(plan.first).store
        read = functools.cache(store.read)
        return self._question(
            ContestPlan([plan.first], plan.listed_seeds),
            lambda count: not is_open(plan, [*map(read, plan.cells(count))]),
            budget,
        )

    def of_contest(self, plan: ContestPlan, standard: Standard, budget: Budget) -> Question | None:
        store = self._task(plan.firsts[0]).store
        stored = filter(store.has, plan.firsts)
        ranked = [cell for cell in stored if not failed_work_gates(store.read(cell).gates)]
        if len(ranked) < 2:
            return None
        plan = ContestPlan(ranked, plan.listed_seeds)
        rule = Rule(standard, not analyst_of(ranked[0].family).ranks_recipes_together)

        def has_its_answer(count: int) -> bool:
            rows = zip(*plan.cells(count), strict=True)
            speeds = {str(row[0]): speeds_by_seed(map(store.read, row)) for row in rows}
            return is_decided(places(speeds, rule), standard)

        return self._question(plan, has_its_answer, budget)

    def _question(
        self, plan: ContestPlan, has_its_answer: Callable[[int], bool], budget: Budget
    ) -> Question | None:
        store = self._task(plan.firsts[0]).store

        def cells(index: int) -> list[Cell]:
            return plan.cells(index + 1)[-1]

        def is_stored(index: int) -> bool:
            return all(map(store.has, cells(index)))

        def take_seed(index: int, progress: str) -> bool:
            tasks = {c: self._task(f).at(c) for f, c in zip(plan.firsts, cells(index), strict=True)}
            first = index % len(tasks)  # so that none always goes first
            order = [*tasks][first:] + [*tasks][:first]
            for part in in_parts(sorted(order, key=store.has), store):
                measure_together(
                    [tasks[cell] for cell in part],
                    self._parents,
                    lambda task, text, _: say_of_cell(f"added seed; {progress}", task, text),
                )
            return is_stored(index)

        listed = len(plan.listed_seeds)
        if not all(map(is_stored, range(listed))):
            return None
        seconds = sum(self._seconds.get(str(cell.path), 0) for cell in cells(listed - 1))
        return Question(plan.looks, take_seed, has_its_answer, budget, is_stored, seconds)
