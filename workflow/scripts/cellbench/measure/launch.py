"""One race of tasks, from the checks before it to their records."""

import functools
import math
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO

from cellbench import WORKFLOW_ROOT
from cellbench.core.cell import SIDES
from cellbench.core.program import Program
from cellbench.core.record import Record
from cellbench.core.spec import Json, differences
from cellbench.core.speed import schedule_of
from cellbench.identity import machine
from cellbench.identity.footprint import Footprint
from cellbench.identity.inputs import changed_inputs, find_inputs
from cellbench.identity.origins import check_source
from cellbench.identity.subject import read_subject
from cellbench.identity.trees import read_tree, read_trees
from cellbench.measure.conversation import Limits
from cellbench.measure.parents import Entrant, Parents
from cellbench.measure.race import race
from cellbench.measure.recording import (
    Circumstances,
    Findings,
    record_observation,
    record_out_of_memory,
)
from cellbench.measure.row import Observation, Turns, Unfit
from cellbench.meters.clock_lock import locked_clocks
from cellbench.meters.device import select_gpus
from cellbench.plan.task import Task
from cellbench.storage.findings import read_finding
from cellbench.storage.lock import machine_lock
from cellbench.storage.record_file import DamagedRecord
from cellbench.worker.channel import CellFailed

_MOST_WATCH_SHARE = 0.005
_MOST_STALL_SHARE = 0.05  # by which the mean step may do worse than the usual one

# Once for all the cells that are measured under one hold of the machine's lock.
_trees_of, _own_tree = functools.cache(read_trees), functools.cache(read_tree)


@dataclass(frozen=True)
class Measured:
    record: Record
    footprint: Footprint = field(default_factory=Footprint)
    turns: Turns = field(default_factory=Turns)
    sharers: list[Record] = field(default_factory=list)


Outcome = Measured | Unfit | CellFailed


@contextmanager
def measuring() -> Iterator[Parents]:
    with machine_lock(exclusive=True) as lock, closing(Parents(lock)) as parents:
        _trees_of.cache_clear()
        _own_tree.cache_clear()
        yield parents


def measure_rows(
    tasks: Sequence[Task], logs: Sequence[IO[bytes]], parents: Parents, pair_seconds: float = 0
) -> list[Outcome]:
    outcomes: dict[int, Outcome] = {}
    known: dict[int, Circumstances] = {}
    for at, task in enumerate(tasks):
        try:
            known[at] = _circumstances_of(task)
        except CellFailed as fault:
            outcomes[at] = fault
    if not known or (pair_seconds and outcomes):
        return [outcomes.get(at, Unfit("")) for at in range(len(tasks))]
    first = known[min(known)]
    entrants = {at: _entrant(tasks[at], logs[at], at if pair_seconds else None) for at in known}

    def run(due: dict[int, Entrant]) -> dict[int, Observation | Unfit]:
        """One that gives `again` in place of findings is launched anew, and is also told that."""
        time.sleep(max(task.demands.settle_seconds for task in tasks))
        outcomes = race(list(due.values()), parents, first.gpus, pair_seconds)
        seen = dict(zip(due, outcomes, strict=True))
        for at, one in [*seen.items()]:
            if isinstance(one, Observation) and (told := one.result.findings.get("again")):
                entrants[at] = replace(due[at], assignment=due[at].assignment | told)
                seen |= run({at: entrants[at]})
        return seen

    with locked_clocks(first.gpu, tasks[0].locked_mhz):
        seen = run(entrants)
        watched = {at: one for at, one in seen.items() if isinstance(one, Observation)}
        # The watch holds up each opening of a file, and cannot be taken off again. So code that
        # opens files while it is timed is watched in one launch, and timed in another.
        is_whole = not pair_seconds or len(watched) == len(tasks)
        if is_whole and any(_is_disturbed(entrants[at], one) for at, one in watched.items()):
            again = run({at: _unwatched(entrants[at], one) for at, one in watched.items()})
            seen |= {at: _with_footprint(timed, watched[at]) for at, timed in again.items()}
    for at, one in seen.items():
        try:
            outcomes[at] = _outcome(tasks[at], known[at], one, is_alone=len(seen) == 1)
        except CellFailed as fault:
            outcomes[at] = fault
    return [outcomes[at] for at in range(len(tasks))]


def measure_alone(task: Task, log: IO[bytes], parents: Parents) -> Measured:
    [outcome] = measure_rows([task], [log], parents)
    if isinstance(outcome, CellFailed):
        raise outcome
    assert isinstance(outcome, Measured)
    return outcome


def in_a_fresh_process(task: Task) -> Task:
    return replace(task, program=replace(task.program, preload=[]))


def _entrant(task: Task, log: IO[bytes], side: int | None) -> Entrant:
    """Both sides of a pair may be one implementation."""
    demands = task.demands
    silence_seconds = math.inf if demands.time_limit_seconds else task.timeout_seconds
    return Entrant(
        task.row_name if side is None else f"side {side}",
        task.program,
        task.whole_assignment,
        log,
        Limits(
            silence_seconds,
            demands.time_limit_seconds,
            demands.memory_cap_mib,
            not demands.aside,
            demands.works_in_silence or bool(task.program.binary),
        ),
        demands.turn_seconds,
        task.steady_method,
        task.stall_seconds,
        task.memory_need_mib,
    )


