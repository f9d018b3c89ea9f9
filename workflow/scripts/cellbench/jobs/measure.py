"""The measure job: cells, from their tasks into the store."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

from cellbench.core.capacity import OUT_OF_MEMORY
from cellbench.core.cell import Cell
from cellbench.core.errors import CellbenchError, describe_os_error, say
from cellbench.core.metrics import describe_quantity
from cellbench.core.record import Record
from cellbench.core.spec import digest
from cellbench.core.speed import measured_apart
from cellbench.jobs.progress import report_progress, say_of_cell
from cellbench.measure.launch import (
    as_stored_seeds_tell,
    in_a_fresh_process,
    measure_alone,
    measuring,
)
from cellbench.measure.output import log_tail
from cellbench.measure.pair import measure_pair
from cellbench.measure.parents import Parents
from cellbench.measure.pauses import Paused, void_if_paused
from cellbench.measure.rivals import measure_rivals
from cellbench.measure.row import Unfit
from cellbench.plan.run_folder import RunFolder
from cellbench.plan.task import Task
from cellbench.storage.atomic import replace_file
from cellbench.storage.mirror import try_push
from cellbench.storage.store import NOT_TRIED, Store
from cellbench.worker.channel import CellFailed

Found = TypeVar("Found")
Outcome = Record | Unfit | CellFailed
Tell = Callable[[Task, str, float], None]  # how a cell went, and its seconds

_MOST_PAUSES = 5
_FAULTS = (CellFailed, CellbenchError, OSError)


def measure(run: RunFolder, first: Cell) -> None:
    """One cell, or the races of one seed."""

    def tell(task: Task, outcome: str, seconds: float) -> None:
        report_progress(run, task, task.store.has(task.cell), outcome, seconds)

    with measuring() as parents:
        for race in run.read_races(first):
            tasks = list(map(run.read_task, race))
            if not tasks[0].demands.fails_with:
                measure_together(tasks, parents, tell)
                continue
            for at, task in enumerate(tasks):
                name, later = task.demands.shares_launch, tasks[at + 1 :]
                sharers = (one for one in later if name and one.demands.shares_launch == name)
                due = [one for one in sharers if not task.store.has(one.cell)]
                _measure_unless_doomed(run, replace(task, sharers=due), parents, tell)


def _measure_unless_doomed(run: RunFolder, task: Task, parents: Parents, tell: Tell) -> None:
    """A script that cannot start would fail alike for each of its rows and seeds."""
    store, cell = task.store, task.cell
    note = run.path / "first_failures" / digest([cell.family, task.demands.fails_with])
    if note.exists() and (reason := note.read_text("utf-8")) and not store.has(cell):
        store.add_attempt(cell, f"{NOT_TRIED}{reason}", {})
        return
    measure_together([task], parents, tell)
    if not note.exists():
        is_sound = store.has(cell) or task.accept == "valid"  # a refusal may be mere noise
        reason = "" if is_sound else store.last_failure(cell) or ""
        replace_file(note, reason.encode(errors="backslashreplace"))


def ensure_cell(task: Task, cell: Cell, label: str) -> Record | None:
    """A cell like the task's own, from the store or measured now. None if it failed."""
    with measuring() as parents:
        measure_together(
            [task.at(cell)], parents, lambda own, text, _: say_of_cell(label, own, text)
        )
    return task.store.read(cell) if task.store.has(cell) else None


def measure_together(race: list[Task], parents: Parents, tell: Tell) -> None:
    """Stores each missing cell, or why there is none. A stored one may serve as the yardstick."""
    store, race = race[0].store, list(map(as_stored_seeds_tell, race))
    due = [task for task in race if not store.has(task.cell)]
    able = [task for task in race if task.may_race and not task.sides]
    racing = [task for task in able if task in due]
    yardstick = next((task for task in able if task not in due), None)
    outcomes: dict[Cell, Outcome] = {}
    each_seconds = 0.0
    for task in due:
        if racing and task is racing[0] and len(able) > 1:
            started = time.monotonic()
            outcomes = _race(racing, yardstick, parents)
            each_seconds = (time.monotonic() - started) / len(racing)
        started = time.monotonic() - (each_seconds if task.cell in outcomes else 0)
        outcome = outcomes.get(task.cell, Unfit(""))
        results = _alone(task, outcome.why, parents) if isinstance(outcome, Unfit) else [outcome]
        seconds = (time.monotonic() - started) / len(results)
        for own, result in zip([task, *task.sharers], results, strict=False):
            text = _keep(result, own, store) if isinstance(result, Record) else _fail(result, own)
            try_push(store)
            tell(own, text, seconds)


def _race(tasks: list[Task], yardstick: Task | None, parents: Parents) -> dict[Cell, Outcome]:
    try:
        return _unpaused(tasks[0], parents, lambda: measure_rivals(tasks, yardstick, parents))
    except _FAULTS as error:  # each then shows whether the fault is its own
        return {task.cell: Unfit(f"its race failed: {error}") for task in tasks}


def _alone(task: Task, why: str, parents: Parents) -> Sequence[Record | Exception]:
    """Its own, and unless it has failed, those of its sharers."""
    store = task.store

    def launch() -> list[Record]:
        if task.sides:
            return [measure_pair(task, parents)]
        own = task if task.may_race and not why else in_a_fresh_process(task)
        with store.log_path(task.cell).open("wb") as log:
            measured = measure_alone(own, log, parents)
        return [measured_apart(measured.record, why), *measured.sharers]

    try:
        store.log_path(task.cell).parent.mkdir(parents=True, exist_ok=True)
        return _unpaused(task, parents, launch)
    except _FAULTS as error:
        return [error]


def _unpaused(task: Task, parents: Parents, attempt: Callable[[], Found]) -> Found:
    for _ in range(_MOST_PAUSES):
        try:
            with void_if_paused():
                return attempt()
        except Paused as pause:
            parents.close()
            say(f"{task.cell}: {pause}, so it is measured again.")
    raise CellFailed(f"it was paused {_MOST_PAUSES} times, and never measured in one piece")


def _fail(error: Exception, task: Task) -> str:
    reason = describe_os_error(error) if isinstance(error, OSError) else str(error)
    task.store.add_attempt(task.cell, reason, {"log": log_tail(task.store.log_path(task.cell))})
    return f"failed: {reason}"


def _keep(record: Record, task: Task, store: Store) -> str:
    """Put the record where it belongs, and say how it went."""
    if record.reasons and task.accept == "valid":
        reason = f"accept is valid, and it was diagnostic: {'; '.join(record.reasons)}"
        store.add_attempt(record.cell, reason, {"record": record.masked().to_json()})
        return f"refused: {reason}"
    store.add(record)
    store.clear_failure(record.cell)
    return _headline(record, task) + (" (diagnostic)" if record.reasons else "")


def _headline(record: Record, task: Task) -> str:
    if task.demands.is_attempt:
        return "out of memory" if record.outcome == OUT_OF_MEMORY else "fits"
    if not task.demands.required_metrics:
        return "done"
    metric = task.demands.required_metrics[0]
    if record.sides:
        if "cannot_run" in record.sides["baseline"]:
            return "the baseline cannot run it"
        ratio = record.ratios.get(metric)
        return f"{metric} {ratio - 1:+.1%}" if ratio else f"a side has no {metric}"
    return describe_quantity(record.metrics[metric]["value"], record.metrics[metric]["unit"])
