"""The checks of a comparison, from its pair cells."""

import itertools
import re
import statistics
from collections.abc import Iterator, Mapping
from dataclasses import asdict

from cellbench.analysis.sequential import decide
from cellbench.core.cell import SIDES, Cell
from cellbench.core.metrics import FLOORS, METRICS, describe_change
from cellbench.core.pairing import PAIR_NOTES, STEP_METRICS, PairPlan
from cellbench.core.record import Record, failed_work_gates, units_of
from cellbench.core.spec import differences
from cellbench.core.timings import count_steps
from cellbench.core.verdict import Check, benchmark_name
from cellbench.plan.suites import suite_of

_MOST_NAMED = 5
_UNDECIDED = "; it is within its limit, but too few seeds agree to be sure"
_WITHIN = ("same", "passed", "not assessed")
_SMALLEST_WATCHED_MIB = 8  # a bare interpreter's own memory differs by a few


def plan_records(plan: PairPlan, stored: Mapping[Cell, Record]) -> list[Record]:
    """In the plan's order, up to the first that is missing: no seed is ever passed over."""
    cells = itertools.takewhile(stored.__contains__, plan.cells(plan.looks[-1]))
    records = [stored[cell] for cell in cells]
    return list(itertools.takewhile(lambda record: record.spec == records[0].spec, records))


def is_open(plan: PairPlan, records: list[Record]) -> bool:
    """Whether more seeds could change its verdict."""
    if len(records) >= plan.looks[-1] or any(map(_inability, records)):
        return False
    if len(records) not in plan.looks:
        return True
    checks = list(_metric_checks(plan, records))
    if plan.is_accepted or any(check.outcome == "regression" for check in checks):
        return False
    return any(check.figures.get("is_open") for check in checks)


def pair_checks(plan: PairPlan, records: list[Record], failure: str | None = None) -> list[Check]:
    """`failure` is why the next seed gave no cell."""
    name = benchmark_name(plan.first)
    if not records:
        return [Check(name, "pair", "unconfirmed", f"it has no cell: {failure or 'not measured'}")]
    reasons = _reasons(records)
    if unable := list(filter(None, map(_inability, records))):
        if all("lacks_part_of" in record.sides["baseline"] for record in records):
            return [Check(name, "pair", "new", f"the baseline cannot run it: {unable[0]}", reasons)]
        detail = f"the baseline failed for {len(unable)} of {len(records)} seeds: {unable[0]}"
        return [Check(name, "pair", "unconfirmed", detail, reasons)]
    checks = _as_one_finding(list(_metric_checks(plan, records)), plan)
    if (
        failure
        and any(check.outcome == "unconfirmed" for check in checks)
        and is_open(plan, records)
    ):
        checks.append(Check(name, "pair", "unconfirmed", f"a seed failed: {failure}", reasons))
    failed = {gate: why for record in records for gate, why in _failed_gates(plan, record).items()}
    checks += [Check(name, gate, "failed", detail, reasons) for gate, detail in failed.items()]
    notes = (note for record in records for note in record.notes if note.startswith(PAIR_NOTES))
    # They differ between seeds in their figures alone.
    kinds = {re.sub(r"\d", "", note): note for note in notes}
    caveats = {side: own.get("caveat") for side, own in records[0].sides.items()}
    checks += [Check(name, side, "note", f"it {text}") for side, text in caveats.items() if text]
    return checks + [Check(name, "method", "note", note) for note in kinds.values()]


def _as_one_finding(checks: list[Check], plan: PairPlan) -> list[Check]:
    """A mean step that follows the usual one is no news. Nor is what a regression left open."""
    judged = {c.outcome for c in checks if c.name in STEP_METRICS and c.name not in plan.watched}
    changes = judged & {"regression", "improvement"}
    has_regressed = any(check.outcome == "regression" for check in checks)

    def is_news(check: Check) -> bool:
        follows = changes and check.name in STEP_METRICS and check.outcome in (*changes, *_WITHIN)
        is_moot = has_regressed and check.outcome == "unconfirmed" and check.figures
        return not (check.name in plan.watched and (follows or is_moot))

    return list(filter(is_news, checks))


def _failed_gates(plan: PairPlan, record: Record) -> dict[str, str]:
    """The gates' limits are no part of a cell, so today's hold."""
    today = suite_of(record.cell.family).pair_gates(record.sides, plan.gate_limits)
    gates = {name: today.get(name, gate) for name, gate in record.gates.items()}
    return {name: gates[name]["detail"] for name in failed_work_gates(gates)}


def uncompared(checks: list[Check]) -> list[Check]:
    """A baseline that can run nothing is more likely broken than old."""
    outcomes: dict[str, set[str]] = {}
    for check in checks:
        outcomes.setdefault(check.benchmark.rsplit("/", 2)[0], set()).add(check.outcome)
    detail = "the baseline runs none of the benchmarks, so nothing was compared"
    return [
        Check(pair, "pair", "unconfirmed", detail)
        for pair, own in outcomes.items()
        if own == {"new"}
    ]


