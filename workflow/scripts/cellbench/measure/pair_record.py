"""A pair cell's record, from those of its two sides."""

import math
import statistics
from dataclasses import replace

from cellbench.core.cell import SIDES
from cellbench.core.metrics import FLOORS
from cellbench.core.record import Record, with_derived_metrics
from cellbench.core.spec import Json
from cellbench.measure.orders import round_logs
from cellbench.plan.task import Task

_OWN_PROVENANCE = ("inputs", "shape", "caveat")
_SHARED_PROVENANCE = (
    *("directory", "cellbench", "suite", "session", "time", "machine"),
    *("interpreter", "threads", "data", "load"),
)


def combine(task: Task, baseline: Record, candidate: Record, method: str) -> Record:
    records = dict(zip(SIDES, (baseline, candidate), strict=True))
    return _pair_record(
        task, records, _side(baseline), _ratios(baseline, candidate, method), method
    )


def without_baseline(task: Task, failure: str, package: str, candidate: Record) -> Record:
    """For a benchmark that uses what the candidate has added to a package."""
    first: Json = {"subject": task.sides[0].spec.subject, "metrics": {}, "samples": {}}
    first |= {"cannot_run": failure, "lacks_part_of": package}
    return _pair_record(task, {"candidate": candidate}, first, {}, "launches")


def _pair_record(
    task: Task, records: dict[str, Record], first: Json, ratios: dict[str, float], method: str
) -> Record:
    candidate = records["candidate"]
    sides = {"baseline": first, "candidate": _side(candidate)}
    trees = {tree["path"]: tree for one in records.values() for tree in one.provenance["trees"]}
    gates = {
        f"{name} {key}": gate for name, one in records.items() for key, gate in one.gates.items()
    }
    if method in ("launches", "heat") and ratios:  # as stored
        from cellbench.plan.suites import suite_of  # late: most pairs need no suite

        gates |= suite_of(task.cell.family).pair_gates(sides, task.gate_limits)
    record = replace(
        candidate,
        cell=task.cell,
        spec=task.spec,
        reasons=list(dict.fromkeys(reason for one in records.values() for reason in one.reasons)),
        notes=list(dict.fromkeys(note for one in records.values() for note in one.notes)),
        metrics={},
        samples={"ratios": ratios},
        gates=gates,
        provenance={
            **{key: candidate.provenance[key] for key in _SHARED_PROVENANCE},
            "command": task.command,
            "trees": list(trees.values()),
            "method": method,
        },
        sides=sides,
    )
    return with_derived_metrics(record)


def _side(record: Record) -> Json:
    return {
        "subject": record.spec.subject,
        "metrics": record.metrics,
        "samples": record.samples,
        "interpreter": record.provenance["interpreter"],
        **{key: record.provenance[key] for key in _OWN_PROVENANCE if key in record.provenance},
    }


def _ratios(baseline: Record, candidate: Record, method: str) -> dict[str, float]:
    """The candidate over the baseline, for each metric that is positive on both sides."""
    ratios = {
        name: own["value"] / theirs
        for name, own in candidate.metrics.items()
        if own["value"] and (theirs := baseline.metrics.get(name, {}).get("value"))
    }
    for name, floor in FLOORS.items():
        old, new = (one.metrics.get(name, {}).get("value") for one in (baseline, candidate))
        ratios |= {} if old is None or new is None else {name: (new + floor) / (old + floor)}
    before, after = baseline.timings, candidate.timings
    if "steps_per_sample" in before and method in ("turns", "unbroken"):
        ratios["wall_time"] = ratio_of_turns(before["wall_seconds"], after["wall_seconds"])
        if any(after["cpu_seconds"]):
            ratios["cpu_time"] = ratio_of_turns(before["cpu_seconds"], after["cpu_seconds"])
    return ratios


def ratio_of_turns(baseline: list[float], candidate: list[float]) -> float:
    """The interquartile mean, on the log scale, of the ratio in each round of four turns."""
    logs = round_logs(baseline, candidate)
    cut = len(logs) // 4
    return math.exp(statistics.fmean(logs[cut : len(logs) - cut]))
