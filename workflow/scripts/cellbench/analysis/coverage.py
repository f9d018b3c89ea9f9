"""For each implementation and recipe: what was measured, and why the rest was not."""

import pandas as pd

from cellbench.analysis.results import FamilyResults
from cellbench.core.cell import Cell

COLUMNS = [
    *("family", "implementation", "recipe", "device", "state", "same_work"),
    *("done", "failed", "missing", "reason", "data"),
]


def coverage(results: FamilyResults) -> pd.DataFrame:
    stored = {record.cell for record in results.records}
    faults = results.faults
    pairs: dict[tuple[str, str], set[Cell]] = {
        (pair.implementation, pair.recipe): set() for pair in results.census.pairs
    }
    for cell in [*results.census.cells(results.name), *sorted(stored), *faults]:
        pairs.setdefault(cell.pair, set()).add(cell)
    unsupported = {(p.implementation, p.recipe): p.unsupported for p in results.census.pairs}
    device = "/".join(sorted(set(results.cells["device"]))) or results.census.device
    data, rows = results.data, []
    for pair, cells in pairs.items():
        done, failed = len(cells & stored), len(cells & faults.keys())
        missing = len(cells) - done - failed
        reasons = dict.fromkeys(faults[cell] for cell in sorted(cells & faults.keys()))
        reason = " | ".join(reasons) if cells else unsupported[pair]
        state = _state(done, failed, missing)
        finding = results.findings.get(pair) if cells else None
        mark = finding.gates["same_work"]["mark"] if finding else ""
        counts = (done, failed, missing)
        rows.append([results.name, *pair, device, state, mark, *counts, reason, data])
    return pd.DataFrame(rows, columns=COLUMNS)


def _state(done: int, failed: int, missing: int) -> str:
    if failed:
        return "failed"
    if missing:
        return "partial" if done else "missing"
    return "done" if done else "unsupported"
