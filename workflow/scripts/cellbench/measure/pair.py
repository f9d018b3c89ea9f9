"""Measures a pair cell: two processes that take turns, or two whole launches."""

import os
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import IO, cast

from cellbench.core.cell import SIDES
from cellbench.core.newness import is_compared, lacking_package
from cellbench.core.pairing import BORROWED, BY_LAUNCHES
from cellbench.core.program import Program
from cellbench.core.record import Record
from cellbench.identity.footprint import Footprint
from cellbench.identity.origins import check_sides
from cellbench.measure import launch, process
from cellbench.measure.heat import Unfit
from cellbench.measure.heat_records import observe_tasks
from cellbench.measure.observe import Observation
from cellbench.measure.pair_record import combine, without_baseline
from cellbench.measure.parents import Parents
from cellbench.measure.recording import Circumstances
from cellbench.measure.turns import Entrant, NoTurns, SideFailed, Start, observe_turns
from cellbench.meters.clock_lock import locked_clocks
from cellbench.plan.task import Task
from cellbench.storage.store import Store
from cellbench.worker.channel import CellFailed


def measure_pair(task: Task, store: Store, parents: Parents) -> Record:
    sides = [side.at(cell) for side, cell in zip(task.sides, task.cell.sides, strict=True)]
    with ExitStack() as stack:
        path = store.log_path(task.cell)
        logs = [stack.enter_context(path.with_suffix(f".{name}.log").open("wb")) for name in SIDES]
        path.write_bytes(b"".join(b"See %b\n" % bytes(Path(log.name)) for log in logs))
        try:
            return _Pair(task, sides, logs, store, parents).measure()
        except SideFailed as fault:
            raise CellFailed(f"the {SIDES[fault.side]} failed: {fault}") from None


@dataclass(frozen=True)
class _Pair:
    task: Task
    sides: list[Task]
    logs: Sequence[IO[bytes]]
    store: Store
    parents: Parents

    @property
    def lock_descriptor(self) -> int:
        return self.parents.lock_descriptor

    def measure(self) -> Record:
        try:
            if self.task.turn_seconds:
                return self._by_turns_if_possible()
            is_stoppable = self.task.takes_turns and not any(p.binary for p in self._programs)
            return self._as_a_heat() if is_stoppable else self._by_launches()
        except SideFailed as fault:
            if not (package := self._added_to(fault)):
                raise
            return without_baseline(self.task, str(fault), package, self._alone(1)[0])

    def _by_turns_if_possible(self) -> Record:
        try:
            return self._by_turns()
        except NoTurns as objection:
            why = str(objection)
        except SideFailed as fault:
            if self._added_to(fault):
                raise
            # They may want one port, one lock, or more memory than there is.
            why = f"beside the other side, the {SIDES[fault.side]} failed: {fault}"
        return self._by_launches(f"{BY_LAUNCHES} {why}")

    def _by_turns(self) -> Record:
        settings = [launch.circumstances_of(side, self.store) for side in self.sides]

        def observe_with(*programs: Program) -> list[Observation]:
            assert self.task.turn_seconds
            uuids = ",".join(gpu.uuid for gpu in settings[0].gpus)
            assignments = (side.whole_assignment for side in self.sides)
            return observe_turns(
                list(map(Entrant, self._starts(programs, uuids), assignments)),
                self.task.cell.seed % 2,
                self.task.turn_seconds,
                settings[0].gpus,
                launch.limits_of(self.task),
            )

        with locked_clocks(settings[0].gpu, self.task.locked_mhz):
            observations = launch.undisturbed(observe_with, *self._programs)
        return self._combined(settings, observations, "turns")

    def _starts(self, programs: Sequence[Program], uuids: str) -> list[Start]:
        """Both sides hash their texts alike, so their dicts and sets are laid out alike."""
        seed = self.task.cell.seed
        own = {"PYTHONHASHSEED": os.environ.get("PYTHONHASHSEED") or str(seed)}
        programs = [replace(program, env=own | program.env) for program in programs]
        if uuids or not self.task.demands.forks_pairs:
            return [
                partial(process.start, one, uuids, log, self.lock_descriptor)
                for one, log in zip(programs, self.logs, strict=True)
            ]
        names = [f"{name} of seed {seed}" for name in SIDES]
        self.parents.make_room(list(zip(names, programs, strict=True)))
        rows = list(zip(names, programs, self.logs, strict=True))
        for row in rows:
            self.parents.prepare(*row)
        return [partial(self.parents.start, *row) for row in rows]

    def _as_a_heat(self) -> Record:
        """For work that cannot pause between its steps, such as a loader's."""
        settings = [launch.circumstances_of(side, self.store) for side in self.sides]
        order = slice(None, None, -1 if self.task.cell.seed % 2 else 1)
        fresh = [replace(side, program=replace(side.program, preload=[])) for side in self.sides]
        with closing(Parents(self.lock_descriptor)) as parents:
            seen = observe_tasks(fresh[order], self.logs[order], parents)[order]
        for name, one in zip(SIDES, seen, strict=True):
            if why := (one.why if isinstance(one, Unfit) else one.why_unbroken):
                return self._by_launches(f"{BY_LAUNCHES} the {name} cannot take turns: {why}")
        return self._combined(settings, cast(list[Observation], seen), "heat")

    def _combined(
        self, settings: list[Circumstances], observations: list[Observation], method: str
    ) -> Record:
        records = []
        for name, side, known, seen in zip(SIDES, self.sides, settings, observations, strict=True):
            try:
                records.append(launch.checked_record(side, known, seen))
            except CellFailed as fault:
                raise CellFailed(f"the {name} failed: {fault}") from None
        check_sides(self._programs, [one.footprint for one in observations])
        return combine(self.task, records[0], records[1], method)

    def _by_launches(self, *notes: str) -> Record:
        first = self.task.cell.seed % 2
        launches = {index: self._alone(index) for index in (first, 1 - first)}
        (baseline, before), (candidate, after) = launches[0], launches[1]
        footprints = before, after
        check_sides(self._programs, footprints)
        earlier, later = footprints[first], footprints[1 - first]
        if borrowed := sorted((earlier.made & later.read.keys()) - later.made):
            notes += (f"{BORROWED} {borrowed[0]} as the other had written it",)
        record = combine(self.task, baseline, candidate, "launches")
        return replace(record, notes=[*notes, *record.notes])

    def _alone(self, index: int) -> tuple[Record, Footprint]:
        try:
            side, log = self.sides[index], self.logs[index]
            return launch.measure_alone(side, self.store, log, self.lock_descriptor)
        except CellFailed as fault:
            raise SideFailed(index, fault) from None

    @property
    def _programs(self) -> list[Program]:
        return [side.program for side in self.sides]

    def _added_to(self, fault: SideFailed) -> str | None:
        """The package being compared, if all that the baseline lacks is a part of it."""
        if fault.side or not (package := lacking_package(str(fault))):
            return None
        before, after = (side.subject for side in self.sides)
        if is_compared(package, after.owners.get(package, ()), before.spec, after.spec):
            return package
        # A module that the candidate's own tree has gained.
        home = after.homes.get(package) or after.homes.get(f"{package}.py")
        trees = self._programs[1].trees or [".", "src"]
        is_own = home and Path(home).parent.resolve() in [Path(tree).resolve() for tree in trees]
        return package if is_own and self._programs[0].trees else None
