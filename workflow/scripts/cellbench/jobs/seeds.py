"""The add_seeds job: it asks whether each pair and each ranking is decided."""

import functools
from collections.abc import Callable
from dataclasses import replace

from cellbench.analysis.analyst import analyst_of
from cellbench.analysis.pairs import is_open
from cellbench.analysis.places import Ratio, Rule, is_decided, places, speeds_by_seed
from cellbench.core.cell import Cell, base_name
from cellbench.core.looks import FEWEST_SEEDS, Standard
from cellbench.core.pairing import PairPlan
from cellbench.core.settling import Budget, Question, settle
from cellbench.jobs.measure import measure_together
from cellbench.jobs.progress import say_of_cell, seconds_by_cell
from cellbench.measure.launch import measuring
from cellbench.measure.parents import Parents
from cellbench.plan.races import ContestPlan, in_parts
from cellbench.plan.run_folder import RunFolder
from cellbench.storage.latest_request import read_latest_request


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
            lambda _: [plan.first],
        )

    def of_contest(self, plan: ContestPlan, standard: Standard, budget: Budget) -> Question | None:
        store, family = self._task(plan.firsts[0]).store, plan.firsts[0].family
        analyst, view = analyst_of(family), read_latest_request(store, family).view
        stored = map(read := functools.cache(store.read), filter(store.has, plan.firsts))
        sound = (one for one in stored if one.did_its_work)
        ranked = {str(one.cell): one.cell for one in sound if analyst.may_win([one], view)}
        if len(ranked) < (1 if standard.beaten_below else 2):
            return None
        plan = ContestPlan([*ranked.values()], plan.listed_seeds)
        rule = Rule(standard, not analyst.ranks_recipes_together)

        @functools.cache
        def look(count: int) -> tuple[dict[str, Ratio], list[str]]:
            seeds = zip(ranked, zip(*plan.cells(count), strict=True), strict=True)
            rows = {name: [*map(read, filter(store.has, cells))] for name, cells in seeds}
            found = places({name: speeds_by_seed(own) for name, own in rows.items()}, rule)
            return found, analyst.in_doubt({name: rows[name] for name in found}, view)

        def has_its_answer(count: int) -> bool:
            found, doubts = look(count)
            return is_decided(found, standard) and not doubts

        def takers(index: int) -> list[Cell]:
            """A row is dropped only at a look. The second stays, as the lead needs an interval."""
            counts = [n for n in (len(plan.listed_seeds), *plan.looks) if n <= index]
            if not (standard.beaten_below and counts):
                return plan.firsts
            found, doubts = look(counts[-1])
            kept = {*[*found][:2], *doubts, *(n for n in found if found[n].standing != "slower")}
            return [cell for name, cell in ranked.items() if name in kept]

        question = self._question(plan, has_its_answer, budget, takers)
        free_seeds = FEWEST_SEEDS if standard.beaten_below else 0
        return question and replace(question, free_seeds=free_seeds)

    def _question(
        self,
        plan: ContestPlan,
        has_its_answer: Callable[[int], bool],
        budget: Budget,
        takers: Callable[[int], list[Cell]],
    ) -> Question | None:
        """`takers` gives the first cells of the rows that take the seed with an index."""
        store = self._task(plan.firsts[0]).store

        def cells(index: int) -> list[Cell]:
            return ContestPlan(takers(index), plan.listed_seeds).cells(index + 1)[-1]

        def is_stored(index: int) -> bool:
            return all(map(store.has, cells(index)))

        def take_seed(index: int, progress: str) -> bool:
            firsts = zip(takers(index), cells(index), strict=True)
            tasks = {cell: self._task(first).at(cell) for first, cell in firsts}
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
