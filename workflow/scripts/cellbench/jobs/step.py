"""What the jobs around the measuring share. The last one of a run fails for the cells that did."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from cellbench.core.cell import Cell
from cellbench.core.errors import Unconfirmed, indented_list, say
from cellbench.plan.invocation import Invocation
from cellbench.plan.request import Request
from cellbench.plan.run_folder import RunFolder
from cellbench.storage.mirror import push
from cellbench.storage.store import NOT_TRIED


@contextmanager
def step(run: RunFolder, name: str) -> Iterator[tuple[Invocation, Request]]:
    asked = run.read_invocation()
    request = asked.request()
    store, is_last = request.matrix.store, name == asked.last_step
    request.matrix.broken.update(run.read_broken())
    for family, whys in run.read_excluded().items():
        request.exclude(request.matrix.family(family), whys)
    try:
        yield asked, request
        run.write_broken(request.matrix.broken)
        if is_last and store.address and store.unsent() and not asked.cluster_job:
            push(store)
    finally:
        has_failed = is_last and list_failures(request, asked.to_measure(request))
    if has_failed:
        sys.exit(Unconfirmed.exit_status)
    for cell in request.named if is_last else ():
        print(store.path(cell))


def finish(run: RunFolder) -> None:
    with step(run, "finish"):
        pass


def list_failures(request: Request, due: list[Cell]) -> bool:
    """Whether there was any. Nothing vouches for a broken family's cells, stored or not."""
    store, broken = request.matrix.store, request.matrix.broken
    lost = [cell for cell in request.cells if cell.family in broken]
    absent = [cell for cell in request.sound(due) if not store.has(cell)]
    tried = [cell for cell in absent if not (store.last_failure(cell) or "").startswith(NOT_TRIED)]
    failures: dict[str, list[Cell]] = {}
    for cell in tried:
        failures.setdefault(store.last_failure(cell) or "its job ended with no result", []).append(
            cell
        )
    for cell in lost:
        failures.setdefault(broken[cell.family], []).append(cell)
    if failures:
        say(f"\n{len(tried) + len(lost)} cell(s) failed:")
        for why, cells in failures.items():
            log = "" if cells[0] in lost else f"\n    log: {store.log_path(cells[0])}"
            say(f"{indented_list([str(store.path(cell)) for cell in cells])}\n    {why}{log}")
        if untried := len(absent) - len(tried):
            say(f"So {untried} more were not tried.")
        say("The same command tries them again, and keeps the rest.")
    # The run that submitted a cluster job answers for families that have no cells.
    empty = [] if request.cluster_job else sorted({*broken} - {cell.family for cell in lost})
    for name in empty:
        say(f"cellbench: the family {name} failed: {broken[name]}.")
    return bool(failures or empty)
