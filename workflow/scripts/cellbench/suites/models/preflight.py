"""Starts each built-in engine once on the same weights, and has their agreement judged."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from cellbench.core.cell import Cell
from cellbench.core.finding import Finding, RowName
from cellbench.core.program import RunSteps
from cellbench.core.spec import Json
from cellbench.plan.family import Dataset, Family
from cellbench.suites.models import agreement
from cellbench.suites.models.recipes import RECIPES


def preflight_engines(
    family: Family,
    is_external: Callable[[str], bool],
    cells: Sequence[Cell],
    dataset: Dataset,
    run_steps: RunSteps,
) -> dict[RowName, Finding]:
    findings = {
        cell.row: agreement.unassessed("an external engine cannot be given the same weights")
        for cell in cells
    }
    judged = [cell for cell in cells if not is_external(cell.implementation)]
    tried = {
        cell.recipe: [
            (RECIPES[cell.recipe].mode, precision)
            for precision in agreement.precisions_to_try(
                RECIPES[cell.recipe].precision, family.device_kind
            )
        ]
        for cell in judged
    }
    trials: dict[str, dict[str, Json]] = {recipe: {} for recipe in tried}
    for name in dict.fromkeys([*family.implementations, *(c.implementation for c in judged)]):
        own = [recipe for recipe in tried if not family.why_unsupported(name, recipe)]
        if is_external(name) or not own:
            continue
        # The modes alternate, so one that always crashes does not end the trials of the other.
        forms = sorted({form for r in own for form in tried[r]}, key=lambda form: form[::-1])
        steps = [{"mode": mode, "precision": p, "group": f"{mode}-{p}"} for mode, p in forms]
        first = Cell(family.name, name, own[0], 0, 1)
        program = replace(family.program(first, dataset), module=f"{__package__}.engines.trial")
        assignment = family.assignment(first, dataset)
        outcomes = dict(zip(forms, run_steps(name, program, assignment, steps), strict=True))
        for recipe in own:
            trials[recipe][name] = {form[1]: outcomes[form] for form in tried[recipe]}
    libraries = {name: family.environment(name) for ran in trials.values() for name in ran}
    for cell in judged:
        findings[cell.row] = agreement.judge(cell.implementation, trials[cell.recipe], libraries)
    return findings
