"""For each implementation and recipe: what was measured, and why the rest was not."""

import pandas as pd

from cellbench.analysis.frames import as_frame
from cellbench.analysis.results import FamilyResults
from cellbench.core.cell import Cell

COLUMNS = [
    *("family", "implementation", "recipe", "device", "state", "same_work"),
    *("done", "failed", "missing", "reason", "data"),
]


def coverage(results: FamilyResults) -> pd.DataFrame:
    stored = {record.cell for record in results.records}
    faults = results.faults
    rows: dict[tuple[str, str], set[Cell]] = {
        (row.implementation, row.recipe): set() for row in results.request.rows
    }
    for cell in [*results.request.cells(results.name), *sorted(stored), *faults]:
        rows.setdefault(cell.row, set()).add(cell)
    unsupported = {(p.implementation, p.recipe): p.unsupported for p in results.request.rows}
    device = "/".join(sorted(set(results.cells["device"]))) or results.request.device
    data, table = results.data, []
    for row, cells in rows.items():
        done, failed = len(cells & stored), len(cells & faults.keys())
        missing = len(cells) - done - failed
        reasons = dict.fromkeys(faults[cell] for cell in sorted(cells & faults.keys()))
        reason = " | ".join(reasons) if cells else unsupported[row]
        state = _state(done, failed, missing)
        finding = results.findings.get(row) if cells else None
        mark = finding.gates["same_work"]["mark"] if finding else ""
        counts = (done, failed, missing)
        table.append([results.name, *row, device, state, mark, *counts, reason, data])
    return as_frame((dict(zip(COLUMNS, row, strict=True)) for row in table), COLUMNS)


def _state(done: int, failed: int, missing: int) -> str:
    if failed:
        return "failed"
    if missing:
        return "partial" if done else "missing"
    return "done" if done else "unsupported"
