"""Everything that is derived from one family's folder."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from cellbench.analysis.analyst import analyst_of
from cellbench.analysis.comparison import Comparison, comparisons
from cellbench.analysis.coverage import coverage
from cellbench.analysis.pairwise import pairwise_ratios
from cellbench.analysis.places import Rule
from cellbench.analysis.ranking import Contest, contests
from cellbench.analysis.results import FamilyResults, load_folder
from cellbench.analysis.rounds import round_ratios
from cellbench.analysis.summary import summarise
from cellbench.core.looks import Standard
from cellbench.storage.store import Store


@dataclass(frozen=True)
class FamilyAnalysis:
    results: FamilyResults
    summary: pd.DataFrame
    coverage: pd.DataFrame
    comparisons: list[Comparison]
    ratios: dict[str, pd.DataFrame]  # by comparison
    view: dict[str, float]
    latest: list[Comparison]  # of the rows that the latest run asked for
    earlier: list[Comparison]  # of the rest
    contests: dict[str, list[Contest]]  # by the name of one of the latest
    rule: Rule


def analyse_family(results: FamilyResults, view: dict[str, float] | None = None) -> FamilyAnalysis:
    """A view replaces the one that the latest run stored."""
    analyst, view = analyst_of(results.name), results.request.view | (view or {})
    analyst.annotate(summary := summarise(results.cells), view)
    groups = comparisons(results, summary)
    compare = pairwise_ratios if analyst.ranks_recipes_together else round_ratios
    latest, earlier = _split_by_request(results, groups)
    standard = Standard(**results.request.standard)
    if not results.request.standard:  # as of cells that were copied alone
        rivals = (n for one in latest for n in one.rankable.value_counts(["recipe", "batch"]))
        standard = Standard(sum(count > 1 for count in rivals))
    rule = Rule(standard, has_rounds=not analyst.ranks_recipes_together)
    ratios = {comparison.name: compare(comparison, rule) for comparison in groups}
    found = {
        one.name: contests(one, rule, lambda row: analyst.may_win(row, view)) for one in latest
    }
    return FamilyAnalysis(
        results, summary, coverage(results), groups, ratios, view, latest, earlier, found, rule
    )


def _split_by_request(
    results: FamilyResults, groups: list[Comparison]
) -> tuple[list[Comparison], list[Comparison]]:
    """Cells that were copied without their request are all among the latest."""
    asked = set(results.request.cells(results.name))
    rows = {cell.row for cell in asked}
    latest, earlier = [], []
    for group in groups:
        is_asked = not asked or any(record.cell in asked for record in group.records)
        own = (group.rows & rows if asked else group.rows) if is_asked else set()
        latest += [group.with_rows(own)] if own else []
        earlier += [group.with_rows(group.rows - own)] if group.rows - own else []
    return latest, earlier


def analyse_folder(
    store: Store, views: Mapping[str, dict[str, float]] | None = None
) -> list[FamilyAnalysis]:
    return [analyse_family(one, (views or {}).get(one.name)) for one in load_folder(store)]
