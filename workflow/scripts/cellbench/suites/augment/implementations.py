"""The rows of a family: the built-in implementations and the user's own."""

import shlex
import shutil
import sys
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from cellbench import WORKFLOW_ROOT
from cellbench.core.config import Config, Implementation
from cellbench.core.errors import BadInput
from cellbench.core.program import Program
from cellbench.core.settings import match_name
from cellbench.core.spec import Json
from cellbench.meters.process import RESERVED_VARIABLES
from cellbench.suites.augment.context import Recipe
from cellbench.suites.augment.libraries import LIBRARIES, Library


@dataclass(frozen=True)
class Row:
    backend: str  # a key of LIBRARIES, or the name of the user's function
    source: str | None = None  # the file that holds that function
    python: str = sys.executable
    env: dict[str, str] = field(default_factory=dict)
    recipes: tuple[str, ...] | None = None

    @property
    def library(self) -> Library | None:
        return None if self.source else LIBRARIES[self.backend]

    def why_unsupported(self, recipe: Recipe, device_kind: str) -> str | None:
        if self.recipes is not None and recipe.name not in self.recipes:
            return "it is not among the recipes that the implementation lists"
        if self.library is None:
            return None
        if reason := self.library.why_unsupported(recipe):
            return reason
        if self.library.on_device and device_kind != "cuda":
            return "it needs a GPU, and the device is the CPU"
        return None

    def foreign_kinds(self, kinds: Counter[str]) -> Counter[str]:
        """The kinds of file that the library has no decoder for, and leaves to another."""
        own = self.library and self.library.table("DECODES")
        return Counter({kind: count for kind, count in kinds.items() if own and kind not in own})

    def program(self, kinds: Counter[str]) -> Program:
        library = self.library
        imports = ["torch", "numpy", *(library.imports if library else ())]
        if library and self.foreign_kinds(kinds):
            imports.append(library.table("OTHER_DECODER")[1])
        package = f"{WORKFLOW_ROOT}[{library.name if library else 'pillow'}]"
        return Program(
            python=self.python,
            module="cellbench.suites.augment.measure",
            env=self.env,
            threads=1,
            backend=self.backend,
            revision=library.table("REVISION") if library else 1,
            imports=imports,
            source=self.source,
            install_command=shlex.join([self.python, "-m", "pip", "install", "-e", package]),
        )

    def backend_json(self) -> Json:
        """What the measuring process makes its `Backend` from."""
        return {
            "library": self.library.name if self.library else None,
            "on_device": bool(self.library and self.library.on_device),
            "source": self.source,
            "function": self.backend if self.source else None,
        }

    def describe_decoding(self, kinds: Counter[str]) -> list[str]:
        foreign = self.foreign_kinds(kinds)
        if not self.library or not foreign:
            return []
        return [
            f"{self.library.table('OTHER_DECODER')[0]} decoded {foreign.total()} of "
            f"{kinds.total()} files for {self.library.name}, whose usual decoder cannot read "
            f"{', '.join(sorted(foreign))}"
        ]


def known_rows(config: Config, recipes: list[str]) -> dict[str, Row]:
    rows = {name: Row(name) for name in LIBRARIES}
    for name, entry in config.implementations.items():
        is_a_table = name.endswith((".csv", ".json", ".parquet"))  # they share a folder
        if is_a_table or name.casefold() in ("all", *map(str.casefold, rows)):
            place = config.layers.locate(("implementations", name))
            raise BadInput(f"{place}: this name is taken. Choose another.")
        rows[name] = _user_row(name, entry, config, recipes)
    return rows


def _user_row(name: str, entry: Implementation, config: Config, recipes: list[str]) -> Row:
    def place(*keys: str) -> str:
        return config.layers.locate(("implementations", name, *keys))

    for variable in entry.env:
        if variable in RESERVED_VARIABLES:
            raise BadInput(
                f"{place('env', variable)}: cellbench sets this alike for every row. Remove it."
            )
    file, colon, backend = entry.backend.rpartition(":")
    if (colon or backend.endswith(".py")) and not (file and backend.isidentifier()):
        raise BadInput(f"{place('backend')}: write FILE.py:FUNCTION, as in mine.py:build.")
    listed = entry.recipes and tuple(
        match_name(recipe, recipes, "recipe", place("recipes")) for recipe in entry.recipes
    )
    return Row(
        backend=backend if file else match_name(backend, [*LIBRARIES], "backend", place("backend")),
        source=str(Path(file).expanduser().resolve()) if file else None,
        python=_interpreter(entry.python) if entry.python else sys.executable,
        env=entry.env,
        recipes=listed,
    )


def _interpreter(python: Path) -> str:
    # Not resolved: a virtual environment's python is a link to its base interpreter.
    return str(Path(shutil.which(python) or python).absolute())
