"""Measures a pair cell: a race of two, or else two whole launches."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import IO, cast

from cellbench.core.cell import SIDES
from cellbench.core.metrics import Missing, reading_to_json
from cellbench.core.newness import is_compared, lacking_package
from cellbench.core.pairing import BORROWED, BY_LAUNCHES, UNBROKEN_PAIR
from cellbench.core.record import Record
from cellbench.identity.origins import check_sides
from cellbench.measure.launch import Measured, in_a_fresh_process, measure_alone, measure_rows
from cellbench.measure.pair_record import combine, without_baseline
from cellbench.measure.parents import Parents
from cellbench.measure.row import Unfit
from cellbench.plan.task import Task
from cellbench.worker.channel import CellFailed

_SHARED = Missing("the two sides of a pair share the device and the window")


def measure_pair(task: Task, parents: Parents) -> Record:
    sides = [side.at(cell) for side, cell in zip(task.sides, task.cell.sides, strict=True)]
    with ExitStack() as stack:
        path = task.store.log_path(task.cell)
        logs = [stack.enter_context(path.with_suffix(f".{name}.log").open("wb")) for name in SIDES]
        path.write_bytes(b"".join(b"See %b\n" % bytes(Path(log.name)) for log in logs))
        found = _together(task, sides, logs, parents) if task.pair_seconds else ""
        return found if isinstance(found, Record) else _apart(task, sides, logs, parents, found)


def _together(
    task: Task, sides: list[Task], logs: Sequence[IO[bytes]], parents: Parents
) -> Record | str:
    """Or why they cannot be. They may want one port, one lock, or more memory than there is."""
    # Both sides hash their texts alike, so their dicts and sets are laid out alike.
    own = {"PYTHONHASHSEED": os.environ.get("PYTHONHASHSEED") or str(task.cell.seed)}
    sides = [replace(s, program=replace(s.program, env=own | s.program.env)) for s in sides]
    order = slice(None, None, -1 if task.cell.seed % 2 else 1)
    outcomes = measure_rows(sides[order], logs[order], parents, task.pair_seconds)[order]
    for name, one in zip(SIDES, outcomes, strict=True):
        if isinstance(one, CellFailed):
            raise CellFailed(f"the {name} failed: {one}")
    for name, one in zip(SIDES, outcomes, strict=True):
        if isinstance(one, Unfit) and one.why:
            return f"the {name} cannot take turns: {one.why}"
    if not all(isinstance(one, Measured) for one in outcomes):
        return "only one side takes turns"
    both = cast(list[Measured], outcomes)
    check_sides([side.program for side in sides], [one.footprint for one in both])
    whys = [(name, one.turns.why_none) for name, one in zip(SIDES, both, strict=True)]
    notes = [f"{UNBROKEN_PAIR} in the {name} {why}" for name, why in whys if why][:1]
    method = "unbroken" if notes else "turns" if task.demands.takes_turns else "heat"  # as stored
    records = [one.record if method == "heat" else _without_device(one.record) for one in both]
    record = combine(task, records[0], records[1], method)
    return replace(record, notes=[*notes, *record.notes])


def _without_device(side: Record) -> Record:
    names = ("energy", "energy_per_sample", "peak_device_memory_over_idle")
    shared = {name: reading_to_json(name, _SHARED) for name in names if name in side.metrics}
    return replace(side, metrics=side.metrics | shared)


def _apart(
    task: Task, sides: list[Task], logs: Sequence[IO[bytes]], parents: Parents, why: str
) -> Record:
    launches: dict[int, Measured] = {}
    lacking = None
    for at in (first := task.cell.seed % 2, 1 - first):
        try:
            launches[at] = measure_alone(in_a_fresh_process(sides[at]), logs[at], parents)
        except CellFailed as fault:
            if at or not (package := _added_to(sides, str(fault))):
                raise CellFailed(f"the {SIDES[at]} failed: {fault}") from None
            lacking = str(fault), package
    if lacking:
        return without_baseline(task, *lacking, launches[1].record)
    check_sides([side.program for side in sides], [launches[at].footprint for at in (0, 1)])
    notes = [f"{BY_LAUNCHES} {why}"] if why else []
    earlier, later = (one.footprint for one in launches.values())
    if borrowed := sorted((earlier.made & later.read.keys()) - later.made):
        notes.append(f"{BORROWED} {borrowed[0]} as the other had written it")
    record = combine(task, launches[0].record, launches[1].record, "launches")
    return replace(record, notes=[*notes, *record.notes])


def _added_to(sides: list[Task], failure: str) -> str | None:
    """The package being compared, if all that the baseline lacks is a part of it."""
    if sides[0].assignment.get("is_known_to_run") or not (package := lacking_package(failure)):
        return None
    before, after = (side.subject for side in sides)
    if is_compared(package, after.owners.get(package, ()), before.spec, after.spec):
        return package
    # A module that the candidate's own tree has gained.
    home = after.homes.get(package) or after.homes.get(f"{package}.py")
    trees = sides[1].program.trees or [".", "src"]
    is_own = home and Path(home).parent.resolve() in [Path(tree).resolve() for tree in trees]
    return package if is_own and sides[0].program.trees else None
