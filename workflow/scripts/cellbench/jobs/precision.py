"""More seeds, until each ranking's intervals are as narrow as was asked or the time is spent."""

import time
from dataclasses import replace

from cellbench.analysis.analyst import analyst_of
from cellbench.analysis.places import Rule, places, speeds_by_seed, widest
from cellbench.core.cell import Cell
from cellbench.core.errors import say
from cellbench.core.looks import Precision
from cellbench.core.record import failed_work_gates
from cellbench.jobs.measure import measure_together, measuring
from cellbench.plan.heats import Race, in_parts
from cellbench.plan.run_folder import RunFolder
from cellbench.plan.task import Task
from cellbench.storage.store import Store


def narrow_rankings(run: RunFolder, races: list[Race], precision: Precision) -> None:
    """A seed at a time for all the open rankings, so that they share their imports."""
    tasks = {cell: run.read_task(cell) for race in races for cell in race.firsts}
    store = next(iter(tasks.values())).store
    races = [replace(race, firsts=_sound_rows(store, race)) for race in races]
    deadline, count = time.monotonic() + precision.budget_seconds, 0
    while races := [race for race in races if _is_open(store, race, count, precision)]:
        count += 1
        with measuring() as parents:
            for race in (race for race in races if count > len(race.listed_seeds)):
                heat = [
                    tasks[f].at(c) for f, c in zip(race.firsts, race.cells(count)[-1], strict=True)
                ]
                if all(store.has(task.cell) for task in heat):
                    continue
                if time.monotonic() >= deadline:
                    return
                by_cell = {task.cell: task for task in _rotated(heat, count)}
                for part in in_parts(sorted(by_cell, key=store.has), store):
                    measure_together([by_cell[cell] for cell in part], parents, _tell)


def _sound_rows(store: Store, race: Race) -> list[Cell]:
    """Those that are ranked."""
    stored = filter(store.has, race.firsts)
    return [cell for cell in stored if not failed_work_gates(store.read(cell).gates)]


def _is_open(store: Store, race: Race, count: int, precision: Precision) -> bool:
    if len(race.firsts) < 2 or count >= race.looks[-1]:
        return False
    heats = race.cells(count)
    if len(heats) >= 3 and not any(all(map(store.has, heat)) for heat in heats[-3:]):
        return False  # a row keeps failing
    if count not in race.looks:
        return True
    rows = {
        f"{row[0].family}/{row[0].implementation}": speeds_by_seed(
            map(store.read, filter(store.has, row))
        )
        for row in zip(*heats, strict=True)
    }
    has_rounds = not analyst_of(race.firsts[0].family).ranks_recipes_together
    return widest(places(rows, Rule(precision.error_rate, has_rounds))) > precision.share


def _rotated(heat: list[Task], count: int) -> list[Task]:
    """So that none always goes first."""
    return heat[count % len(heat) :] + heat[: count % len(heat)]


def _tell(task: Task, outcome: str, _: float) -> None:
    say(f"[added seed] {task.cell}: {outcome}")
