"""The measuring process of a user's benchmark. It needs only the standard library."""

import importlib
import inspect
import io
import os
import random
import statistics
import sys
import weakref
from collections.abc import AsyncIterator, Callable, Iterator
from pathlib import Path
from typing import Any

from cellbench.core.spec import Json
from cellbench.suites.custom.first_call import time_first_call
from cellbench.suites.custom.growth import growth_kb
from cellbench.suites.custom.runners.step import Benchmark, run_coroutine
from cellbench.worker.call import Call
from cellbench.worker.channel import CellFailed, Reporter
from cellbench.worker.jax_wait import jax_arrays_in, running_jax, wait_for_jax
from cellbench.worker.latencies import percentile_ms
from cellbench.worker.step_times import Step, StepPlan, StepTimes, time_steps
from cellbench.worker.values import difference, summarise

Wait = Callable[[Any], object]  # it is given the step's result
_PLAN_KEYS = ("warmup_steps", "steps", "warmup_seconds", "seconds", "seconds_in_a_pair")
_FEWEST_FOR_A_TAIL = 20
_LONG_STEP_SECONDS = 0.1
_NO_TAIL = "its steps were timed in groups, whose means hide the slow ones"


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


def collect(assignment: Json, serve: Callable[[], None]) -> None:
    """In a row's parent."""
    enter_side(assignment)
    runner_of(assignment["kind"]).collect(assignment, serve)


def runner_of(kind: str) -> Any:
    return importlib.import_module(f"{__package__}.runners.{kind}")


def enter_side(assignment: Json) -> None:
    """A commit's benchmarks run in a folder of its own."""
    if side := assignment.get("side"):
        os.chdir(side["folder"])
        sys.path[:0] = [folder for folder in side["search_path"] if folder not in sys.path[:2]]
        # Only what is imported is ever compiled, and the first call does that for the rest.
        os.environ.update(PWD=side["folder"], PYTHONDONTWRITEBYTECODE="")
        sys.dont_write_bytecode = False
        if side["search_path"]:
            os.environ["PYTHONPATH"] = os.pathsep.join(side["search_path"])
        else:
            os.environ.pop("PYTHONPATH", None)


