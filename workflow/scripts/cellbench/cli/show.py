"""`cellbench show`: a cell, or any folder of results, in words."""

import os
from pathlib import Path

from cellbench.analysis.family import analyse_family, analyse_folder
from cellbench.analysis.results import FamilyResults, load_family
from cellbench.core.cell import Cell
from cellbench.core.errors import BadInput, Unconfirmed
from cellbench.core.record import Record
from cellbench.report.account import describe_record
from cellbench.report.part import Selection, report_of
from cellbench.report.rows import describe_capacity
from cellbench.report.text import describe_families
from cellbench.storage.record_file import DamagedRecord, read_record
from cellbench.storage.store import Store


def show(written: Path) -> None:
    path = Path(os.path.abspath(written))  # noqa: PTH100 (without `..`, and with its links)
    if not path.exists():
        raise BadInput(f"{written} does not exist. Give a cell's file or a results folder.")
    try:
        if path.is_file() and not Cell.from_path(path):
            print(describe_record(read_record(path), path))
            return
        is_family = path.name in Store(path.parent).families()
        files = [] if is_family else _cell_files(path)
        scopes = _show_cells(files) if files else _show_families(path, is_family)
    except DamagedRecord as error:
        is_stray = path.is_file() and not Cell.from_path(path)
        remedy = "Give a cell's file." if is_stray else "Set it aside with cellbench retire."
        raise BadInput(f"{written} is not a whole cell: {error}. {remedy}") from None
    for report in dict.fromkeys(report_of(results.name) for results, _ in scopes):
        own = [scope for scope in scopes if report_of(scope[0].name) is report]
        print(*(f"{line}\n" for line in report.closing(own)), sep="", end="", flush=True)
    rows = {record.cell.row for _, records in scopes for record in records}
    unconfirmed = [
        one
        for results, _ in scopes
        for one in results.capacities
        if not one.limit.is_confirmed and (not files or (one.implementation, one.recipe) in rows)
    ]
    if unconfirmed:
        raise Unconfirmed(f"{len(unconfirmed)} capacity limit(s) are unconfirmed.")


def _cell_files(path: Path) -> list[Path]:
    """A cell, or those in the folder of an implementation, a recipe or a seed."""
    patterns = ("batch*.json", "seed*/batch*.json", "*/seed*/batch*.json")
    files = [path] if path.is_file() else [f for pattern in patterns for f in path.glob(pattern)]
    return sorted(filter(Cell.from_path, files))


def _show_cells(files: list[Path]) -> list[Selection]:
    store = Store(files[0].parents[4])
    records = [store.read(cell) for cell in map(Cell.from_path, files) if cell]
    results = load_family(store, records[0].cell.family)
    _print_accounts(store, results, records)
    rows = {record.cell.row for record in records}
    for one in results.capacities:
        if (one.implementation, one.recipe) in rows:
            print(describe_capacity(one))
    return [(results, records)]


def _show_families(path: Path, is_family: bool) -> list[Selection]:
    store = Store(path.parent if is_family else path)
    analyses = (
        [analyse_family(load_family(store, path.name))] if is_family else analyse_folder(store)
    )
    scopes = [(analysis.results, analysis.results.records) for analysis in analyses]
    for results, records in scopes:
        if report_of(results.name).shows_each_cell:
            _print_accounts(store, results, records)
    print(describe_families(analyses))
    return scopes


def _print_accounts(store: Store, results: FamilyResults, records: list[Record]) -> None:
    for record in records:
        standing = results.standings[record.cell]
        print(describe_record(record, store.path(record.cell), standing), end="\n\n")
