"""The measure job: one cell, from its task into the store."""

import sys
import time

from cellbench.core.capacity import OUT_OF_MEMORY
from cellbench.core.cell import Cell
from cellbench.core.errors import CellbenchError, describe_os_error, say
from cellbench.core.lock import machine_lock
from cellbench.core.metrics import describe_figure
from cellbench.core.mirror import try_push
from cellbench.core.record import Record
from cellbench.core.store import Store
from cellbench.jobs.launch import measure_alone
from cellbench.jobs.pair import measure_pair
from cellbench.jobs.progress import report_progress
from cellbench.jobs.run_folder import RunFolder
from cellbench.jobs.task import Task
from cellbench.meters.channel import CellFailed
from cellbench.meters.conversation import log_tail


def measure(run: RunFolder, cell: Cell) -> None:
    task = run.read_task(cell)
    store = task.store
    with machine_lock(exclusive=True) as lock_descriptor:
        if store.has(cell):  # by an orphan of an earlier run, while this job waited
            return
        started = time.monotonic()
        outcome = _attempt(task, store, lock_descriptor)
        report_progress(run, task, store.has(cell), outcome, time.monotonic() - started)
    if not store.has(cell):
        sys.exit(CellbenchError.exit_status)


def ensure_cell(task: Task, cell: Cell, label: str) -> Record | None:
    """A cell like the task's own, from the store or measured now. None if it failed."""
    store = task.store
    with machine_lock(exclusive=True) as lock_descriptor:
        if not store.has(cell):
            say(f"[{label}] {cell}: {_attempt(task.at(cell), store, lock_descriptor)}")
    return store.read(cell) if store.has(cell) else None


def _attempt(task: Task, store: Store, lock_descriptor: int) -> str:
    """Store the cell, or why there is none, and say how it went. Needs the machine's lock."""
    outcome = _attempt_here(task, store, lock_descriptor)
    try_push(store)
    return outcome


def _attempt_here(task: Task, store: Store, lock_descriptor: int) -> str:
    path = store.log_path(task.cell)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if task.sides:
            record = measure_pair(task, store, lock_descriptor)
        else:
            with path.open("wb") as log:
                record = measure_alone(task, store, log, lock_descriptor)
    except (CellFailed, CellbenchError, OSError) as error:
        reason = describe_os_error(error) if isinstance(error, OSError) else str(error)
        store.add_attempt(task.cell, reason, {"log": log_tail(path)})
        return f"failed: {reason}"
    return _keep(record, task, store)


def _keep(record: Record, task: Task, store: Store) -> str:
    """Put the record where it belongs, and say how it went."""
    if record.reasons and task.accept == "valid":
        reason = f"accept is valid, and it was diagnostic: {'; '.join(record.reasons)}"
        store.add_attempt(record.cell, reason, {"record": record.to_json()})
        return f"refused: {reason}"
    store.add(record)
    store.clear_failure(record.cell)
    return _headline(record, task) + (" (diagnostic)" if record.reasons else "")


def _headline(record: Record, task: Task) -> str:
    if task.demands.is_attempt:
        return "out of memory" if record.outcome == OUT_OF_MEMORY else "fits"
    metric = task.demands.required_metrics[0]
    if record.sides:
        if "cannot_run" in record.sides["baseline"]:
            return "the baseline cannot run it"
        ratio = record.samples["ratios"].get(metric)
        return f"{metric} {ratio - 1:+.1%}" if ratio else f"a side has no {metric}"
    return f"{describe_figure(record.metrics[metric]['value'])} {record.metrics[metric]['unit']}"
