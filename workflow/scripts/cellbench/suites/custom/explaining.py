"""What follows a pair's outcome: profiles of a regression, and the search for its commit."""

from collections.abc import Callable
from dataclasses import replace

from cellbench.analysis.explanations import first_difference, is_slower, profile_cells
from cellbench.analysis.pairs import plan_records
from cellbench.analysis.results import FamilyResults
from cellbench.core.cell import Cell
from cellbench.core.errors import say
from cellbench.core.metrics import METRICS
from cellbench.core.pairing import PairPlan
from cellbench.core.spec import Json
from cellbench.core.verdict import Check, benchmark_name
from cellbench.plan.capabilities import Measure
from cellbench.suites.custom.commits import bisection
from cellbench.suites.custom.commits.repository import WORKING_TREE
from cellbench.suites.custom.commits.sides import Sides
from cellbench.suites.custom.commits.uv import BuildFailed

COMMIT = "commit-"  # starts the name of an implementation that a search has made up
_MOST_PROFILED = 10


def plans_of(results: FamilyResults) -> dict[str, PairPlan]:
    plans = map(PairPlan.from_json, results.request.plans)
    return {benchmark_name(plan.first): plan for plan in plans}


def explain(results: FamilyResults, measure: Measure) -> None:
    plans, stored = plans_of(results), results.current
    slower = sorted(filter(is_slower, results.comparisons), key=_loss, reverse=True)
    for name in list(dict.fromkeys(check.benchmark for check in slower))[:_MOST_PROFILED]:
        for cell in profile_cells(plans[name].first):
            measure(cell)
    for check in results.comparisons:
        is_open = check.name == "output" and check.outcome == "not assessed"
        if is_open and (record := first_difference(plan_records(plans[check.benchmark], stored))):
            measure(profile_cells(record.cell)[0])  # to see if the baseline gives that value again


def find_commits(
    results: FamilyResults,
    sides: Sides,
    ref_of: Callable[[str], str],
    measure: Measure,
    outcome: str,
) -> Json:
    """For each benchmark with that outcome, by its first such metric."""
    plans, found = plans_of(results), {}
    for check in results.comparisons:
        if check.outcome == outcome and check.benchmark not in found:
            first = plans[check.benchmark].first
            commits = sides.commit_line(*(ref_of(side.implementation) for side in first.sides))
            if len(commits) > 1:
                found[check.benchmark] = _find_commit(first, check, commits, sides, measure)
    return found


def _find_commit(
    first: Cell, check: Check, commits: list[str], sides: Sides, measure: Measure
) -> Json:
    names = [f"{COMMIT}{commit[:12]}" for commit in commits]
    names[0], names[-1] = (side.implementation for side in first.sides)
    broken: set[int] = set()

    def compare(before: int, after: int, seed: int) -> float | None:
        try:
            if after not in broken and names[after].startswith(COMMIT):
                sides[commits[after][:12]]
        except BuildFailed as fault:
            say(f"Skipped: {fault}")
            broken.add(after)
        pair = replace(first, implementation=f"{names[before]}..{names[after]}", seed=seed)
        record = None if after in broken else measure(pair)
        ratio = record and record.ratios.get(check.name)
        return (1 / ratio if METRICS[check.name].more_is_better else ratio) if ratio else None

    found = bisection.bisect(len(commits) - 1, _loss(check), compare)
    culprit = None if found.culprit is None else commits[found.culprit]
    commit = None if culprit == WORKING_TREE else culprit
    entry = {
        "commit": commit,
        "subject": commit and sides.repository.subject(commit),
        **dict(zip(("ratio", "low", "high"), found.ratio or (None,) * 3, strict=True)),
        "skipped": [commits[at] for at in found.skipped],
        "metric": check.name,
        "between": [commits[at] for at in found.span],
        "is_uncommitted": culprit == WORKING_TREE,
    }
    return {**entry, "answer": bisection.describe(entry, _loss(check))}


def _loss(check: Check) -> float:
    """The candidate's cost over the baseline's."""
    ratio: float = check.figures["ratio"]
    return 1 / ratio if METRICS[check.name].more_is_better else ratio
