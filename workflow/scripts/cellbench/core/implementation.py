"""An entry of the config's `implementations`."""

import shutil
import sys
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from cellbench.core.errors import BadInput
from cellbench.core.program import RESERVED_VARIABLES
from cellbench.core.settings import (
    Locate,
    OneOrMore,
    Settings,
    UserPath,
    ZeroOrMore,
    expand_home,
    match_name,
    parse_settings,
)
from cellbench.core.spec import digest
from cellbench.core.yaml_file import read_text

_EXTERNAL_BACKENDS = ("driver", "opennn")

Variable = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]


class Implementation(Settings):
    """One of the user's own implementations."""

    backend: str
    python: UserPath | None = None
    env: dict[Variable, str] = Field({})
    recipes: OneOrMore[str] | None = None
    conda: UserPath | None = None
    flags: ZeroOrMore[str] = ()  # XLA's
    source: UserPath | None = None  # a tree of Python code, or a driver's CMake project
    binary: UserPath | None = None
    target: Annotated[str, Field(pattern=r"^[\w{][\w.+{}-]*$")] | None = None
    options: dict[Variable, str] | OneOrMore[str] = ()
    # A driver's other binaries or targets, for the studies.
    studies: dict[Literal["startup", "quality"], Annotated[str, Field(min_length=1)]] = Field({})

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

    @property
    def is_external(self) -> bool:
        return self.backend in _EXTERNAL_BACKENDS


def split_function(text: str) -> tuple[str, str] | None:
    file, _, function = text.rpartition(":")
    is_whole = file and function.isidentifier()
    return (str(expand_home(file).resolve()), function) if is_whole else None


def parse_implementation(
    name: str, content: object, backends: list[str], cache: Path, locate: Locate
) -> Implementation:
    keys = ("implementations", name)
    entry = parse_settings(Implementation, content, keys, locate)
    for variable in entry.env:
        if variable in RESERVED_VARIABLES:
            raise BadInput(
                f"{locate((*keys, 'env', variable))}: cellbench sets this alike for every row. "
                "Remove it."
            )
    if not entry.function:
        place = locate((*keys, "backend"))
        if ":" in entry.backend or entry.backend.endswith(".py"):
            raise BadInput(f"{place}: write FILE.py:FUNCTION, as in mine.py:build.")
        backend = match_name(entry.backend, backends, "backend", place)
        entry = entry.model_copy(update={"backend": backend})
    for key, why in _ignored_keys(entry).items():
        if getattr(entry, key):
            raise BadInput(f"{locate((*keys, key))}: {why} does not take this key. Remove it.")
    changes: dict[str, object] = {}
    if entry.flags:
        flags = " ".join([entry.env.get("XLA_FLAGS", ""), *entry.flags]).strip()
        changes["env"] = {**entry.env, "XLA_FLAGS": flags}
    if entry.conda:
        prefix = cache.absolute() / "conda" / digest(read_text(entry.conda))[:16]
        changes["python"] = prefix / "bin" / "python"
    return entry.model_copy(update=changes)


def _ignored_keys(entry: Implementation) -> dict[str, str]:
    """Those that would have no effect, each with what leaves them without one."""
    foreign = (
        ["python", "conda"] if entry.is_external else ["binary", "target", "options", "studies"]
    )
    foreign += [] if entry.backend == "jax" else ["flags"]
    ignored = dict.fromkeys(
        ["source", "target", "options"] if entry.binary else [], "an entry with a binary"
    )
    ignored |= {"python": "an entry with a conda file"} if entry.conda else {}
    return ignored | dict.fromkeys(foreign, f"the backend {entry.backend}")
