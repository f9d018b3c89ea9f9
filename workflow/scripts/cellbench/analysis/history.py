"""A Parquet file with a row for each reading of each run, and the series in it."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.parquet

from cellbench.analysis.changes import find_shifts
from cellbench.analysis.results import FamilyResults
from cellbench.core.errors import BadInput
from cellbench.core.record import Record
from cellbench.core.spec import Json, digest
from cellbench.core.verdict import benchmark_name
from cellbench.storage.atomic import replace_file
from cellbench.storage.lock import file_lock

COLUMNS = {
    "run": "int64",
    **dict.fromkeys(("label", "benchmark", "metric", "unit"), "str"),
    "seed": "int64",
    "value": "float64",
    **dict.fromkeys(("status", "series", "subject", "machine", "time", "checksum"), "str"),
}
_ARROW_TYPES = {
    "int64": (pyarrow.int64(), "whole numbers"),
    "float64": (pyarrow.float64(), "numbers"),
    "str": (pyarrow.large_string(), "text"),
}


@dataclass(frozen=True)
class Trend:
    """One benchmark's metric, for as long as its work and hardware stay the same."""

    benchmark: str
    metric: str
    unit: str
    machine: str
    runs: pd.DataFrame  # by run: label, value, low, high, is_diagnostic, has_new_subject
    shifts: list[int]  # the positions in `runs` at which a new level starts

    def levels(self) -> list[tuple[int, int, float]]:
        """The start, the end and the median of each."""
        edges = [0, *self.shifts, len(self.runs)]
        spans = itertools.pairwise(edges)
        return [
            (start, end, float(self.runs["value"].iloc[start:end].median())) for start, end in spans
        ]


def read_history(path: Path) -> pd.DataFrame:
    if not path.exists():
        return pd.DataFrame(columns=[*COLUMNS]).astype(COLUMNS)
    table = _read_table(path)
    try:
        for name, kind in COLUMNS.items():
            column = _checked_column(table[name], name, kind)
            table = table.set_column(table.column_names.index(name), name, column)
        history: pd.DataFrame = table.to_pandas()
    except (ValueError, pyarrow.ArrowException) as error:
        raise BadInput(
            f"{path} is a damaged history, and is left as it is: {error}. "
            "Mend or restore it, or name another file."
        ) from None
    return history


def _read_table(path: Path) -> pyarrow.Table:
    try:
        table = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(path.read_bytes())).read()
        table.validate(full=True)
        is_history = all(table.column_names.count(name) == 1 for name in COLUMNS)
    except PermissionError:
        raise
    except (ValueError, OSError, pyarrow.ArrowException):
        is_history = False
    if not is_history:
        raise BadInput(
            f"{path} is no history of cellbench's, and is left as it is. Name another file."
        )
    return table.replace_schema_metadata()


def _checked_column(column: pyarrow.ChunkedArray, name: str, kind: str) -> pyarrow.ChunkedArray:
    """Another tool may have rewritten the file with narrower types, or with a dictionary."""
    wanted, words = _ARROW_TYPES[kind]
    own = getattr(column.type, "value_type", column.type)
    if column.null_count:
        raise ValueError(f"row {column.to_pylist().index(None) + 1} has no {name}")
    is_number = pyarrow.types.is_integer(own) or pyarrow.types.is_floating(own)
    if len(column) and not (own in (pyarrow.string(), wanted) if kind == "str" else is_number):
        raise ValueError(f"its column {name} holds {own}, and not {words}")
    column = column.cast(wanted)
    if kind == "float64" and not (is_finite := np.isfinite(column.to_numpy())).all():
        raise ValueError(f"the {name} in row {is_finite.argmin() + 1} is not finite")
    return column


def lock_of(file: Path) -> Path:
    return file.with_name(f".{file.name}.lock")


