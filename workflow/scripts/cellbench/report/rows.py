"""The table of a family that is not ranked as a whole: a row for each recipe, batch and engine."""

import math
from dataclasses import dataclass
from typing import cast

import pandas as pd

from cellbench.analysis.capacity import Capacity
from cellbench.analysis.comparison import Comparison
from cellbench.core.metrics import METRICS, describe_figure
from cellbench.core.spec import Json

# The first that has a reading leads the table, with its spread.
_LEADING = {"wall_time": "wall ms", "throughput": "samples/s"}
_BESIDE = {
    "wall_time_p95": "p95 ms",
    "throughput": "samples/s",
    "cpu_time": "CPU ms",
    "gpu_device_time": "GPU ms",
    "gpu_device_memcpy_time": "copy ms",
    "compile_time": "compile ms",
    "peak_host_memory": "host MiB",
    "peak_gpu_memory": "GPU MiB",
    "peak_device_memory_over_idle": "device MiB",
    "energy": "J",
    "test_accuracy": "accuracy",
}


@dataclass(frozen=True)
class Table:
    headings: list[str]
    numeric: range  # the columns that hold figures
    lines: list[list[str]]
    rows: list[Json]  # the summary's row for each line


def as_rows(table: pd.DataFrame) -> list[Json]:
    return cast("list[Json]", table.to_dict("records"))


def tabulate(comparison: Comparison) -> Table:
    summary = comparison.summary
    measured = [name for name in METRICS if comparison.cells[name].notna().any()]
    lead = next((name for name in _LEADING if name in measured), "throughput")
    beside = [name for name in _BESIDE if name in measured and name != lead]
    order = {recipe: at for at, recipe in enumerate(dict.fromkeys(summary["recipe_label"]))}
    rows = as_rows(summary)
    rows.sort(key=lambda row: (order[row["recipe_label"]], row["batch"]))
    lines = [
        [
            *(row["recipe_label"], row["implementation_label"], str(row["batch"])),
            describe_figure(row[f"{lead}_median"]),
            "–".join(describe_figure(row[f"{lead}_{end}"]) for end in ("min", "max")),
            "" if math.isnan(row[f"{lead}_cv"]) else f"{row[f'{lead}_cv']:.1%}",
            *(_figure_beside(row, name) for name in beside),
            row["status"],
        ]
        for row in rows
    ]
    headings = ["recipe", "implementation", "batch", _LEADING[lead], "range", "CV"]
    headings += [*(_BESIDE[name] for name in beside), "status"]
    return Table(headings, range(2, len(headings) - 1), lines, rows)


def _figure_beside(row: Json, metric: str) -> str:
    """A metric that a recipe does not have stays blank."""
    value = row[f"{metric}_median"]
    is_absent = math.isnan(value) and f"{metric}: " not in row["missing"]
    return "" if is_absent else describe_figure(value)


def describe_interval(row: Json, prefix: str = "") -> str:
    ratio, low, high = (row[prefix + name] for name in ("ratio", "low", "high"))
    if math.isnan(ratio):
        return "none"
    interval = "no interval" if math.isnan(low) else f"{low:.2f}–{high:.2f}"
    return f"{ratio:.2f}× ({interval})"


def describe_ratio(row: Json) -> str:
    interval = "" if math.isnan(row["low"]) else f"{row['low']:.2f}–{row['high']:.2f}, "
    words = (
        f"{row['recipe']}, batch {row['batch']}: {row['faster']} runs at {row['ratio']:.2f}× "
        f"{row['slower']} ({interval}{row['rounds']} round(s))"
    )
    words += ", which may be noise" if not row["low"] > 1 else ""
    if row["split_rounds"]:
        words += f"; round {row['split_rounds']} was split between sessions"
    return words + (" (diagnostic)" if row["status"] == "diagnostic" else "")


def describe_capacity(capacity: Capacity) -> str:
    cap = f" under {capacity.memory_cap_mib:,} MiB" if capacity.memory_cap_mib else ""
    mark = " (diagnostic)" if capacity.reasons else ""
    return f"{capacity.implementation} {capacity.recipe}{cap}: {capacity.limit}{mark}"


def describe_missing_energy(comparison: Comparison) -> list[str]:
    """Why a table has no column for it."""
    cells = comparison.cells
    reasons = (part for text in cells["missing"] for part in text.split(" | "))
    first = next((reason for reason in reasons if reason.startswith("energy: ")), None)
    return [f"Missing {first}."] if first and cells["energy"].isna().all() else []
