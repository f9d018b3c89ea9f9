"""The `cellbench` command."""

import argparse
import itertools
import json
import sys
from collections.abc import Callable
from pathlib import Path

from cellbench import __version__
from cellbench.core.arguments import add_config_options, config_arguments
from cellbench.core.cell import Cell
from cellbench.core.errors import BadInput, exit_on_error, refuse
from cellbench.core.lock import machine_lock
from cellbench.core.record import DamagedRecord, read_record
from cellbench.core.store import Store
from cellbench.jobs.request import Request, load_matrix
from cellbench.jobs.survey import Survey, obstacles_anywhere


def check(options: argparse.Namespace) -> None:
    """Say whether a run may start, and list all that would stop it."""
    matrix = load_matrix(config_arguments(options), allow_problems=True)
    request = Request.of(matrix, [], with_matrix=True)
    anywhere = obstacles_anywhere(request)
    if options.anywhere:
        refuse(anywhere)
        print(f"All that can be checked on any machine holds. Cells: {len(request.cells)}.")
        return
    with machine_lock(exclusive=False):
        survey = Survey(request)
    for warning in survey.warnings():
        print(f"Warning: {warning}.", file=sys.stderr)
    refuse(
        [
            f"({'anywhere' if obstacle in anywhere else 'on this host'}) {obstacle}"
            for obstacle in survey.obstacles()
        ]
    )
    for family, dataset in survey.datasets.items():
        print(f"{family}: {dataset.description}")
        for name, why in dataset.left_out.items():
            print(f"  left out: {name!r}: {why}")
    due = len(survey.missing) + len(survey.stale)
    print(
        f"A run may start. Device: {survey.request.matrix.device_kind}. "
        f"Cells: {len(survey.request.cells) - due} stored, {due} to measure."
    )


def status(options: argparse.Namespace) -> None:
    """List the cells of the matrix that are done, missing, failed and stale."""
    survey = _survey(options)
    store = survey.request.matrix.store
    failed = {cell: why for cell in survey.missing if (why := store.last_failure(cell))}
    not_done = {*survey.missing, *survey.stale}
    groups = {
        "done": [cell for cell in survey.request.cells if cell not in not_done],
        "missing": [cell for cell in survey.missing if cell not in failed],
        "failed": list(failed),
        "stale": list(survey.stale),
    }
    paths = {state: [str(store.path(cell)) for cell in cells] for state, cells in groups.items()}
    reasons = {str(store.path(cell)): why for cell, why in (failed | survey.stale).items()}
    unsupported = {
        f"{family.name}/{name}/{recipe}": why
        for family in survey.request.matrix.families
        for name, recipe in itertools.product(family.implementations, family.recipes)
        if (why := family.why_unsupported(name, recipe))
    }
    if options.json:
        more = {"reasons": reasons, "unsupported": unsupported, "unchecked": survey.unknowns}
        print(json.dumps(paths | more, indent=1))
        return
    for pair, why in unsupported.items():
        print(f"unsupported {pair}: {why}")
    for state, listed in paths.items():
        for path in listed:
            print(f"{state:<8}{path}", *([reasons[path]] if path in reasons else []), sep="\n\t")
    for unknown in survey.unknowns:
        print(f"Not checked here: {unknown}")
    pairs = len({(cell.family, cell.pair) for cell in survey.request.cells})
    tally = ", ".join(f"{len(listed)} {state}" for state, listed in paths.items())
    print(f"Pairs: {pairs} supported, {len(unsupported)} unsupported. Cells: {tally}.")


def retire(options: argparse.Namespace) -> None:
    """Move stale and damaged cells, or the cells named, to retired/. Nothing is deleted."""
    if options.cells:
        matrix = load_matrix(config_arguments(options))
        store, cells = matrix.store, list(dict.fromkeys(map(matrix.locate_cell, options.cells)))
        for cell in cells:
            if not store.has(cell):
                raise BadInput(f"{store.path(cell)} does not exist. Check the path.")
    else:
        survey = _survey(options)
        store, cells = survey.request.matrix.store, list(survey.stale)
        for unknown in survey.unknowns:
            print(f"Not checked here: {unknown}")
    if not cells:
        print("No cell is stale.")
        return
    folder = store.retire(cells)
    print(*(f"retired {store.path(cell)}" for cell in cells), sep="\n")
    print(f"Moved {len(cells)} cell(s) to {folder}. The next run measures them again.")


def show(options: argparse.Namespace) -> None:
    """Describe a cell, or a folder of results, in words."""
    # Imported late: the other commands need no pandas.
    from cellbench.analysis.study import study_family, study_folder
    from cellbench.report.text import describe_record, describe_studies

    path = options.path.expanduser().absolute()
    if not path.exists():
        raise BadInput(f"{options.path} does not exist. Give a cell's file or a results folder.")
    try:
        if path.is_file():
            cell = Cell.from_path(path)
            print(describe_record(Store(path.parents[4]).read(cell) if cell else read_record(path)))
        elif path.name in Store(path.parent).families():
            print(describe_studies([study_family(Store(path.parent), path.name)]))
        elif cells := _cells_below(path):
            print(*(describe_record(store.read(cell)) for store, cell in cells), sep="\n\n")
        else:
            print(describe_studies(study_folder(Store(path))))
    except DamagedRecord as error:
        is_stray = path.is_file() and not Cell.from_path(path)
        remedy = "Give a cell's file." if is_stray else "Set it aside with cellbench retire."
        raise BadInput(f"{options.path} is not a whole cell: {error}. {remedy}") from None


def _cells_below(folder: Path) -> list[tuple[Store, Cell]]:
    """The cells in the folder of an implementation, a recipe or a seed."""
    patterns = ("batch*.json", "seed*/batch*.json", "*/seed*/batch*.json")
    files = sorted(file for pattern in patterns for file in folder.glob(pattern))
    return [(Store(file.parents[4]), cell) for file in files if (cell := Cell.from_path(file))]


def _survey(options: argparse.Namespace) -> Survey:
    matrix = load_matrix(config_arguments(options))
    with machine_lock(exclusive=False):
        return Survey(Request.of(matrix, [], with_matrix=True))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="cellbench",
        description="Looks after a benchmark's cells. To measure them, run: snakemake --cores 1",
        epilog="example: cellbench status --configfile my.yaml",
    )
    parser.add_argument("--version", action="version", version=f"cellbench {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def add(run: Callable[[argparse.Namespace], None], example: str) -> argparse.ArgumentParser:
        command = commands.add_parser(
            run.__name__,
            help=run.__doc__,
            description=run.__doc__,
            epilog=f"example: cellbench {run.__name__} {example}",
        )
        command.set_defaults(run=run)
        return command

    command = add(check, "--configfile config/rgb-l4.yaml")
    command.add_argument(
        "--anywhere", action="store_true", help="only the checks that need no GPU, data or backend"
    )
    add_config_options(command)
    command = add(status, "--json --config 'rgb={recipes: all}'")
    command.add_argument("--json", action="store_true", help="print the lists as JSON")
    add_config_options(command)
    command = add(show, "results/rgb/pillow_cpu/Resize/seed137/batch32.json")
    command.add_argument("path", type=Path, metavar="PATH", help="a cell's file, or a folder")
    command = add(retire, "--configfile my.yaml")
    command.add_argument("cells", nargs="*", type=Path, metavar="CELL", help="stale or not")
    add_config_options(command)
    return parser


def main() -> None:
    options = _parser().parse_args()
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    with exit_on_error():
        options.run(options)
