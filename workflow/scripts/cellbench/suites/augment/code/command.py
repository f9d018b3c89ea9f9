"""`cellbench code`."""

import argparse
from contextlib import suppress
from pathlib import Path

from cellbench.config.settings import expand_home
from cellbench.core.errors import BadInput
from cellbench.plan.suites import AddCommand
from cellbench.storage.record_file import DamagedRecord, read_record


def add_commands(add: AddCommand) -> None:
    parser = add(code, "results/rgb/pillow_cpu/Resize/seed137/batch32.json > loader.py")
    parser.add_argument(
        "cell", type=expand_home, metavar="CELL", help="its file, or its row's folder"
    )


def code(options: argparse.Namespace) -> None:
    """Print the Python that loads your images as a measured row does."""
    from cellbench.suites.augment.code.writer import seeds_like, why_no_code, write_code

    given: Path = options.cell
    files = [given] if given.is_file() else sorted(given.glob("seed*/batch*.json"))
    if not files:
        raise BadInput(f"{given} is no cell. Give a cell's file, or the folder of its recipe.")
    try:
        record = read_record(files[0])
    except DamagedRecord as error:
        raise BadInput(f"{files[0]} is not a whole cell: {error}. Give a cell's file.") from None
    stored = []
    for file in sorted(files[0].absolute().parents[1].glob(f"seed*/{files[0].name}")):
        with suppress(DamagedRecord):
            stored.append(read_record(file))
    if why := why_no_code(record):
        raise BadInput(f"{files[0]}: {why}. Give a cell of a built-in rgb row.")
    text = write_code(seeds_like(record, stored))
    print(text.encode("ascii", "backslashreplace").decode(), end="")
