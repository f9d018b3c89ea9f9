"""A benchmark in a script of pyperf's. As in pyperf's own worker, the script runs up to it."""

import math
import runpy
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pyperf

from cellbench.core.spec import Json
from cellbench.suites.custom.runners.step import Benchmark, Measure
from cellbench.worker.channel import CellFailed, describe_error

_LEAST_SECONDS = 1e-3  # of the loops in one call of a function that times itself
_MOST_LOOPS = 2**24


class _Measured(SystemExit):
    """No other exception passes through Runner.timeit."""


def discover(assignment: Json) -> list[Json]:
    [file], names = assignment["files"], list[str]()
    try:
        _run_script(file, lambda name, _: names.append(name))
    except (Exception, SystemExit) as error:
        return [{"id": file, "file": file, "error": describe_error(error)}]
    return [{"id": f"{file}::{name}", "file": file} for name in names]


def collect(assignment: Json, serve: Callable[[], None]) -> None:
    serve()


def run(assignment: Json, imports_done: Callable[[], None], measure: Measure) -> None:
    file, faults = assignment["file"], list[Exception]()

    def take(name: str, make_step: Callable[[], Benchmark]) -> None:
        if f"{file}::{name}" == assignment["id"]:
            try:
                measure(make_step())
            except Exception as error:
                faults.append(error)
            raise _Measured

    imports_done()
    try:
        _run_script(file, take)
    except _Measured:
        if faults:
            raise faults[0] from None
    else:
        raise CellFailed(f"the script has ended without {assignment['id']}")


def _run_script(file: str, take: Callable[[str, Callable[[], Benchmark]], None]) -> None:
    usual = pyperf.Runner.bench_func

    def bench_func(runner: Any, name: str, func: Any, *args: object, **options: object) -> None:
        if options.get("inner_loops"):
            usual(runner, name, func, *args, **options)
        else:
            take(name.strip(), lambda: Benchmark(name, func, args))

    pyperf.Runner.bench_func = bench_func
    pyperf.Runner._main = lambda _, task: take(task.name, lambda: _self_timed(task))
    sys.argv, sys.path[:0] = [file], [str(Path(file).resolve().parent)]
    try:
        runpy.run_path(str(Path(file).absolute()), run_name="__main__")
    except SystemExit as end:
        if end.code or isinstance(end, _Measured):
            raise


def _self_timed(task: Any) -> Benchmark:
    loops = 1

    def seconds_of_one() -> float:
        nonlocal loops
        while (seconds := task.task_func(task, loops)) < _LEAST_SECONDS / 2 and loops < _MOST_LOOPS:
            loops = math.ceil(loops * _LEAST_SECONDS / max(seconds, _LEAST_SECONDS / 100))
        return float(seconds / loops / (task.inner_loops or 1))

    return Benchmark(task.name, seconds_of_one, tells_seconds=True)
