"""The records of rows that are ranked together. Each says how it was measured, and beside whom."""

from contextlib import ExitStack
from dataclasses import replace

from cellbench.core.cell import Cell
from cellbench.core.record import Record
from cellbench.core.spec import Json
from cellbench.core.speed import measured_apart, speed_of
from cellbench.measure.launch import Measured, measure_rows
from cellbench.measure.parents import Parents
from cellbench.measure.row import Unfit
from cellbench.plan.task import Task
from cellbench.storage.store import unique_stamp
from cellbench.worker.channel import CellFailed


def measure_rivals(
    tasks: list[Task], yardstick: Task | None, parents: Parents
) -> dict[Cell, Record | Unfit | CellFailed]:
    """A yardstick is a stored cell that runs again, only to show how the machine has drifted."""
    if yardstick:
        yardstick = replace(yardstick, assignment=yardstick.assignment | {"is_yardstick": True})
    runners = [*tasks, *([yardstick] if yardstick else [])]
    paths = [task.store.log_path(task.cell) for task in tasks]
    paths += [paths[0].with_suffix(".yardstick.log")] if yardstick else []
    with ExitStack() as stack:
        for path in paths:
            path.parent.mkdir(parents=True, exist_ok=True)
        found = measure_rows(runners, [stack.enter_context(p.open("wb")) for p in paths], parents)
    in_turns = [
        t
        for t, one in zip(runners, found, strict=True)
        if isinstance(one, Measured) and one.turns.count
    ]
    spans = len({task.cell.family for task in runners}) > 1
    schedule = {
        "method": "turns",
        "heat": unique_stamp(),  # as stored
        "rows": [task.row_name if spans else task.cell.implementation for task in in_turns],
    }
    if yardstick and yardstick in in_turns and isinstance(found[-1], Measured):
        schedule |= _link_to(yardstick, found[-1].record)
    return {
        task.cell: _with_schedule(one, schedule) if isinstance(one, Measured) else one
        for task, one in zip(tasks, found, strict=False)
    }


def _link_to(yardstick: Task, again: Record) -> Json:
    """The cells join the yardstick's own race, by a factor that undoes the drift since."""
    then, now = speed_of(yardstick.store.read(yardstick.cell)), speed_of(again)
    if not (then and now):
        return {}
    name = yardstick.cell.implementation
    return {"heat": then.race, "yardstick": name, "scale": then.in_its_race / now.measured}


def _with_schedule(measured: Measured, schedule: Json) -> Record:
    record, turns = measured.record, measured.turns
    if not turns.count:
        return measured_apart(record, turns.why_none)
    own = {**schedule, "turns": turns.count, "turn_seconds": turns.seconds}
    return replace(record, provenance=record.provenance | {"schedule": own})
