"""The records of a heat's cells. Each says how it was measured, and beside which rows."""

import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import IO

from cellbench.core.cell import Cell
from cellbench.core.record import Record
from cellbench.core.spec import Json
from cellbench.core.speed import measured_apart, speed_of, speed_of_readings
from cellbench.measure import launch
from cellbench.measure.heat import Entrant, Unfit, observe_heat
from cellbench.measure.observe import Observation
from cellbench.measure.parents import Parents
from cellbench.plan.task import Task
from cellbench.storage.store import unique_stamp
from cellbench.worker.channel import CellFailed

Outcome = Record | Unfit | CellFailed


def measure_heat(
    tasks: list[Task], yardstick: Task | None, parents: Parents
) -> dict[Cell, Outcome]:
    """A yardstick is a stored cell that runs again, only to show how the machine has drifted."""
    store = tasks[0].store
    outcomes: dict[Cell, Outcome] = {}
    known = {}
    for task in tasks:
        try:
            known[task.cell] = launch.circumstances_of(task, store)
        except CellFailed as fault:
            outcomes[task.cell] = fault
    tasks = [task for task in tasks if task.cell in known]
    runners = [*tasks, *([yardstick] if yardstick and tasks else [])]
    if len(runners) < 2:
        return outcomes | {task.cell: Unfit("") for task in tasks}
    paths = [store.log_path(task.cell) for task in tasks]
    paths += [paths[0].with_suffix(".yardstick.log")] if yardstick else []
    with ExitStack() as stack:
        for path in paths:
            path.parent.mkdir(parents=True, exist_ok=True)
        seen = observe_tasks(runners, [stack.enter_context(p.open("wb")) for p in paths], parents)
    in_turns = [t for t, one in zip(runners, seen, strict=True) if getattr(one, "turns", 0)]
    spans = len({task.cell.family for task in runners}) > 1
    schedule = {
        "method": "turns",
        "heat": unique_stamp(),
        "rows": [task.row_name if spans else task.cell.implementation for task in in_turns],
        "turn_seconds": tasks[0].demands.turn_seconds,
    }
    if yardstick and yardstick in in_turns and isinstance(seen[-1], Observation):
        schedule |= _link_to(yardstick, seen[-1])
    for task, one in zip(tasks, seen, strict=False):
        if isinstance(one, Unfit):
            outcomes[task.cell] = one
            continue
        try:
            record = launch.checked_record(task, known[task.cell], one)
            outcomes[task.cell] = _with_schedule(record, one, schedule)
        except CellFailed as fault:
            outcomes[task.cell] = fault
    return outcomes


def observe_tasks(
    tasks: Sequence[Task], logs: Sequence[IO[bytes]], parents: Parents
) -> list[Observation | Unfit]:
    """As in `launch.undisturbed`, code that the watch slows is timed in a second launch."""
    time.sleep(max(task.demands.settle_seconds for task in tasks))
    entrants = [
        Entrant(
            task.row_name,
            task.program,
            task.whole_assignment,
            log,
            limits,
            task.demands.turn_seconds,
        )
        for task, log, limits in zip(tasks, logs, map(launch.limits_of, tasks), strict=True)
    ]
    seen = observe_heat(entrants, parents)
    watched = {at: one for at, one in enumerate(seen) if isinstance(one, Observation)}
    if any(launch.is_disturbed([one]) for one in watched.values()):
        fit = (entrants[at] for at in watched)
        unwatched = [replace(one, program=replace(one.program, is_watched=False)) for one in fit]
        for at, timed in zip(watched, observe_heat(unwatched, parents), strict=True):
            seen[at] = timed
            if isinstance(timed, Observation):
                seen[at] = replace(timed, footprint=watched[at].footprint)
    return seen


def _link_to(yardstick: Task, seen: Observation) -> Json:
    """The cells join the yardstick's own heat, by a factor that undoes the drift since."""
    try:
        launch.check_unchanged(yardstick)
    except CellFailed:
        return {}
    then = speed_of(yardstick.store.read(yardstick.cell))
    now = speed_of_readings(seen.findings["metrics"], yardstick.cell.batch)
    if not (then and now):
        return {}
    name = yardstick.cell.implementation
    return {"heat": then.heat, "yardstick": name, "scale": then.in_its_heat / now}


def _with_schedule(record: Record, seen: Observation, schedule: Json) -> Record:
    if not seen.turns:
        return measured_apart(record, seen.why_unbroken)
    own = {**schedule, "turns": seen.turns}
    return replace(record, provenance=record.provenance | {"schedule": own})
