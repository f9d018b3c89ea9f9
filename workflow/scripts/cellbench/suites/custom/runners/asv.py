"""A benchmark of airspeed velocity's. asv_runner finds it, sets it up and skips it."""

import functools
import importlib
import importlib.machinery
import importlib.util
import itertools
import os
import pickle
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from cellbench.core.spec import Json, digest
from cellbench.suites.custom.runners.step import Benchmark, Measure, Skipped
from cellbench.worker.channel import CellFailed, describe_error
from cellbench.worker.resident import peak_resident_mib

_CACHE = Path("cache.pickle")
_LOOSE_FILES = "loose_benchmarks"  # the package of a folder that is none
_UNMEASURED = {"memory": "mem_", "track": "track_"}


def discover(assignment: Json) -> list[Json]:
    found: list[Json] = []
    for file in assignment["files"]:
        try:
            benchmarks = _benchmarks(file, assignment["home"], assignment["asv_runner"])
        except Exception as error:
            found.append({"id": file, "file": file, "error": describe_error(error)})
            continue
        for name, (benchmark, _) in benchmarks.items():
            found.append({"id": name, "file": file, "is_memory": benchmark.type == "peakmemory"})
            if benchmark.type not in ("time", "peakmemory"):
                kind = _UNMEASURED.get(benchmark.type, benchmark.type)
                found[-1]["not_run"] = f"asv's {kind} gives no time and no peak of memory"
    return found


def collect(assignment: Json, serve: Callable[[], None]) -> None:
    for file in assignment["collected"]:
        with suppress(Exception):  # it costs only its own benchmarks, which then say why
            _benchmarks(file, assignment["home"], assignment["asv_runner"])
    serve()


def run(assignment: Json, imports_done: Callable[[], None], measure: Measure) -> None:
    found = _benchmarks(assignment["file"], assignment["home"], assignment["asv_runner"])
    if (name := assignment["id"]) not in found:
        raise CellFailed(f"{assignment['file']} has no {name}")
    imports_done()
    benchmark, index = found[name]
    benchmark.set_param_idx(index)
    benchmark.set_cache(_enter_cache(benchmark, assignment))
    if benchmark.do_setup():
        raise Skipped("its setup or a mark skips it")
    try:
        measure(_as_step(name, benchmark))
    except sys.modules["asv_runner.benchmarks.mark"].SkipNotImplemented as why:
        raise Skipped(f"it skips itself: {why}") from None
    benchmark.do_teardown()


def _as_step(name: str, benchmark: Any) -> Benchmark:
    values = benchmark._build_params()
    if benchmark.type == "peakmemory":
        return Benchmark(
            name, benchmark.func, values, make_ready=benchmark.redo_setup, metrics=_peak_memory
        )
    if not hasattr(benchmark, "timer"):  # timeraw_, which a new Python times
        timer, calls = benchmark._get_timer(*values), benchmark.number or 1
        return Benchmark(
            name, lambda: timer.timeit(calls) / calls, is_command=True, tells_seconds=True
        )
    make_ready = benchmark.redo_setup if benchmark._setups else None
    return Benchmark(name, benchmark.func, values, make_ready=make_ready, pauses_gc=True)


def _enter_cache(benchmark: Any, assignment: Json) -> object:
    """Only a commit's spec covers what setup_cache has read for an earlier cell."""
    key, side = benchmark.setup_cache_key, assignment.get("side")
    shared = key and side and Path(side["scratch"], digest([assignment["home"], key]))
    (folder := Path(shared or tempfile.mkdtemp())).mkdir(parents=True, exist_ok=True)
    os.chdir(folder)
    if not _CACHE.exists():
        (part := _CACHE.with_suffix(".part")).write_bytes(pickle.dumps(benchmark.do_setup_cache()))
        part.replace(_CACHE)
    return pickle.loads(_CACHE.read_bytes())


@functools.cache
def _benchmarks(file: str, home: str, asv_runner: str) -> dict[str, tuple[Any, int]]:
    """By the names that asv prints, each with the index of its parameters."""
    _load_package("asv_runner", Path(asv_runner))
    root = Path(home).resolve()
    is_package = (root / "__init__.py").is_file()
    _load_package(package := root.name if is_package else _LOOSE_FILES, root)
    sys.path += [str(root.parent if is_package else root)]  # for its spawned workers and siblings
    parts = Path(os.path.relpath(file, home)).with_suffix("").parts
    module = importlib.import_module(".".join([package, *parts]).removesuffix(".__init__"))
    discovery = importlib.import_module("asv_runner.discovery")
    return {
        one.name + (f"({', '.join(values)})" if values else ""): (one, index)
        for one in discovery.disc_benchmarks(module.__name__, ignore_import_errors=True)
        if one._attr_sources[-1] is module
        for index, values in enumerate(itertools.product(*one.params))
    }


@functools.cache
def _load_package(name: str, folder: Path) -> None:
    """From that very folder, and with no other package that lies beside it."""
    spec = importlib.machinery.ModuleSpec(name, None, is_package=True)
    spec.submodule_search_locations = [str(folder)]
    if (start := folder / "__init__.py").is_file():
        spec = importlib.util.spec_from_file_location(name, start) or spec
    sys.modules[name] = importlib.util.module_from_spec(spec)
    if spec.has_location and spec.loader:
        spec.loader.exec_module(sys.modules[name])


def _peak_memory() -> Json:
    """The kernel's own high mark, which no short peak escapes."""
    return {"peak_host_memory": peak_resident_mib()}