def _check_origins(assignment: Json) -> None:
    side = assignment.get("side", {})
    homes = [Path(home).resolve() for home in side.get("homes", ())]
    for name in side.get("packages", ()):
        file = getattr(sys.modules.get(name), "__file__", None)
        if file and not any(map(Path(file).resolve().is_relative_to, homes)):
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
    jax = running_jax()
    older = weakref.WeakValueDictionary({id(one): one for one in jax.live_arrays()} if jax else {})
    # The step itself may import the library that has to be waited for.
    first, first_call = time_first_call(call_once)
    notes: list[str] = []
    if _is_lazy(first):
        kind = type(first).__name__
        lazy = f"the step of {benchmark.name} returns a {kind}, so its work would never run"
        if assignment["kind"] == "function":
            raise CellFailed(f"{lazy}; make the step consume it")
        notes.append(lazy)
    waits = _waits(first, assignment["device"])
    own_metrics = benchmark.metrics()
    step = Call(
        benchmark.function,
        benchmark.arguments,
        benchmark.keywords,
        run_coroutine if is_async else None,
    )
    step = Call(_synchronised(step, waits)) if waits else step
    if jax := running_jax():
        # A new array waits for all that is ahead of it in its queue. So if nothing comes between
        # the steps, what one drops is timed with the next, and the last wait can be saved.
        is_new = any(id(array) not in older for array in jax_arrays_in(first))
        if make_ready or reporter.company == "pair" or jax.local_device_count() > 1 or not is_new:
            step = _JaxCall(step)
    step.pauses_gc, step.tells_seconds = benchmark.pauses_gc, benchmark.tells_seconds
    if make_ready:  # or the step would wait for its set-up's work
        settle = [lambda _: wait_for_jax(), *_waits(None, assignment["device"])]
        make_ready = _synchronised(make_ready, settle)
    is_attempt = "memory_cap_mib" in assignment
    summary = {} if is_attempt or benchmark.tells_seconds else _summary(first, benchmark)
    kept = first if assignment["kind"] == "pytest" else None  # for the test's own assertions
    del first  # or the next call would hold two results at once
    # An earlier seed has shown that this long step repeats its value, and is warm after one call.
    known_seconds = assignment.get("known_step_seconds", 0)
    is_warm = reporter.steady_method == "turns" and reporter.company == "pair"
    is_warm &= known_seconds > max(_LONG_STEP_SECONDS, first_call.seconds / 2)
    if summary and not is_warm:
        summary = _if_repeated(summary, step, benchmark)
    output = {"output": summary} if summary else {}
    if assignment.get("profiler") is not None:
        from cellbench.suites.custom.profile import profile_step

        reporter.window_opened()
        profile = profile_step(step, make_ready, assignment, reporter)
        reporter.window_closed()
        findings.update(metrics={}, samples={"profile": profile, **output})
        (times := StepTimes()).add(step, make_ready)
        benchmark.keep_times(times.wall_seconds)
        return kept
    plan = StepPlan(
        **{key: assignment[key] for key in _PLAN_KEYS},
        is_stateless=benchmark.is_command,
        warm_step_seconds=known_seconds * is_warm,
    )
    times = time_steps(step, plan, reporter, make_ready)
    step_seconds = statistics.median(times.wall_seconds)
    benchmark.keep_times(times.wall_seconds)
    metrics = {
        "throughput": assignment["batch"] / statistics.fmean(times.wall_seconds),
        **times.metrics(),
        "wall_time_p95": _NO_TAIL
        if times.steps_per_sample > 1
        else percentile_ms(times.warm_seconds, 95, _FEWEST_FOR_A_TAIL),
        **({"energy": "the window also holds each step's set-up"} if make_ready else {}),
        **own_metrics,
    }
    is_own_work = not (benchmark.is_command or benchmark.tells_seconds)
    if benchmark.tells_seconds:
        metrics |= dict.fromkeys(("cpu_time", "memory_growth"), "the benchmark times itself")
    if is_own_work and not is_attempt:
        metrics["memory_growth"] = growth_kb(step, make_ready, step_seconds, reporter)
    objection = is_own_work and first_call.objection(step_seconds)
    if objection and assignment["kind"] != "function":  # their own tools repeat them just so
        notes.append(f"its first call took {first_call.seconds / step_seconds:,.0f} times as long")
        objection = None
    samples = {
        **times.samples(),
        "first_call_seconds": first_call.seconds,
        **output,
    }
    findings.update(metrics=metrics, samples=samples, reasons=[objection] if objection else [])
    findings["notes"] = notes
    return kept


def _summary(result: object, benchmark: Benchmark) -> Json:
    if result is None and not benchmark.output:
        return {**summarise(None), "is_none": True}
    return summarise(benchmark.output() if benchmark.output else result)


def _if_repeated(summary: Json, step: Step, benchmark: Benchmark) -> Json:
    if "is_none" in summary:
        return summary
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


class _JaxCall(Call):
    """A sample ends when jax has no work left. An idle wait is the loop's own time, and is free."""

    def __init__(self, step: Call) -> None:
        self._step = step
        super().__init__(step)
        self.bare = None

    def __call__(self) -> Any:
        result = self._step()
        wait_for_jax()
        return result

    def repeat(self, count: int) -> None:
        self._step.repeat(count)
        wait_for_jax()


def _waits(result: object, device: str) -> list[Wait]:
    """A wait for each library in use that works ahead of Python."""
    waits: list[Wait] = [running_jax().block_until_ready] if jax_arrays_in(result) else []
    if device == "cuda" and (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
        waits.append(lambda _: torch.cuda.synchronize())
    if device == "cuda" and (cupy := sys.modules.get("cupy")):
        waits.append(lambda _: cupy.cuda.runtime.deviceSynchronize())
    return waits


def _synchronised(step: Step, waits: list[Wait]) -> Step:
    def step_and_wait() -> object:
        result = step()
        for wait in waits:
            wait(result)
        return result

    return step_and_wait
