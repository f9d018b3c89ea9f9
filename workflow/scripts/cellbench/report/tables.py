"""The tables beside a family's cells."""

from pathlib import Path
from typing import Any

import pandas as pd

from cellbench.analysis import pairwise, rounds
from cellbench.analysis.family import FamilyAnalysis
from cellbench.analysis.ranking import ranking_table
from cellbench.analysis.results import FamilyResults
from cellbench.report.part import report_of
from cellbench.storage.atomic import encode_json, replace_file

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_tables(analysis: FamilyAnalysis, folder: Path) -> None:
    write_csv(analysis.results.cells, folder / "cells.csv")
    write_csv(analysis.summary, folder / "summary.csv")
    write_csv(analysis.coverage, folder / "coverage.csv")
    ratios = [row for table in analysis.ratios.values() for row in table.to_dict("records")]
    results, report = analysis.results, report_of(analysis.results.name)
    columns = pairwise.COLUMNS if report.ranks_recipes_together else rounds.COLUMNS
    write_csv(pd.DataFrame(ratios, columns=columns), folder / "pairwise.csv")
    found = [contest for own in analysis.contests.values() for contest in own]
    write_csv(ranking_table(found), folder / "ranking.csv")
    capacities = _capacity_table(results) if results.capacities else None
    for name, table in {"capacity": capacities, **report.tables(analysis)}.items():
        if table is None:
            (folder / f"{name}.csv").unlink(missing_ok=True)
        else:
            write_csv(table, folder / f"{name}.csv")
    for name, content in report.files(analysis).items():
        replace_file(folder / name, content)
    replace_file(folder / "summary.parquet", analysis.summary.to_parquet(index=False))
    replace_file(folder / "gates.json", encode_json({"format": 1, "gates": analysis.results.gates}))


def _capacity_table(results: FamilyResults) -> pd.DataFrame:
    rows = [
        {
            **{"family": results.name, "implementation": one.implementation, "recipe": one.recipe},
            **vars(one.limit),
            "memory_cap_mib": one.memory_cap_mib,
            "status": "diagnostic" if one.reasons else "valid",
            "data": results.data,
        }
        for one in results.capacities
    ]
    return pd.DataFrame(rows, dtype=object)


def write_csv(table: pd.DataFrame, path: Path) -> None:
    text = table.apply(_as_text_column).to_csv(index=False)
    replace_file(path, text.encode(errors="backslashreplace"))


def _as_text_column(column: "pd.Series[Any]") -> "pd.Series[Any]":
    return pd.Series(map(_as_text, column), column.index, object)


def _as_text(value: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else value
