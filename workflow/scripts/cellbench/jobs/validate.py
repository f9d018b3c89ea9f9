"""The validate job: checks the machine and the stored cells, and plans the measurements."""

import yaml

from cellbench import WORKFLOW_ROOT
from cellbench.core.atomic import replace_file
from cellbench.core.cell import Cell
from cellbench.core.census import Census, Pair, write_census
from cellbench.core.errors import refuse, say
from cellbench.core.family import Family
from cellbench.core.spec import digest, recipe_version
from cellbench.jobs.request import Request
from cellbench.jobs.run_folder import RunFolder, Task
from cellbench.jobs.survey import Survey


def validate(request: Request, run: RunFolder) -> None:
    matrix = request.matrix
    replace_file(run.config_file, yaml.safe_dump(matrix.config.layers.merged()).encode())
    survey = Survey(request)
    refuse(survey.obstacles())
    for warning in survey.warnings():
        say(f"Warning: {warning}.")
    if survey.stale:
        folder = matrix.store.retire(list(survey.stale))
        say(f"Moved {len(survey.stale)} stale or damaged cell(s) to {folder}")
    for family in request.by_family():
        write_census(matrix.store, family.name, _census(family, survey))
    due = [cell for cell in request.cells if not matrix.store.has(cell)]
    for cell in dict.fromkeys([*due, *request.first_attempts]):
        run.write_task(_task(cell, survey, cells_due=len(due)))
    run.write_plan(due)
    say(
        f"Device: {matrix.device_kind}. Cells: {len(request.cells) - len(due)} stored, "
        f"{len(due)} to measure."
    )


def _census(family: Family, survey: Survey) -> Census:
    dataset = survey.datasets[family.name]
    cells: dict[tuple[str, str], list[list[int]]] = {}
    by_recipe = {}
    for cell in family.cells():
        cells.setdefault(cell.pair, []).append([cell.seed, cell.batch])
        by_recipe[cell.recipe] = cell
    pairs = [
        Pair(name, recipe, cells.get((name, recipe), []), family.why_unsupported(name, recipe))
        for name in family.implementations
        for recipe in family.recipes
    ]
    return Census(
        pairs=pairs,
        subjects={
            name: digest(subject.spec)
            for (owner, name), subject in survey.subjects.items()
            if owner == family.name
        },
        left_out=dataset.left_out,
        device=family.device_kind,
        model_rate=family.model_rate,
        recipes={
            name: recipe_version(family.work(cell)["recipe"], family.artifact(name))
            for name, cell in by_recipe.items()
        },
        suite=family.suite,
        data=dataset.description,
        gate_limits=family.gate_limits,
        searches={str(search.first.path): search.ceiling for search in family.searches(dataset)},
    )


def _task(cell: Cell, survey: Survey, cells_due: int) -> Task:
    request, matrix = survey.request, survey.request.matrix
    family, shared = matrix.family(cell.family), matrix.config.shared
    dataset = survey.datasets[cell.family]
    snakefile = str(WORKFLOW_ROOT / "Snakefile")
    return Task(
        cell=cell,
        spec=survey.spec(cell),
        program=survey.programs[cell.family, cell.implementation],
        subject=survey.subjects[cell.family, cell.implementation],
        assignment=family.assignment(cell, dataset),
        demands=family.demands(cell),
        suite=family.suite,
        has_preflight=family.has_preflight,
        data=dataset.description,
        command=request.command(
            "snakemake", "-s", snakefile, "--cores", "1", str(matrix.store.path(cell))
        ),
        results=str(shared.results),
        # Never `auto`: a GPU that vanishes must fail the cell, not turn it into a CPU cell.
        device=matrix.device_kind if shared.device == "auto" else shared.device,
        accept=shared.accept,
        busy_limit=shared.busy_limit,
        timeout_seconds=shared.timeout_seconds,
        locked_mhz=matrix.locked_mhz,
        cells_stored_before=len(request.cells) - cells_due,
        cells_due=cells_due,
    )
