"""The prepare and validate jobs: all that happens before the first measurement."""

import sys
from dataclasses import asdict

import yaml

from cellbench import WORKFLOW_ROOT
from cellbench.core.atomic import encode_json, replace_file
from cellbench.core.cell import Cell
from cellbench.core.census import Census, Pair, write_census
from cellbench.core.errors import refuse
from cellbench.core.family import Family
from cellbench.core.spec import digest
from cellbench.jobs.request import Request
from cellbench.jobs.run_folder import RunFolder, Task
from cellbench.jobs.survey import Survey, indented_list


def prepare(request: Request, run: RunFolder) -> None:
    datasets = {}
    for family in request.by_family():
        dataset = family.prepare()
        datasets[family.name] = {**asdict(dataset), "manifest": str(dataset.manifest)}
        _say(f"{family.name}: {dataset.description}")
        if dataset.left_out:
            lines = [f"{name!r}: {why}" for name, why in dataset.left_out.items()]
            _say(f"Left out for every implementation (all are listed in {run.data_file}):")
            _say(indented_list(lines))
    replace_file(run.data_file, encode_json(datasets))


def validate(request: Request, run: RunFolder) -> None:
    matrix = request.matrix
    replace_file(run.config_file, yaml.safe_dump(matrix.config.layers.merged()).encode())
    survey = Survey(request)
    refuse(survey.obstacles())
    for warning in survey.warnings():
        _say(f"Warning: {warning}.")
    if survey.stale:
        folder = matrix.store.retire(list(survey.stale))
        _say(f"Moved {len(survey.stale)} stale or damaged cell(s) to {folder}")
    for family in request.by_family():
        write_census(matrix.store, family.name, _census(family, survey))
    due = [cell for cell in request.cells if not matrix.store.has(cell)]
    for cell in due:
        run.write_task(_task(cell, survey, cells_due=len(due)))
    run.write_plan(due)
    _say(
        f"Device: {matrix.device_kind}. Cells: {len(request.cells) - len(due)} stored, "
        f"{len(due)} to measure."
    )


def _census(family: Family, survey: Survey) -> Census:
    cells: dict[tuple[str, str], list[list[int]]] = {}
    for cell in family.cells():
        cells.setdefault((cell.implementation, cell.recipe), []).append([cell.seed, cell.batch])
    pairs = [
        Pair(name, recipe, cells.get((name, recipe), []), family.why_unsupported(name, recipe))
        for name in family.implementations
        for recipe in family.recipes
    ]
    subjects = {
        name: digest(subject.spec)
        for (owner, name), subject in survey.subjects.items()
        if owner == family.name
    }
    by_recipe = {cell.recipe: cell for cell in family.cells()}
    recipes = {name: digest(family.work(cell)["recipe"]) for name, cell in by_recipe.items()}
    left_out = survey.datasets[family.name].left_out
    return Census(pairs, subjects, left_out, family.device_kind, family.model_rate, recipes)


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
        required_metrics=family.required_metrics(),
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
        cells_stored_before=len(request.cells) - cells_due,
        cells_due=cells_due,
    )


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
