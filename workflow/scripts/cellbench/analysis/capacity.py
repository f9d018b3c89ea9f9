"""What each capacity search found, from its attempts in the results folder."""

from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from cellbench.core.capacity import Limit, find_limit
from cellbench.core.cell import Cell
from cellbench.core.record import Record, like_the_newest
from cellbench.storage.latest_request import LatestRequest
from cellbench.storage.store import Store


@dataclass(frozen=True)
class Capacity:
    implementation: str
    recipe: str
    limit: Limit
    memory_cap_mib: int | None
    reasons: list[str]  # why its attempts are diagnostic


def find_capacities(store: Store, request: LatestRequest, attempts: list[Record]) -> list[Capacity]:
    firsts = {Cell.from_path(PurePosixPath(path)): most for path, most in request.searches.items()}
    ceilings = {replace(cell, batch=1): most for cell, most in firsts.items() if cell}
    searches: dict[Cell, list[Record]] = {cell: [] for cell in ceilings}
    for record in attempts:
        searches.setdefault(replace(record.cell, batch=1), []).append(record)
    return [_capacity(store, cell, own, ceilings.get(cell)) for cell, own in searches.items()]


def _capacity(store: Store, cell: Cell, records: list[Record], ceiling: int | None) -> Capacity:
    records = like_the_newest(records)
    outcomes = {
        tried.batch: failure
        for tried in store.attempts_beside(cell)
        if not store.has(tried) and (failure := store.last_failure(tried))
    }
    outcomes |= {record.cell.batch: record.outcome for record in records}
    return Capacity(
        *cell.row,
        limit=find_limit(outcomes, ceiling),
        memory_cap_mib=records[0].spec.work["recipe"].get("memory_cap_mib") if records else None,
        reasons=list(dict.fromkeys(reason for record in records for reason in record.reasons)),
    )
