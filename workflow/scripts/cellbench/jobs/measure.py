"""The measure job: one cell, from its task to its record."""

import sys
import time
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path

import cellbench
from cellbench.core.cell import Cell
from cellbench.core.errors import CellbenchError, describe_os_error
from cellbench.core.lock import machine_lock
from cellbench.core.metrics import Missing, reading_to_json
from cellbench.core.preflight import Finding, read_finding
from cellbench.core.record import Record, describe_failed_gates
from cellbench.core.spec import differences
from cellbench.core.store import Store
from cellbench.jobs.progress import report_progress
from cellbench.jobs.run_folder import RunFolder, Task
from cellbench.meters import machine
from cellbench.meters.device import select_gpu
from cellbench.meters.nvml import Gpu
from cellbench.meters.observe import CellFailed, Observation, observe
from cellbench.meters.process import THREAD_VARIABLES
from cellbench.meters.subject import read_subject
from cellbench.meters.trees import Tree, read_trees

_KEPT_LOG_BYTES = 2**16


def measure(run: RunFolder, cell: Cell) -> None:
    task = run.read_task(cell)
    store = Store(Path(task.results))
    with machine_lock(exclusive=True) as lock_descriptor:
        if store.has(cell):  # by an orphan of an earlier run, while this job waited
            return
        started = time.monotonic()
        try:
            record = _measure(task, store, lock_descriptor)
        except (CellFailed, CellbenchError, OSError) as error:
            reason = describe_os_error(error) if isinstance(error, OSError) else str(error)
            store.add_attempt(cell, reason, {"log": _log_tail(store.log_path(cell))})
            outcome = f"failed: {reason}"
        else:
            outcome = _keep(record, task, store)
        report_progress(run, task, store.has(cell), outcome, time.monotonic() - started)
    if not store.has(cell):
        sys.exit(CellbenchError.exit_status)


def _measure(task: Task, store: Store, lock_descriptor: int) -> Record:
    finding = read_finding(store, task.cell.family, task.cell.pair)
    if finding is None or finding.spec != task.spec.digest:
        raise CellFailed("its preflight is missing, or was for other code; run again")
    if finding.blocks_cells:
        raise CellFailed(f"blocked by its preflight: {'; '.join(finding.faults())}")
    gpu = select_gpu(task.device)
    if changes := list(differences(task.spec.hardware, machine.hardware(gpu))):
        raise CellFailed(f"this is not the hardware that was validated: {'; '.join(changes)}")
    trees = read_trees([Path.cwd(), *map(Path, task.subject.source_folders)], store.root)
    store.log_path(task.cell).parent.mkdir(parents=True, exist_ok=True)
    with store.log_path(task.cell).open("wb") as log:
        observation = observe(
            task.program, task.assignment, gpu, log, lock_descriptor, task.timeout_seconds
        )
    if task.subject.may_have_changed():
        now = read_subject(task.cell.implementation, task.program)
        if changes := list(differences(task.subject.spec, now.spec)):
            raise CellFailed(f"its code changed during the run: {'; '.join(changes)}")
    return _record(task, observation, finding, trees, gpu)


def _record(
    task: Task, observation: Observation, preflight: Finding, trees: list[Tree], gpu: Gpu | None
) -> Record:
    findings = observation.findings
    readings = {**findings["metrics"], **observation.readings}
    gates = {**preflight.gates, **findings["gates"]}
    reasons = [tree.objection for tree in trees if tree.objection]
    if observation.load.foreign_share > task.busy_limit:
        reasons.append(
            f"busy machine: other work took {observation.load.foreign_share:.1%} of the cores "
            f"during the window (limit {task.busy_limit:.1%})"
        )
    reasons += describe_failed_gates(gates)
    reasons += [
        f"{name} is missing: {readings[name].reason}"
        for name in task.required_metrics
        if isinstance(readings[name], Missing)
    ]
    [own_tree] = read_trees([cellbench.WORKFLOW_ROOT], Path(task.results))
    provenance = {
        "command": task.command,
        "directory": str(Path.cwd()),
        "trees": [asdict(tree) for tree in trees],
        "cellbench": {"version": cellbench.__version__, **asdict(own_tree)},
        "session": machine.session(),
        "time": datetime.now(UTC).isoformat(timespec="milliseconds"),
        "machine": machine.describe_machine(gpu),
        "interpreter": observation.interpreter,
        "threads": {**dict.fromkeys(THREAD_VARIABLES, task.program.threads), **findings["threads"]},
        "load": {**asdict(observation.load), "limit": task.busy_limit},
        "data": task.data,
        **findings["provenance"],
    }
    return Record(
        cell=task.cell,
        spec=task.spec,
        outcome="ok",
        reasons=reasons,
        notes=findings["notes"],
        metrics={name: reading_to_json(name, reading) for name, reading in readings.items()},
        samples=findings["samples"],
        gates=gates,
        provenance=provenance,
    )


def _keep(record: Record, task: Task, store: Store) -> str:
    """Put the record where it belongs, and say how it went."""
    if record.reasons and task.accept == "valid":
        reason = f"accept is valid, and it was diagnostic: {'; '.join(record.reasons)}"
        store.add_attempt(record.cell, reason, {"record": record.to_json()})
        return f"refused: {reason}"
    store.add(record)
    store.clear_failure(record.cell)
    headline = record.metrics[task.required_metrics[0]]
    figure = f"{headline['value']:,.0f} {headline['unit']}"
    return f"{figure} (diagnostic)" if record.reasons else figure


def _log_tail(path: Path) -> str:
    if not path.is_file():
        return ""
    with path.open("rb") as log:
        log.seek(max(0, path.stat().st_size - _KEPT_LOG_BYTES))
        return log.read().decode(errors="replace")
