"""Gates that no cell's own process can decide."""

from cellbench.analysis.engine_gates import engine_gates
from cellbench.core.preflight import Finding, PairName
from cellbench.core.record import Record
from cellbench.core.spec import Json


def derive_gates(
    records: list[Record],
    current: list[Record],
    findings: dict[PairName, Finding],
    limits: dict[str, float],
) -> list[Json]:
    """`current` are those of the records whose code and recipe are the latest."""
    rounds = [record for record in current if record.suite == "models" and record.is_row]
    return [
        *_order_gates(records),
        *_same_work_gates(records, findings),
        *engine_gates(rounds, limits),
    ]


def _same_work_gates(records: list[Record], findings: dict[PairName, Finding]) -> list[Json]:
    """The latest preflight's verdict on a pair, for the cells whose spec it was made with."""
    cells: dict[PairName, list[str]] = {pair: [] for pair in findings}
    for record in records:
        if record.cell.pair in findings and findings[record.cell.pair].spec == record.spec.digest:
            cells[record.cell.pair].append(str(record.cell.path))
    return [
        {
            "gate": "same_work",
            "implementation": pair[0],
            "recipe": pair[1],
            **finding.gates["same_work"],
            "cells": cells[pair],
        }
        for pair, finding in findings.items()
    ]


def _order_gates(records: list[Record]) -> list[Json]:
    """`same_order`: for a seed, every implementation read the same files in the same order."""
    groups: dict[tuple[str, int, int], list[Record]] = {}
    for record in records:
        if "file_order" in record.provenance:
            key = (record.spec.setup, record.cell.batch, record.cell.seed)
            groups.setdefault(key, []).append(record)
    return [_same_order(group) for group in groups.values()]


def _same_order(group: list[Record]) -> Json:
    implementations = len({record.cell.implementation for record in group})
    orders = len({record.provenance["file_order"] for record in group})
    return {
        "gate": "same_order",
        "passed": orders == 1 if implementations > 1 else None,
        "detail": (
            f"{implementations} implementation(s) were given {orders} file order(s) "
            f"for seed {group[0].cell.seed}"
        ),
        "cells": [str(record.cell.path) for record in group],
    }
