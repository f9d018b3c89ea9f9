"""Reads a family's folder into one row for each cell."""

import functools
from collections.abc import Collection
from dataclasses import dataclass

import pandas as pd

from cellbench.analysis.capacity import Capacity, find_capacities
from cellbench.analysis.gates import derive_gates
from cellbench.analysis.pairs import pair_checks, plan_records, subject_notes, uncompared
from cellbench.core.cell import Cell
from cellbench.core.census import Census, read_census, subject_name
from cellbench.core.errors import BadInput
from cellbench.core.metrics import METRICS
from cellbench.core.pairing import PairPlan
from cellbench.core.preflight import Finding, PairName, read_finding
from cellbench.core.record import DamagedRecord, Record, describe_failed_gates, failed_work_gates
from cellbench.core.spec import Json
from cellbench.core.store import Store
from cellbench.core.verdict import GATE_OUTCOMES, Check

COLUMNS = [
    *("family", "implementation", "recipe", "seed", "batch", "device", "status", "same_work"),
    *METRICS,
    *("reasons", "failed_gates", "missing", "notes", "cpu", "gpu", "setup"),
    *("implementation_label", "recipe_label", "is_current", "session", "time", "path", "command"),
    *("data", "gates", "outcome", "is_row"),
]

Labels = dict[Cell, tuple[str, str]]


@dataclass(frozen=True)
class Standing:
    """How a cell stands once the gates across cells are counted."""

    gates: dict[str, Json]
    reasons: list[str]
    is_current: bool

    @property
    def failed_work_gates(self) -> list[str]:
        return failed_work_gates(self.gates)

    def verdict(self, gate: str) -> bool | None:
        passed: bool | None = self.gates.get(gate, {}).get("passed")
        return passed


@dataclass(frozen=True)
class FamilyResults:
    name: str
    suite: str
    census: Census
    records: list[Record]
    standings: dict[Cell, Standing]
    damaged: dict[Cell, str]
    failures: dict[Cell, str]
    findings: dict[PairName, Finding]
    gates: list[Json]
    capacities: list[Capacity]
    comparisons: list[Check]  # of its pairs
    cells: pd.DataFrame

    @property
    def latest(self) -> list[Record]:
        """Those that the latest run checked. Others may be of code that has changed since."""
        asked = {(pair.implementation, pair.recipe) for pair in self.census.pairs}
        current = (record for record in self.records if self.standings[record.cell].is_current)
        return [record for record in current if not asked or record.cell.pair in asked]

    @functools.cached_property
    def faults(self) -> dict[Cell, str]:
        """Why each failed or damaged cell is in no table."""
        return self.failures | {cell: f"damaged: {why}" for cell, why in self.damaged.items()}

    @property
    def data(self) -> str:
        return " | ".join(self.cells["data"].unique()) or self.census.data


def load_folder(store: Store) -> list[FamilyResults]:
    if not (families := store.families()):
        raise BadInput(f"{store.root} holds no results. Check the folder's name, or measure first.")
    return [load_family(store, name) for name in families]


def load_family(store: Store, name: str, only: Collection[Cell] | None = None) -> FamilyResults:
    census = read_census(store, name)
    records, damaged = [], {}
    for cell in store.cells(name):
        try:
            if only is None or cell in only:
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
    labels = _labels(records, census)
    current = [record for record in records if labels[record.cell] == record.cell.pair]
    gates = derive_gates(records, current, findings, census.gate_limits)
    standings = _standings(records, gates, labels)
    rows = [_row(record, standings[record.cell], labels[record.cell]) for record in records]
    return FamilyResults(
        name=name,
        suite=records[0].suite if records else census.suite,
        census=census,
        records=records,
        standings=standings,
        damaged=damaged,
        failures=failures,
        findings=findings,
        gates=gates,
        capacities=find_capacities(store, census, [r for r in current if r.is_attempt]),
        comparisons=_comparisons(store, census, current),
        cells=pd.DataFrame(rows, columns=COLUMNS).astype(
            {**dict.fromkeys(METRICS, "float64"), "is_row": "bool"}
        ),
    )


def _comparisons(store: Store, census: Census, records: list[Record]) -> list[Check]:
    stored = {record.cell: record for record in records}
    checks, firsts = [], []
    for plan in map(PairPlan.from_json, census.plans):
        own = plan_records(plan, stored)
        checks += pair_checks(plan, own, store.last_failure(plan.cells(len(own) + 1)[-1]))
        firsts += own[:1]
    return checks + uncompared(checks) + subject_notes(firsts)


def _labels(records: list[Record], census: Census) -> Labels:
    """An earlier version of an implementation or recipe gets its own label, so none is pooled."""
    by_age = sorted(records, key=lambda record: str(record.provenance["time"]))
    versions = {
        r.cell: (
            subject_name(r.cell, r.suite),
            r.spec.implementation_version,
            r.spec.recipe_version,
        )
        for r in by_age
    }
    subjects = {name: version for name, version, _ in versions.values()} | census.subjects
    recipes = {cell.recipe: own[2] for cell, own in versions.items()} | census.recipes
    return {
        cell: (
            _label(cell.implementation, subject, subjects[name]),
            _label(cell.recipe, recipe, recipes[cell.recipe]),
        )
        for cell, (name, subject, recipe) in versions.items()
    }


def _label(name: str, version: str, current: str) -> str:
    return name if version == current else f"{name} (earlier, {version[:6]})"


def _standings(records: list[Record], gates: list[Json], labels: Labels) -> dict[Cell, Standing]:
    derived: dict[str, dict[str, Json]] = {}
    for gate in gates:
        for path in gate["cells"]:
            derived.setdefault(path, {})[gate["gate"]] = gate
    standings = {}
    for record in records:
        # Where both have a gate, the worse holds.
        failed = {name: gate for name, gate in record.gates.items() if gate["passed"] is False}
        own = record.gates | derived.get(str(record.cell.path), {}) | failed
        reasons = list(dict.fromkeys([*record.reasons, *describe_failed_gates(own)]))
        standings[record.cell] = Standing(own, reasons, labels[record.cell] == record.cell.pair)
    return standings


def _row(record: Record, standing: Standing, labels: tuple[str, str]) -> Json:
    gates = standing.gates
    missing = [f"{name}: {m['missing']}" for name, m in record.metrics.items() if "missing" in m]
    return {
        **vars(record.cell),
        "device": record.spec.work["device"],
        "status": "diagnostic" if standing.reasons else "valid",
        **{name: metric["value"] for name, metric in record.metrics.items()},
        "reasons": " | ".join(standing.reasons),
        "failed_gates": " | ".join(name for name in gates if gates[name]["passed"] is False),
        "same_work": gates.get("same_work", {}).get("mark", "not assessed"),
        "missing": " | ".join(missing),
        "notes": " | ".join(record.notes),
        "cpu": record.spec.hardware["cpu"],
        "gpu": record.spec.hardware["gpu"] or "",
        "setup": record.spec.setup,
        "implementation_label": labels[0],
        "recipe_label": labels[1],
        "is_current": standing.is_current,
        "session": record.provenance["session"],
        "time": record.provenance["time"],
        "path": str(record.cell.path),
        "command": record.provenance["command"],
        "data": record.provenance.get("data", ""),
        "gates": " | ".join(f"{name}: {GATE_OUTCOMES[g['passed']]}" for name, g in gates.items()),
        "outcome": record.outcome,
        "is_row": record.is_row,
    }
