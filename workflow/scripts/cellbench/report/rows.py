"""The table of a family that is not ranked as a whole: a row for each recipe, batch and engine."""

import math
import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import cast

import pandas as pd

from cellbench.analysis.capacity import Capacity
from cellbench.analysis.comparison import Comparison
from cellbench.analysis.family import FamilyAnalysis
from cellbench.analysis.places import is_decided, widest
from cellbench.analysis.ranking import Contest
from cellbench.core.metrics import METRICS, describe_figure, fitting_unit, pooled_metrics
from cellbench.core.spec import Json
from cellbench.core.speed import UNBROKEN

# The first that has a reading leads the table, with its spread.
_LEADING = ("wall_time", "throughput")


@dataclass(frozen=True)
class Table:
    headings: list[str]
    numeric: range  # the columns that hold figures
    lines: list[list[str]]
    rows: list[Json]  # the summary's row for each line


def as_rows(table: pd.DataFrame) -> list[Json]:
    return cast("list[Json]", table.to_dict("records"))


def in_fitting_units(comparison: Comparison) -> tuple[Comparison, dict[str, str]]:
    """A copy for people to read, and its unit for each metric. One unit keeps a column in order."""
    cells, summary, units = comparison.cells.copy(), comparison.summary.copy(), {}
    for name in pooled_metrics():
        units[name], size = fitting_unit(summary[f"{name}_median"], METRICS[name].unit)
        if size != 1:
            cells[name] /= size
            summary[[f"{name}_{figure}" for figure in ("median", "min", "max")]] /= size
        if units[name] == "samples/s":
            units[name] = _rate_unit(comparison)
    return replace(comparison, cells=cells, summary=summary), units


def _rate_unit(comparison: Comparison) -> str:
    """It names the recipes that count something else than most do."""
    counts = dict.fromkeys((one.cell.recipe, one.counts) for one in comparison.records)
    usual = statistics.mode([what for _, what in counts] or ["samples"])
    others = ", ".join(f"{recipe}: {what}/s" for recipe, what in counts if what != usual)
    return f"{usual}/s" + f" ({others})" * bool(others)


def tabulate(comparison: Comparison, contests: Sequence[Contest] = ()) -> Table:
    comparison, units = in_fitting_units(with_rates(comparison, contests))
    summary = comparison.summary
    measured = [name for name in pooled_metrics() if comparison.cells[name].notna().any()]
    lead = next((name for name in (*_LEADING, *measured) if name in measured), "throughput")
    beside = [name for name in measured if name != lead and METRICS[name].heading is not None]
    order = {recipe: at for at, recipe in enumerate(dict.fromkeys(summary["recipe_label"]))}
    rows = as_rows(summary)
    rows.sort(key=lambda row: (order[row["recipe_label"]], row["batch"]))
    lines = [
        [
            *(row["recipe_label"], row["implementation_label"], str(row["batch"])),
            describe_figure(row[f"{lead}_median"]),
            *_spread(row, lead),
            *(_figure_beside(row, name) for name in beside),
            row["status"],
        ]
        for row in rows
    ]
    first, *others = (
        f"{METRICS[name].heading} {units[name].removeprefix('fraction')}".strip()
        for name in (lead, *beside)
    )
    headings = ["recipe", "implementation", "batch", first, "range", "CV", *others, "status"]
    return Table(headings, range(2, len(headings) - 1), lines, rows)


def with_rates(comparison: Comparison, contests: Sequence[Contest]) -> Comparison:
    """Where rows are ranked, a median gives way to the speed from which their ratio follows."""
    summary = comparison.summary.copy()
    keys = zip(
        summary["implementation_label"], summary["recipe_label"], summary["batch"], strict=True
    )
    at = dict(zip(keys, summary.index, strict=True))
    for contest in (one for one in contests if len(one.places) > 1):
        for name, rate in contest.rates.items():
            index = at[name, contest.recipe, contest.batch]
            if pd.notna(summary.at[index, "throughput_median"]):
                summary.at[index, "throughput_median"] = rate
            else:
                summary.at[index, "wall_time_median"] = 1e3 * contest.batch / rate
    return replace(comparison, summary=summary)


