"""Splits a family into the groups of rows that may be ranked together."""

import functools
from dataclasses import dataclass

import pandas as pd

from cellbench.analysis.results import FamilyResults
from cellbench.core.record import Record


@dataclass(frozen=True)
class Comparison:
    """One work (but for the recipe), hardware and batch size."""

    family: str
    name: str  # unique within the family, and fit for a file name
    records: list[Record]
    cells: pd.DataFrame
    summary: pd.DataFrame

    @property
    def title(self) -> str:
        record = self.records[0]
        hardware = record.spec.hardware
        gpu = f"{hardware['gpu']} with " if hardware["gpu"] else ""
        return (
            f"{self.family}, {self.name.replace('batch', 'batch ').replace('_', ', setup ')}, "
            f"device: {record.spec.work['device']}, "
            f"on {gpu}{hardware['cores']} cores of {hardware['cpu']}"
        )

    def record(self, implementation_label: str, recipe_label: str) -> Record:
        """One of a row's cells. They all have the same spec."""
        return self._records_by_row[implementation_label, recipe_label]

    @functools.cached_property
    def _records_by_row(self) -> dict[tuple[str, str], Record]:
        rows = zip(self.cells["implementation_label"], self.cells["recipe_label"], strict=True)
        return dict(zip(rows, self.records, strict=True))

    @property
    def rankable(self) -> pd.DataFrame:
        """Not rows of earlier code, nor those that a gate has shown to do other work."""
        return self.summary[self.summary["is_current"] & (self.summary["failed_gates"] == "")]


def comparisons(results: FamilyResults, summary: pd.DataFrame) -> list[Comparison]:
    has_several_setups = results.cells["setup"].nunique() > 1
    return [
        Comparison(
            family=results.name,
            name=f"batch{batch}_{setup}" if has_several_setups else f"batch{batch}",
            records=[results.records[index] for index in cells.index],
            cells=cells,
            summary=summary[(summary["setup"] == setup) & (summary["batch"] == batch)],
        )
        for (setup, batch), cells in results.cells.groupby(["setup", "batch"])
    ]