def _outcome(
    task: Task, circumstances: Circumstances, seen: Observation | Unfit, *, is_alone: bool
) -> Outcome:
    if isinstance(seen, Observation):
        record = _checked_record(task, circumstances, seen)
        given = zip(task.sharers, seen.result.findings.get("sharers", ()), strict=True)
        sharers = [
            _checked_record(
                _told_by(record, own),
                circumstances,
                replace(seen, result=replace(seen.result, findings=findings)),
            )
            for own, findings in given
        ]
        return Measured(record, seen.footprint, seen.turns, sharers)
    if not (is_alone and seen.fault):
        return seen
    if not (task.demands.is_attempt and seen.fault.is_out_of_memory):
        return seen.fault
    _check_unchanged(task)
    return Measured(record_out_of_memory(task, circumstances, str(seen.fault)))


def _is_disturbed(entrant: Entrant, seen: Observation) -> bool:
    if not entrant.program.is_watched:
        return False
    if seen.result.findings.get("is_disturbed"):
        return True
    if Findings.of(seen).times_a_start and seen.footprint.held_unix:  # it opens thousands of files
        return True
    share = seen.footprint.watch_share(seen.window) if isinstance(seen.window, tuple) else 0
    return share > _MOST_WATCH_SHARE * seen.running_share


def _unwatched(entrant: Entrant, seen: Observation) -> Entrant:
    data = _read_only(entrant.program, seen.footprint)
    return replace(entrant, program=replace(entrant.program, is_watched=False, read_only=data))


def _with_footprint(timed: Observation | Unfit, watched: Observation) -> Observation | Unfit:
    return replace(timed, footprint=watched.footprint) if isinstance(timed, Observation) else timed


def _read_only(program: Program, footprint: Footprint) -> list[str]:
    return footprint.data_folders() if program.guard and program.is_watched else program.read_only


def _checked_record(task: Task, circumstances: Circumstances, observation: Observation) -> Record:
    """Unless other code ran than the spec says."""
    _check_unchanged(task)
    check_source(task.program, observation.footprint)
    record = record_observation(task, circumstances, observation)
    findings, footprint = Findings.of(observation), observation.footprint
    inputs = task.known_inputs
    if task.program.is_watched:
        covered = [*task.not_inputs, *findings.files_in_spec]
        inputs = find_inputs(footprint, task.program, task.subject, covered)
    known = {"inputs": inputs, "read_only": _read_only(task.program, footprint) or None}
    return replace(
        record,
        reasons=[*record.reasons, *findings.reasons],
        notes=[*record.notes, *filter(None, [footprint.refusals])],
        provenance=record.provenance | {key: one for key, one in known.items() if one is not None},
    )


def as_stored_seeds_tell(task: Task) -> Task:
    """What costs a second launch or a long window is found out by one seed, for all."""
    if not (task.sides or (task.program.is_watched and task.demands.seeds_read_alike)):
        return task
    for cell in task.store.other_seeds(task.cell):
        with suppress(DamagedRecord):
            if (record := task.store.read(cell)).spec != task.spec:
                continue
            if task.sides and _is_steady(record):
                method = record.provenance["method"]
                sides = [
                    replace(side, steady_method=method, assignment=side.assignment | _told(own))
                    for side, own in zip(task.sides, map(record.sides.get, SIDES), strict=True)
                ]
                return replace(task, sides=sides)
            inputs = record.provenance.get("inputs")
            if inputs is None or "why" in schedule_of(record):
                continue
            if not any(changed_inputs(inputs, task.program, task.subject)):
                return _told_by(record, task)
    return task


def _told_by(record: Record, task: Task) -> Task:
    """It reads what that has read, so it needs no watch."""
    data = record.provenance.get("read_only", [])
    program = replace(task.program, is_watched=False, read_only=data)
    return replace(task, program=program, known_inputs=record.provenance.get("inputs"))


def _told(side: Json | None) -> Json:
    step_ms = side and side["metrics"].get("wall_time", {}).get("value")
    return {"known_step_seconds": step_ms / 1e3} if step_ms else {}


def _is_steady(pair: Record) -> bool:
    mean_to_usual = pair.ratios.get("throughput", 0) * pair.ratios.get("wall_time", 0)
    return mean_to_usual > 1 - _MOST_STALL_SHARE


def _circumstances_of(task: Task) -> Circumstances:
    gates = _preflight_gates(task) if task.has_preflight else {}
    gpus = [] if task.device == "cpu" else select_gpus(task.device)[: task.demands.gpus or None]
    folders = () if task.demands.runs_a_copy else (".", *task.subject.source_folders)
    trees = _trees_of(tuple(Path(folder).absolute() for folder in folders), task.store.root)
    own = _own_tree(WORKFLOW_ROOT, task.store.root)
    circumstances = Circumstances(gates, trees, own, gpus)
    if changes := list(differences(task.spec.hardware, machine.hardware(circumstances.gpu))):
        raise CellFailed(f"this is not the hardware that was validated: {'; '.join(changes)}")
    return circumstances


def _check_unchanged(task: Task) -> None:
    if task.subject.may_have_changed():
        now = read_subject(task.cell.implementation, task.program)
        if changes := list(differences(task.subject.spec, now.spec)):
            raise CellFailed(f"its code changed during the run: {'; '.join(changes)}")


def _preflight_gates(task: Task) -> dict[str, Json]:
    finding = read_finding(task.store, task.cell.family, task.cell.row)
    if finding is None or finding.spec != task.spec.digest:
        raise CellFailed("its preflight is missing, or was for other code; run again")
    if finding.blocks_cells:
        raise CellFailed(f"blocked by its preflight: {'; '.join(finding.faults())}")
    return finding.gates
