"""Finds one model, and runs the tools that make things of it in the cache."""

import functools
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cellbench.suite import (
    BadInput,
    CellFailed,
    Family,
    Json,
    Made,
    Program,
    Tool,
    available_mib,
    digest,
    usable_cores,
)
from cellbench.suites.inference import files
from cellbench.suites.inference.room import Room
from cellbench.suites.inference.settings import ModelRecipe, Source

TOOL_MIB = 1500  # what a tool holds beside the model
SHARING_CORES = {"OMP_WAIT_POLICY": "PASSIVE"}  # or a waiting thread would take another's core


class Workshop:
    def __init__(
        self, family: Family, name: str, recipe: ModelRecipe, source: Source, extras: list[str]
    ):
        """`extras` are all that the run needs, so that one command installs what is lacking."""
        self._family, self._name, self._recipe, self._source = family, name, recipe, source
        self._place, self._extras = family.place("recipes", name), extras
        self._made: dict[str, Made] = {}
        self._locks: dict[str, threading.Lock] = {}

    def find(self, *, refreshes: bool) -> Path:
        files.need_hub(self._source, *self._extras)
        return files.find_model(self._source, self._recipe, self._place, refreshes=refreshes)

    def tool(self, name: str, program: Program) -> Tool:
        """Each reads its identity once."""
        tools = self._family.config.memo.setdefault("inference tools", {})
        if (key := f"{name} {program}") not in tools:
            is_own = (
                name in self._family.entries
                and program.backend == self._family.entries[name].backend
            )
            tools.setdefault(key, Tool(self._family, name, program, on_device=is_own))
        tool: Tool = tools[key]
        return tool

    @functools.cached_property
    def _room(self) -> Room:
        """All the models of a run share it."""
        cores = len(usable_cores()) if self._family.device_kind == "cpu" else 1
        room: Room = self._family.config.memo.setdefault("room", Room(cores, available_mib()))
        return room

    def _make_once(self, tool: Tool, title: str, request: Json, need_mib: float) -> Made:
        key = digest([tool.identity, request])
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._made:
                with self._room.taken(need_mib):
                    self._made[key] = tool.make(title and f"{self._name}: {title}", request)
        return self._made[key]

    @contextmanager
    def _as_bad_input(self, subject: object = None) -> Iterator[None]:
        try:
            yield
        except CellFailed as fault:
            raise BadInput(f"{self._place}: {subject or self._recipe.model}: {fault}.") from None


def checked(made: Made) -> Made:
    if made.error:
        raise CellFailed(made.error)
    return made
