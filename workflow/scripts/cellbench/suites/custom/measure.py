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

_CONTEXT_KEYS = ("seed", "batch", "device", "params", "threads")
_PLAN_KEYS = ("warmup_steps", "steps", "warmup_seconds", "seconds")


def main(assignment: Json, reporter: Reporter) -> Json:
    os.environ["JAX_CPU_ENABLE_ASYNC_DISPATCH"] = "false"  # or a step would end before its work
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
    if context.device == "cuda" and _hides_jax_work(first):
        raise CellFailed(f"the step of {name} must return its jax arrays, to be waited for")
    del first
    plan = StepPlan(**{key: assignment[key] for key in _PLAN_KEYS})
    times = time_steps(_synchronised(step, context.device), plan, reporter)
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
        "notes": [grouped] if times.steps_per_sample > 1 and not reporter.takes_turns else [],
    }


def _hides_jax_work(result: object) -> bool:
    jax = sys.modules.get("jax")
    if not jax or not jax.live_arrays():
        return False
    return not any(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves(result))


def _seed(seed: int) -> None:
    random.seed(seed)
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed(seed)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)


def _synchronised(step: Step, device: str) -> Step:
    """The step, then a wait for each library in use that works ahead of Python."""
    waits: list[Callable[[Any], object]] = []
    if jax := sys.modules.get("jax"):
        waits.append(jax.block_until_ready)
    if device == "cuda" and (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
        waits.append(lambda _: torch.cuda.synchronize())
    if device == "cuda" and (cupy := sys.modules.get("cupy")):
        waits.append(lambda _: cupy.cuda.runtime.deviceSynchronize())

    def step_and_wait() -> None:
        result = step()
        for wait in waits:
            wait(result)

    return step_and_wait if waits else step
