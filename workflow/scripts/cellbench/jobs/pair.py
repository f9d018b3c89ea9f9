"""Measures a pair cell: two processes that take turns, or two whole launches."""

import math
import statistics
from contextlib import ExitStack
from dataclasses import replace

from cellbench.analysis.engine_gates import engine_gates
from cellbench.core.cell import SIDES
from cellbench.core.record import Record
from cellbench.core.spec import Json
from cellbench.core.store import Store
from cellbench.jobs import launch
from cellbench.jobs.recording import record_observation
from cellbench.jobs.run_folder import Task
from cellbench.meters.channel import CellFailed
from cellbench.meters.clock_lock import locked_clocks
from cellbench.meters.turns import Entrant, SideFailed, observe_turns

_FROM_TURNS = {"wall_time": "wall_seconds", "cpu_time": "cpu_seconds"}


def measure_pair(task: Task, store: Store, lock_descriptor: int) -> Record:
    sides = [side.at(cell) for side, cell in zip(task.sides, task.cell.sides, strict=True)]
    measure = _by_turns if task.turn_seconds else _by_launches
    with ExitStack() as stack:
        path = store.log_path(task.cell)
        path.parent.mkdir(parents=True, exist_ok=True)
        logs = [stack.enter_context(path.with_suffix(f".{name}.log").open("wb")) for name in SIDES]
        path.write_text("".join(f"See {log.name}\n" for log in logs))
        entrants = [
            Entrant(s.program, s.whole_assignment, log) for s, log in zip(sides, logs, strict=True)
        ]
        try:
            return _combine(task, *measure(task, sides, entrants, store, lock_descriptor))
        except SideFailed as fault:
            if fault.side or not fault.is_inability:
                raise CellFailed(f"the {SIDES[fault.side]} failed: {fault}") from None
            try:
                candidate = launch.measure_alone(sides[1], store, logs[1], lock_descriptor)
            except CellFailed as own_fault:
                raise CellFailed(f"the candidate failed: {own_fault}") from None
            return _combine(task, str(fault), candidate)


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


def _combine(task: Task, baseline: Record | str, candidate: Record) -> Record:
    """A text stands for a baseline that cannot run the benchmark, and says why."""
    records = {
        name: one
        for name, one in zip(SIDES, (baseline, candidate), strict=True)
        if isinstance(one, Record)
    }
    unable = {
        "subject": task.sides[0].spec.subject,
        "metrics": {},
        "samples": {},
        "cannot_run": baseline,
    }
    sides: dict[str, Json] = {"baseline": unable} | {
        name: {
            "subject": one.spec.subject,
            **{key: getattr(one, key) for key in ("metrics", "samples")},
            "interpreter": one.provenance["interpreter"],
        }
        for name, one in records.items()
    }
    trees = {tree["path"]: tree for one in records.values() for tree in one.provenance["trees"]}
    shared = (
        "directory",
        "cellbench",
        "suite",
        "session",
        "time",
        "machine",
        "interpreter",
        "threads",
        "data",
        "load",
    )
    ratios = _ratios(task, baseline, candidate) if isinstance(baseline, Record) else {}
    return replace(
        candidate,
        cell=task.cell,
        spec=task.spec,
        reasons=list(dict.fromkeys(reason for one in records.values() for reason in one.reasons)),
        notes=list(dict.fromkeys(note for one in records.values() for note in one.notes)),
        metrics={},
        samples={"ratios": ratios},
        gates={
            f"{name} {gate}": verdict
            for name, one in records.items()
            for gate, verdict in one.gates.items()
        }
        | _gates_between(records),
        provenance={
            **{key: candidate.provenance[key] for key in shared},
            "command": task.command,
            "trees": list(trees.values()),
            "method": "turns" if task.turn_seconds else "launches",
        },
        sides=sides,
    )


def _gates_between(sides: dict[str, Record]) -> dict[str, Json]:
    """A model that got faster by doing less is no improvement."""
    if not all("shape" in side.provenance for side in sides.values()):
        return {}
    named = [
        replace(side, cell=replace(side.cell, implementation=name)) for name, side in sides.items()
    ]
    return {
        gate["gate"]: {key: gate[key] for key in ("passed", "detail")}
        for gate in engine_gates(named, {})
        if gate["implementation"] == "candidate" and gate["gate"] != "variation"
    }


def _ratios(task: Task, baseline: Record, candidate: Record) -> dict[str, float]:
    """The candidate over the baseline, for each metric that is positive on both sides."""
    ratios = {
        name: own["value"] / theirs
        for name, own in candidate.metrics.items()
        if own["value"] and (theirs := baseline.metrics.get(name, {}).get("value"))
    }
    if task.turn_seconds:
        for name, key in _FROM_TURNS.items():
            ratios[name] = ratio_of_turns(baseline.samples[key], candidate.samples[key])
        if task.demands.required_metrics[0] == "throughput":  # which is then the median step's
            ratios["throughput"] = 1 / ratios["wall_time"]
    return ratios


def ratio_of_turns(baseline: list[float], candidate: list[float]) -> float:
    """The interquartile mean, on the log scale, of the ratio in each round of four turns."""
    logs = sorted(
        math.log(max(sum(candidate[at : at + 2]), 1e-12) / max(sum(baseline[at : at + 2]), 1e-12))
        for at in range(0, len(baseline), 2)
    )
    cut = len(logs) // 4
    return math.exp(statistics.fmean(logs[cut : len(logs) - cut]))
