"""Notes beside the cells what this run asks of each family."""

import itertools
from dataclasses import asdict, replace

from cellbench.core.census import Census, Pair, read_census, subject_name, write_census
from cellbench.core.family import Family
from cellbench.core.lock import file_lock
from cellbench.core.spec import recipe_version
from cellbench.jobs.survey import Survey


def update_census(family: Family, survey: Survey) -> None:
    """A cluster job knows only its own subjects, so it keeps those of the others."""
    store, census = survey.request.matrix.store, _census(family, survey)
    with file_lock(store.root / "logs" / "census.lock", "another job of this run"):
        if survey.request.share:
            subjects = read_census(store, family.name).subjects | census.subjects
            census = replace(census, subjects=subjects)
        write_census(store, family.name, census)


def _census(family: Family, survey: Survey) -> Census:
    request, dataset = survey.request, survey.datasets[family.name]
    plans = [plan for plan in request.matrix.pairing.plans if plan.first.family == family.name]
    is_plain = family in request.matrix.families or not plans
    listed = family.cells() if is_plain else []
    listed += [cell for plan in plans for cell in plan.cells(len(plan.listed_seeds))]
    pairs = {cell.pair for cell in listed}
    named = (cell for cell in request.named if cell.family == family.name and not cell.is_pair)
    listed += [cell for cell in named if cell.pair not in pairs]
    plain = itertools.product(family.implementations, family.recipes) if is_plain else ()
    cells: dict[tuple[str, str], list[list[int]]] = {pair: [] for pair in plain}
    for cell in listed:
        cells.setdefault(cell.pair, []).append([cell.seed, cell.batch])
    surveyed = {cell.pair: cell for cell in request.cells if cell.family == family.name}
    return Census(
        pairs=[
            Pair(*pair, own, None if own else family.why_unsupported(*pair))
            for pair, own in cells.items()
        ],
        subjects={
            subject_name(cell, family.suite): survey.spec(cell).implementation_version
            for cell in surveyed.values()
        },
        left_out=dataset.left_out,
        device=family.device_kind,
        model_rate=family.model_rate,
        recipes={
            cell.recipe: recipe_version(
                family.work(cell.sides[0])["recipe"], family.artifact(cell.recipe)
            )
            for cell in {cell.recipe: cell for cell in listed}.values()
        },
        suite=family.suite,
        data=dataset.description,
        gate_limits=family.gate_limits,
        searches={str(s.first.path): s.ceiling for s in family.searches(dataset) if is_plain},
        plans=list(map(asdict, plans)),
    )
