"""Measures a pair cell: two processes that take turns, or two whole launches."""

from contextlib import ExitStack

from cellbench.core.cell import SIDES
from cellbench.core.record import Record
from cellbench.core.store import Store
from cellbench.jobs import launch
from cellbench.jobs.pair_record import combine
from cellbench.jobs.recording import record_observation
from cellbench.jobs.task import Task
from cellbench.meters.channel import CellFailed
from cellbench.meters.clock_lock import locked_clocks
from cellbench.meters.turns import Entrant, SideFailed, observe_turns


def measure_pair(task: Task, store: Store, lock_descriptor: int) -> Record:
    sides = [side.at(cell) for side, cell in zip(task.sides, task.cell.sides, strict=True)]
    measure = _by_turns if task.turn_seconds else _by_launches
    with ExitStack() as stack:
        path = store.log_path(task.cell)
        logs = [stack.enter_context(path.with_suffix(f".{name}.log").open("wb")) for name in SIDES]
        path.write_text("".join(f"See {log.name}\n" for log in logs))
        entrants = [
            Entrant(s.program, s.whole_assignment, log) for s, log in zip(sides, logs, strict=True)
        ]
        try:
            return combine(task, *measure(task, sides, entrants, store, lock_descriptor))
        except SideFailed as fault:
            if fault.side or not fault.is_inability:
                raise CellFailed(f"the {SIDES[fault.side]} failed: {fault}") from None
            try:
                candidate = launch.measure_alone(sides[1], store, logs[1], lock_descriptor)
            except CellFailed as own_fault:
                raise CellFailed(f"the candidate failed: {own_fault}") from None
            return combine(task, str(fault), candidate)


def _by_turns(
    task: Task, sides: list[Task], entrants: list[Entrant], store: Store, lock_descriptor: int
) -> tuple[Record, Record]:
    assert task.turn_seconds
    settings = [launch.circumstances_of(side, store) for side in sides]
    gpus = settings[0].gpus
    with locked_clocks(settings[0].gpu, task.locked_mhz):
        observations = observe_turns(
            entrants,
            task.cell.seed % 2,
            task.turn_seconds,
            gpus,
            lock_descriptor,
            launch.limits_of(task),
        )
    for side in sides:
        launch.check_unchanged(side)
    baseline, candidate = map(record_observation, sides, settings, observations)
    return baseline, candidate


def _by_launches(
    task: Task, sides: list[Task], entrants: list[Entrant], store: Store, lock_descriptor: int
) -> tuple[Record, Record]:
    records = {}
    for index in (task.cell.seed % 2, 1 - task.cell.seed % 2):
        try:
            records[index] = launch.measure_alone(
                sides[index], store, entrants[index].log, lock_descriptor
            )
        except CellFailed as fault:
            raise SideFailed(index, fault, has_started=False) from None
    return records[0], records[1]
