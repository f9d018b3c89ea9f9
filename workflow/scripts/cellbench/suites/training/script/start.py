"""Steps into a Python process as it starts."""

import atexit
import builtins
import functools
import importlib.abc
import importlib.util
import os
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType

from cellbench.suite import allow_tracing_by, describe_error
from cellbench.suites.training.script import link

Patch = Callable[[ModuleType], None]


def step_in() -> None:
    link.greeting(link.folder(), os.getpid()).touch()
    orders = link.orders()
    allow_tracing_by(orders["launcher"])
    os.register_at_fork(after_in_child=lambda: allow_tracing_by(orders["launcher"]))
    builtins.input = _ask
    atexit.register(_note_error)
    if "failure" not in orders:  # which a start without any hook is to explain
        sys.meta_path.insert(0, _AfterImport({"torch": _patch_torch}))


def _note_error() -> None:
    """The first, since a launcher's own, or another rank's, only follows from it."""
    error = getattr(sys, "last_value", None)
    spawning = sys.modules.get("multiprocessing")
    is_rank = "LOCAL_RANK" in os.environ and not (spawning and spawning.parent_process())
    if (error or is_rank) and not (link.folder() / link.ERROR).exists():
        link.leave_note(link.ERROR, describe_error(error) if error else link.last_line())


@functools.wraps(_plain_input := builtins.input)
def _ask(prompt: object = "", /) -> str:
    try:
        return _plain_input(prompt)
    except EOFError:
        link.stop_script(
            f"it asks for input ({str(prompt).strip()!r}), and nobody is there to answer. "
            "Give it the answer as an argument"
        )


def _patch_torch(torch: ModuleType) -> None:
    if torch.__version__ < "2.1":
        link.stop_script(f"it has PyTorch {torch.__version__}, and needs 2.1 or newer")
    from cellbench.suites.training.script import torch_hooks

    torch_hooks.install()


class _AfterImport(importlib.abc.MetaPathFinder):
    """The script imports its libraries itself, in its own order."""

    def __init__(self, patches: dict[str, Patch]) -> None:
        self._patches = patches
        self._searching: set[str] = set()

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        if name not in self._patches or name in self._searching:
            return None
        self._searching.add(name)
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._searching.discard(name)
        if spec and spec.loader and spec.origin:
            run = spec.loader.exec_module

            def run_and_patch(module: ModuleType) -> None:
                run(module)
                self._patches[name](module)

            spec.loader.exec_module = run_and_patch  # type: ignore[method-assign]
        return spec
