"""An entry of the config's `implementations`."""

import shutil
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, ClassVar

from pydantic import Field

from cellbench.config.settings import (
    Locate,
    OneOrMore,
    Settings,
    UserPath,
    expand_home,
    match_name,
    parse_settings,
)
from cellbench.config.yaml_file import KeyPath, read_text
from cellbench.core.errors import BadInput
from cellbench.core.program import RESERVED_VARIABLES
from cellbench.core.spec import Json, digest

Variable = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]


class Implementation(Settings):
    """One of the user's own implementations. A suite adds keys for a backend in a subclass."""

    is_external: ClassVar[bool] = False  # a program of its own, which no Python runs

    backend: str
    python: UserPath | None = None
    env: dict[Variable, str] = Field({})
    recipes: OneOrMore[str] | None = None
    conda: UserPath | None = None
    source: UserPath | None = None  # a tree of code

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

    @property
    def trees(self) -> list[str]:
        """The folders in which its Python looks first."""
        folders = [self.source, self.source / "src"] if self.source else []
        return [str(folder.absolute()) for folder in folders]

    def listed_recipes(self, name: str, known: list[str], locate: Locate) -> tuple[str, ...] | None:
        place = locate(("implementations", name, "recipes"))
        return self.recipes and tuple(match_name(r, known, "recipe", place) for r in self.recipes)

    def ignored_keys(self) -> dict[str, str]:
        """Those that would have no effect, each with what leaves them without one."""
        return {"python": "an entry with a conda file"} if self.conda else {}


def split_function(text: str) -> tuple[str, str] | None:
    file, _, function = text.rpartition(":")
    is_whole = file and function.isidentifier()
    return (str(expand_home(file).resolve()), function) if is_whole else None


def parse_implementation(
    name: str,
    content: object,
    kinds: Mapping[str, type[Implementation]],
    cache: Path,
    locate: Locate,
) -> Implementation:
    """`kinds` has the model of each backend."""
    keys, kind = ("implementations", name), Implementation
    if isinstance(content, dict) and isinstance(backend := content.get("backend"), str):
        place = locate((*keys, "backend"))
        if not split_function(backend):
            if ":" in backend or backend.endswith(".py"):
                raise BadInput(f"{place}: write FILE.py:FUNCTION, as in mine.py:build.")
            backend = match_name(backend, list(kinds), "backend", place)
            kind = kinds[backend]
        foreign = {key for one in kinds.values() for key in one.model_fields} - {*kind.model_fields}
        _refuse(keys, content, dict.fromkeys(foreign, f"the backend {backend}"), locate)
        content = {k: v for k, v in content.items() if k not in foreign} | {"backend": backend}
    entry = parse_settings(kind, content, keys, locate)
    for variable in entry.env.keys() & RESERVED_VARIABLES:
        raise BadInput(
            f"{locate((*keys, 'env', variable))}: cellbench sets this alike for every row. "
            "Remove it."
        )
    _refuse(keys, vars(entry), entry.ignored_keys(), locate)
    if not entry.conda:
        return entry
    prefix = cache.absolute() / "conda" / digest(read_text(entry.conda))[:16]
    return entry.model_copy(update={"python": prefix / "bin" / "python"})


def _refuse(keys: KeyPath, given: Json, ignored: dict[str, str], locate: Locate) -> None:
    for key in filter(given.get, sorted(ignored)):
        raise BadInput(f"{locate((*keys, key))}: {ignored[key]} does not take this key. Remove it.")
