"""Notices a step that does its work only once: it uses up its input, or sits behind a cache."""

import builtins
import resource
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from cellbench.core.metrics import describe_quantity
from cellbench.worker import clock

_LEAST_RATIO = 5
_LEAST_SECONDS = 0.25e-3  # cold caches nearly always cost less
_LEAST_WAIT_SECONDS = 0.02
_PAGE_FAULT_SECONDS = 2e-6
_TOO_SHORT_FOR_A_KERNEL_SECONDS = 1e-6
# Their first call compiles or tunes.
COMPILERS = ("torch", "jax", "tensorflow", "numba", "cupy", "onnxruntime", "openvino", "taichi")


@dataclass(frozen=True)
class FirstCall:
    seconds: float
    unexplained_seconds: float  # less imports, fresh memory, and waits for helpers or for a core

    def objection(self, step_seconds: float) -> str | None:
        may_compile = step_seconds > _TOO_SHORT_FOR_A_KERNEL_SECONDS and any(
            name in sys.modules for name in COMPILERS
        )
        limit_seconds = max(_LEAST_RATIO * step_seconds, step_seconds + _LEAST_SECONDS)
        if may_compile or self.unexplained_seconds < limit_seconds:
            return None
        took = describe_quantity(self.seconds * 1e3, "ms")
        return (
            f"the step may be timed doing nothing: its first call took {took}, "
            f"{self.seconds / max(step_seconds, 1e-9):,.0f} times as long as the rest. If it "
            "uses up its input or fills a cache, let build return (set_up, step). If that call "
            "only warms up, make it in build"
        )


def time_first_call(step: Callable[[], object]) -> tuple[object, FirstCall]:
    with _timed_imports() as imports:
        before = resource.getrusage(resource.RUSAGE_SELF)
        started, cpu_started = clock.wall_seconds(), clock.thread_seconds()
        result = step()
        seconds, work_seconds = clock.wall_seconds() - started, clock.thread_seconds() - cpu_started
        after = resource.getrusage(resource.RUSAGE_SELF)
    has_helpers = threading.active_count() > 1 or "subprocess" in sys.modules
    has_slept = after.ru_nvcsw > before.ru_nvcsw and after.ru_inblock == before.ru_inblock
    if has_slept and not has_helpers and seconds - work_seconds > _LEAST_WAIT_SECONDS:
        work_seconds = seconds
    fresh_seconds = (after.ru_minflt - before.ru_minflt) * _PAGE_FAULT_SECONDS
    return result, FirstCall(seconds, work_seconds - sum(imports) - fresh_seconds)


@contextmanager
def _timed_imports() -> Iterator[list[float]]:
    """The seconds of each outermost import."""
    seconds: list[float] = []
    original, depth = builtins.__import__, 0

    def timed(*arguments: Any, **keywords: Any) -> Any:
        nonlocal depth
        depth, started = depth + 1, clock.wall_seconds()
        try:
            return original(*arguments, **keywords)
        finally:
            depth -= 1
            seconds.extend([] if depth else [clock.wall_seconds() - started])

    builtins.__import__ = timed
    try:
        yield seconds
    finally:
        if builtins.__import__ is timed:
            builtins.__import__ = original
