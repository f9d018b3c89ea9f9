"""`cellbench compare`, `history` and `export`: the commands that need only stored results."""

import json
import os
from pathlib import Path

from cellbench.analysis import stored
from cellbench.analysis.left_out import absent_cells, refuse_damaged
from cellbench.analysis.results import FamilyResults, load_family, load_folder
from cellbench.core.cell import Cell
from cellbench.core.errors import BadInput, indented_list, say
from cellbench.core.record import failed_work_gates
from cellbench.core.verdict import Verdict, benchmark_name
from cellbench.report.printable import printable
from cellbench.report.verdict import describe_verdict, verdict_files, withdraw, write_verdict
from cellbench.storage.record_file import DamagedRecord, read_record
from cellbench.storage.store import Store
from cellbench.storage.verdict_file import read_verdict


def compare(before: Path, after: Path, tolerance: float, output: Path | None) -> None:
    if output:
        _check_output(output)
        if output.exists():
            withdraw(output)
    for path in (before, after):
        if not path.exists():
            raise BadInput(f"{path} does not exist. Give two cells or two results folders.")
    if before.is_file() != after.is_file():
        raise BadInput("one side is a cell and the other a folder. Give two of a kind.")
    if before.is_file():
        old, new = _row_of_cell(before), _row_of_cell(after)
        name = benchmark_name(new.records[0].cell)
        checks = stored.compare_rows({name: old}, {name: new}, tolerance)
    else:
        first, second = load_folder(Store(before)), load_folder(Store(after))
        checks = [
            *stored.compare_rows(stored.rows_of(first), stored.rows_of(second), tolerance),
            *stored.compare_capacities(first, second),
            *stored.unfinished(first, "baseline"),
            *stored.unfinished(second, "candidate"),
        ]
    verdict = Verdict(checks)
    if output:
        write_verdict(verdict, output)
    print(describe_verdict(verdict), flush=True)
    verdict.raise_unless_passed()


def _check_output(output: Path) -> None:
    """Only an earlier verdict may be replaced."""
    if output.suffix != ".json" or Cell.from_path(output.absolute()):
        raise BadInput(
            f"--output {output}: name a .json file that is no cell, such as verdict.json."
        )
    if taken := [file for file in verdict_files(output) if file.is_file() and file.stat().st_size]:
        try:
            read_verdict(output)
        except BadInput:
            raise BadInput(
                f"--output {output} would replace {taken[0]}, which is no verdict. Name another."
            ) from None


def _row_of_cell(path: Path) -> stored.Row:
    try:
        record = read_record(path)
    except DamagedRecord as error:
        raise BadInput(f"{path} is not a whole cell: {error}. Give a cell's file.") from None
    if record.sides or record.is_attempt:
        raise BadInput(
            f"{path} is a pair or an attempt of a search. Give a plain cell, or its folder."
        )
    path = Path(os.path.abspath(path))  # noqa: PTH100 (without `..`, and with its links)
    if Cell.from_path(path) == record.cell:  # it has gates across cells too
        standing = load_family(Store(path.parents[4]), record.cell.family).standings[record.cell]
        return stored.Row([record], standing.reasons, standing.failed_work_gates)
    return stored.Row([record], record.reasons, failed_work_gates(record.gates))


def history(file: Path, added: Path | None, label: str | None, plots: Path | None) -> None:
    # Late: matplotlib is slow to load.
    from cellbench.analysis.history import add_to_history, find_trends, read_history
    from cellbench.report.trends import describe_shifts, write_trend_plots

    if added:
        families = _load_whole(added)
        label = label or _commit_of(families)
        _warn_left_out(absent_cells(families))
        print(printable(add_to_history(file, families, label)))
    elif label or not file.exists():
        problem = "--label needs --add" if label else f"{file} does not exist"
        raise BadInput(f"{problem}. Add a run with: cellbench history {file} --add RESULTS")
    table = read_history(file)
    trends = find_trends(table)
    shifts = describe_shifts(trends)
    print(
        *shifts,
        f"{table['run'].nunique()} run(s), {len(trends)} series, {len(shifts)} shift(s).",
        sep="\n",
    )
    if plots:
        print(f"Drew {write_trend_plots(trends, plots)} benchmark(s) in {plots}")


def _load_whole(folder: Path) -> list[FamilyResults]:
    families = load_folder(Store(folder))
    refuse_damaged(Store(folder), families)
    return families


def _warn_left_out(lines: list[str]) -> None:
    if lines:
        say(f"Warning: these are left out:\n{indented_list(lines)}")


def _commit_of(families: list[FamilyResults]) -> str:
    """That of the working folder when the newest cell was measured."""
    records = [record for results in families for record in results.records]
    newest = max(records, key=lambda record: str(record.provenance["time"]), default=None)
    trees = newest.provenance["trees"] if newest else []
    if not trees or trees[0]["state"] != "clean" or not trees[0]["commit"]:
        raise BadInput("these cells come from no clean commit. Name the run with --label.")
    return str(trees[0]["commit"][:12])


def export(folder: Path, form: str) -> None:
    from cellbench.report.exports import FORMATS, collect_figures

    families = _load_whole(folder)
    figures, left_out = collect_figures(families)
    _warn_left_out([*left_out, *absent_cells(families)])
    if not (exported := FORMATS[form](figures)):
        others = " or ".join(name for name, convert in FORMATS.items() if convert(figures))
        remedy = f"Use --format {others}." if others else "Check the folder, or measure first."
        raise BadInput(f"{folder} has no figure that fits {form}. {remedy}")
    print(json.dumps(exported, indent=1))
    if names := {one.benchmark for one in figures if one.is_diagnostic}:
        say(f"Warning: {len(names)} benchmark(s) come from diagnostic cells.")
