"""Every cell that is stored or was asked for, and the links that lead to some of them."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import quote

from cellbench.analysis.results import FamilyResults
from cellbench.core.metrics import describe_quantity
from cellbench.core.pairing import PairPlan
from cellbench.core.record import Record
from cellbench.core.spec import Json
from cellbench.core.verdict import Check, benchmark_name


class Reading(NamedTuple):
    text: str = ""
    value: float | None = None  # by which it is sorted
    metric: str = ""


@dataclass(frozen=True)
class IndexedCell:
    path: str
    state: str  # valid, diagnostic, missing or failed
    reading: Reading = field(default_factory=Reading)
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
    if not isinstance(seeds := parts.get("seeds", 0), int):  # a summary's row has their count
        folders.append("|".join(f"seed{seed}" for seed in seeds))
    file = f" /batch{parts['batch']}.json" if parts.get("batch") else ""
    return "#cells=" + quote(
        f"{'/'.join(folders).rstrip('/*')}/{file}", safe="/@*|", errors="backslashreplace"
    )


def link_to_benchmark(name: str) -> str:
    """Of a check or a trend."""
    folder, _, batch = name.rpartition("/batch")
    is_batch = folder and batch.isdigit()
    return link_to_cells({"family": folder, "batch": batch} if is_batch else {"family": name})


def links_to_checks(families: Iterable[FamilyResults]) -> Callable[[Check], str]:
    """A pair may have more seeds than one of its metrics needed. The link leads to those alone."""
    stored = (plan for results in families for plan in results.request.plans)
    plans = {benchmark_name(plan.first): plan for plan in map(PairPlan.from_json, stored)}

    def link(check: Check) -> str:
        if not ((plan := plans.get(check.benchmark)) and (count := check.figures.get("seeds"))):
            return link_to_benchmark(check.benchmark)
        return link_to_cells(vars(plan.first), seeds=[cell.seed for cell in plan.cells(count)])

    return link


def _first_reading(record: Record) -> Reading:
    if record.is_attempt:
        return Reading("out of memory" if record.outcome == "oom" else "fits")
    own = record.ratios if record.sides else record.metrics
    if not (name := next((one for one in ("wall_time", "throughput", *own) if one in own), "")):
        return Reading("" if record.sides else "untimed")
    if record.sides:
        return Reading(f"{record.ratios[name] - 1:+.1%}", record.ratios[name] - 1, name)
    value, unit = record.metrics[name]["value"], record.metrics[name]["unit"]
    return Reading(describe_quantity(value, unit), value, name)
