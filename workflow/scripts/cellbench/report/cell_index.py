"""Every cell that is stored or was asked for, and the links that lead to some of them."""

from collections.abc import Iterator
from dataclasses import dataclass
from urllib.parse import quote

from cellbench.analysis.results import FamilyResults
from cellbench.core.metrics import describe_quantity
from cellbench.core.record import Record
from cellbench.core.spec import Json


@dataclass(frozen=True)
class IndexedCell:
    path: str
    state: str  # valid, diagnostic, missing or failed
    reading: str = ""
    detail: str = ""
    command: str = ""


def index_cells(results: FamilyResults) -> Iterator[IndexedCell]:
    for record in results.records:
        standing = results.standings[record.cell]
        remarks = standing.reasons + ([] if standing.is_current else ["it is of earlier code"])
        yield IndexedCell(
            str(record.cell.path),
            "diagnostic" if standing.reasons else "valid",
            _first_reading(record),
            "; ".join(remarks),
            record.provenance["command"],
        )
    for cell in dict.fromkeys([*results.request.cells(results.name), *results.damaged]):
        if cell not in results.standings:
            fault = results.faults.get(cell, "")
            yield IndexedCell(str(cell.path), "failed" if fault else "missing", detail=fault)


def link_to_cells(row: Json, **chosen: object) -> str:
    """The index on the page, filtered by a path in which `*` is any name, and `a|b` either."""
    parts = {**row, **chosen}
    folders = [parts.get(key) or "*" for key in ("family", "implementation", "recipe")]
    file = f" /batch{parts['batch']}.json" if parts.get("batch") else ""
    return "#cells=" + quote(
        f"{'/'.join(folders).rstrip('/*')}/{file}", safe="/@*", errors="backslashreplace"
    )


def link_to_benchmark(name: str) -> str:
    """Of a check or a trend."""
    folder, _, batch = name.rpartition("/batch")
    is_batch = folder and batch.isdigit()
    return link_to_cells({"family": folder, "batch": batch} if is_batch else {"family": name})


def _first_reading(record: Record) -> str:
    if record.is_attempt:
        return "out of memory" if record.outcome == "oom" else "fits"
    if record.sides:
        ratios = record.ratios
        name = next((name for name in ("wall_time", "throughput", *ratios) if name in ratios), "")
        return name and f"{name} {ratios[name] - 1:+.1%}"
    names = ["wall_time", "throughput", *record.metrics]
    metric = next((record.metrics[name] for name in names if name in record.metrics), None)
    return describe_quantity(metric["value"], metric["unit"]) if metric else "untimed"
