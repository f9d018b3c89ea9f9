"""Judges stored cells against stored cells. They were not measured together, so drift counts."""

import math
import statistics
from collections.abc import Iterator
from dataclasses import dataclass

from cellbench.analysis.capacity import Capacity
from cellbench.analysis.intervals import interval_over_seeds
from cellbench.analysis.judge import Stored, judge
from cellbench.analysis.results import FamilyResults
from cellbench.core.errors import refuse
from cellbench.core.metrics import METRICS, describe_change, describe_figure, unit_of
from cellbench.core.record import Record
from cellbench.core.spec import differences
from cellbench.core.verdict import Check, benchmark_name

_MOST_REFUSALS = 8


@dataclass(frozen=True)
class Row:
    """One benchmark's cells on one side."""

    records: list[Record]
    reasons: list[str]
    failed_gates: list[str]


def rows_of(families: list[FamilyResults]) -> dict[str, Row]:
    """Without pairs, and without cells that the folder's latest run did not check."""
    rows: dict[str, Row] = {}
    for results in families:
        for record in results.latest:
            standing = results.standings[record.cell]
            if not record.sides:
                name = benchmark_name(record.cell)
                row = rows.setdefault(
                    name.rpartition("/")[0] if record.is_attempt else name, Row([], [], [])
                )
                row.records.append(record)
                row.reasons.extend(standing.reasons)
                row.failed_gates.extend(standing.failed_work_gates)
    return rows


def compare_rows(before: dict[str, Row], after: dict[str, Row], tolerance: float) -> list[Check]:
    shared = [name for name in after if name in before]
    refusals = [
        f"{name} cannot be compared: {'; '.join(changes)}. Measure both sides alike."
        for name in shared
        if (changes := _changes_of_work([*before[name].records, *after[name].records]))
    ]
    refuse(refusals[:_MOST_REFUSALS])
    timed = [name for name in shared if not after[name].records[0].is_attempt]
    return [
        *(check for name in timed for check in _judge(name, before[name], after[name], tolerance)),
        *(Check(n, "cells", "note", "only the baseline has it") for n in before if n not in after),
        *(Check(n, "cells", "note", "only the candidate has it") for n in after if n not in before),
    ]


def compare_capacities(before: list[FamilyResults], after: list[FamilyResults]) -> Iterator[Check]:
    earlier = _capacities(before)
    for name, new in _capacities(after).items():
        if (old := earlier.get(name)) and old.limit.largest_batch:
            sizes = (old.limit.largest_batch, new.limit.largest_batch or 0)
            outcome = "passed" if old.limit.is_confirmed else "unconfirmed"
            if sizes[1] < sizes[0]:
                outcome = "regression" if new.limit.is_confirmed else "unconfirmed"
            figures = {"baseline": sizes[0], "value": sizes[1]}
            reasons = list(dict.fromkeys([*old.reasons, *new.reasons]))
            yield Check(
                name, "largest_batch", outcome, f"was {old.limit}; is {new.limit}", reasons, figures
            )


def unfinished(families: list[FamilyResults], side: str) -> Iterator[Check]:
    """A cell that is missing must not pass as one that was never asked for."""
    for results in families:
        asked = (c for c in results.request.cells(results.name) if c not in results.standings)
        absent = dict.fromkeys(asked, "not measured") | results.failures | results.damaged
        for cell, why in absent.items():
            yield Check(
                benchmark_name(cell),
                "cells",
                "unconfirmed",
                f"the {side}'s seed {cell.seed}: {why}",
            )


def _capacities(families: list[FamilyResults]) -> dict[str, Capacity]:
    return {f"{f.name}/{c.implementation}/{c.recipe}": c for f in families for c in f.capacities}


def _changes_of_work(records: list[Record]) -> list[str]:
    def work(record: Record) -> object:
        # A recipe that brings its own code is known only by its name.
        program = record.cell.recipe if "artifact" in record.spec.subject else None
        batch = None if record.is_attempt else record.cell.batch
        return {
            "batch": batch,
            "program": program,
            "work": record.spec.work,
            "hardware": record.spec.hardware,
        }

    changes = (
        change for other in records[1:] for change in differences(work(records[0]), work(other))
    )
    return list(dict.fromkeys(changes))


def _judge(name: str, before: Row, after: Row, tolerance: float) -> Iterator[Check]:
    reasons = list(dict.fromkeys([*before.reasons, *after.reasons]))
    for gate in dict.fromkeys([*before.failed_gates, *after.failed_gates]):
        yield Check(name, gate, "failed", "a side failed this gate, so it does other work", reasons)
    both = [*before.records, *after.records]
    is_apart = len({record.provenance["session"] for record in both}) > 1
    counts = {record.counts for record in both}
    judged = [metric for metric, kind in METRICS.items() if kind.is_judged]
    if (aside := after.records[0].aside) and after.records[0].metrics.keys().isdisjoint(judged):
        scores = (
            [m["value"] for r in s.records for m in r.metrics.values()] for s in (before, after)
        )
        means = " → ".join(describe_figure(statistics.fmean(own)) for own in scores)
        yield Check(name, aside, "note", f"{means}; a score is not judged", reasons)
    for metric in judged:
        old, new = (_values(row.records, metric) for row in (before, after))
        if any(old + new) and None in old + new:
            # A side that got faster may have too short a window for the energy meter.
            outcome = "not assessed" if metric == "energy_per_sample" else "unconfirmed"
            yield Check(name, metric, outcome, "some cells lack this reading", reasons)
        elif len(units := {unit_of(metric, one) for one in counts}) > 1:
            why = f"its cells are in {' and '.join(sorted(units))}"
            yield Check(name, metric, "unconfirmed", why, reasons)
        elif any(old + new):
            yield _judge_metric(name, metric, units.pop(), old, new, tolerance, is_apart, reasons)  # type: ignore[arg-type]


def _judge_metric(
    name: str,
    metric: str,
    unit: str,
    old: list[float],
    new: list[float],
    tolerance: float,
    is_apart: bool,
    reasons: list[str],
) -> Check:
    before, after, kind = statistics.median(old), statistics.median(new), METRICS[metric]
    ratio = after / before if before else math.inf if after else 1.0
    outcome = judge(Stored(ratio, kind.more_is_better), tolerance)
    figures = {"baseline": before, "value": after, "unit": unit, "tolerance": tolerance}
    remarks = ["too few seeds for an interval"]
    if min(old + new) > 0:
        figures["ratio"] = ratio
        low, high = interval_over_seeds(new, old)
        if not math.isnan(low):
            figures |= {"low": low, "high": high}
            remarks = [f"interval {low - 1:+.1%} to {high - 1:+.1%}"]
            remarks += ["which may be noise"] if outcome != "passed" and low <= 1 <= high else []
    remarks += ["different sessions"] if is_apart else []
    change = f"{ratio - 1:+.1%}" if math.isfinite(ratio) else "up from zero"
    detail = (
        f"{describe_change(before, after, unit)}, {change} "
        f"(tolerance {tolerance * 100:g}%; {len(old)} and {len(new)} seed(s), {', '.join(remarks)})"
    )
    return Check(name, metric, outcome, detail, reasons, figures)


def _values(records: list[Record], metric: str) -> list[float | None]:
    readers = [one for one in records if METRICS[metric].is_read_once and metric in one.metrics]
    return [record.metrics.get(metric, {}).get("value") for record in readers or records]
