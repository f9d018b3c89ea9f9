"""A pair cell's record, from those of its two sides."""

import math
import statistics
from dataclasses import replace

from cellbench.analysis.engine_gates import engine_gates
from cellbench.core.cell import SIDES
from cellbench.core.record import Record
from cellbench.core.spec import Json
from cellbench.jobs.task import Task

_FROM_TURNS = {"wall_time": "wall_seconds", "cpu_time": "cpu_seconds"}
_SHARED_PROVENANCE = (
    *("directory", "cellbench", "suite", "session", "time", "machine"),
    *("interpreter", "threads", "data", "load"),
)


def combine(task: Task, baseline: Record | str, candidate: Record) -> Record:
    """A text stands for a baseline that cannot run the benchmark, and says why."""
    if isinstance(baseline, str):
        records, ratios = {"candidate": candidate}, {}
        first: Json = {"subject": task.sides[0].spec.subject, "metrics": {}, "samples": {}}
        first["cannot_run"] = baseline
    else:
        records = dict(zip(SIDES, (baseline, candidate), strict=True))
        ratios, first = _ratios(task, baseline, candidate), _side(baseline)
    trees = {tree["path"]: tree for one in records.values() for tree in one.provenance["trees"]}
    gates = {
        f"{name} {key}": gate for name, one in records.items() for key, gate in one.gates.items()
    }
    return replace(
        candidate,
        cell=task.cell,
        spec=task.spec,
        reasons=list(dict.fromkeys(reason for one in records.values() for reason in one.reasons)),
        notes=list(dict.fromkeys(note for one in records.values() for note in one.notes)),
        metrics={},
        samples={"ratios": ratios},
        gates=gates | _gates_between(records),
        provenance={
            **{key: candidate.provenance[key] for key in _SHARED_PROVENANCE},
            "command": task.command,
            "trees": list(trees.values()),
            "method": "turns" if task.turn_seconds else "launches",
        },
        sides={"baseline": first, "candidate": _side(candidate)},
    )


def _side(record: Record) -> Json:
    return {
        "subject": record.spec.subject,
        "metrics": record.metrics,
        "samples": record.samples,
        "interpreter": record.provenance["interpreter"],
    }


def _gates_between(sides: dict[str, Record]) -> dict[str, Json]:
    """A model that got faster by doing less is no improvement.

    These gates are stored in the cell, so they keep the default limits, which no config can change.
    """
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
