"""Tries each row once, before any of its cells is measured."""

import sys
from collections import Counter
from dataclasses import replace

from cellbench.core.cell import Cell
from cellbench.core.errors import GateFailed
from cellbench.core.finding import Finding, RowName
from cellbench.core.program import Program
from cellbench.core.spec import Json
from cellbench.measure.steps import run_steps
from cellbench.meters.device import select_gpu
from cellbench.plan.capabilities import Preflights, needs_preflight
from cellbench.plan.environments import deploy
from cellbench.plan.family import Family
from cellbench.plan.inspection import Inspection
from cellbench.storage.findings import read_finding, write_finding


def preflight(inspection: Inspection, lock_descriptor: int, *, is_target: bool) -> None:
    """As the target, it tries every row and fails on any fault. On the way to measuring, it
    tries only the rows with a cell due and no clean finding, and leaves a fault to their cells.
    """
    request, store = inspection.request, inspection.request.matrix.store
    due = [cell for cell in request.cells if is_target or not store.has(cell)]
    faults = []
    for family, cells in replace(request, cells=[*due, *request.leaders]).by_family().items():
        with request.containing(family):
            rows = _first_of_each_row([cell for cell in cells if needs_preflight(family, cell)])
            own = [
                cell
                for row, cell in rows.items()
                if is_target or not _holds(read_finding(store, family.name, row), inspection, cell)
            ]
            faults += _try_rows(family, own, inspection, lock_descriptor) if own else []
    if faults and is_target:
        raise GateFailed(f"the preflight found {len(faults)} fault(s), listed above.")


def _first_of_each_row(cells: list[Cell]) -> dict[RowName, Cell]:
    first: dict[RowName, Cell] = {}
    for cell in cells:
        first.setdefault(cell.row, cell)
    return first


def _holds(finding: Finding | None, inspection: Inspection, cell: Cell) -> bool:
    return bool(finding and finding.spec == inspection.spec(cell).digest and not finding.faults())


def _try_rows(
    family: Family, cells: list[Cell], inspection: Inspection, lock_descriptor: int
) -> list[str]:
    store, shared = inspection.request.matrix.store, family.config.shared
    gpu = select_gpu(shared.device)
    logs = store.root / "logs" / family.name / "preflight"
    logs.mkdir(parents=True, exist_ok=True)

    def run(name: str, program: Program, assignment: Json, steps: list[Json]) -> list[Json]:
        with (logs / f"{name}.log").open("wb") as log:
            uuid, timeout_seconds = gpu.uuid if gpu else None, shared.timeout_seconds
            return run_steps(
                deploy(family, name, program),
                assignment,
                steps,
                uuid,
                log,
                lock_descriptor,
                timeout_seconds,
            )

    assert isinstance(family, Preflights)
    findings = family.preflight(cells, inspection.datasets[family.name], run)
    faults = []
    for cell in cells:
        finding = replace(findings[cell.row], spec=inspection.spec(cell).digest)
        write_finding(store, family.name, cell.row, finding)
        faults += [f"{cell.implementation} {cell.recipe}: {fault}" for fault in finding.faults()]
    marks = Counter(finding.gates["same_work"]["mark"] for finding in findings.values())
    tally = ", ".join(f"{count} {mark}" for mark, count in marks.most_common())
    print(f"Preflight of {family.name}: {len(cells)} row(s): {tally}.", file=sys.stderr)
    if faults:
        print(*(f"  {fault}" for fault in faults), f"  Logs: {logs}", sep="\n", file=sys.stderr)
    return faults
