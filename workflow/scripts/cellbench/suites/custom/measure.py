"""The measuring process of a user's benchmark. It needs only the standard library."""

import importlib
import inspect
import io
import os
import random
import statistics
import sys
from collections.abc import AsyncIterator, Callable, Iterator
from pathlib import Path
from typing import Any

from cellbench.core.spec import Json
from cellbench.suites.custom.first_call import time_first_call
from cellbench.suites.custom.growth import growth_kb
from cellbench.suites.custom.runners.step import Benchmark, run_coroutine
from cellbench.worker.call import Call
from cellbench.worker.channel import CellFailed, Reporter
from cellbench.worker.step_times import Step, StepPlan, time_steps
from cellbench.worker.values import difference, summarise

Wait = Callable[[Any], object]  # it is given the step's result
_PLAN_KEYS = ("warmup_steps", "steps", "warmup_seconds", "seconds", "seconds_in_a_pair")


def main(assignment: Json, reporter: Reporter) -> Json:
    # By default jax takes most of a GPU's memory at once, which hides what it needs.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    findings: Json = {}

    def measure(benchmark: Benchmark) -> object:
        reporter.built()
        return _measure(benchmark, assignment, reporter, findings)

    def imports_done() -> None:
        seed(assignment["seed"])
        reporter.imports_done()

    enter_side(assignment)
    runner_of(assignment["kind"]).run(assignment, imports_done, measure)
    _check_origins(assignment)
    return findings


def runner_of(kind: str) -> Any:
    return importlib.import_module(f"{__package__}.runners.{kind}")


def enter_side(assignment: Json) -> None:
    """A commit's benchmarks run in a folder of its own."""
    if side := assignment.get("side"):
        os.chdir(side["folder"])
        sys.path[:0] = side["search_path"]
        os.environ["PWD"] = side["folder"]
        if side["search_path"]:
            os.environ["PYTHONPATH"] = os.pathsep.join(side["search_path"])
        else:
            os.environ.pop("PYTHONPATH", None)


def _check_origins(assignment: Json) -> None:
    side = assignment.get("side", {})
    for name in side.get("packages", ()):
        file = getattr(sys.modules.get(name), "__file__", None)
        if file and not Path(file).resolve().is_relative_to(Path(side["home"]).resolve()):
            raise CellFailed(
                f"it imported {name} from {file}, and not its own commit's copy. "
                "Take that folder off PYTHONPATH, or out of the benchmark's sys.path"
            )


def _measure(benchmark: Benchmark, assignment: Json, reporter: Reporter, findings: Json) -> object:
    """Returns the step's first result."""
    make_ready, is_async = benchmark.make_ready, False

    def call_once() -> object:
        nonlocal is_async
        result = benchmark.function(*benchmark.arguments, **benchmark.keywords)
        is_async = inspect.isawaitable(result)
        return run_coroutine(result) if is_async else result

    if make_ready:
        make_ready()
    # The step itself may import the library that has to be waited for.
    first, first_call = time_first_call(call_once)
    notes: list[str] = []
    if _is_lazy(first):
        kind = type(first).__name__
        lazy = f"the step of {benchmark.name} returns a {kind}, so its work would never run"
        if assignment["kind"] == "function":
            raise CellFailed(f"{lazy}; make the step consume it")
        notes.append(lazy)
    waits, more_notes = _waits(first, assignment["device"])
    own_metrics = benchmark.metrics()
    step = Call(
        benchmark.function,
        benchmark.arguments,
        benchmark.keywords,
        run_coroutine if is_async else None,
    )
    step = Call(_synchronised(step, waits)) if waits else step
    is_attempt = "memory_cap_mib" in assignment
    output = {} if is_attempt else {"output": _output(first, step, benchmark)}
    kept = first if assignment["kind"] == "pytest" else None  # for the test's own assertions
    del first
    if assignment.get("profiler") is not None:
        from cellbench.suites.custom.profile import profile_step

        reporter.window_opened()
        profile = profile_step(step, make_ready, assignment, reporter)
        reporter.window_closed()
        findings.update(metrics={}, samples={"profile": profile, **output})
        return kept
    times = time_steps(
        step, StepPlan(**{key: assignment[key] for key in _PLAN_KEYS}), reporter, make_ready
    )
    step_seconds = statistics.median(times.wall_seconds)
    metrics = {
        "throughput": assignment["batch"] / statistics.fmean(times.wall_seconds),
        **times.metrics(),
        "wall_time_p95": times.tail_ms(),
        **({"energy": "the window also holds each step's set-up"} if make_ready else {}),
        **own_metrics,
    }
    if not (is_attempt or benchmark.is_command):
        metrics["memory_growth"] = growth_kb(step, make_ready, step_seconds, reporter)
    objection = not benchmark.is_command and first_call.objection(step_seconds)
    if objection and assignment["kind"] != "function":  # their own tools repeat them just so
        notes.append(f"its first call took {first_call.seconds / step_seconds:,.0f} times as long")
        objection = None
    if times.steps_per_sample > 1 and not reporter.takes_turns:
        notes.append(
            f"each sample is the mean of {times.steps_per_sample:,} steps, which flattens the tail"
        )
    samples = {
        **times.samples(),
        "first_call_seconds": first_call.seconds,
        "is_unrolled": True,
        **output,
    }
    findings.update(metrics=metrics, samples=samples, reasons=[objection] if objection else [])
    findings["notes"] = more_notes + notes
    return kept


def _output(first: object, step: Step, benchmark: Benchmark) -> Json:
    if first is None and not benchmark.output:
        return {**summarise(None), "is_none": True}
    summary = summarise(benchmark.output() if benchmark.output else first)
    if benchmark.make_ready:
        benchmark.make_ready()
    again = summarise(benchmark.output() if benchmark.output else step())
    if "exact" in summary and ("exact" not in again or difference(summary, again)):
        return {"unknown": "its value differs from call to call"}
    return summary


def _is_lazy(result: object) -> bool:
    # A file, and a database's cursor after a write, are iterators with no work left in them.
    is_done = isinstance(result, io.IOBase) or (
        hasattr(type(result), "fetchall") and not getattr(result, "description", None)
    )
    return isinstance(result, Iterator | AsyncIterator) and not is_done


def seed(number: int) -> None:
    random.seed(number)
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed(number)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(number)


def _waits(result: object, device: str) -> tuple[list[Wait], list[str]]:
    """A wait for each library in use that works ahead of Python, and notes on what may escape."""
    waits: list[Wait] = []
    notes = []
    # Asking for jax's arrays would start it, in a function that has merely imported it.
    jax = sys.modules.get("jax")
    if jax and jax._src.xla_bridge.backends_are_initialized() and jax.live_arrays():
        if any(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves(result)):
            waits.append(jax.block_until_ready)
        else:
            waits.append(lambda _: jax.block_until_ready(jax.live_arrays()))
            notes.append("the step returns no jax array, so a result that it drops is not awaited")
    if device == "cuda" and (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
        waits.append(lambda _: torch.cuda.synchronize())
    if device == "cuda" and (cupy := sys.modules.get("cupy")):
        waits.append(lambda _: cupy.cuda.runtime.deviceSynchronize())
    return waits, notes


def _synchronised(step: Step, waits: list[Wait]) -> Step:
    def step_and_wait() -> object:
        result = step()
        for wait in waits:
            wait(result)
        return result

    return step_and_wait
