"""Splits a family into the groups of rows that may be ranked together."""

import functools
import itertools
from collections.abc import Collection
from dataclasses import dataclass

import pandas as pd

from cellbench.analysis.analyst import analyst_of
from cellbench.analysis.places import Speeds, speeds_by_seed
from cellbench.analysis.results import FamilyResults
from cellbench.core.finding import RowName
from cellbench.core.record import NOISE_GATES, Record
from cellbench.core.spec import Json


@dataclass(frozen=True)
class Comparison:
    """One work (but for the recipe) and hardware, and for some suites one batch size."""

    family: str
    name: str  # unique within the family, and fit for a file name
    records: list[Record]
    cells: pd.DataFrame
    summary: pd.DataFrame

    @property
    def title(self) -> str:
        record = self.records[0]
        part = self.name.replace("batch", "batch ").replace("_", ", setup ")
        data = f"; {record.provenance['data']}" if analyst_of(self.family).names_data else ""
        name = self.family + f", {part}".replace(", all", "", 1)
        return f"{name}, {describe_place(record)}{data}"

    @property
    def caveats(self) -> dict[str, str]:
        """By implementation, that of its largest batch."""
        rows = self.summary[self.summary["caveat"] != ""].sort_values("batch", kind="stable")
        return dict(zip(rows["implementation_label"], rows["caveat"], strict=True))

    def only(self, implementations: Collection[str], recipes: Collection[str]) -> "Comparison":
        return self.with_rows({*itertools.product(implementations, recipes)})

    def with_rows(self, rows: Collection[RowName]) -> "Comparison":
        def chosen(table: pd.DataFrame) -> list[bool]:
            labels = zip(table["implementation_label"], table["recipe_label"], strict=True)
            return [label in rows for label in labels]

        records = list(itertools.compress(self.records, chosen(self.cells)))
        cells, summary = (table.loc[chosen(table)] for table in (self.cells, self.summary))
        return Comparison(self.family, self.name, records, cells, summary)

    @property
    def rows(self) -> set[RowName]:
        return {*self._records_by_row}

    @functools.cached_property
    def seeds(self) -> dict[tuple[str, str, int], list[Record]]:
        """Of the latest code, by implementation, recipe and batch."""
        rows: dict[tuple[str, str, int], list[Record]] = {}
        for record in itertools.compress(self.records, self.cells["is_current"]):
            rows.setdefault((*record.cell.row, record.cell.batch), []).append(record)
        return rows

    @functools.cached_property
    def speeds(self) -> dict[tuple[str, str, int], Speeds]:
        return {key: speeds_by_seed(records) for key, records in self.seeds.items()}

    def seeds_of(self, row: Json) -> list[int]:
        """Of a row of its summary."""
        return self._seeds_by_label[row["implementation_label"], row["recipe_label"], row["batch"]]

    @functools.cached_property
    def _seeds_by_label(self) -> dict[object, list[int]]:
        groups = self.cells.groupby(["implementation_label", "recipe_label", "batch"])["seed"]
        return {key: [*seeds] for key, seeds in groups}

    def record(self, implementation_label: str, recipe_label: str) -> Record:
        """One of a row's cells. They all have the same spec."""
        return self._records_by_row[implementation_label, recipe_label]

    def libraries(self, implementation_label: str) -> Json:
        """Over all its recipes, as each function of a user's imports its own."""
        rows = self._records_by_row.items()
        own = (record for (label, _), record in rows if label == implementation_label)
        return dict(item for record in own for item in record.spec.subject["libraries"].items())

    @functools.cached_property
    def _records_by_row(self) -> dict[tuple[str, str], Record]:
        rows = zip(self.cells["implementation_label"], self.cells["recipe_label"], strict=True)
        return dict(zip(rows, self.records, strict=True))

    @property
    def rankable(self) -> pd.DataFrame:
        return self.summary[are_comparable(self.summary)]


def describe_hardware(record: Record) -> str:
    hardware = record.spec.hardware
    gpu = f"{hardware['gpu']} with " if hardware["gpu"] else ""
    return f"{gpu}{hardware['cores']} cores of {hardware['cpu']}"


def describe_place(record: Record) -> str:
    return f"device: {record.spec.work['device']}, on {describe_hardware(record)}"


def are_comparable(rows: pd.DataFrame) -> "pd.Series[bool]":
    """Not rows of earlier code, nor those that a gate has shown to do other work."""
    does_the_work = [set(text.split(" | ")) <= {"", *NOISE_GATES} for text in rows["failed_gates"]]
    return rows["is_current"] & pd.Series(does_the_work, rows.index, bool)


def comparisons(results: FamilyResults, summary: pd.DataFrame) -> list[Comparison]:
    timed = results.cells[results.cells["is_row"]]
    has_several_setups = timed["setup"].nunique() > 1
    keys = ["setup", "batch"] if analyst_of(results.name).ranks_recipes_together else ["setup"]
    found = []
    for (setup, *batch), cells in timed.groupby(keys):
        name = f"batch{batch[0]}" if batch else "all"
        found.append(
            Comparison(
                family=results.name,
                name=f"{name}_{setup}" if has_several_setups else name,
                records=[results.records[index] for index in cells.index],
                cells=cells,
                summary=summary[
                    (summary["setup"] == setup) & summary["batch"].isin(cells["batch"])
                ],
            )
        )
    return found
