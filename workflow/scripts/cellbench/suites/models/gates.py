"""The gates across a model family's cells. Each gives a verdict for one engine at one batch."""

import statistics
from collections.abc import Iterator, Mapping

from cellbench.core.record import Record
from cellbench.core.spec import Json

DEFAULT_LIMITS = {"quality": 0.02, "variation": 0.03}

Rounds = dict[str, list[Record]]  # by engine
Judgement = tuple[bool | None, str]


def engine_gates(records: list[Record], limits: Mapping[str, float]) -> Iterator[Json]:
    limits = {**DEFAULT_LIMITS, **limits}
    groups: dict[tuple[str, str, int], Rounds] = {}
    for record in records:
        key = (record.spec.setup, record.spec.recipe_version, record.cell.batch)
        groups.setdefault(key, {}).setdefault(record.cell.implementation, []).append(record)
    for rounds in groups.values():
        accuracies = {name: _values(own, "test_accuracy") for name, own in rounds.items()}
        shapes = {
            name: [r.provenance.get("shape", {}) for r in own] for name, own in rounds.items()
        }
        for engine, own in rounds.items():
            judgements = {
                "shape": _shape(engine, shapes),
                "quality": _quality(engine, accuracies, limits["quality"]),
                "variation": _variation(own, limits["variation"]),
            }
            for gate, (passed, detail) in judgements.items():
                yield {
                    "gate": gate,
                    "implementation": engine,
                    "recipe": own[0].cell.recipe,
                    "batch": own[0].cell.batch,
                    "passed": passed,
                    "detail": detail,
                    "cells": [str(record.cell.path) for record in own],
                }


def pair_gates(sides: dict[str, Json], limits: Mapping[str, float]) -> dict[str, Json]:
    """A model that got faster by doing less is no improvement."""
    readings = {name: side["metrics"].get("test_accuracy", {}) for name, side in sides.items()}
    accuracies = {n: [one["value"]] for n, one in readings.items() if one.get("value") is not None}
    found = {"quality": _quality("candidate", accuracies, {**DEFAULT_LIMITS, **limits}["quality"])}
    if all("shape" in side for side in sides.values()):
        found["shape"] = _shape("candidate", {name: [s["shape"]] for name, s in sides.items()})
    return {gate: {"passed": passed, "detail": detail} for gate, (passed, detail) in found.items()}


def _shape(engine: str, shapes: dict[str, list[Json]]) -> Judgement:
    """Every launch against every launch of the others, over the keys that both print."""
    printed = {
        name: dict.fromkeys(item for shape in own for item in shape.items())
        for name, own in shapes.items()
    }
    compared = [
        (key, value, other, their_value)
        for key, value in printed.pop(engine)
        for other, theirs in printed.items()
        for their_key, their_value in theirs
        if key == their_key
    ]
    if not compared:
        return None, "no other engine prints a key that it prints" if printed else "no other engine"
    if faults := [f"{k} is {v} here, but {w} for {n}" for k, v, n, w in compared if v != w]:
        return False, "; ".join(faults)
    keys, others = (", ".join(dict.fromkeys(one[at] for one in compared)) for at in (0, 2))
    return True, f"{keys} as for {others}"


def _quality(engine: str, accuracies: dict[str, list[float]], tolerance: float) -> Judgement:
    accuracies = {name: values for name, values in accuracies.items() if values}
    if engine not in accuracies:
        return None, "it gives no accuracy"
    if len(accuracies) == 1:
        return None, "no other engine gives an accuracy"
    pooled = [value for values in accuracies.values() for value in values]
    mean = statistics.fmean(pooled)
    passed = all(abs(value - mean) <= tolerance * mean for value in pooled)
    ranges = ", ".join(f"{n} {min(v):.4f} to {max(v):.4f}" for n, v in accuracies.items())
    within = "all" if passed else "not all"
    return passed, f"accuracies are {within} within {tolerance:.1%} of their mean ({ranges})"


def _variation(own: list[Record], limit: float) -> Judgement:
    rates = _values(own, "throughput")
    if len(rates) < 2:
        return None, "one round has no variation"
    variation = statistics.stdev(rates) / statistics.fmean(rates)
    return (
        variation <= limit,
        f"throughput varies by {variation:.1%} over {len(rates)} rounds (limit {limit:.1%})",
    )


def _values(records: list[Record], metric: str) -> list[float]:
    values = (record.metrics.get(metric, {}).get("value") for record in records)
    return [value for value in values if value is not None]
