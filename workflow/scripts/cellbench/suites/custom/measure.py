"""The measuring process of a user's function. It needs only the standard library."""

import inspect
import io
import os
import random
import statistics
import sys
from collections.abc import AsyncIterator, Callable, Iterator
from types import SimpleNamespace
from typing import Any

from cellbench.core.spec import Json
from cellbench.suites.custom.first_call import time_first_call
from cellbench.worker.channel import CellFailed, Reporter
from cellbench.worker.step_times import Step, StepPlan, time_steps
from cellbench.worker.user_code import load_function

Wait = Callable[[Any], object]  # it is given the step's result

_CONTEXT_KEYS = ("seed", "batch", "device", "params", "threads")
_PLAN_KEYS = ("warmup_steps", "steps", "warmup_seconds", "seconds", "seconds_in_a_pair")


def main(assignment: Json, reporter: Reporter) -> Json:
    # By default jax takes most of a GPU's memory at once, which hides what it needs.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    build = load_function(assignment["source"], assignment["function"])
    name = f"{assignment['source']}:{assignment['function']}"
    recipe = SimpleNamespace(name=assignment["name"], stages=())
    context = SimpleNamespace(recipe=recipe, **{key: assignment[key] for key in _CONTEXT_KEYS})
    _seed(context.seed)

    reporter.imports_done()
    step, make_ready = _step_and_set_up(build(context), name)
    reporter.built()
    if make_ready:
        make_ready()
    # The step itself may import the library that has to be waited for.
    first, first_call = time_first_call(step)
    if _is_lazy(first):
        raise CellFailed(
            f"the step of {name} returns a {type(first).__name__}, so its work would never run; "
            "make the step consume it"
        )
    waits, notes = _waits(first, context.device)
    del first
    plan = StepPlan(**{key: assignment[key] for key in _PLAN_KEYS})
    times = time_steps(_synchronised(step, waits), plan, reporter, make_ready)
    metrics = {
        "throughput": context.batch / statistics.fmean(times.wall_seconds),
        **times.metrics(),
        "wall_time_p95": times.tail_ms(),
        **({"energy": "the window also holds each step's set-up"} if make_ready else {}),
    }
    objection = first_call.objection(statistics.median(times.wall_seconds))
    grouped = (
        f"each sample is the mean of {times.steps_per_sample:,} steps, which flattens the tail"
    )
    return {
        "metrics": metrics,
        "samples": {**times.samples(), "first_call_seconds": first_call.seconds},
        "reasons": [objection] if objection else [],
        "notes": notes
        + ([grouped] if times.steps_per_sample > 1 and not reporter.takes_turns else []),
    }


def _step_and_set_up(built: Any, name: str) -> tuple[Step, Step | None]:
    if callable(built):
        return built, None
    if not (isinstance(built, tuple) and len(built) == 2 and all(map(callable, built))):
        raise CellFailed(
            f"{name} must return the step, a function with no arguments, or else (set_up, step)"
        )
    set_up, step = built
    given = None  # held until the next set-up, so that freeing it is not timed either

    def make_ready() -> None:
        nonlocal given
        given = None
        given = set_up()

    return lambda: step() if given is None else step(given), make_ready


def _is_lazy(result: object) -> bool:
    # A file, and a database's cursor after a write, are iterators with no work left in them.
    is_done = isinstance(result, io.IOBase) or (
        hasattr(type(result), "fetchall") and not getattr(result, "description", None)
    )
    is_iterator = isinstance(result, Iterator | AsyncIterator) and not is_done
    return is_iterator or inspect.isawaitable(result)


def _seed(seed: int) -> None:
    random.seed(seed)
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed(seed)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)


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
    def step_and_wait() -> None:
        result = step()
        for wait in waits:
            wait(result)

    return step_and_wait if waits else step
