"""Measures one seed of the rows that are built, and says how they stand, before a slow build."""

from cellbench.analysis.analyst import analyst_of
from cellbench.analysis.places import Rule, places, rates, speeds_by_seed
from cellbench.core.cell import Cell
from cellbench.core.errors import say
from cellbench.core.metrics import describe_quantity
from cellbench.jobs.measure import measure
from cellbench.jobs.validate import write_races, write_tasks
from cellbench.plan.matrix import Matrix
from cellbench.plan.races import in_races, measuring_jobs, ranked
from cellbench.plan.request import Request
from cellbench.plan.run_folder import RunFolder
from cellbench.storage.lock import machine_lock


def give_first_answer(request: Request, slow: dict[str, list[str]], run: RunFolder) -> None:
    """`slow` has the implementations that are not built, by family. They later join these races."""
    matrix = request.matrix
    cells = [
        cell
        for cell in ranked(matrix, request.sound(request.cells))
        if cell.implementation not in slow.get(cell.family, [cell.implementation])
        and cell.seed == matrix.family(cell.family).seeds[0]
    ]
    if not cells:
        return
    with machine_lock(exclusive=False):
        inspection = write_tasks(Request(matrix, cells, [], [], []), run, {})
        due = [cell for cell in request.sound(cells) if not matrix.store.has(cell)]
        write_races(inspection, run, jobs := measuring_jobs(matrix, due))
    for first in jobs:
        measure(run, first)
    run.log("progress").unlink(missing_ok=True)  # the next jobs count their cells anew
    later = ", ".join(name for names in slow.values() for name in names)
    if lines := [*filter(None, (_describe(matrix, race) for race in in_races(matrix, cells)))]:
        say("\n  ".join([f"\nA first answer, from one seed and without {later}:", *lines]) + "\n")


def _describe(matrix: Matrix, race: list[Cell]) -> str:
    analyst, view = analyst_of(race[0].family), matrix.family(race[0].family).view
    stored = map(matrix.store.read, filter(matrix.store.has, race))
    able = [one for one in stored if one.did_its_work and analyst.may_win([one], view)]
    speeds = {one.cell.implementation: speeds_by_seed([one]) for one in able}
    if not (found := places(speeds, Rule())):
        return ""
    leader, *others = found
    parts = [f"{leader} at {describe_quantity(rates(speeds, found)[leader], 'samples/s')}"]
    parts += [f"{name} {found[name].ratio:.2f}×" for name in others]
    mark = " (diagnostic)" * any(one.reasons for one in able)
    return f"{race[0].recipe}, batch {race[0].batch}: {', '.join(parts)}{mark}"
