"""Loads a function from a user's file. It runs in a measuring process."""

import functools
import importlib
import importlib.machinery
import importlib.util
import os
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from cellbench.core.program import NEAR_LAST_VARIABLE
from cellbench.worker.package_of import package_of

_PRIVATE_NAME = "cellbench_user_backend"
_STAND_IN = """__file__ = {0!r}
with open(__file__, "rb") as _file:
    exec(compile(_file.read(), __file__, "exec"))
"""


def load_function(source: str, name: str) -> Any:
    function = getattr(import_file(source), name, None)
    if not callable(function):
        raise TypeError(f"{source} has no function '{name}'; check the name in the config")
    return function


@functools.cache
def import_file(source: str) -> ModuleType:
    """Under a name by which the processes that it starts can import it too."""
    file = Path(source)
    root, package = package_of(file)
    near = list(dict.fromkeys(map(str, (file.parent, root, Path.cwd()))))
    if os.environ.get(NEAR_LAST_VARIABLE):
        sys.path += near
    else:
        sys.path[:0] = near
        _uncover_modules_in(file.parent)
    # A __pycache__ would make the user's tree dirty. For a commit's copy, this is set and empty.
    sys.dont_write_bytecode = os.environ.get("PYTHONDONTWRITEBYTECODE") != ""
    sys.argv = [source]
    name = ".".join([*package, file.stem])
    if package:
        importlib.import_module(".".join(package))
    elif not _is_found_as(name, file):
        import tempfile  # late: its memory would count as the benchmark's

        name, folder = _PRIVATE_NAME, tempfile.mkdtemp()
        Path(folder, f"{name}.py").write_text(_STAND_IN.format(source), encoding="utf-8")
        sys.path.append(folder)
    loader = importlib.machinery.SourceFileLoader(name, source)
    spec = importlib.util.spec_from_loader(name, loader, is_package=False)
    assert spec
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    loader.exec_module(module)
    return module


def _is_found_as(name: str, file: Path) -> bool:
    spec = None if "." in name or name in sys.modules else importlib.util.find_spec(name)
    return bool(spec and spec.origin == str(file))


def _uncover_modules_in(folder: Path) -> None:
    """A statistics.py beside the file is the user's, though cellbench has loaded Python's own."""
    for name in sys.stdlib_module_names & sys.modules.keys():
        is_built_in = not getattr(sys.modules[name].__spec__, "has_location", False)
        if not is_built_in and (folder / f"{name}.py").is_file():
            del sys.modules[name]
