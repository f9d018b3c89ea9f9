"""One measuring process, from the checks before it to its record."""

import math
import time
from pathlib import Path
from typing import IO

from cellbench.core.preflight import read_finding
from cellbench.core.record import Record
from cellbench.core.spec import Json, differences
from cellbench.core.store import Store
from cellbench.jobs.recording import Circumstances, record_observation, record_out_of_memory
from cellbench.jobs.task import Task
from cellbench.meters import machine
from cellbench.meters.channel import CellFailed, Unable
from cellbench.meters.clock_lock import locked_clocks
from cellbench.meters.conversation import Limits
from cellbench.meters.device import select_gpus
from cellbench.meters.observe import observe
from cellbench.meters.subject import read_subject
from cellbench.meters.trees import read_trees


def measure_alone(task: Task, store: Store, log: IO[bytes], lock_descriptor: int) -> Record:
    circumstances = circumstances_of(task, store)
    time.sleep(task.demands.settle_seconds)
    try:
        with locked_clocks(circumstances.gpu, task.locked_mhz):
            observation = observe(
                task.program,
                task.whole_assignment,
                circumstances.gpus,
                log,
                lock_descriptor,
                limits_of(task),
            )
        record = record_observation(task, circumstances, observation)
    except CellFailed as fault:
        if not (task.demands.is_attempt and fault.is_out_of_memory):
            raise
        record = record_out_of_memory(task, circumstances, str(fault))
    check_unchanged(task)
    return record


def circumstances_of(task: Task, store: Store) -> Circumstances:
    gates = _preflight_gates(task, store) if task.has_preflight else {}
    gpus = [] if task.device == "cpu" else select_gpus(task.device)[: task.demands.gpus]
    trees = read_trees([Path.cwd(), *map(Path, task.subject.source_folders)], store.root)
    circumstances = Circumstances(gates, trees, gpus)
    if changes := list(differences(task.spec.hardware, machine.hardware(circumstances.gpu))):
        raise CellFailed(f"this is not the hardware that was validated: {'; '.join(changes)}")
    return circumstances


def limits_of(task: Task) -> Limits:
    demands = task.demands
    silence_seconds = math.inf if demands.time_limit_seconds else task.timeout_seconds
    return Limits(
        silence_seconds, demands.time_limit_seconds, demands.memory_cap_mib, not demands.study
    )


def check_unchanged(task: Task) -> None:
    if task.subject.may_have_changed():
        now = read_subject(task.cell.implementation, task.program)
        if changes := list(differences(task.subject.spec, now.spec)):
            raise CellFailed(f"its code changed during the run: {'; '.join(changes)}")


def _preflight_gates(task: Task, store: Store) -> dict[str, Json]:
    finding = read_finding(store, task.cell.family, task.cell.pair)
    if finding is None or finding.spec != task.spec.digest:
        raise CellFailed("its preflight is missing, or was for other code; run again")
    if finding.blocks_cells:
        raise Unable(f"blocked by its preflight: {'; '.join(finding.faults())}")
    return finding.gates
