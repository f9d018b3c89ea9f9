"""A benchmark of airspeed velocity's: `time_` and `peakmem_`."""

import functools
import importlib
import inspect
import itertools
import os
import pickle
import re
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any

from cellbench.core.spec import Json, digest
from cellbench.suites.custom.runners.step import Benchmark, Measure, Skipped
from cellbench.worker.channel import describe_error
from cellbench.worker.parent import KEPT_FOLDER

_KIND = re.compile(r"(time|peakmem|mem|track|timeraw)_|(Time|PeakMem|Mem|Track|Timeraw)[A-Z_]")
_CACHE = Path("cache.pickle")
_MEASURED = ("time", "peakmem")


def discover(files: list[str]) -> list[Json]:
    found = []
    for file in files:
        try:
            module = _import(file)
        except Exception as error:
            found.append({"id": file, "file": file, "error": describe_error(error)})
            continue
        for path, sources in _benchmarks(module):
            kind = next(filter(None, _KIND.match(path[-1]).groups())).lower()  # type: ignore[union-attr]
            for index, values in enumerate(_combinations(sources)):
                shown = re.sub(r" at 0x\w+", "", ", ".join(map(repr, values)))
                own = {"id": ".".join([Path(file).stem, *path]) + (f"({shown})" if values else "")}
                own |= {"file": file, "path": path, "index": index, "is_memory": kind == "peakmem"}  # type: ignore[dict-item]
                if kind not in _MEASURED:
                    own["not_run"] = f"of asv's kinds only time_ and peakmem_ are run, not {kind}_"
                found.append(own)
    return found


def collect(files: list[str], serve: Callable[[], None]) -> None:
    for file in files:
        with suppress(Exception):  # it costs only its own benchmarks, which then say why
            _import(file)
    _cache_folder()
    serve()


def run(assignment: Json, imports_done: Callable[[], None], measure: Measure) -> None:
    module = _import(assignment["file"])
    imports_done()
    *classes, name = assignment["path"]
    owner = getattr(module, classes[0])() if classes else module
    sources: list[Any] = [getattr(owner, name), *([owner] if classes else []), module]
    values = _combinations(sources)[assignment["index"]]
    skipped = [
        one if isinstance(one, tuple) else (one,) for one in _first(sources, "skip_params", [])
    ]
    if _first(sources, "skip_benchmark", False) or values in skipped:
        raise Skipped("it is marked to be skipped")
    make_cache = _first(sources, "setup_cache", None)
    # It may write files. Only a commit's spec covers what it read for an earlier benchmark.
    is_shared = make_cache and assignment.get("side")
    os.chdir(_folder_of(make_cache) if is_shared else tempfile.mkdtemp())
    if make_cache:
        if not _CACHE.exists():
            _CACHE.write_bytes(pickle.dumps(make_cache()))
        cache = pickle.loads(_CACHE.read_bytes())
        values = values if cache is None else (cache, *values)

    def call_each(names: tuple[str, str], order: int) -> None:
        for source in sources[::order]:
            if function := next(filter(None, (getattr(source, one, None) for one in names)), None):
                function(*values)

    def make_ready() -> None:
        call_each(("teardown", "tearDown"), 1)
        call_each(("setup", "setUp"), -1)

    try:
        call_each(("setup", "setUp"), -1)
    except NotImplementedError as error:
        raise Skipped(f"its setup skips it: {error!r}") from None
    is_memory = assignment["is_memory"]
    needs_fresh = is_memory or any(_first(sources, name, None) for name in ("setup", "setUp"))
    measure(
        Benchmark(
            assignment["id"],
            sources[0],
            values,
            make_ready=make_ready if needs_fresh else None,
            metrics=_peak_memory if is_memory else dict,
        )
    )
    call_each(("teardown", "tearDown"), 1)


@functools.cache
def _cache_folder() -> Path:
    """The parent's, so that a setup_cache runs once for all its benchmarks, as under asv."""
    return Path(tempfile.gettempdir(), KEPT_FOLDER)


def _folder_of(make_cache: Any) -> Path:
    owner = type(getattr(make_cache, "__self__", None))  # one that is inherited may read its class
    names = [f"{one.__module__}.{one.__qualname__}" for one in (make_cache, owner)]
    (folder := Path(_cache_folder(), digest(names))).mkdir(parents=True, exist_ok=True)
    return folder


def _import(file: str) -> ModuleType:
    """As a part of its folder's package, which needs no __init__.py."""
    root = (path := Path(file).resolve()).parent
    while (root.parent / "__init__.py").is_file():
        root = root.parent
    if (root / "__init__.py").is_file() or re.search(rb"(?m)^\s*from \.", path.read_bytes()):
        root = root.parent
    sys.path += [] if str(root) in sys.path else [str(root)]
    parts = path.relative_to(root).with_suffix("").parts
    return importlib.import_module(".".join(parts).removesuffix(".__init__"))


def _benchmarks(module: ModuleType) -> Iterator[tuple[list[str], list[Any]]]:
    """Each one's path in the module, and where its attributes are looked for."""
    for name, one in vars(module).items():
        if name.startswith("_") or getattr(one, "__module__", None) != module.__name__:
            continue
        if inspect.isclass(one) and not inspect.isabstract(one):
            for method, function in inspect.getmembers(one, inspect.isroutine):
                if _KIND.match(method):
                    yield [name, method], [function, one, module]
        elif inspect.isfunction(one) and _KIND.match(name):
            yield [name], [one, module]


def _first(sources: list[Any], name: str, default: Any) -> Any:
    return next((getattr(source, name) for source in sources if hasattr(source, name)), default)


def _combinations(sources: list[Any]) -> list[tuple[Any, ...]]:
    params = list(_first(sources, "params", []))
    is_nested = not params or isinstance(params[0], list | tuple)
    return list(itertools.product(*(params if is_nested else [params])))


def _peak_memory() -> Json:
    """The kernel's own high mark, which no short peak escapes."""
    status = Path("/proc/self/status").read_text()
    return {"peak_host_memory": int(status.partition("VmHWM:")[2].split()[0]) / 1024}
