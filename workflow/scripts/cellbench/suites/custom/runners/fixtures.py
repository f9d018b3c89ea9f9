"""Takes over the timing in the fixtures of pytest-benchmark and pytest-codspeed, and no more."""

import functools
import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from cellbench.suites.custom.runners import one_shot
from cellbench.suites.custom.runners.step import Benchmark, Measure

NAMES = ("benchmark", "codspeed_benchmark")  # of the fixtures, and of the marks


def take_over(measure: Measure) -> None:
    def measure_with_stats(fixture: Any, benchmark: Benchmark) -> object:
        def keep(seconds: list[float]) -> None:
            stats = fixture._make_stats(1)
            for one in seconds:
                stats.update(one)

        return measure(replace(benchmark, pauses_gc=fixture._disable_gc, keep_times=keep))

    if module := sys.modules.get("pytest_benchmark.fixture"):
        module.BenchmarkFixture._raw, module.BenchmarkFixture._raw_pedantic = _methods(
            measure_with_stats
        )
    if module := sys.modules.get("pytest_codspeed.plugin"):
        module.BenchmarkFixture.__call__, module.BenchmarkFixture.pedantic = _methods(
            lambda _, benchmark: measure(replace(benchmark, pauses_gc=True))
        )


def _methods(measure: Callable[[Any, Benchmark], object]) -> tuple[object, object]:
    def call(fixture: Any, target: Any, /, *arguments: object, **keywords: object) -> object:
        return measure(fixture, Benchmark("the test", target, arguments, keywords))

    def pedantic(
        fixture: Any,
        target: Any,
        args: Any = (),
        kwargs: Any = None,
        setup: Any = None,
        teardown: Any = None,
        rounds: int = 1,
        warmup_rounds: int = 0,
        iterations: int = 1,
    ) -> object:
        if (
            rounds * iterations + warmup_rounds == 1
            and not (setup or teardown)
            and one_shot.can_fork()
        ):
            once = functools.partial(target, *args, **(kwargs or {}))
            measure(fixture, one_shot.as_benchmark(once))
            return once()
        if not (setup or teardown):
            return call(fixture, target, *args, **(kwargs or {}))
        given: list[Any] = []

        def clear() -> None:
            if given and teardown:
                teardown(*given[0], **given[1])

        def make_ready() -> None:
            clear()
            given[:] = (setup and setup()) or (args, kwargs or {})

        step = Benchmark("the test", lambda: target(*given[0], **given[1]), make_ready=make_ready)
        result = measure(fixture, step)
        clear()
        return result

    return call, pedantic
