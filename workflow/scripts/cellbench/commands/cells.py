"""`cellbench check`, `status` and `retire`: a config's cells, held against the store."""

import argparse
import itertools
import json
import sys

from cellbench.cloud.runs import Launch, describe_launch, latest_launch
from cellbench.core.arguments import config_arguments
from cellbench.core.bucket import Bucket
from cellbench.core.errors import BadInput, refuse
from cellbench.core.lock import machine_lock
from cellbench.core.mirror import pull
from cellbench.jobs.obstacles import obstacles_anywhere
from cellbench.jobs.request import Request, load_matrix
from cellbench.jobs.survey import Survey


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
    due = len({*survey.missing, *survey.stale} & {*request.cells})
    print(
        f"A run may start. Device: {survey.request.matrix.device_kind}. "
        f"Cells: {len(survey.request.cells) - due} stored, {due} to measure."
    )


def status(options: argparse.Namespace) -> None:
    """List the cells of the matrix that are done, missing, failed and stale."""
    survey, launch = _survey(options)
    store = survey.request.matrix.store
    failed = {cell: why for cell in survey.missing if (why := store.last_failure(cell))}
    not_done = {*survey.missing, *survey.stale}
    groups = {
        "done": [cell for cell in survey.cells if cell not in not_done],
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
        print(json.dumps(paths | more | ({"launch": vars(launch)} if launch else {}), indent=1))
        return
    for pair, why in unsupported.items():
        print(f"unsupported {pair}: {why}")
    for state, listed in paths.items():
        for path in listed:
            print(f"{state:<8}{path}", *([reasons[path]] if path in reasons else []), sep="\n\t")
    for unknown in survey.unknowns:
        print(f"Not checked here: {unknown}")
    if launch and store.address:
        print(describe_launch(launch, Bucket(store.address)))
    pairs = len({(cell.family, cell.pair) for cell in survey.request.cells})
    tally = ", ".join(f"{len(listed)} {state}" for state, listed in paths.items())
    print(f"Pairs: {pairs} supported, {len(unsupported)} unsupported. Cells: {tally}.")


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
        survey, _ = _survey(options)
        store, cells = survey.request.matrix.store, list(survey.stale)
        for unknown in survey.unknowns:
            print(f"Not checked here: {unknown}")
    if not cells:
        print("No cell is stale.")
        return
    folder = store.retire(cells)
    print(*(f"retired {store.path(cell)}" for cell in cells), sep="\n")
    print(f"Moved {len(cells)} cell(s) to {folder}. The next run measures them again.")


def _survey(options: argparse.Namespace) -> tuple[Survey, Launch | None]:
    """A VM's cells are not held against this machine, beside which all would be stale."""
    matrix = load_matrix(config_arguments(options))
    pull(matrix.store)
    launch = latest_launch(Bucket(matrix.store.address)) if matrix.store.address else None
    request = Request.of(matrix, [], with_matrix=True)
    with machine_lock(exclusive=False):
        return Survey(request, anywhere=options.anywhere or bool(launch)), launch