def _spread(row: Json, metric: str) -> tuple[str, str]:
    """A lone seed has none."""
    if math.isnan(cv := row[f"{metric}_cv"]):
        return "", ""
    return "–".join(describe_figure(row[f"{metric}_{end}"]) for end in ("min", "max")), f"{cv:.1%}"


def _figure_beside(row: Json, metric: str) -> str:
    """A metric that a recipe does not have stays blank."""
    value = row[f"{metric}_median"]
    is_absent = math.isnan(value) and f"{metric}: " not in row["missing"]
    return "" if is_absent else describe_figure(value)


def describe_ends(low: float, high: float) -> str:
    """One that lies near 1 shows on which side it is."""
    digits = 3 if min(abs(low - 1), abs(high - 1)) < 0.01 else 2
    return f"{low:.{digits}f}–{high:.{digits}f}"


def describe_interval(row: Json, prefix: str = "") -> str:
    ratio, low, high = (row[prefix + name] for name in ("ratio", "low", "high"))
    interval = "no interval" if math.isnan(low) else describe_ends(low, high)
    return "none" if math.isnan(ratio) else f"{ratio:.2f}× ({interval})"


def describe_rounds(row: Json) -> str:
    interval = "" if math.isnan(row["low"]) else f"{describe_ends(row['low'], row['high'])}, "
    state = {"level": "tied", "undecided": "undecided"}.get(row["standing"])
    tie = f"{row['faster']} and {row['slower']} are {state}: " if state else ""
    words = (
        f"{row['recipe']}, batch {row['batch']}: {tie}{row['faster']} runs at {row['ratio']:.2f}× "
        f"{row['slower']} ({interval}{row['rounds']} round(s))"
    )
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
    whys = (one.partition(": ")[2] for one in reasons if one.startswith("energy_per_sample: "))
    why = next(whys, None)
    return [f"Missing energy: {why}."] if why and cells["energy_per_sample"].isna().all() else []


def describe_missing(comparison: Comparison, metrics: Sequence[str]) -> list[str]:
    """Why a column of one of these metrics has gaps."""
    shown = [name for name in metrics if comparison.cells[name].notna().any()]
    parts = (
        part.partition(": ") for text in comparison.cells["missing"] for part in text.split(" | ")
    )
    whys = {name: why for name, _, why in parts if name in shown}
    return [f"Missing {METRICS[name].label.lower()}: {why}." for name, why in whys.items()]


def describe_unbroken(comparison: Comparison) -> list[str]:
    """Which rows could not take turns, and why."""
    notes = (note for record in comparison.records for note in record.notes if UNBROKEN in note)
    return [f"{note} ({count} cell(s))." for note, count in Counter(notes).items()]


def describe_imprecision(analysis: FamilyAnalysis, comparison: Comparison) -> list[str]:
    found, standard = analysis.contests.get(comparison.name, ()), analysis.rule.standard
    if all(is_decided(contest.places, standard) for contest in found):
        return []
    if not standard.listed_seeds:
        return ["To decide the rest, list more seeds, or none."]
    if not standard.precision:
        return ["To decide the rest, run it again, or raise budget_seconds."]
    width = max(widest(contest.places) for contest in found)
    reached = "are unknown" if math.isinf(width) else f"reach ±{width:.1%}"
    return [
        f"The intervals {reached}, where precision asks for ±{standard.precision * 100:g}%. "
        "Run it again to add more seeds, or raise budget_seconds."
    ]


def describe_doubts(comparison: Comparison) -> list[str]:
    reasons = count_reasons(comparison)
    return [f"Diagnostic figures have a reason for doubt: {reasons}."] if reasons else []


def count_reasons(comparison: Comparison) -> str:
    """Why cells are diagnostic, by kind: the text up to each reason's colon."""
    kinds = Counter(
        reason.partition(": ")[0]
        for reasons in comparison.cells["reasons"]
        for reason in filter(None, reasons.split(" | "))
    )
    return ", ".join(f"{kind} ({n} of {len(comparison.cells)} cells)" for kind, n in kinds.items())


def align(table: Table) -> list[str]:
    grid = [table.headings, *table.lines]
    widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
    return [
        "  ".join(
            text.rjust(width) if at in table.numeric else text.ljust(width)
            for at, (text, width) in enumerate(zip(line, widths, strict=True))
        ).rstrip()
        for line in grid
    ]
