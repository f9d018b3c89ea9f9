"""Checks the machine and the stored cells, and writes a task for each cell to measure."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import cast

import yaml

from cellbench import WORKFLOW_ROOT
from cellbench.core.cell import Cell, base_name
from cellbench.core.errors import refuse, say
from cellbench.core.pairing import USUAL_TURN_SECONDS, stall_seconds
from cellbench.core.secrets import masked
from cellbench.jobs.cluster import check_on_host
from cellbench.jobs.preflight import preflight
from cellbench.jobs.step import step
from cellbench.plan.capabilities import needs_preflight
from cellbench.plan.family import Dataset
from cellbench.plan.inspection import Inspection
from cellbench.plan.latest_request import note_unchecked, update_latest_request
from cellbench.plan.races import (
    in_parts,
    in_races,
    measured_together,
    measuring_jobs,
    standard_of,
    stored_rivals,
)
from cellbench.plan.request import Request
from cellbench.plan.run_folder import Plan, RunFolder
from cellbench.plan.suites import registry, suite_of
from cellbench.plan.task import Task
from cellbench.storage.atomic import replace_file
from cellbench.storage.lock import machine_lock
from cellbench.storage.mirror import pull, push


def validate(run: RunFolder) -> None:
    datasets = cast(dict[str, Dataset], run.take("datasets"))
    with step(run, "validate") as (asked, request), machine_lock(exclusive=False) as lock:
        if asked.is_on_cluster:
            check_on_host(request, run)
        else:
            inspection = write_tasks(request, run, datasets)
            if asked.needs("preflight"):
                preflight(inspection, lock, is_target=asked.asks_for("preflight"))
        _fail_broken_families(request)
        broken = request.matrix.broken
        judged = request.plans if asked.asks_for("gate") else []
        pairs = [pair for pair in judged if pair.first.family not in broken]
        sound = [one for one in request.contests if one.firsts[0].family not in broken]
        contests = [(one, standard_of(request.matrix, one.firsts[0].family)) for one in sound]
        jobs = measuring_jobs(request.matrix, asked.to_measure(request))
        if not asked.is_on_cluster:
            write_races(inspection, run, jobs)
            run.save("explored", {f.name: inspection.datasets[f.name] for f in request.explorers})
        firsts = request.sound(request.first_attempts)
        seconds = request.matrix.config.shared.ranking_seconds
        run.write_plan(Plan(broken, jobs, firsts, pairs, contests, seconds))


def write_races(inspection: Inspection, run: RunFolder, jobs: dict[Cell, list[Cell]]) -> None:
    """A race with a stored cell gets one such cell as its yardstick."""
    matrix = inspection.request.matrix
    own = (cells for cells in jobs.values() if measured_together(matrix, cells[:1]))
    races = {cells[0]: in_races(matrix, cells) for cells in own}
    rivals = {race[0]: stored_rivals(matrix, race[0]) for race in itertools.chain(*races.values())}
    stored = list(itertools.chain(*rivals.values()))
    if not set(inspection.cells).issuperset(stored):  # as for a cell that is asked for alone
        inspection = Inspection(Request(matrix, stored, [], [], []), inspection.datasets)
    for first, cells in jobs.items():
        if first.is_pair:
            run.write_races(first, [[cell] for cell in cells])
    for first, its_races in races.items():
        for race in its_races:
            if yardstick := next(filter(inspection.can_run_again, rivals[race[0]]), None):
                run.write_task(_task(yardstick, inspection, 0, 0))
                race.append(yardstick)
        run.write_races(
            first, [part for race in its_races for part in in_parts(race, matrix.store)]
        )


def write_tasks(request: Request, run: RunFolder, datasets: Mapping[str, Dataset]) -> Inspection:
    matrix = request.matrix
    config = masked(matrix.config.layers.merged(), is_marked=True)
    replace_file(run.path / "config.yaml", yaml.safe_dump(config).encode())
    pull(matrix.store)
    inspection = Inspection(request, datasets)
    refuse(inspection.obstacles())
    for warning in inspection.warnings():
        say(f"Warning: {warning}.")
    _retire_stale(inspection)
    stored = set(filter(matrix.store.has, request.cells))
    due = request.sound([cell for cell in request.cells if cell not in stored])
    emptied = [f for f in matrix.families if f.excluded and f.name in inspection.datasets]
    for family in dict.fromkeys([*request.by_family(), *emptied]):
        with request.containing(family):
            update_latest_request(family, inspection)
            for cell in dict.fromkeys([*due, *request.leaders]):
                if cell.family == family.name:
                    run.write_task(_task(cell, inspection, len(stored), len(due)))
    push(matrix.store)
    say(f"Device: {matrix.device_kind}. Cells: {len(stored)} stored, {len(due)} to measure.")
    return inspection


def tasks_on_demand(
    request: Request, cells: Sequence[Cell], datasets: Mapping[str, Dataset]
) -> list[Task]:
    """For cells that a search has chosen, and that no earlier job could know."""
    matrix = request.matrix
    for cell in cells:
        matrix.supported_cell(matrix.store.path(cell))
    inspection = Inspection(Request(matrix, [*cells], [], [], []), datasets)
    refuse(inspection.obstacles())
    _retire_stale(inspection)
    with machine_lock(exclusive=False) as lock:
        preflight(inspection, lock, is_target=False)
    return [_task(cell, inspection, 0, 0) for cell in cells]


def _retire_stale(inspection: Inspection) -> None:
    if inspection.stale:
        folder = inspection.request.matrix.store.retire(list(inspection.stale))
        say(f"Moved {len(inspection.stale)} stale or damaged cell(s) to {folder}")


def _fail_broken_families(request: Request) -> None:
    store = request.matrix.store
    for name, why in request.matrix.broken.items():
        if cells := [cell for cell in request.cells if cell.family == name]:
            note_unchecked(store, name, cells)
            for cell in itertools.filterfalse(store.has, cells):
                store.add_attempt(cell, why, {})


def _task(
    cell: Cell, inspection: Inspection, stored: int, due: int, sides: Sequence[Cell] = ()
) -> Task:
    request, matrix = inspection.request, inspection.request.matrix
    family, shared = matrix.family(cell.family), matrix.config.shared
    dataset = inspection.datasets[cell.family]
    snakefile = str(WORKFLOW_ROOT / "Snakefile")
    own = cell.sides[-1]
    demands, metrics = family.demands(own), suite_of(cell.family).metrics
    program, subject = inspection.identity(own)
    programs = [inspection.identity(side)[0] for side in sides or [own]]
    is_watched = any(p.source or p.trees or p.is_launcher or p.is_watched for p in programs)
    return Task(
        cell=cell,
        spec=inspection.spec(cell),
        program=replace(program, is_watched=is_watched and not demands.aside),
        not_inputs=[str(matrix.store.root), str(shared.cache)],
        gate_limits=family.gate_limits,
        subject=subject,
        assignment=family.assignment(own, dataset),
        demands=demands,
        memory_need_mib=family.memory_need_mib(own),
        metrics={name: asdict(metric) for name, metric in metrics.items()},
        sides=[_task(side, inspection, stored, due, cell.sides) for side in cell.sides]
        if cell.is_pair
        else [],
        pair_seconds=_pair_seconds(cell, inspection),
        stall_seconds=stall_seconds(len(matrix.pairing.plans)),
        adds_seeds=bool(request.plans or request.contests),
        suite=registry().owners[base_name(cell.family)],
        has_preflight=needs_preflight(family, cell),
        data=family.dataset_of(own, dataset).description,
        command=request.command(
            "snakemake", "-s", snakefile, "--cores", "1", str(matrix.store.path(cell))
        ),
        results=str(matrix.store.root),
        may_race=matrix.has_races
        and demands.is_timed
        and not (demands.runs_alone or program.binary),
        address=matrix.store.address,
        # Never `auto`: a GPU that vanishes must fail the cell, not turn it into a CPU cell.
        device=matrix.device_kind if shared.device == "auto" else shared.device,
        accept="diagnostic" if demands.aside else shared.accept,
        busy_limit=shared.busy_limit,
        timeout_seconds=shared.timeout_seconds,
        locked_mhz=matrix.locked_mhz,
        cells_stored_before=stored,
        cells_due=due,
    )


def _pair_seconds(cell: Cell, inspection: Inspection) -> float:
    """Steps take turns whatever the schedule, and loaders only where their rivals would."""
    if not cell.is_pair:
        return 0
    matrix = inspection.request.matrix
    for side in cell.sides:
        demands = matrix.family(cell.family).demands(side)
        is_apart = demands.runs_alone or inspection.identity(side)[0].binary
        if is_apart or not (demands.takes_turns or matrix.has_races):
            return 0
    own = (
        p for p in matrix.pairing.plans if (p.first.family, p.first.row) == (cell.family, cell.row)
    )
    return next((plan.turn_seconds for plan in own), USUAL_TURN_SECONDS)
