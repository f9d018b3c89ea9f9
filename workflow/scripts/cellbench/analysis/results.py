"""Reads a family's folder into one row for each cell."""

from dataclasses import dataclass

import pandas as pd

from cellbench.analysis.gates import derive_gates
from cellbench.core.cell import Cell
from cellbench.core.census import Census, read_census
from cellbench.core.metrics import METRICS
from cellbench.core.preflight import Finding, PairName, read_finding
from cellbench.core.record import DamagedRecord, Record, describe_failed_gates
from cellbench.core.spec import Json, digest
from cellbench.core.store import Store

COLUMNS = [
    *("family", "implementation", "recipe", "seed", "batch", "device", "status", "same_work"),
    *METRICS,
    *("reasons", "failed_gates", "missing", "notes", "cpu", "gpu", "setup"),
    *("implementation_label", "recipe_label", "is_current", "session", "time", "path", "command"),
]


@dataclass(frozen=True)
class FamilyResults:
    name: str
    census: Census
    records: list[Record]
    damaged: dict[Cell, str]
    failures: dict[Cell, str]
    findings: dict[PairName, Finding]
    gates: list[Json]
    cells: pd.DataFrame


def load_family(store: Store, name: str) -> FamilyResults:
    census = read_census(store, name)
    records, damaged = [], {}
    for cell in store.cells(name):
        try:
            records.append(store.read(cell))
        except DamagedRecord as error:
            damaged[cell] = str(error)
    failures = {
        cell: reason
        for cell in census.cells(name)
        if not store.has(cell) and (reason := store.last_failure(cell))
    }
    records.sort(key=lambda record: census.position(record.cell))
    pairs = dict.fromkeys(cell.pair for cell in [*census.cells(name), *(r.cell for r in records)])
    findings = {pair: found for pair in pairs if (found := read_finding(store, name, pair))}
    gates = derive_gates(records, findings)
    return FamilyResults(
        name,
        census,
        records,
        damaged,
        failures,
        findings,
        gates,
        _cell_table(records, census, gates),
    )


def _cell_table(records: list[Record], census: Census, gates: list[Json]) -> pd.DataFrame:
    """An earlier version of an implementation or recipe gets its own label, so none is pooled."""
    by_age = sorted(records, key=lambda record: str(record.provenance["time"]))
    subjects = {r.cell.implementation: digest(r.spec.subject) for r in by_age} | census.subjects
    recipes = {r.cell.recipe: digest(r.spec.work["recipe"]) for r in by_age} | census.recipes
    derived: dict[str, dict[str, Json]] = {}
    for gate in gates:
        for path in gate["cells"]:
            derived.setdefault(path, {})[gate["gate"]] = gate
    rows = []
    for record in records:
        cell, spec = record.cell, record.spec
        row = _row(record, derived.get(str(cell.path), {}))
        row["implementation_label"] = _label(cell.implementation, spec.subject, subjects)
        row["recipe_label"] = _label(cell.recipe, spec.work["recipe"], recipes)
        labels = (row["implementation_label"], row["recipe_label"])
        rows.append({**row, "is_current": labels == (cell.implementation, cell.recipe)})
    return pd.DataFrame(rows, columns=COLUMNS).astype(dict.fromkeys(METRICS, "float64"))


def _label(name: str, definition: object, current: dict[str, str]) -> str:
    version = digest(definition)
    return name if version == current[name] else f"{name} (earlier, {version[:6]})"


def _row(record: Record, derived: dict[str, Json]) -> Json:
    # Where both have a gate, the worse holds.
    failed = {name: gate for name, gate in record.gates.items() if gate["passed"] is False}
    gates = record.gates | derived | failed
    reasons = list(dict.fromkeys([*record.reasons, *describe_failed_gates(gates)]))
    missing = [f"{name}: {m['missing']}" for name, m in record.metrics.items() if "missing" in m]
    return {
        **vars(record.cell),
        "device": record.spec.work["device"],
        "status": "diagnostic" if reasons else "valid",
        **{name: metric["value"] for name, metric in record.metrics.items()},
        "reasons": " | ".join(reasons),
        "failed_gates": " | ".join(name for name in gates if gates[name]["passed"] is False),
        "same_work": gates.get("same_work", {}).get("mark", "not assessed"),
        "missing": " | ".join(missing),
        "notes": " | ".join(record.notes),
        "cpu": record.spec.hardware["cpu"],
        "gpu": record.spec.hardware["gpu"] or "",
        "setup": record.spec.setup,
        "session": record.provenance["session"],
        "time": record.provenance["time"],
        "path": str(record.cell.path),
        "command": record.provenance["command"],
    }
