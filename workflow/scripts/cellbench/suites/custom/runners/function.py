"""A `build(context)` that returns the step."""

import inspect
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from cellbench.core.spec import Json
from cellbench.suites.custom.runners.step import Benchmark, Measure, run_coroutine
from cellbench.worker.channel import CellFailed
from cellbench.worker.user_code import import_file, load_function

_CONTEXT_KEYS = ("seed", "batch", "device", "params", "threads")


def collect(assignment: Json, serve: Callable[[], None]) -> None:
    import_file(*assignment["collected"])
    serve()


def run(assignment: Json, imports_done: Callable[[], None], measure: Measure) -> None:
    build = load_function(assignment["source"], assignment["function"])
    name = f"{assignment['source']}:{assignment['function']}"
    recipe = SimpleNamespace(name=assignment["name"], stages=())
    imports_done()
    built = _awaited(
        build(SimpleNamespace(recipe=recipe, **{key: assignment[key] for key in _CONTEXT_KEYS}))
    )
    measure(Benchmark(name, built) if callable(built) else _with_set_up(built, name))


def _awaited(result: Any) -> Any:
    return run_coroutine(result) if inspect.isawaitable(result) else result


def _with_set_up(built: Any, name: str) -> Benchmark:
    if not (isinstance(built, tuple) and len(built) == 2 and all(map(callable, built))):
        raise CellFailed(
            f"{name} must return the step, a function with no arguments, or else (set_up, step)"
        )
    set_up, step = built
    given = None  # held until the next set-up, so that freeing it is not timed either

    def make_ready() -> None:
        nonlocal given
        given = None
        given = _awaited(set_up())

    return Benchmark(name, lambda: step() if given is None else step(given), make_ready=make_ready)
