"""A Parquet file with a row for each reading of each run, and the series in it."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pyarrow

from cellbench.analysis.changes import find_shifts
from cellbench.analysis.results import FamilyResults
from cellbench.core.atomic import replace_file
from cellbench.core.errors import BadInput
from cellbench.core.metrics import METRICS
from cellbench.core.record import Record
from cellbench.core.spec import Json, digest
from cellbench.core.verdict import benchmark_name

COLUMNS = {
    "run": "int64",
    **dict.fromkeys(("label", "benchmark", "metric", "unit"), "str"),
    "seed": "int64",
    "value": "float64",
    **dict.fromkeys(("status", "series", "subject", "machine", "time", "checksum"), "str"),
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
    try:
        history = pd.read_parquet(path) if path.is_file() else pd.DataFrame()
    except (pyarrow.ArrowException, OSError):
        history = pd.DataFrame()
    if not {*COLUMNS} <= {*history.columns}:
        raise BadInput(
            f"{path} is no history of cellbench's, and is left as it is. Name another file."
        )
    return history


def add_run(path: Path, families: list[FamilyResults], label: str) -> int:
    """Adds the cells that the history lacks as its next run, and returns their number."""
    history = read_history(path)
    rows = pd.DataFrame([row for results in families for row in _rows(results)], columns=[*COLUMNS])
    run = history["run"].max() + 1 if len(history) else 0
    new = rows[~rows["checksum"].isin(history["checksum"])].assign(run=run, label=label)
    if len(new):
        replace_file(path, pd.concat([history, new.astype(COLUMNS)]).to_parquet(index=False))
    return int(new["checksum"].nunique())


def find_trends(history: pd.DataFrame) -> list[Trend]:
    trends = []
    for (benchmark, metric, _), rows in history.groupby(
        ["benchmark", "metric", "series"], sort=False
    ):
        runs = rows.groupby("run").agg(
            label=("label", "first"),
            value=("value", "median"),
            low=("value", "min"),
            high=("value", "max"),
            is_diagnostic=("status", lambda states: "diagnostic" in set(states)),
            subject=("subject", "last"),
        )
        runs["has_new_subject"] = runs["subject"] != runs["subject"].shift().fillna(runs["subject"])
        unit, machine = rows["unit"].iloc[0], " | ".join(rows["machine"].unique())
        trends.append(
            Trend(
                str(benchmark),
                str(metric),
                unit,
                machine,
                runs,
                find_shifts(runs["value"].tolist()),
            )
        )
    return trends


def readings_of(record: Record) -> dict[str, tuple[float, str]]:
    """Each value with its unit. A pair's are its ratios."""
    if record.sides:
        return {name: (ratio, "ratio") for name, ratio in record.samples["ratios"].items()}
    values = {name: metric["value"] for name, metric in record.metrics.items()}
    return {
        name: (value, METRICS[name].unit) for name, value in values.items() if value is not None
    }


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
            "checksum": record.to_json()["checksum"],
        }
        for metric, (value, unit) in readings_of(record).items():
            yield {**shared, "metric": metric, "value": value, "unit": unit}
