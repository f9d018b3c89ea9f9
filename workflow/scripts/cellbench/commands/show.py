"""`cellbench show`: a cell, or any folder of results, in words."""

import os
from pathlib import Path

from cellbench.analysis.checklist import Scope, checklist, model_scopes
from cellbench.analysis.family import analyse_family, analyse_folder
from cellbench.analysis.results import load_family
from cellbench.core.cell import Cell
from cellbench.core.errors import BadInput, Unconfirmed
from cellbench.core.record import DamagedRecord, read_record
from cellbench.core.store import Store
from cellbench.report.account import describe_checklist, describe_record
from cellbench.report.rows import describe_capacity
from cellbench.report.text import describe_families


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
    if models := model_scopes(scopes):
        print("", describe_checklist(checklist(models)), sep="\n", flush=True)
    pairs = {record.cell.pair for scope in scopes for record in scope.records}
    unconfirmed = [
        one
        for scope in scopes
        for one in scope.results.capacities
        if not one.limit.is_confirmed and (not files or (one.implementation, one.recipe) in pairs)
    ]
    if unconfirmed:
        raise Unconfirmed(f"{len(unconfirmed)} capacity limit(s) are unconfirmed.")


def _cell_files(path: Path) -> list[Path]:
    """A cell, or those in the folder of an implementation, a recipe or a seed."""
    patterns = ("batch*.json", "seed*/batch*.json", "*/seed*/batch*.json")
    files = [path] if path.is_file() else [f for pattern in patterns for f in path.glob(pattern)]
    return sorted(filter(Cell.from_path, files))


def _show_cells(files: list[Path]) -> list[Scope]:
    store = Store(files[0].parents[4])
    records = [store.read(cell) for cell in map(Cell.from_path, files) if cell]
    scope = Scope(load_family(store, records[0].cell.family), records)
    _print_accounts(store, scope)
    pairs = {record.cell.pair for record in records}
    for one in scope.results.capacities:
        if (one.implementation, one.recipe) in pairs:
            print(describe_capacity(one))
    return [scope]


def _show_families(path: Path, is_family: bool) -> list[Scope]:
    store = Store(path.parent if is_family else path)
    analyses = (
        [analyse_family(load_family(store, path.name))] if is_family else analyse_folder(store)
    )
    scopes = [Scope(analysis.results, analysis.results.records) for analysis in analyses]
    for scope in scopes:
        if scope.results.suite == "models":
            _print_accounts(store, scope)
    print(describe_families(analyses))
    return scopes


def _print_accounts(store: Store, scope: Scope) -> None:
    for record, standing in zip(scope.records, scope.standings, strict=True):
        print(describe_record(record, store.path(record.cell), standing), end="\n\n")