def add_to_history(file: Path, families: list[FamilyResults], label: str) -> str:
    """Says what it did."""
    label, lock = label.encode(errors="backslashreplace").decode(), lock_of(file)
    if not lock.exists():
        read_history(file)  # a file that is no history gets no lock beside it
    with file_lock(lock, f"another addition to {file}"):
        count = add_run(file.resolve(), families, label)
    return f"Added {count} cell(s) as {label}." if count else f"{file} has these cells already."


def add_run(path: Path, families: list[FamilyResults], label: str) -> int:
    """Adds the cells that the history lacks as its next run, and returns their number."""
    history = read_history(path)
    rows = pd.DataFrame([row for results in families for row in _rows(results)], columns=[*COLUMNS])
    if rows.empty:
        raise BadInput("no cell has a reading to add. Check the folder, or measure first.")
    run = history["run"].max() + 1 if len(history) else 0
    known = history["checksum"][history["checksum"].isin(rows["checksum"])]
    new = rows[~rows["checksum"].isin(known)].assign(run=run, label=label)
    if len(new):
        replace_file(path, pd.concat([history, new.astype(COLUMNS)]).to_parquet(index=False))
    return int(new["checksum"].nunique())


def find_trends(history: pd.DataFrame) -> list[Trend]:
    """All series are summed up at once, which is many times faster than one after another."""
    rows = history.assign(
        trend=history.groupby(["benchmark", "metric", "series"], sort=False).ngroup(),
        is_diagnostic=history["status"] == "diagnostic",
        subject=history["subject"].factorize()[0],
        row=range(len(history)),
    )
    every = rows.groupby(["trend", "run"]).agg(
        first_row=("row", "first"),
        value=("value", "median"),
        low=("value", "min"),
        high=("value", "max"),
        is_diagnostic=("is_diagnostic", "any"),
        subject=("subject", "last"),
    )
    every["label"] = history["label"].array[every.pop("first_row").to_numpy()]
    every["has_new_subject"] = every.pop("subject").groupby("trend").diff().fillna(0) != 0
    by_machine = rows.drop_duplicates(["trend", "machine"]).groupby("trend")
    trends = []
    for (_, firsts), (_, runs) in zip(by_machine, every.groupby("trend"), strict=True):
        benchmark, metric, unit = (firsts[key].iloc[0] for key in ("benchmark", "metric", "unit"))
        machine, shifts = " | ".join(firsts["machine"]), find_shifts(runs["value"].tolist())
        trends.append(Trend(benchmark, metric, unit, machine, runs.droplevel("trend"), shifts))
    return trends


def readings_of(record: Record) -> dict[str, tuple[float, str]]:
    """Each value with its unit. A pair's are its ratios."""
    if record.sides:
        readings = {name: (ratio, "ratio") for name, ratio in record.ratios.items()}
    else:
        readings = {name: (own["value"], own["unit"]) for name, own in record.metrics.items()}
    # A window's whole energy follows its length, so energy_per_sample stands for it.
    return {name: own for name, own in readings.items() if own[0] is not None and name != "energy"}


def _rows(results: FamilyResults) -> Iterator[Json]:
    for record in results.latest:
        standing, spec = results.standings[record.cell], record.spec
        if record.is_attempt:
            continue
        series: object = [spec.work, spec.hardware]
        if record.sides:  # a ratio outlasts a machine, and the threads that follow from its cores
            series = {**spec.work, "settings": {**spec.work["settings"], "threads": None}}
        shared = {
            "benchmark": benchmark_name(record.cell),
            "seed": record.cell.seed,
            "status": "diagnostic" if standing.reasons else "valid",
            "series": digest(series)[:12],
            "subject": digest(spec.subject)[:12],
            "machine": spec.hardware["gpu"] or spec.hardware["cpu"],
            "time": record.provenance["time"],
            "checksum": record.stored_checksum,
        }
        for metric, (value, unit) in readings_of(record).items():
            yield {**shared, "metric": metric, "value": value, "unit": unit}