def subject_notes(records: list[Record]) -> list[Check]:
    """What differs between the sides. It is said once where several benchmarks share it."""
    notes: dict[tuple[str, str], list[str]] = {}
    for record in records:
        changes = "; ".join(differences(*(record.spec.subject[side] for side in SIDES)))
        if not changes and _input_marks(record, SIDES[0]) != _input_marks(record, SIDES[1]):
            changes = "the files that they read differ"
        pair = f"{record.cell.family}/{record.cell.implementation}"
        notes.setdefault((pair, changes), []).append(record.cell.recipe)
    return [
        Check(
            pair,
            "subjects",
            "note",
            f"for {', '.join(names) if len(names) <= _MOST_NAMED else f'{len(names)} benchmarks'}: "
            + (changes or "warning: nothing differs between the baseline and the candidate"),
        )
        for (pair, changes), recipes in notes.items()
        for names in [dict.fromkeys(recipes)]
    ]


def _input_marks(record: Record, side: str) -> set[str]:
    inputs = record.sides[side].get("inputs", {})
    return {mark for files in inputs.values() for mark in files.values()}


def _metric_checks(plan: PairPlan, records: list[Record]) -> Iterator[Check]:
    name = benchmark_name(plan.first)
    for metric, tolerance in plan.tolerances.items():
        is_watched = metric in plan.watched
        if lacking := next((one for one in records if metric not in one.ratios), None):
            missing = _why_missing(lacking, metric)
            yield Check(name, metric, "not assessed" if is_watched else "unconfirmed", missing)
            continue
        before, after = (_median(records, side, metric) for side in SIDES)
        why = ", as it is only watched" if is_watched else ""
        is_memory = is_watched and METRICS[metric].unit == "MiB"
        if is_memory and before and (least := round(_SMALLEST_WATCHED_MIB / before, 2)) > tolerance:
            tolerance, why = least, f", as {_SMALLEST_WATCHED_MIB} MiB is any process's noise"
        found = decide(
            [record.ratios[metric] for record in records],
            tolerance,
            METRICS[metric].more_is_better,
            plan.looks,
            plan.comparisons,
            is_trimmed=metric == "wall_time",  # the usual step; every seed counts in the mean one
        )
        interval = f"too few for an interval, which takes {plan.looks[0]}"
        if found.low and found.high:
            interval = f"interval {found.low - 1:+.1%} to {found.high - 1:+.1%}"
        [unit] = units_of(records[0].sides, metric) or [METRICS[metric].unit]
        outcome = found.outcome
        worsening = 1 - found.ratio if METRICS[metric].more_is_better else found.ratio - 1
        if is_watched and outcome == "unconfirmed" and worsening <= tolerance:
            outcome = "not assessed"
        needs_seeds = found.is_open and (not is_watched or outcome == "unconfirmed")
        calls = [
            min(count_steps(side["samples"]) for side in record.sides.values())
            for record in records[: found.seeds]
        ]
        seen = {"calls": max(calls)} if all(calls) and metric in STEP_METRICS else {}
        if metric in FLOORS:  # a share of its floor would mean nothing to a reader
            detail = f"about {describe_change(before, after, unit)} ({found.seeds} seeds)"
            detail += _UNDECIDED if outcome == "not assessed" else ""
            figures = {
                "ratio": found.ratio,
                "baseline": before,
                "value": after,
                "unit": unit,
                "seeds": found.seeds,
                "is_open": needs_seeds,
            }
            is_routine = outcome in ("same", "passed")
            yield Check(
                name,
                metric,
                "passed" if is_routine else outcome,
                detail,
                _reasons(records),
                {} if is_routine else figures,
            )
            continue
        after = before and before * found.ratio  # so that the ratio follows from the figures
        yield Check(
            name,
            metric,
            outcome,
            f"{found.ratio - 1:+.1%} ({found.seeds} seeds, {interval}; "
            f"tolerance {tolerance * 100:g}%{why}), "
            f"about {describe_change(before, after, unit)}"
            + (f", over {max(calls):,} calls in a row" if seen else "")
            + (_UNDECIDED if outcome == "not assessed" else ""),
            _reasons(records[: found.seeds]),
            {
                **{key: value for key, value in asdict(found).items() if key != "outcome"},
                **{"baseline": before, "value": after, "unit": unit, "tolerance": tolerance},
                **seen,
                "is_open": needs_seeds,
            },
        )


def _median(records: list[Record], side: str, metric: str) -> float | None:
    values = [record.sides[side]["metrics"].get(metric, {}).get("value") for record in records]
    return None if None in values else float(statistics.median(values))


def _why_missing(record: Record, metric: str) -> str:
    if (units := units_of(record.sides, metric))[1:]:
        return f"it has no ratio: its sides are in {' and '.join(units)}"
    reasons = (side["metrics"].get(metric, {}).get("missing") for side in record.sides.values())
    return f"it has no ratio: {next(filter(None, reasons), 'a side lacks it, or reads zero')}"


def _inability(record: Record) -> str | None:
    why: str | None = record.sides["baseline"].get("cannot_run")
    return why


def _reasons(records: list[Record]) -> list[str]:
    return list(dict.fromkeys(reason for record in records for reason in record.reasons))
