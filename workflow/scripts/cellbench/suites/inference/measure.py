"""The measuring process: it times one runtime. A row's first seed then checks its answers."""

import itertools
import time
from dataclasses import replace

import numpy as np

from cellbench.suite import (
    CellFailed,
    Json,
    Reporter,
    StepPlan,
    TailPlan,
    clock,
    in_fresh_process,
    peak_resident_mib,
    time_latencies,
)
from cellbench.suites.inference.agreement import as_gate, compare
from cellbench.suites.inference.batches import Batches
from cellbench.suites.inference.examples import read_checks, read_reference_answers
from cellbench.suites.inference.readings import count_loss, read_answers
from cellbench.suites.inference.runtime_table import RUNTIMES
from cellbench.suites.inference.runtimes.interface import Runtime, Setup, runtime_class
from cellbench.suites.inference.samples import Array, Arrays

_STEPS_FOR_A_BOUND = 40  # three seeds of these give a p95 its upper bound
_MOST_LOSSY_CHECKS = 8  # of whole outputs; its loss is read from all


class Feeder:
    """Hands the runtime each batch in turn, outside the timed step."""

    def __init__(self, runtime: Runtime, batches: Batches) -> None:
        self._runtime, self._batches, self._at = runtime, batches, 0
        self._bound = runtime.bind(batches[0])

    def rewind(self) -> None:
        self._at = 0

    def make_ready(self) -> None:
        self._bound = self._runtime.bind(self._batches[self._at % len(self._batches)])
        self._at += 1

    def step(self) -> None:
        self._bound()


def main(assignment: Json, reporter: Reporter) -> Json:
    if error := assignment.get("error"):
        raise CellFailed(error)
    kind, setup = runtime_class(assignment["backend"]), Setup(**assignment["setup"])
    kind.import_libraries(setup)
    reporter.imports_done()
    runtime = kind(setup, batches := setup.batches())
    metrics, samples = _time(runtime, batches, assignment, reporter)
    is_row = reporter.company != "pair"
    metrics |= {"resident_memory": peak_resident_mib()} if is_row else {}
    metrics["model_size"] = assignment["size_bytes"] / 1e6
    metrics |= {"build_time": 1e3 * spent} if (spent := assignment["build_seconds"]) else {}
    gates, caveat = {}, RUNTIMES[assignment["backend"]].lossy_by
    is_first = assignment["seed"] == assignment["first_seed"] and "is_yardstick" not in assignment
    if is_first:
        gates["same_output"], doubt = _check(runtime, batches, assignment, reporter)
        caveat = doubt or caveat
    if times_a_start := is_first and is_row and assignment["times_start"]:
        metrics |= in_fresh_process(start_up, assignment, reporter)
    places = [f"{name} = {path!r}" for name, path in runtime.paths().items()]
    loading = runtime.usage()
    return {
        "metrics": metrics,
        "samples": samples,
        "times_a_start": times_a_start,
        "gates": gates,
        "notes": [*assignment["notes"], *runtime.notes],
        "provenance": {
            "caveat": caveat,
            "timed_on": assignment["timed_on"],
            "served": setup.served,
            "loading": loading,
            "usage": [*places, *loading, "# outputs = predict(inputs)"],
        },
    }


def _time(
    runtime: Runtime, batches: Batches, assignment: Json, reporter: Reporter
) -> tuple[Json, Json]:
    quickest_ms = float("inf")
    for at in [0, *batches.one_of_each_shape()]:
        step, started = runtime.bind(batches[at]), clock.wall_seconds()
        step()
        quickest_ms = min(quickest_ms, 1e3 * (clock.wall_seconds() - started))
        reporter.still_working()
    steps, seconds = max(assignment["steps"], len(batches)), assignment["seconds"]
    plan = StepPlan(1, steps, assignment["warmup_seconds"], seconds, is_stateless=True)
    may_fit = quickest_ms <= 1.5 * assignment["latency_ms"]  # its first steps may be slow ones
    steps = max(assignment["steps"], _STEPS_FOR_A_BOUND * may_fit)
    tail, make_ready = TailPlan(steps, seconds, assignment["tail_seconds"]), None
    if len(batches) > 1:
        feeder = Feeder(runtime, batches)
        step, make_ready = feeder.step, feeder.make_ready
        plan = replace(plan, steps_in_a_pass=len(batches), rewind=feeder.rewind)
        plan = plan if reporter.company == "pair" else replace(plan, steps=steps)
    metrics, samples = time_latencies(step, plan, tail, reporter, runtime.setup.batch, make_ready)
    return metrics, dict(samples)


def start_up(assignment: Json) -> Json:
    setup = Setup(**assignment["setup"])
    runtime_class(assignment["backend"])(setup, batches := setup.batches()).bind(batches[0])()
    return {"first_answer_time": 1e3 * (time.monotonic() - assignment["started"])}


def _check(
    runtime: Runtime, batches: Batches, assignment: Json, reporter: Reporter
) -> tuple[Json, str]:
    def answer(own: Runtime, inputs: Arrays) -> list[Array]:
        reporter.still_working()
        return own.to_host(own.bind(inputs)())

    setup, is_lossy = runtime.setup, bool(RUNTIMES[assignment["backend"]].lossy_by)
    found = []
    for own in filter(None, (runtime, runtime.before_conversion(batches))):
        checks = read_checks(setup.examples, batches)
        chosen = itertools.islice(checks, _MOST_LOSSY_CHECKS if is_lossy else None)
        found.append(compare(((answer(own, x), y) for x, y in chosen), assignment["tolerance"]))
    gate, doubt = as_gate(found, "real" if batches.count else "generated", is_lossy=is_lossy)
    if not (is_lossy and batches.count and gate["passed"]) or "loss" in gate:
        return gate, doubt
    if (theirs := read_reference_answers(setup.examples)) is None:
        why = "its outputs are not known to be classes or embeddings; if they are, set outputs"
        return gate | {"loss": {"unknown": why}}, doubt
    answers = [
        read_answers(answer(runtime, inputs), inputs, batches.layout.reading, setup.batch)
        for inputs in (batches[at] for at in range(len(batches)))
    ]
    distinct, is_judged = batches.distinct()
    labels = assignment["labels"] and [assignment["labels"][at] for at in distinct]
    loss = count_loss(np.concatenate(answers)[distinct], theirs[distinct], is_judged, labels)
    return gate | {"loss": loss}, doubt
