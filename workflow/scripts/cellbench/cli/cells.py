"""`cellbench check`, `status`, `retire` and `launch`: a config's cells, held against the store."""

import argparse
import itertools
import json
import sys

from cellbench.cloud.runs import Launch, describe_launch, latest_launch
from cellbench.config.arguments import config_arguments
from cellbench.core.errors import BadInput, refuse
from cellbench.plan.inspection import Inspection
from cellbench.plan.obstacles import obstacles_anywhere
from cellbench.plan.request import Request, load_matrix
from cellbench.storage.bucket import Bucket
from cellbench.storage.extras import need_extra
from cellbench.storage.lock import machine_lock
from cellbench.storage.mirror import pull


def check(options: argparse.Namespace) -> None:
    """Say whether a run may start, and list all that would stop it."""
    matrix = load_matrix(config_arguments(options), allow_problems=True)
    request = Request.of(matrix, [], with_matrix=True)
    anywhere = obstacles_anywhere(request)
    if options.anywhere:
        refuse(anywhere)
        print(f"All that can be checked on any machine holds. Cells: {len(request.cells)}.")
        return
    pull(matrix.store)
    with machine_lock(exclusive=False):
        inspection = Inspection(request)
    for warning in inspection.warnings():
        print(f"Warning: {warning}.", file=sys.stderr)
    refuse(
        [
            f"({'anywhere' if obstacle in anywhere else 'on this host'}) {obstacle}"
            for obstacle in inspection.obstacles()
        ]
    )
    for family, dataset in inspection.datasets.items():
        print(f"{family}: {dataset.description}")
        for name, why in dataset.left_out.items():
            print(f"  left out: {name!r}: {why}")
    due = len({*inspection.missing, *inspection.stale} & {*request.cells})
    print(
        f"A run may start. Device: {inspection.request.matrix.device_kind}. "
        f"Cells: {len(inspection.request.cells) - due} stored, {due} to measure."
    )


def status(options: argparse.Namespace) -> None:
    """List the cells of the matrix that are done, missing, failed and stale."""
    inspection, launch = _inspection(options)
    store = inspection.request.matrix.store
    failed = {cell: why for cell in inspection.missing if (why := store.last_failure(cell))}
    not_done = {*inspection.missing, *inspection.stale}
    groups = {
        "done": [cell for cell in inspection.cells if cell not in not_done],
        "missing": [cell for cell in inspection.missing if cell not in failed],
        "failed": list(failed),
        "stale": list(inspection.stale),
    }
    paths = {state: [str(store.path(cell)) for cell in cells] for state, cells in groups.items()}
    reasons = {str(store.path(cell)): why for cell, why in (failed | inspection.stale).items()}
    unsupported = {
        f"{family.name}/{name}/{recipe}": why
        for family in inspection.request.matrix.families
        for name, recipe in itertools.product(family.implementations, family.recipes)
        if (why := family.why_unsupported(name, recipe))
    }
    if options.json:
        more = {"reasons": reasons, "unsupported": unsupported, "unchecked": inspection.unknowns}
        print(json.dumps(paths | more | ({"launch": vars(launch)} if launch else {}), indent=1))
        return
    for row, why in unsupported.items():
        print(f"unsupported {row}: {why}")
    for state, listed in paths.items():
        for path in listed:
            print(f"{state:<8}{path}", *([reasons[path]] if path in reasons else []), sep="\n\t")
    for unknown in inspection.unknowns:
        print(f"Not checked here: {unknown}")
    if launch and store.address:
        print(describe_launch(launch, Bucket(store.address)))
    rows = len({(cell.family, cell.row) for cell in inspection.request.cells})
    tally = ", ".join(f"{len(listed)} {state}" for state, listed in paths.items())
    print(f"Rows: {rows} supported, {len(unsupported)} unsupported. Cells: {tally}.")


def retire(options: argparse.Namespace) -> None:
    """Move stale and damaged cells, or the cells named, to retired/. Nothing is deleted."""
    if options.cells:
        matrix = load_matrix(config_arguments(options))
        pull(matrix.store)
        store, cells = matrix.store, list(dict.fromkeys(map(matrix.locate_cell, options.cells)))
        for cell in cells:
            if not store.has(cell):
                raise BadInput(f"{store.path(cell)} does not exist. Check the path.")
    else:
        inspection, _ = _inspection(options)
        store, cells = inspection.request.matrix.store, list(inspection.stale)
        for unknown in inspection.unknowns:
            print(f"Not checked here: {unknown}")
    if not cells:
        print("No cell is stale.")
        return
    folder = store.retire(cells)
    print(*(f"retired {store.path(cell)}" for cell in cells), sep="\n")
    print(f"Moved {len(cells)} cell(s) to {folder}. The next run measures them again.")


def launch(options: argparse.Namespace) -> None:
    """Run a matrix on one Google Cloud VM, into a gs:// store."""
    request = Request.of(load_matrix(config_arguments(options)), [], with_matrix=True)
    need_extra("cloud", "google.cloud.compute_v1", "cellbench launch")
    from cellbench.cloud import launch

    launch.launch(request, is_dry_run=options.dry_run, retries=options.retry)


def _inspection(options: argparse.Namespace) -> tuple[Inspection, Launch | None]:
    """A VM's cells are not held against this machine, beside which all would be stale."""
    matrix = load_matrix(config_arguments(options))
    pull(matrix.store)
    launch = latest_launch(Bucket(matrix.store.address)) if matrix.store.address else None
    request = Request.of(matrix, [], with_matrix=True)
    with machine_lock(exclusive=False):
        return Inspection(request, anywhere=options.anywhere or bool(launch)), launch
