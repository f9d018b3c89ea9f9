"""A family's gates, missing cells and searches, as the checks of a verdict."""

from collections.abc import Collection, Iterator

from cellbench.analysis.results import FamilyResults
from cellbench.core.cell import Cell
from cellbench.core.record import ASIDE_REASON
from cellbench.core.verdict import GATE_OUTCOMES, Check, benchmark_name


def gate_checks(results: FamilyResults, cells: Collection[Cell]) -> list[Check]:
    searched = {(one.implementation, one.recipe) for one in results.capacities}
    rows: dict[str, list[Cell]] = {}
    for cell in sorted(cells):
        if cell.row not in searched:
            rows.setdefault(benchmark_name(cell), []).append(cell)
    checks = [check for name, own in rows.items() for check in _row_checks(results, name, own)]
    asked = {cell.row for cell in cells}
    return checks + [
        Check(
            f"{results.name}/{one.implementation}/{one.recipe}",
            "largest_batch",
            "passed" if one.limit.is_confirmed else "unconfirmed",
            str(one.limit),
            one.reasons,
            {"value": one.limit.largest_batch},
        )
        for one in results.capacities
        if (one.implementation, one.recipe) in asked
    ]


def _row_checks(results: FamilyResults, name: str, cells: list[Cell]) -> Iterator[Check]:
    stored = [results.standings[cell] for cell in cells if cell in results.standings]
    if absent := [cell for cell in cells if cell not in results.standings]:
        why = results.failures.get(absent[0]) or results.damaged.get(absent[0]) or "not measured"
        detail = f"{len(absent)} of {len(cells)} are missing: {why}"
        yield Check(name, "cells", "unconfirmed", detail)
    reasons = list(dict.fromkeys(reason for one in stored for reason in one.reasons))
    if ASIDE_REASON in reasons and not absent:  # such a cell has no gate that could pass
        yield Check(name, "cells", "passed", "all are measured", reasons)
    for gate in dict.fromkeys(gate for one in stored for gate in one.gates):
        verdicts = [one.gates[gate] for one in stored if gate in one.gates]
        worst = min(verdicts, key=lambda verdict: list(GATE_OUTCOMES).index(verdict["passed"]))
        yield Check(name, gate, GATE_OUTCOMES[worst["passed"]], worst["detail"], reasons)
