"""The tables beside a family's cells."""

from pathlib import Path

import pandas as pd

from cellbench.analysis import pairwise
from cellbench.analysis.study import Study
from cellbench.core.atomic import encode_json, replace_file

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_tables(study: Study, folder: Path) -> None:
    write_csv(study.results.cells, folder / "cells.csv")
    write_csv(study.summary, folder / "summary.csv")
    write_csv(study.coverage, folder / "coverage.csv")
    ratios = [row for table in study.ratios.values() for row in table.to_dict("records")]
    write_csv(pd.DataFrame(ratios, columns=pairwise.COLUMNS), folder / "pairwise.csv")
    replace_file(folder / "summary.parquet", study.summary.to_parquet(index=False))
    replace_file(folder / "gates.json", encode_json({"format": 1, "gates": study.results.gates}))


def write_csv(table: pd.DataFrame, path: Path) -> None:
    replace_file(path, table.map(_as_text).to_csv(index=False).encode())


def _as_text(value: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else value
