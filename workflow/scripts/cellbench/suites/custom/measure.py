"""The measuring process of a user's function. It needs only the standard library."""

import inspect
import os
import random
import statistics
import sys
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from cellbench.core.spec import Json
from cellbench.meters.channel import CellFailed, Reporter
from cellbench.meters.step_times import Step, StepPlan, time_steps
from cellbench.meters.user_code import load_function

Wait = Callable[[Any], object]  # it is given the step's result

_CONTEXT_KEYS = ("seed", "batch", "device", "params", "threads")
_PLAN_KEYS = ("warmup_steps", "steps", "warmup_seconds", "seconds")


def main(assignment: Json, reporter: Reporter) -> Json:
    # By default jax takes most of a GPU's memory at once, which hides what it needs.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    build = load_function(assignment["source"], assignment["function"])
    name = f"{assignment['source']}:{assignment['function']}"
    recipe = SimpleNamespace(name=assignment["name"], stages=())
    context = SimpleNamespace(recipe=recipe, **{key: assignment[key] for key in _CONTEXT_KEYS})
    _seed(context.seed)

    reporter.imports_done()
    step = build(context)
    if not callable(step):
        raise CellFailed(f"{name} must return the step, a function with no arguments")
    first = step()  # the step itself may import the library that has to be waited for
    if inspect.isawaitable(first) or inspect.isgenerator(first) or inspect.isasyncgen(first):
        raise CellFailed(
            f"the step of {name} returns a {type(first).__name__}, so its work would never run; "
            "make the step consume it"
        )
    waits, notes = _waits(first, context.device)
    del first
    plan = StepPlan(**{key: assignment[key] for key in _PLAN_KEYS})
    times = time_steps(_synchronised(step, waits), plan, reporter)
    metrics = {
        "throughput": context.batch / statistics.fmean(times.wall_seconds),
        **times.metrics(),
        "wall_time_p95": times.tail_ms(),
    }
    grouped = (
        f"each sample is the mean of {times.steps_per_sample:,} steps, which flattens the tail"
    )
    return {
        "metrics": metrics,
        "samples": times.samples(),
        "notes": notes
        + ([grouped] if times.steps_per_sample > 1 and not reporter.takes_turns else []),
    }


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
