"""Everything that is derived from one family's folder."""

from dataclasses import dataclass

import pandas as pd

from cellbench.analysis.comparison import Comparison, comparisons
from cellbench.analysis.coverage import coverage
from cellbench.analysis.results import FamilyResults, load_family
from cellbench.analysis.summary import summarise
from cellbench.core.errors import BadInput
from cellbench.core.store import Store


@dataclass(frozen=True)
class Study:
    results: FamilyResults
    summary: pd.DataFrame
    coverage: pd.DataFrame
    comparisons: list[Comparison]


def study_family(store: Store, family: str) -> Study:
    results = load_family(store, family)
    summary = summarise(results.cells)
    return Study(results, summary, coverage(results), comparisons(results, summary))


def study_folder(store: Store) -> list[Study]:
    studies = [study_family(store, family) for family in store.families()]
    if not studies:
        raise BadInput(f"{store.root} holds no results. Check the folder's name, or measure first.")
    return studies
