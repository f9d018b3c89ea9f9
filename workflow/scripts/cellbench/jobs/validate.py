"""The validate job: checks the machine and the stored cells, and plans the measurements."""

import yaml

from cellbench import WORKFLOW_ROOT
from cellbench.core.atomic import replace_file
from cellbench.core.cell import Cell
from cellbench.core.errors import refuse, say
from cellbench.core.mirror import pull, push
from cellbench.core.pairing import USUAL_TURN_SECONDS
from cellbench.jobs.census import update_census
from cellbench.jobs.request import Request
from cellbench.jobs.run_folder import RunFolder
from cellbench.jobs.survey import Survey
from cellbench.jobs.task import Task


def validate(request: Request, run: RunFolder) -> None:
    matrix = request.matrix
    replace_file(run.config_file, yaml.safe_dump(matrix.config.layers.merged()).encode())
    pull(matrix.store)
    survey = Survey(request)
    refuse(survey.obstacles())
    for warning in survey.warnings():
        say(f"Warning: {warning}.")
    if survey.stale:
        folder = matrix.store.retire(list(survey.stale))
        say(f"Moved {len(survey.stale)} stale or damaged cell(s) to {folder}")
    for family in request.by_family():
        update_census(family, survey)
    due = [cell for cell in request.cells if not matrix.store.has(cell)]
    for cell in dict.fromkeys([*due, *request.leaders]):
        run.write_task(_task(cell, survey, cells_due=len(due)))
    run.write_pair_plans(request.plans)
    push(matrix.store)
    run.write_plan(due)
    say(
        f"Device: {matrix.device_kind}. Cells: {len(request.cells) - len(due)} stored, "
        f"{len(due)} to measure."
    )


def _task(cell: Cell, survey: Survey, cells_due: int) -> Task:
    request, matrix = survey.request, survey.request.matrix
    family, shared = matrix.family(cell.family), matrix.config.shared
    dataset = survey.datasets[cell.family]
    snakefile = str(WORKFLOW_ROOT / "Snakefile")
    own = cell.sides[-1]
    program, subject = survey.identity(own)
    return Task(
        cell=cell,
        spec=survey.spec(cell),
        program=program,
        subject=subject,
        assignment=family.assignment(own, dataset),
        demands=family.demands(own),
        sides=[_task(side, survey, cells_due) for side in cell.sides] if cell.is_pair else [],
        turn_seconds=_turn_seconds(cell, request),
        suite=family.suite,
        has_preflight=family.needs_preflight(cell),
        data=family.dataset_of(own, dataset).description,
        command=request.command(
            "snakemake", "-s", snakefile, "--cores", "1", str(matrix.store.path(cell))
        ),
        results=str(matrix.store.root),
        address=matrix.store.address,
        # Never `auto`: a GPU that vanishes must fail the cell, not turn it into a CPU cell.
        device=matrix.device_kind if shared.device == "auto" else shared.device,
        accept="diagnostic" if family.study(cell.recipe) else shared.accept,
        busy_limit=shared.busy_limit,
        timeout_seconds=shared.timeout_seconds,
        locked_mhz=matrix.locked_mhz,
        cells_stored_before=len(request.cells) - cells_due,
        cells_due=cells_due,
    )


def _turn_seconds(cell: Cell, request: Request) -> float | None:
    family = request.matrix.family(cell.family)
    if not (cell.is_pair and all(family.takes_turns(side.implementation) for side in cell.sides)):
        return None
    plans = request.matrix.pairing.plans
    own = (p for p in plans if (p.first.family, p.first.pair) == (cell.family, cell.pair))
    return next((plan.turn_seconds for plan in own), USUAL_TURN_SECONDS)
