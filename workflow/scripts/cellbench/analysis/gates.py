"""Gates that take several cells to decide."""

from cellbench.core.record import Record
from cellbench.core.spec import Json


def derive_gates(records: list[Record]) -> list[Json]:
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
