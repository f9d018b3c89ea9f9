"""Reads a family's folder into one row for each cell."""

import functools
import statistics
from collections.abc import Collection
from dataclasses import dataclass, replace

import pandas as pd

from cellbench.analysis.analyst import analyst_of
from cellbench.analysis.capacity import Capacity, find_capacities
from cellbench.analysis.explanations import explained
from cellbench.analysis.frames import as_frame
from cellbench.analysis.pairs import pair_checks, plan_records, subject_notes, uncompared
from cellbench.core.cell import Cell
from cellbench.core.errors import BadInput
from cellbench.core.finding import Finding, RowName
from cellbench.core.metrics import METRICS
from cellbench.core.pairing import PairPlan
from cellbench.core.record import Record, describe_failed_gates, failed_work_gates
from cellbench.core.spec import Json
from cellbench.core.speed import schedule_of, speed_of
from cellbench.core.verdict import GATE_OUTCOMES, Check, accepted
from cellbench.plan.suites import suite_of
from cellbench.storage.findings import read_finding
from cellbench.storage.latest_request import LatestRequest, read_latest_request
from cellbench.storage.record_file import DamagedRecord
from cellbench.storage.store import Store

_BEFORE_METRICS = [
    *("family", "implementation", "recipe", "seed", "batch", "device", "status", "same_work"),
]
_AFTER_METRICS = [
    *("reasons", "failed_gates", "missing", "notes", "cpu", "gpu", "setup"),
    *("implementation_label", "recipe_label", "is_current", "session", "time", "path", "command"),
    *("data", "gates", "outcome", "is_row", "schedule", "caveat"),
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
    store: Store
    request: LatestRequest
    records: list[Record]
    standings: dict[Cell, Standing]
    damaged: dict[Cell, str]
    failures: dict[Cell, str]
    findings: dict[RowName, Finding]
    gates: list[Json]
    capacities: list[Capacity]
    comparisons: list[Check]  # of its pairs
    cells: pd.DataFrame

    @property
    def current(self) -> dict[Cell, Record]:
        return {one.cell: one for one in self.records if self.standings[one.cell].is_current}

    @property
    def latest(self) -> list[Record]:
        """Those that the latest run checked. Others may be of code that has changed since."""
        asked = {(row.implementation, row.recipe) for row in self.request.rows}
        return [one for cell, one in self.current.items() if not asked or cell.row in asked]

    @functools.cached_property
    def faults(self) -> dict[Cell, str]:
        """Why each failed or damaged cell is in no table."""
        return self.failures | {cell: f"damaged: {why}" for cell, why in self.damaged.items()}

    @property
    def data(self) -> str:
        return " | ".join(self.cells["data"].unique()) or self.request.data


def load_folder(store: Store) -> list[FamilyResults]:
    if not (families := store.families()):
        raise BadInput(f"{store.root} holds no results. Check the folder's name, or measure first.")
    return [load_family(store, name) for name in families]


def load_family(store: Store, name: str, only: Collection[Cell] | None = None) -> FamilyResults:
    analyst, request = analyst_of(name), read_latest_request(store, name)
    request = replace(request, view=request.view | _measured_view(store, request))
    records, damaged = [], {}
    for cell in store.cells(name):
        try:
            if only is None or cell in only:
                records.append(store.read(cell))
        except DamagedRecord as error:
            damaged[cell] = str(error)
    failures = {
        cell: reason
        for cell in request.cells(name)
        if not store.has(cell) and (reason := store.last_failure(cell))
    }
    records.sort(key=lambda record: request.position(record.cell))
    names = dict.fromkeys(cell.row for cell in [*request.cells(name), *(r.cell for r in records)])
    findings = {row: found for row in names if (found := read_finding(store, name, row))}
    labels = _labels(records, request)
    current = [record for record in records if labels[record.cell] == record.cell.row]
    gates = _same_work_gates(records, findings)
    gates += analyst.gates(records, current, request.gate_limits)
    standings = _standings(records, gates, labels)
    rows = [_row(record, standings[record.cell], labels[record.cell]) for record in records]
    return FamilyResults(
        name=name,
        store=store,
        request=request,
        records=records,
        standings=standings,
        damaged=damaged,
        failures=failures,
        findings=findings,
        gates=gates,
        capacities=find_capacities(store, request, [r for r in current if r.is_attempt]),
        comparisons=_comparisons(store, request, current),
        cells=as_frame(rows, [*_BEFORE_METRICS, *METRICS, *_AFTER_METRICS]).astype(
            {**dict.fromkeys(METRICS, "float64"), "is_row": "bool"}
        ),
    )


def _measured_view(store: Store, request: LatestRequest) -> dict[str, float]:
    """The median throughput of each row. One that has none in samples/s is left out."""
    view = {}
    for key, row in request.measured_view.items():
        family, *names = row.split("/")
        if read_latest_request(store, family).measured_view:  # it might lead back here
            continue
        own = (one for one in load_family(store, family).latest if [*one.cell.row] == names)
        speeds = [speed_of(one) for one in own if one.counts == "samples"]
        if rates := [speed.measured for speed in speeds if speed]:
            view[key] = statistics.median(rates)
    return view


def _comparisons(store: Store, request: LatestRequest, records: list[Record]) -> list[Check]:
    stored = {record.cell: record for record in records}
    checks, firsts = list[Check](), []
    for plan in map(PairPlan.from_json, request.plans):
        own = plan_records(plan, stored)
        found = pair_checks(plan, own, store.last_failure(plan.cells(len(own) + 1)[-1]))
        found = [replace(one, title=plan.title) for one in explained(plan, found, own, stored)]
        checks += map(accepted, found) if plan.is_accepted else found
        firsts += own[:1]
    return checks + uncompared(checks) + subject_notes(firsts)


def _labels(records: list[Record], request: LatestRequest) -> Labels:
    """An earlier version of an implementation or recipe gets its own label, so none is pooled."""
    by_age = sorted(records, key=lambda record: str(record.provenance["time"]))
    versions = {
        r.cell: (
            suite_of(r.cell.family).subject_name(r.cell),
            r.spec.implementation_version,
            r.spec.recipe_version,
        )
        for r in by_age
    }
    subjects = {name: version for name, version, _ in versions.values()} | request.subjects
    recipes = {cell.recipe: own[2] for cell, own in versions.items()} | request.recipes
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
        standings[record.cell] = Standing(own, reasons, labels[record.cell] == record.cell.row)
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
        "caveat": record.caveat,
        "schedule": record.provenance.get("method") or schedule_of(record)["method"],
    }


def _same_work_gates(records: list[Record], findings: dict[RowName, Finding]) -> list[Json]:
    """The latest preflight's verdict on a row, for the cells whose spec it was made with."""
    cells: dict[RowName, list[str]] = {row: [] for row in findings}
    for record in records:
        if record.cell.row in findings and findings[record.cell.row].spec == record.spec.digest:
            cells[record.cell.row].append(str(record.cell.path))
    return [
        {
            "gate": "same_work",
            "implementation": row[0],
            "recipe": row[1],
            **finding.gates["same_work"],
            "cells": cells[row],
        }
        for row, finding in findings.items()
    ]
