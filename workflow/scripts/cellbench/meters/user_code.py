"""Loads a function from a user's file. It runs in a measuring process."""

import functools
import importlib.machinery
import importlib.util
import os
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from cellbench.core.program import NEAR_LAST_VARIABLE


def load_function(source: str, name: str) -> Any:
    function = getattr(_import_file(source), name, None)
    if not callable(function):
        raise TypeError(f"{source} has no function '{name}'; check the name in the config")
    return function


@functools.cache
def _import_file(source: str) -> ModuleType:
    at = len(sys.path) if os.environ.get(NEAR_LAST_VARIABLE) else 0
    sys.path[at:at] = [str(Path(source).parent), str(Path.cwd())]
    sys.dont_write_bytecode = True  # a __pycache__ would make the user's tree dirty
    loader = importlib.machinery.SourceFileLoader("cellbench_user_backend", source)
    spec = importlib.util.spec_from_loader(loader.name, loader)
    assert spec
    module = sys.modules[loader.name] = importlib.util.module_from_spec(spec)
    loader.exec_module(module)
    return module
