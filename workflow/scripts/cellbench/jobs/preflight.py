"""The preflight job: tries each pair once, before any of its cells is measured."""

import sys
from collections import Counter
from dataclasses import replace

from cellbench.core.atomic import encode_json, replace_file
from cellbench.core.cell import Cell
from cellbench.core.errors import GateFailed, refuse
from cellbench.core.family import Family
from cellbench.core.preflight import Finding, PairName, read_finding, write_finding
from cellbench.core.program import Program
from cellbench.core.spec import Json
from cellbench.jobs.request import Request
from cellbench.jobs.run_folder import RunFolder
from cellbench.jobs.survey import Survey
from cellbench.meters.device import select_gpu
from cellbench.meters.steps import run_steps


def preflight(request: Request, run: RunFolder, lock_descriptor: int, *, is_target: bool) -> None:
    """As the target, it tries every pair and fails on any fault. On the way to measuring, it
    tries only the pairs with a cell due and no clean finding, and leaves a fault to their cells.
    """
    store = request.matrix.store
    cells = request.cells if is_target else [*run.read_plan(), *request.leaders]
    cells = request.needing_preflight(cells)
    faults = []
    if cells:
        survey = Survey(replace(request, cells=cells, first_attempts=[], plans=[]))
        refuse(survey.unknowns)
        for family, own in survey.request.by_family().items():
            first_cells = _first_of_each_pair(own)
            due = [
                cell
                for pair, cell in first_cells.items()
                if is_target or not _holds(read_finding(store, family.name, pair), survey, cell)
            ]
            faults += _try_pairs(family, due, survey, lock_descriptor) if due else []
    if faults and is_target:
        raise GateFailed(f"the preflight found {len(faults)} fault(s), listed above.")
    replace_file(run.preflight_file, encode_json(faults))


def _first_of_each_pair(cells: list[Cell]) -> dict[PairName, Cell]:
    first: dict[PairName, Cell] = {}
    for cell in cells:
        first.setdefault(cell.pair, cell)
    return first


def _holds(finding: Finding | None, survey: Survey, cell: Cell) -> bool:
    return bool(finding and finding.spec == survey.spec(cell).digest and not finding.faults())


def _try_pairs(
    family: Family, cells: list[Cell], survey: Survey, lock_descriptor: int
) -> list[str]:
    store, shared = survey.request.matrix.store, family.config.shared
    gpu = select_gpu(shared.device)
    logs = store.root / "logs" / family.name / "preflight"
    logs.mkdir(parents=True, exist_ok=True)

    def run(name: str, program: Program, assignment: Json, steps: list[Json]) -> list[Json]:
        with (logs / f"{name}.log").open("wb") as log:
            uuid, timeout_seconds = gpu.uuid if gpu else None, shared.timeout_seconds
            return run_steps(
                family.deploy(name, program),
                assignment,
                steps,
                uuid,
                log,
                lock_descriptor,
                timeout_seconds,
            )

    findings = family.preflight(cells, survey.datasets[family.name], run)
    faults = []
    for cell in cells:
        finding = replace(findings[cell.pair], spec=survey.spec(cell).digest)
        write_finding(store, family.name, cell.pair, finding)
        faults += [f"{cell.implementation} {cell.recipe}: {fault}" for fault in finding.faults()]
    marks = Counter(finding.gates["same_work"]["mark"] for finding in findings.values())
    tally = ", ".join(f"{count} {mark}" for mark, count in marks.most_common())
    print(f"Preflight of {family.name}: {len(cells)} pair(s): {tally}.", file=sys.stderr)
    if faults:
        print(*(f"  {fault}" for fault in faults), f"  Logs: {logs}", sep="\n", file=sys.stderr)
    return faults
