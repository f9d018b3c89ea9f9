"""An entry of the config's `implementations`."""

import shutil
import sys
from collections.abc import Collection
from pathlib import Path
from typing import Annotated

from pydantic import Field

from cellbench.core.errors import BadInput
from cellbench.core.program import RESERVED_VARIABLES
from cellbench.core.settings import (
    Locate,
    OneOrMore,
    Settings,
    UserPath,
    match_name,
    parse_settings,
)

Variable = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]


class Implementation(Settings):
    """One of the user's own implementations."""

    backend: str
    python: UserPath | None = None
    env: dict[Variable, str] = Field({})
    recipes: OneOrMore[str] | None = None
    # An external program: its file, or how CMake makes it.
    binary: UserPath | None = None
    source: UserPath | None = None
    target: Annotated[str, Field(pattern=r"^[\w{][\w.+{}-]*$")] | None = None
    options: dict[Variable, str] | OneOrMore[str] = ()

    @property
    def function(self) -> tuple[str, str] | None:
        """The file and the name, where the backend is a function of the user's."""
        return split_function(self.backend)

    @property
    def interpreter(self) -> str:
        if self.python is None:
            return sys.executable
        # Not resolved: a virtual environment's python is a link to its base interpreter.
        return str(Path(shutil.which(self.python) or self.python).absolute())

    def listed_recipes(self, name: str, known: list[str], locate: Locate) -> tuple[str, ...] | None:
        place = locate(("implementations", name, "recipes"))
        return self.recipes and tuple(match_name(r, known, "recipe", place) for r in self.recipes)

    def refuse_keys(self, keys: Collection[str], name: str, locate: Locate) -> None:
        """A key that the backend would ignore is an error."""
        for key in keys:
            if getattr(self, key):
                raise BadInput(
                    f"{locate(('implementations', name, key))}: the backend {self.backend} "
                    "does not take this key. Remove it."
                )


EXTERNAL_KEYS = ("binary", "source", "target", "options")


def split_function(text: str) -> tuple[str, str] | None:
    file, _, function = text.rpartition(":")
    is_whole = file and function.isidentifier()
    return (str(Path(file).expanduser().resolve()), function) if is_whole else None


def parse_implementation(
    name: str, content: object, backends: list[str], locate: Locate
) -> Implementation:
    keys = ("implementations", name)
    entry = parse_settings(Implementation, content, keys, locate)
    for variable in entry.env:
        if variable in RESERVED_VARIABLES:
            raise BadInput(
                f"{locate((*keys, 'env', variable))}: cellbench sets this alike for every row. "
                "Remove it."
            )
    if entry.function:
        return entry
    place = locate((*keys, "backend"))
    if ":" in entry.backend or entry.backend.endswith(".py"):
        raise BadInput(f"{place}: write FILE.py:FUNCTION, as in mine.py:build.")
    backend = match_name(entry.backend, backends, "backend", place)
    return entry.model_copy(update={"backend": backend})
