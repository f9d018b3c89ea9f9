"""What is said beside a pair's figures: whether its sides agree, and which functions grew."""

import itertools
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from cellbench.core.cell import SIDES, Cell
from cellbench.core.pairing import PROFILE, STEP_METRICS, PairPlan
from cellbench.core.record import Record
from cellbench.core.spec import Json
from cellbench.core.verdict import Check, benchmark_name
from cellbench.worker.sampling import Frame, Stacks, stacks_from_json
from cellbench.worker.values import difference

_MOST_SUSPECTS = 5
_LEAST_SHARE = 0.1  # of the largest
_ENOUGH_SHARE = 0.8  # of the loss; what seems to grow beyond that is mostly the noise of sampling


def profile_cells(pair: Cell) -> list[Cell]:
    return [replace(side, recipe=f"{PROFILE}-{side.recipe}") for side in pair.sides]


def explained(
    plan: PairPlan, checks: list[Check], records: list[Record], stored: Mapping[Cell, Record]
) -> list[Check]:
    if not records:
        return checks
    output = _output_check(plan, records, stored)
    profiles = profiles_of(records[0], stored)
    found = []
    for check in checks:
        if check.name in STEP_METRICS and check.figures and output and output.figures:
            check = replace(check, detail=f"{check.detail}; but the output differs")
        if is_slower(check) and isinstance(profiles, str):
            check = replace(check, detail=check.detail + (profiles and f"; no profile: {profiles}"))
        elif is_slower(check) and not isinstance(profiles, str):
            check = replace(check, suspects=_suspects(*weighted(profiles, check, records[0])))
        found.append(check)
    return found + ([output] if output else [])


def is_slower(check: Check) -> bool:
    return check.outcome == "regression" and check.name in STEP_METRICS


def first_difference(records: list[Record]) -> Record | None:
    for record in records:
        before, after = _outputs(record)
        if "exact" in before and "exact" in after and difference(before, after):
            return record
    return None


def _outputs(record: Record) -> list[Json]:
    return [record.sides[side]["samples"].get("output", {}) for side in SIDES]


def _output_check(
    plan: PairPlan, records: list[Record], stored: Mapping[Cell, Record]
) -> Check | None:
    name, outputs = benchmark_name(plan.first), [one for r in records for one in _outputs(r)]
    if not all(outputs) or all(one.get("is_none") for one in outputs):
        return None
    if why := next((one["unknown"] for one in outputs if "unknown" in one), None):
        return Check(name, "output", "not assessed", why)
    if not (record := first_difference(records)):
        return Check(
            name, "output", "passed", f"both sides give the same value, for {len(records)} seed(s)"
        )
    before, after = _outputs(record)
    # The baseline must give its value again: in another process of this seed, or for every seed.
    # One that `is_seeded` depends on nothing but its inputs.
    again = _explanation(record, 0, stored)
    repeats = [again.samples.get("output", {})] if again else outputs[::2]
    is_steady = len(repeats) + bool(again) >= 2 and not any(
        "exact" not in one or difference(before, one) for one in repeats
    )
    if not (is_steady or before.get("is_seeded")):
        return Check(name, "output", "not assessed", "its value differs from run to run")
    detail = (
        f"the sides give different values for seed {record.cell.seed}: {difference(before, after)}"
    )
    outcome = "failed" if plan.same_output else "note"
    if outcome == "note" and len({record.spec.subject[s].get("benchmarks") for s in SIDES}) > 1:
        outcome, detail = "unconfirmed", f"its two versions may do other work, as {detail}"
    return Check(name, "output", outcome, detail, figures={"differs": True})


def _explanation(pair: Record, side: int, stored: Mapping[Cell, Record]) -> Record | None:
    """Only of the very code that the pair ran."""
    found = stored.get(profile_cells(pair.cell)[side])
    return found if found and found.spec.subject == pair.spec.subject[SIDES[side]] else None


def profiles_of(pair: Record, stored: Mapping[Cell, Record]) -> list[Stacks] | str:
    """Of the two sides, or why there are none. That is empty if none was taken."""
    records = [_explanation(pair, side, stored) for side in (0, 1)]
    profiles: list[Json] = [
        record.samples.get("profile", {}) if record else {} for record in records
    ]
    if not all("stacks" in profile for profile in profiles):
        return str(next((one["missing"] for one in profiles if "missing" in one), ""))
    return [stacks_from_json(profile) for profile in profiles]


def weighted(
    profiles: list[Stacks], check: Check, pair: Record
) -> list[dict[tuple[Frame, ...], float]]:
    """Each stack's milliseconds in a step. The profiles give shares, and the pair times."""
    ratio, before = check.figures["ratio"], check.figures["baseline"]
    if check.name == "throughput":
        ratio, before = 1 / ratio, 1e3 * pair.cell.batch / before
    return [
        {stack: step_ms * count / total for stack, count in stacks.items()}
        for stacks, step_ms in zip(profiles, (before, before * ratio), strict=True)
        for total in [sum(stacks.values())]
    ]


def _suspects(
    before: Mapping[tuple[Frame, ...], float], after: Mapping[tuple[Frame, ...], float]
) -> list[Json]:
    """By the time in the function itself, and in the other libraries that it calls."""
    added: dict[tuple[str, str], float] = {}
    lines: dict[tuple[str, str], Counter[int]] = {}
    for sign, stacks in ((-1, before), (1, after)):
        for stack, milliseconds in stacks.items():
            frame = next(
                (one for one in reversed(stack) if not one.file.startswith(("/", "<"))), stack[-1]
            )
            key = frame.function, frame.file
            added[key] = added.get(key, 0) + sign * milliseconds
            if sign > 0:
                lines.setdefault(key, Counter())[frame.first_line or frame.line] += 1
    largest = sorted((key for key in added if added[key] > 0), key=lambda key: -added[key])
    sums = itertools.accumulate((added[key] for key in largest), initial=0.0)
    enough = _ENOUGH_SHARE * sum(added.values())
    return [
        {
            "function": key[0],
            "file": key[1],
            "line": lines[key].most_common(1)[0][0],
            "added_ms": added[key],
        }
        for key, so_far in zip(largest[:_MOST_SUSPECTS], sums, strict=False)
        if so_far < enough and added[key] >= _LEAST_SHARE * added[largest[0]]
    ]
