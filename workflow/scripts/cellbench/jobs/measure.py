"""The measure job: one cell, from its task to its record."""

import math
import sys
import time
from pathlib import Path

from cellbench.core.capacity import OUT_OF_MEMORY
from cellbench.core.cell import Cell
from cellbench.core.errors import CellbenchError, describe_os_error
from cellbench.core.lock import machine_lock
from cellbench.core.metrics import describe_figure
from cellbench.core.preflight import read_finding
from cellbench.core.record import Record
from cellbench.core.spec import Json, differences
from cellbench.core.store import Store
from cellbench.jobs.progress import report_progress
from cellbench.jobs.recording import Circumstances, record_observation, record_out_of_memory
from cellbench.jobs.run_folder import RunFolder, Task
from cellbench.meters import machine
from cellbench.meters.channel import CellFailed
from cellbench.meters.clock_lock import locked_clocks
from cellbench.meters.device import select_gpus
from cellbench.meters.observe import Limits, log_tail, observe
from cellbench.meters.subject import read_subject
from cellbench.meters.trees import read_trees


def measure(run: RunFolder, cell: Cell) -> None:
    task = run.read_task(cell)
    store = Store(Path(task.results))
    with machine_lock(exclusive=True) as lock_descriptor:
        if store.has(cell):  # by an orphan of an earlier run, while this job waited
            return
        started = time.monotonic()
        outcome = attempt(task, store, lock_descriptor)
        report_progress(run, task, store.has(cell), outcome, time.monotonic() - started)
    if not store.has(cell):
        sys.exit(CellbenchError.exit_status)


def attempt(task: Task, store: Store, lock_descriptor: int) -> str:
    """Store the cell, or why there is none, and say how it went. Needs the machine's lock."""
    try:
        record = _measure(task, store, lock_descriptor)
    except (CellFailed, CellbenchError, OSError) as error:
        reason = describe_os_error(error) if isinstance(error, OSError) else str(error)
        store.add_attempt(task.cell, reason, {"log": log_tail(store.log_path(task.cell))})
        return f"failed: {reason}"
    return _keep(record, task, store)


def _measure(task: Task, store: Store, lock_descriptor: int) -> Record:
    gates = _preflight_gates(task, store) if task.has_preflight else {}
    demands = task.demands
    gpus = [] if task.device == "cpu" else select_gpus(task.device)[: demands.gpus]
    gpu = gpus[0] if gpus else None
    if changes := list(differences(task.spec.hardware, machine.hardware(gpu))):
        raise CellFailed(f"this is not the hardware that was validated: {'; '.join(changes)}")
    trees = read_trees([Path.cwd(), *map(Path, task.subject.source_folders)], store.root)
    circumstances = Circumstances(gates, trees, gpu)
    silence_seconds = math.inf if demands.time_limit_seconds else task.timeout_seconds
    limits = Limits(silence_seconds, demands.time_limit_seconds, demands.memory_cap_mib)
    assignment = {**task.assignment, "batch": task.cell.batch}
    store.log_path(task.cell).parent.mkdir(parents=True, exist_ok=True)
    with store.log_path(task.cell).open("wb") as log:
        time.sleep(demands.settle_seconds)
        try:
            with locked_clocks(gpu, task.locked_mhz):
                observation = observe(task.program, assignment, gpus, log, lock_descriptor, limits)
            record = record_observation(task, circumstances, observation)
        except CellFailed as fault:
            if not (demands.is_attempt and fault.is_out_of_memory):
                raise
            record = record_out_of_memory(task, circumstances, str(fault))
    if task.subject.may_have_changed():
        now = read_subject(task.cell.implementation, task.program)
        if changes := list(differences(task.subject.spec, now.spec)):
            raise CellFailed(f"its code changed during the run: {'; '.join(changes)}")
    return record


def _preflight_gates(task: Task, store: Store) -> dict[str, Json]:
    finding = read_finding(store, task.cell.family, task.cell.pair)
    if finding is None or finding.spec != task.spec.digest:
        raise CellFailed("its preflight is missing, or was for other code; run again")
    if finding.blocks_cells:
        raise CellFailed(f"blocked by its preflight: {'; '.join(finding.faults())}")
    return finding.gates


def _keep(record: Record, task: Task, store: Store) -> str:
    """Put the record where it belongs, and say how it went."""
    if record.reasons and task.accept == "valid":
        reason = f"accept is valid, and it was diagnostic: {'; '.join(record.reasons)}"
        store.add_attempt(record.cell, reason, {"record": record.to_json()})
        return f"refused: {reason}"
    store.add(record)
    store.clear_failure(record.cell)
    if task.demands.is_attempt:
        figure = "out of memory" if record.outcome == OUT_OF_MEMORY else "fits"
    else:
        headline = record.metrics[task.demands.required_metrics[0]]
        figure = f"{describe_figure(headline['value'])} {headline['unit']}"
    return f"{figure} (diagnostic)" if record.reasons else figure
