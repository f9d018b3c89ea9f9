"""The rows of the startup, deployment and quality studies. Nothing is pooled across models."""

import math
import statistics
from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd

from cellbench.analysis.comparison import describe_place
from cellbench.analysis.frames import as_frame
from cellbench.analysis.results import FamilyResults
from cellbench.core.metrics import METRICS
from cellbench.core.record import Record
from cellbench.core.spec import Json
from cellbench.suites.models.studies.names import STUDIES, study_of

NOISY_CV = 0.03
_LARGEST_PARTS = 5


@dataclass(frozen=True)
class ModelStudy:
    """One study of one family, within one work and hardware."""

    family: str
    study: str
    name: str  # unique within the family, and fit for a file name
    rows: list[list[Record]]  # the records of each line of the table
    table: pd.DataFrame
    failed: dict[tuple[str, str], str]  # why an implementation and recipe has no cell at all

    @property
    def title(self) -> str:
        record = self.rows[0][0]
        return (
            f"{self.family}, {self.study} study (diagnostic), "
            f"{describe_place(record)}; {record.provenance['data']}"
        )


def model_studies(results: FamilyResults) -> list[ModelStudy]:
    """Of the current code only. cells.csv also has the cells of earlier code."""
    groups: dict[tuple[str, str], dict[tuple[str, int, str], list[Record]]] = {}
    for record in results.records:
        if record.aside and results.standings[record.cell].is_current:
            cell = record.cell
            rows = groups.setdefault((record.aside, record.spec.setup), {})
            rows.setdefault((cell.recipe, cell.batch, cell.implementation), []).append(record)
    found = []
    for (study, setup), rows in sorted(groups.items(), key=lambda one: STUDIES.index(one[0][0])):
        lines = [rows[key] for key in sorted(rows)]
        table = as_frame(_row(results, study, records) for records in lines)
        if column := {"startup": "median_ms", "deployment": "size_mb"}.get(study):
            least = table.groupby("recipe")[column].transform("min")
            table.insert(list(table.columns).index(column) + 1, "ratio", table[column] / least)
        measured = {record.cell.row for records in lines for record in records}
        failed = {
            cell.row: why
            for cell, why in results.failures.items()
            if study_of(cell.recipe) == study and cell.row not in measured
        }
        is_alone = sum(other == study for other, _ in groups) == 1
        found.append(
            ModelStudy(
                results.name, study, study if is_alone else f"{study}_{setup}", lines, table, failed
            )
        )
    return found


def _row(results: FamilyResults, study: str, records: list[Record]) -> Json:
    first = records[0]
    return {
        **{
            key: getattr(first.cell, key) for key in ("family", "implementation", "recipe", "batch")
        },
        "device": first.spec.work["device"],
        "status": "diagnostic",
        **_FIGURES[study](records),
        "failed_cells": sum(
            (cell.row, cell.batch) == (first.cell.row, first.cell.batch)
            for cell in results.failures
        ),
        "notes": " | ".join(dict.fromkeys(note for one in records for note in one.notes)),
        "reasons": " | ".join(dict.fromkeys(why for one in records for why in one.reasons)),
        "data": first.provenance["data"],
        "setup": first.spec.setup,
    }


def launches_ms(records: list[Record]) -> list[float]:
    return [ms for record in records for ms in record.samples["startup_ms"]]


def scores(records: list[Record]) -> list[float]:
    return [metric["value"] for record in records for metric in record.metrics.values()]


def _deviation(values: list[float]) -> float:
    return statistics.stdev(values) if len(values) > 1 else math.nan


def _startup(records: list[Record]) -> Json:
    times = launches_ms(records)
    return {
        "launches": len(times),
        **{"median_ms": statistics.median(times), "mean_ms": statistics.fmean(times)},
        **{"min_ms": min(times), "max_ms": max(times)},
        "cv": _deviation(times) / statistics.fmean(times),
    }


def _deployment(records: list[Record]) -> Json:
    samples = records[0].samples
    largest = list(samples["part_bytes"].items())[:_LARGEST_PARTS]
    return {
        "size_mb": records[0].metrics["deployment_size"]["value"],
        **{"used_mb": samples["used_bytes"] / 1e6, "files": samples["files"]},
        "largest_parts": " | ".join(f"{name}: {size / 1e6:,.2f} MB" for name, size in largest),
    }


def _quality(records: list[Record]) -> Json:
    [metric], values = records[0].metrics, scores(records)
    return {
        **{"metric": metric, "unit": METRICS[metric].unit, "seeds": len(values)},
        **{"mean": statistics.fmean(values), "sd": _deviation(values)},
        **{"min": min(values), "max": max(values), "trivial": records[0].samples["trivial"]},
    }


_FIGURES: dict[str, Callable[[list[Record]], Json]] = {
    "startup": _startup,
    "deployment": _deployment,
    "quality": _quality,
}
