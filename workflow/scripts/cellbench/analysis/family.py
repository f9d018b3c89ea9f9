"""Everything that is derived from one family's folder."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from cellbench.analysis.comparison import Comparison, comparisons
from cellbench.analysis.coverage import coverage
from cellbench.analysis.model_studies import ModelStudy, model_studies
from cellbench.analysis.pairwise import pairwise_ratios
from cellbench.analysis.results import FamilyResults, load_folder
from cellbench.analysis.rounds import round_ratios
from cellbench.analysis.summary import summarise
from cellbench.core.store import Store


@dataclass(frozen=True)
class FamilyAnalysis:
    results: FamilyResults
    summary: pd.DataFrame
    coverage: pd.DataFrame
    comparisons: list[Comparison]
    ratios: dict[str, pd.DataFrame]  # by comparison
    model_rate: float | None
    model_studies: list[ModelStudy]


def analyse_family(results: FamilyResults, model_rate: float | None = None) -> FamilyAnalysis:
    model_rate = model_rate or results.census.model_rate
    summary = summarise(results.cells, model_rate)
    groups = comparisons(results, summary)
    compare = pairwise_ratios if results.suite == "augment" else round_ratios
    ratios = {comparison.name: compare(comparison) for comparison in groups}
    return FamilyAnalysis(
        results, summary, coverage(results), groups, ratios, model_rate, model_studies(results)
    )


def analyse_folder(
    store: Store, model_rates: Mapping[str, float] | None = None
) -> list[FamilyAnalysis]:
    """A model's rate, by family, replaces the one that the latest run stored."""
    rates = model_rates or {}
    return [analyse_family(results, rates.get(results.name)) for results in load_folder(store)]
